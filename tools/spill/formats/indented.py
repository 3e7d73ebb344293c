"""What YAML and TOON share: a block of `key: value` lines that nest by indentation."""

import re
from typing import NamedTuple

from ctxledger.tools.spill.formats.extent import occurrences, tail_of
from ctxledger.tools.spill.formats.parts import Place

_HEAD = 4096  # bytes by which a block is judged

# A few words. `Showing 10 of 500:` and `Note: ...` are prose, which the notice must quote.
_REMARK = "(?:Note|NOTE|Warning|WARNING|Hint|Tip|注意|提示|警告): ".encode()
_WORD = rb"[\w$/@.\x80-\xff][\w$/@.{}()+\x80-\xff-]{0,120}+(?::[\w/.-]++)*+"
KEY = rb"""(?:(?!%b|\d\d:\d\d|\d{4}-\d\d-\d\d[T ]\d)%b(?: (?!\d)%b){0,3}+|"[^"\n]*+"|'[^'\n]*+')""" % (
    _REMARK,
    _WORD,
    _WORD,
)
# What may stand before a block on its first line: the tag that wraps it, or its indentation.
LEAD = rb"(?:<(?P<tag>[\w:-]++)[^<>\n]*+>|(?P<indent> *+))"
# A number that a float or an integer gives back as it was written, unlike `3.10`, `007` or the commit `123e456`.
EXACT_NUMBER = r"-?(?:0|[1-9][0-9]*+)(?:\.(?:[0-9]++(?<!0)|0)(?:[eE][-+][0-9]{1,2})?|e-[0-9]{1,2})?"

_FLAT_LINE = re.compile(rb"( *+(?:- )?)[^\s:][^\n:]*+: ++\S")
_TRAILING_FURNITURE = re.compile(rb"(?<=\n)(?:[ \t]*+(?:#[^\n]*+|---)?\r?(?:\n|\Z))++\Z")


class Block(NamedTuple):
    """A block whose end has not yet been looked for."""

    place: Place
    start: int
    indent: bytes
    tag: bytes  # that opens on its first line, and so may close on its last
    stop: bytes  # a pattern for the line end after its last line

    def head(self) -> bytes:
        """Its first lines, with a line end before each."""
        head = b"\n" + self.place.text.read(self.start, min(_HEAD, self.place.end - self.start))
        found = re.search(self.stop, head)
        return head[: found.start() + 1] if found else head

    def end(self, first_key: bytes) -> int:
        """It also ends where `first_key` comes again, which starts the next page of a result."""
        text, limit = self.place.text, self.place.end
        if self.tag and (closing := text.find(b"</%b>" % self.tag, self.start, limit)) >= 0:
            limit = closing
        stop = self.stop
        if first_key:
            stop += rb"|\n(?<!---\n)%b%b[:\[]" % (self.indent, re.escape(first_key))
        found = next(occurrences(text, re.compile(stop), self.start, limit), None)
        end = found.start + 1 if found else limit
        furniture = _TRAILING_FURNITURE.search(tail_of(text, self.start, end))
        return end - len(furniture[0]) if furniture else end

    def last_keys(self, end: int) -> bytes:
        """The outermost keys that follow a long list."""
        tail = tail_of(self.place.text, self.start, end)
        found = re.search(rb"\n%b%b(?:\[\d+\])?:" % (self.indent, KEY), tail)
        return tail[found.start() + 1 :] if found else b""


def block_at(place: Place, opening: re.Match[bytes], outer_line: bytes) -> Block:
    """`opening` starts with LEAD. The block goes on while lines are blank, deeper, or match `outer_line`."""
    indent, tag = opening["indent"] or b"", opening["tag"] or b""
    start = place.start + (place.line.index(b">") + 1 if tag else 0)
    return Block(place, start, indent, tag, rb"\n(?!%b(?: |%b)|[ \t]*+\r?\n)" % (indent, outer_line))


def continues_flat_lines(place: Place) -> bool:
    """Whether this line and the one before are alike, as in a log. The block was then tried at the first of them."""
    line, before = _FLAT_LINE.match(place.line), _FLAT_LINE.match(place.line_before)
    if not line or not before or line[1] != before[1]:
        return False
    return bool(re.match(rb"[ -]*+%b:" % KEY, place.line_before))


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
