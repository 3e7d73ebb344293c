"""Edit JSON that may have comments and trailing commas, changing no other byte."""

import json
import re
from bisect import bisect
from codecs import BOM_UTF8
from collections.abc import Mapping
from copy import copy
from functools import cache, lru_cache
from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.editor import Edit, KeyPath, MemberPlace, TakenMember, next_name
from ctxledger.tools.text.jsonspan import ByteSource, Span

# Each of these two patterns matches strings first, so that what is inside them is skipped.
_STRING = rb'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rb"(?P<string>%b)|//[^\r\n]*|/\*.*?\*/|\A%b" % (_STRING, BOM_UTF8), re.S)
# A comma that follows no value is skipped too, so that the parser refuses it.
_TRAILING_COMMA = re.compile(rb"(?P<string>%b|[\[{]\s*,)|,(?=\s*[\]}])" % _STRING)
_INDENTATION = re.compile(rb"[ \t]*")


class JsonEditor:
    """Positions come from a copy of the same length, in which what is not plain JSON is blanked out.

    An edit in two places makes the later one first, so that the earlier position still holds.
    """

    def __init__(self, data: bytes) -> None:
        self._newline = b"\r\n" if b"\r\n" in data else b"\n"
        indent = re.search(rb'\n([ \t]+)"', data)
        self._indent = indent[1] if indent else b"  "
        self._outer_margin = b""  # of the line on which `data` starts, if it is only a part of a file
        self.data = data
        if not self._uncommented.strip():
            if data.strip():  # it has only comments
                self.data += self._newline
            self.data += b"{}" + self._newline

    @property
    def value(self) -> Any:
        return json.loads(self._plain.decode())

    def edit_each(self, edits: Mapping[KeyPath, Edit]) -> None:
        top = self._find(())
        line_starts = [0, *(match.end() for match in re.finditer(rb"\n", self.data))]

        @cache
        def members(keys: KeyPath) -> dict[str, Span]:
            parent = members(keys[:-1])[str(keys[-1])] if keys else top
            return dict(parent.members())

        spans = {keys: members(keys[:-1])[str(keys[-1])] for keys in edits}
        pieces, done = [], 0
        for keys, span in sorted(spans.items(), key=lambda pair: pair[1].start):
            part = copy(self)
            part.data = self.data[span.start : span.end]
            part._outer_margin = _indentation(self.data, line_starts[bisect(line_starts, span.start) - 1])
            edits[keys](part)
            pieces += [self.data[done : span.start], part.data]
            done = span.end
        self.data = b"".join([*pieces, self.data[done:]])

    def as_written(self, keys: KeyPath) -> bytes:
        span = self._find(keys)
        return self.data[span.start : span.end]

    def set(self, keys: KeyPath, value: Any) -> None:
        parent, name = self._find(keys[:-1]), str(keys[-1])
        members = dict(parent.members())
        if name in members:
            old = members[name]
            self._replace(old.start, old.end, self._render(value, self._margin(old.start)))
        elif members:
            # In a dict, a name that is repeated keeps its first place.
            last = max(members.values(), key=lambda member: member.start)
            self._add_member_after(last, parent, name, value)
        else:
            self._add_only_member(parent, name, value)

    def excerpt(self, keys: KeyPath) -> TakenMember:
        table = self.value[keys[0]]
        following = next_name(table, keys[1])
        place = None if following is None else self._place(keys, (keys[0], following))
        return TakenMember(table[keys[1]], self.as_written(keys).decode(), following, place)

    def _place(self, keys: KeyPath, next_keys: KeyPath) -> MemberPlace | None:
        """Only for a member on lines of its own."""
        before = self.data[: self._start_of(keys)]
        lead, gap = before[len(before.rstrip()) :], self.data[self._find(keys).end : self._start_of(next_keys)]
        if b"\n" in lead and b"\n" in gap and gap.startswith(b","):
            return MemberPlace(lead.decode(), gap.removeprefix(b",").decode(), next_keys)
        return None

    def put_back(self, keys: KeyPath, excerpt: TakenMember) -> None:
        value = excerpt.fields if excerpt.text is None else excerpt.text.encode()
        if excerpt.next_name is None or excerpt.next_name not in self.value[keys[0]]:
            self.set(keys, value)
            return
        start = self._start_of((keys[0], excerpt.next_name))
        margin = self._margin(start)
        if (place := excerpt.place) and self.data[:start].endswith(place.gap.encode()):
            member = place.lead.encode() + self._render_member(str(keys[1]), value, margin)
            self._insert(start - len(place.gap.encode()), member + b",")
            return
        starts_its_line = self.data[:start].rstrip(b" \t").endswith(b"\n")
        gap = self._newline + margin if starts_its_line else b" "
        self._insert(start, self._render_member(str(keys[1]), value, margin) + b"," + gap)

    def append(self, keys: KeyPath, value: Any) -> None:
        array = self._find(keys)
        if items := list(array.items()):
            self._add_member_after(items[-1], array, None, value)
        else:
            self._add_only_member(array, None, value)

    def insert_first(self, keys: KeyPath, value: Any) -> None:
        array = self._find(keys)
        first = next(array.items(), None)
        if first is None:
            text = self._render(value)
        elif b"\n" in self.data[array.start : first.start]:
            margin = self._margin(first.start)
            text = self._newline + margin + self._render(value, margin) + b","
        else:
            text = self._render(value) + b", "
        self._insert(array.start + 1, text)

    def delete(self, keys: KeyPath) -> None:
        self._refuse_repeated_name(keys)
        value, text = self._find(keys), self._uncommented
        previous_end = self._previous_end(keys, value)
        start = self._start_of(keys)
        ends_its_line = text[value.end :].lstrip(b" \t,").startswith((b"\r", b"\n"))
        if ends_its_line:
            # The line end before it goes too. Otherwise a comment on the line before might need that.
            start = len(self.data[:start].rstrip())
        if comma_after := re.match(rb"\s*,", text[value.end :]):
            self._delete_with_comma_after(start, value.end, value.end + comma_after.end() - 1)
        else:
            self._delete_with_comma_before(start, value.end, text.find(b",", previous_end, start))

    def _refuse_repeated_name(self, keys: KeyPath) -> None:
        """Hosts use the last value of a name. Deleting that would put the one before it into force."""
        if isinstance(keys[-1], str) and [name for name, _ in self._find(keys[:-1]).members()].count(keys[-1]) > 1:
            raise LedgerError(f"The config has {json.dumps(keys[-1])} twice in one object. Remove one of the two.")

    def _add_only_member(self, parent: Span, name: str | None, value: Any) -> None:
        outer_margin = self._margin(parent.start)
        margin = outer_margin + self._indent
        end = self._end_of_contents(parent)
        text = self._newline + margin + self._render_member(name, value, margin)
        if b"\n" not in self.data[end : parent.end]:
            text += self._newline + outer_margin  # for the closing brace
        self._insert(end, text)

    def _add_member_after(self, last: Span, parent: Span, name: str | None, value: Any) -> None:
        if b"\n" in self.data[parent.start : parent.end]:
            margin = self._margin(last.start)
            text = self._newline + margin + self._render_member(name, value, margin)
        else:
            text = b" " + self._render_member(name, value)
        end = self._end_of_contents(parent)
        has_trailing_comma = b"," in self._uncommented[last.end : parent.end]
        if has_trailing_comma:
            self._insert(end, text + b",")
        else:
            self._insert(end, text)
            self._insert(last.end, b",")

    def _delete_with_comma_after(self, start: int, end: int, comma: int) -> None:
        space_before_stays = not self.data[start : start + 1].isspace()
        if space_before_stays and self.data.startswith(b", ", comma):
            self._replace(comma, comma + len(b", "), b"")
        else:
            self._replace(comma, comma + 1, b"")
        self._replace(start, end, b"")

    def _delete_with_comma_before(self, start: int, end: int, comma: int) -> None:
        """`comma` is -1 for an only child."""
        self._replace(len(self.data[:start].rstrip(b" \t")), end, b"")
        if comma >= 0:
            self._replace(comma, comma + 1, b"")

    @property
    def _uncommented(self) -> bytes:
        return _blanked(_COMMENT, self.data)

    @property
    def _plain(self) -> bytes:
        return _blanked(_TRAILING_COMMA, self._uncommented)

    def _find(self, keys: KeyPath) -> Span:
        span = ByteSource.of(self._plain).value()
        for key in keys:
            span = list(span.items())[key] if isinstance(key, int) else dict(span.members())[key]
        return span

    def _start_of(self, keys: KeyPath) -> int:
        """Of a member's name, or of an item."""
        text = self._uncommented
        return len(text) - len(text[self._previous_end(keys, self._find(keys)) :].lstrip(b", \t\r\n"))

    def _previous_end(self, keys: KeyPath, value: Span) -> int:
        """Where the value before this one ends, or else its parent's opening bracket."""
        parent = self._find(keys[:-1])
        siblings = parent.items() if isinstance(keys[-1], int) else (member for _, member in parent.members())
        return max((sibling.end for sibling in siblings if sibling.start < value.start), default=parent.start + 1)

    def _end_of_contents(self, parent: Span) -> int:
        """After the last member, and after any comment that follows it."""
        return len(self.data[: parent.end - 1].rstrip())

    def _margin(self, position: int) -> bytes:
        """The indentation of the line that holds a position."""
        line_start = self.data.rfind(b"\n", 0, position) + 1
        return _indentation(self.data, line_start) or (b"" if line_start else self._outer_margin)

    def _render(self, value: Any, margin: bytes | None = None) -> bytes:
        """On one line, or over several that are indented from `margin`."""
        if isinstance(value, bytes):  # from `as_written`
            return value
        indent = None if margin is None else self._indent.decode()
        text = json.dumps(value, ensure_ascii=False, indent=indent).encode("utf-8", "backslashreplace")
        return text.replace(b"\n", self._newline + (margin or b""))

    def _render_member(self, name: str | None, value: Any, margin: bytes | None = None) -> bytes:
        """An item of a list has no name."""
        if name is None:
            return self._render(value, margin)
        return self._render(name) + b": " + self._render(value, margin)

    def _insert(self, position: int, text: bytes) -> None:
        self._replace(position, position, text)

    def _replace(self, start: int, end: int, text: bytes) -> None:
        self.data = self.data[:start] + text + self.data[end:]


def _indentation(data: bytes, line_start: int) -> bytes:
    match = _INDENTATION.match(data, line_start)
    return match[0] if match else b""


@lru_cache(maxsize=2)  # one for each pattern: an edit asks several times about the same text
def _blanked(pattern: re.Pattern[bytes], data: bytes) -> bytes:
    return pattern.sub(_blank_unless_string, data)


def _blank_unless_string(match: re.Match[bytes]) -> bytes:
    return match["string"] or re.sub(rb"[^\r\n]", b" ", match[0])
