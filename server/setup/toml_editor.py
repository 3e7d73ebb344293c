"""Edit the servers in a TOML file, changing no other byte."""

import json
import re
import tomllib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.editor import Edit, KeyPath, MemberPlace, TakenMember, next_name
from ctxledger.server.setup.toml_layout import Layout, Pair, TomlSection, skip_gap, value_end

_UNSAFE = "This TOML layout cannot be edited safely. Put each server in a [mcp_servers.NAME] table."
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_SEPARATOR = re.compile(r"\s*,\s*")


class _Written(NamedTuple):
    text: str


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class TomlEditor:
    """It adds and deletes tables. Their fields are edited through `edit_each`."""

    def __init__(self, data: bytes) -> None:
        self._encoding = "utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8"
        self._newline = "\r\n" if b"\r\n" in data else "\n"
        self._text = data.decode(self._encoding)
        self._empty_tables: list[str] = []  # at the top; they have no text until something is put in them

    @property
    def data(self) -> bytes:
        return self._text.encode(self._encoding)

    @property
    def value(self) -> dict[str, Any]:
        return {name: {} for name in self._empty_tables} | tomllib.loads(self._text)

    def edit_each(self, edits: Mapping[KeyPath, Edit]) -> None:
        pairs = Layout(self._text).pairs
        splices: list[_Splice] = []
        for keys, edit in edits.items():
            entry = _EntryEditor(self._text, self._newline, pairs, keys)
            edit(entry)
            splices += entry.splices()
        self._apply(splices)

    def set(self, keys: KeyPath, value: Any) -> None:
        """Add a table: inside its parent if that is inline, and otherwise at the end of the file."""
        if not value:
            self._empty_tables.append(str(keys[0]))
            return
        if parent := Layout(self._text).pairs.get(keys[:-1]):
            inside = parent.value_start + len("{")
            comma = ", " if self._text[inside : parent.end - 1].strip() else ""
            self._apply([_Splice(inside, inside, f"{_key(keys[-1])} = {_render(value)}{comma}")])
            return
        self._add_last(self._section(keys, value))

    def excerpt(self, keys: KeyPath) -> TakenMember:
        """Only a server that has a table of its own keeps its text, since other forms depend on where they stand."""
        table, sections = self.value[str(keys[0])], self._sections_under(keys)
        if not any(section.keys == keys for section in sections):
            return TakenMember(table[keys[1]], None, next_name(table, keys[1]))
        text = self._text[sections[0].start : sections[0].end]
        for section in sections[1:]:
            text += self._lead(section) + self._text[section.start : section.end]
        place = None
        if following := next((each for each in Layout(self._text).sections if each.start > sections[-1].end), None):
            place = MemberPlace(self._lead(sections[0]), self._text[sections[-1].end : following.start], following.keys)
        return TakenMember(table[keys[1]], text, next_name(table, keys[1]), place)

    def put_back(self, keys: KeyPath, excerpt: TakenMember) -> None:
        if keys[:-1] in Layout(self._text).pairs:
            self.set(keys, excerpt.fields)
            return
        text = excerpt.text or self._section(keys, excerpt.fields)
        if excerpt.place and (position := self._position_of(excerpt.place)) is not None:
            self._apply([_Splice(position, position, excerpt.place.lead + text)])
            return
        following = self._sections_under((keys[0], excerpt.next_name)) if excerpt.next_name else []
        if following:
            self._apply([_Splice(following[0].start, following[0].start, text + 2 * self._newline)])
        else:
            self._add_last(text)

    def _position_of(self, place: MemberPlace) -> int | None:
        for section in self._sections_under(place.next_keys):
            position = section.start - len(place.gap)
            starts_a_line = position == 0 or "\n" in place.lead
            if starts_a_line and self._text[: section.start].endswith(place.gap):
                return position
        return None

    def _lead(self, section: TomlSection) -> str:
        """The white space that is deleted with a section."""
        before = self._text[: section.start].rstrip(" \t").removesuffix(self._newline).removesuffix(self._newline)
        return self._text[len(before) : section.start]

    def _section(self, keys: KeyPath, fields: dict[str, Any]) -> str:
        pairs = [f"{_key(name)} = {_render(value)}" for name, value in fields.items()]
        return self._newline.join([f"[{'.'.join(map(_key, keys))}]", *pairs])

    def _add_last(self, section: str) -> None:
        end = len(self._text.removesuffix(self._newline))
        self._apply([_Splice(end, end, 2 * self._newline + section if self._text else section + self._newline)])

    def _sections_under(self, keys: KeyPath) -> list[TomlSection]:
        """Each with any comment on its last line."""
        sections = [section for section in Layout(self._text).sections if section.keys[: len(keys)] == keys]
        return [section._replace(end=_line_end(self._text, section.end)) for section in sections]

    def append(self, keys: KeyPath, value: Any) -> None:
        raise LedgerError(_UNSAFE)

    def delete(self, keys: KeyPath) -> None:
        layout, splices = Layout(self._text), []
        for section in self._sections_under(keys):
            splices.append(_Splice(section.start - len(self._lead(section)), section.end))
        for inner, pair in layout.pairs.items():
            if inner[: len(keys)] == keys and not _is_inside_another(inner, pair, keys, layout):
                splices.append(_removal(self._text, pair))
        self._apply(splices)

    def _apply(self, splices: Iterable[_Splice]) -> None:
        pieces, done = [], 0
        for splice in sorted(splices):
            pieces += [self._text[done : splice.start], splice.text]
            done = splice.end
        text = "".join([*pieces, self._text[done:]])
        try:
            tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            raise LedgerError(_UNSAFE) from None
        self._text = text


class _EntryEditor:
    """One server, whose fields may be scattered. Each is edited as a text of its own."""

    def __init__(self, text: str, newline: str, pairs: dict[KeyPath, Pair], keys: KeyPath) -> None:
        self._text, self._newline, self._pairs, self._keys = text, newline, pairs, keys
        self._edited: dict[str | int, str | None] = {}  # None if it is deleted

    def as_written(self, keys: KeyPath) -> _Written:
        text, start = self._field(keys[0]), 0
        if len(keys) > 1:
            start = _item_start(text, int(keys[1]))
        return _Written(text[start : value_end(text, start)])

    def set(self, keys: KeyPath, value: Any) -> None:
        (name,) = keys
        self._edited[name] = _render(value)

    def insert_first(self, keys: KeyPath, value: Any) -> None:
        (name,) = keys
        array = self._field(name)
        first = _item_start(array, 0)
        if array[first] == "]":
            self._edited[name] = "[" + _render(value) + array[1:]
            return
        own_line = re.search(r"\r?\n[ \t]*\Z", array[:first])
        self._edited[name] = f"{array[:first]}{_render(value)},{own_line[0] if own_line else ' '}{array[first:]}"

    def delete(self, keys: KeyPath) -> None:
        if len(keys) == 1:
            self._edited[keys[0]] = None
            return
        array = self._field(keys[0])
        start = _item_start(array, int(keys[1]))
        end = value_end(array, start)
        separator = _SEPARATOR.match(array, end)
        self._edited[keys[0]] = array[:start] + array[separator.end() if separator else end :]

    def splices(self) -> Iterator[_Splice]:
        for name, text in self._edited.items():
            pair = self._pairs.get((*self._keys, name))
            if pair and text is None:
                yield _removal(self._text, pair)
            elif pair and text is not None:
                yield _Splice(pair.value_start, pair.end, text)
            elif text is not None:
                yield self._after_command(f"{name} = {text}")

    def _after_command(self, assignment: str) -> _Splice:
        command = self._pairs[(*self._keys, "command")]
        if command.is_inline:
            return _Splice(command.end, command.end, f", {command.parents}{assignment}")
        end = _line_end(self._text, command.end)
        margin = self._text[self._text.rfind("\n", 0, command.start) + 1 : command.start]
        return _Splice(end, end, f"{self._newline}{margin}{command.parents}{assignment}")

    def _field(self, name: str | int) -> str:
        if edited := self._edited.get(name):
            return edited
        pair = self._pairs[(*self._keys, name)]
        return self._text[pair.value_start : pair.end]


def _is_inside_another(inner: KeyPath, pair: Pair, keys: KeyPath, layout: Layout) -> bool:
    """Whether a pair goes anyway, with a section or an inline table under `keys`."""
    owners = [inner[:length] for length in range(len(keys), len(inner))]
    in_a_section = any(each.keys in owners and each.start < pair.start < each.end for each in layout.sections)
    return in_a_section or any(owner in layout.pairs for owner in owners)


def _removal(text: str, pair: Pair) -> _Splice:
    """A pair goes with the comma or the line end before it, or else with the one after it."""
    start = pair.start
    while text[start - 1 : start] in (" ", "\t"):
        start -= 1
    for before in (",", "\r\n", "\n"):
        if text.endswith(before, 0, start):
            return _Splice(start - len(before), pair.end)
    after = re.compile(r"\s*, ?|\r?\n").match(text, pair.end)
    return _Splice(pair.start, after.end() if after else pair.end)


def _item_start(array: str, index: int) -> int:
    position = skip_gap(array, len("["))
    for _ in range(index):
        position = skip_gap(array, value_end(array, position))
    return position


def _line_end(text: str, position: int) -> int:
    rest = _REST_OF_LINE.match(text, position)
    return rest.end() if rest else position


def _key(name: str | int) -> str:
    return str(name) if re.fullmatch(r"[A-Za-z0-9_-]+", str(name)) else _render(name)


def _render(value: Any) -> str:
    if isinstance(value, _Written):
        return value.text
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(key)} = {_render(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_render, value)) + "]"
    return json.dumps(value, ensure_ascii=False)  # strings, numbers and booleans are written as in JSON
