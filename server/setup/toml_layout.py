"""Where the tables and values of valid TOML stand in its text."""

import re
import tomllib
from typing import NamedTuple

from ctxledger.server.setup.editor import KeyPath

_BASIC, _LITERAL = r'"(?:[^"\\]|\\.)*+"', r"'[^']*'"
_NAME = rf"[\w-]+|{_BASIC}|{_LITERAL}"
_KEY = rf"(?P<key>(?P<parents>(?:(?:{_NAME})[ \t]*\.[ \t]*)*)(?:{_NAME}))"
_HEADER = re.compile(rf"\[\[?[ \t]*{_KEY}[ \t]*\]\]?")
_ASSIGNMENT = re.compile(rf"{_KEY}[ \t]*=[ \t]*")
_LONG_STRING = r'"""(?:[^\\]|\\.)*?"{3,5}' + r"|'''.*?'{3,5}"
_SCALAR = re.compile(rf"{_LONG_STRING}|{_BASIC}|{_LITERAL}|[^,\]}}#\r\n]*[^,\]}}#\s]", re.S)
_GAP = re.compile(r"(?:[\s,]|#[^\n]*)*+")


class Pair(NamedTuple):
    """`key = value`."""

    start: int
    value_start: int
    end: int
    parents: str  # of a dotted key, as written: "a.b." in `a.b.c = 1`
    is_inline: bool  # between braces


class TomlSection(NamedTuple):
    """From a header to the last value under it."""

    keys: KeyPath
    start: int
    end: int


class Layout:
    """What lies inside arrays is not listed."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.pairs: dict[KeyPath, Pair] = {}
        self.sections: list[TomlSection] = []
        position = skip_gap(text, 0)
        while position < len(text):
            if header := _HEADER.match(text, position):
                end = header.end()
                self.sections.append(TomlSection(_names(header["key"]), position, end))
            elif self.sections:
                end = self._read_pair(self.sections[-1].keys, position, is_inline=False)
                self.sections[-1] = self.sections[-1]._replace(end=end)
            else:
                end = self._read_pair((), position, is_inline=False)
            position = skip_gap(text, end)

    def _read_pair(self, table: KeyPath, start: int, *, is_inline: bool) -> int:
        assignment = _match(_ASSIGNMENT, self._text, start)
        keys = (*table, *_names(assignment["key"]))
        end = self._read_value(keys, assignment.end())
        self.pairs[keys] = Pair(start, assignment.end(), end, assignment["parents"], is_inline)
        return end

    def _read_value(self, keys: KeyPath, start: int) -> int:
        if self._text[start] != "{":
            return value_end(self._text, start)
        position = skip_gap(self._text, start + 1)
        while self._text[position] != "}":
            position = skip_gap(self._text, self._read_pair(keys, position, is_inline=True))
        return position + 1


def skip_gap(text: str, position: int) -> int:
    """Past white space, commas and comments."""
    return _match(_GAP, text, position).end()


def value_end(text: str, start: int) -> int:
    if text[start] not in "[{":
        return _match(_SCALAR, text, start).end()
    position = skip_gap(text, start + 1)
    while text[position] not in "]}":
        if text[start] == "{":
            position = _match(_ASSIGNMENT, text, position).end()
        position = skip_gap(text, value_end(text, position))
    return position + 1


def _names(key: str) -> KeyPath:
    names = re.findall(_NAME, key)
    return tuple(tomllib.loads(f"name = {name}")["name"] if name[0] in "\"'" else name for name in names)


def _match(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str]:
    match = pattern.match(text, position)
    assert match, "the text has been parsed as TOML already"
    return match
