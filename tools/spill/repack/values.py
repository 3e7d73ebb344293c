"""Read JSON or a Python repr so that writing it again changes the spelling of no value.

`formats/literals.py` also reads reprs, but for SQL: it turns `None` and dates into JSON's values and mends what is
broken. What is repacked takes the original's place, so here anything doubtful is refused.
"""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec
from msgspec import Raw

from ctxledger.tools.spill.formats.literals import STRING

# `Raw` holds a number, or a Python value such as `None` or `Decimal('3.10')`, as it was written.
Value: TypeAlias = "str | bool | Raw | list[Value] | dict[str, Value] | None"

_CALL = rf"[\w.]*+\((?:[^()'\"]++|{STRING}|\((?:[^()'\"]++|{STRING})*+\))*+\)"
_TOKEN = re.compile(rf"""{STRING}|[\[\]{{}},:]|{_CALL}|b(?:{STRING})|[\w.+-]++|\S""")
_PLAIN_PYTHON = re.compile(r"None|True|False|-?(?:inf|nan|\d[\d.e+-]*)|b['\"].*|[\w.]*\(.*", re.S)
_BEYOND_ASCII = re.compile(r"[^\0-\x7e]")


def _without_repeats(members: list[tuple[str, Value]]) -> dict[str, Value]:
    value = dict(members)
    if len(value) < len(members):
        raise ValueError("a key is repeated, and only one of its values could be kept")
    return value


_JSON = json.JSONDecoder(parse_int=Raw, parse_float=Raw, parse_constant=Raw, object_pairs_hook=_without_repeats)


def read_json(text: str, start: int = 0) -> tuple[Value, int]:
    """The value at `start`, and where it ends. Raises ValueError if there is none."""
    return _JSON.raw_decode(text, start)


def read_repr(text: str, start: int) -> tuple[Value, int]:
    """As `read_json`. Python's own parser would take ten times as long, and lose the spelling of numbers."""
    reader = _ReprReader(_TOKEN.finditer(text, start))
    return reader.value(reader.next()), reader.end


def write_value(value: Any) -> str:
    """With no spaces, and escapes only for what could not be seen. Raises ValueError on a lone surrogate."""
    text = msgspec.json.encode(value).decode()
    return text if text.isprintable() else _BEYOND_ASCII.sub(_visible, text)


def _visible(character: re.Match[str]) -> str:
    return character[0] if character[0].isprintable() else json.dumps(character[0]).strip('"')


class _ReprReader:
    def __init__(self, tokens: Iterator[re.Match[str]]) -> None:
        self._tokens = tokens
        self.end = 0

    def next(self) -> str:
        token = next(self._tokens, None)
        if token is None:
            raise ValueError("it is cut off")
        self.end = token.end()
        return token[0]

    def value(self, token: str) -> Value:
        if token == "[":
            return [self.value(first) for first in self._items("]")]
        if token == "{":
            return _without_repeats([self._member(key) for key in self._items("}")])
        if token[0] in "'\"":
            return _string(token)
        if _PLAIN_PYTHON.fullmatch(token):
            return Raw(token)
        raise ValueError(f"{token} is no Python value")

    def _items(self, closing: str) -> Iterator[str]:
        """The first token of each item. The caller reads the rest of it before it asks for the next."""
        token = self.next()
        while token != closing:
            yield token
            token = self.next()
            if token == ",":
                token = self.next()
            elif token != closing:
                raise ValueError("a comma is missing")

    def _member(self, key: str) -> tuple[str, Value]:
        if key[0] not in "'\"" or self.next() != ":":
            raise ValueError("only a dict with strings for keys is read")
        return _string(key), self.value(self.next())


def _string(token: str) -> str:
    if len(token) < 2:
        raise ValueError("a string never ends")
    if "\\" not in token:
        return token[1:-1]
    if not re.fullmatch(r"(?:[^\\]|\\[\\'\"nrtxuU])*+", token):
        raise ValueError("repr() writes no such escape")
    try:
        return str(ast.literal_eval(token))
    except SyntaxError as error:
        raise ValueError("an escape is broken") from error
