"""Repack the JSON and Python reprs in a text. What stands around them is not touched."""

import re
from contextlib import suppress
from typing import NamedTuple

from ctxledger.tools.spill.formats.literals import DOUBLE_QUOTED
from ctxledger.tools.spill.repack.records import COLUMNS, NESTED, ROWS, SHARED, packed
from ctxledger.tools.spill.repack.values import read_json, read_repr, write_value
from ctxledger.tools.text.slack import BEFORE_DATA

_OPENING = re.compile(BEFORE_DATA)
_SHORTEST = 200  # characters of a value that is worth rewriting
_MOST_FAILURES = 8  # a try may read to the end of the text, so their number is bounded

# A line of indented JSON: a key, a value or a bracket.
_INDENTED_LINE = re.compile(
    rf"\r?\n[ \t]*+(?:({DOUBLE_QUOTED}:) )?({DOUBLE_QUOTED}|[-\w.+]++|[\[\]{{}}]{{1,2}})(,?)(?=\r?\n)"
)
_INDENTED_JSON = re.compile(rf"[\[{{](?:{_INDENTED_LINE.pattern})++")
_NO_COMMA_BETWEEN = re.compile(r"[\w.+-]\r?\n[ \t]*+[\w.+-]")  # joined, these two values would become one


class _Rewritten(NamedTuple):
    text: str
    end: int  # of what it stands for


def repack_data(text: str) -> str:
    if any(key in text for key in (SHARED, COLUMNS, ROWS, NESTED)):  # they could not be told from ours
        return text
    pieces = []
    copied_to = position = failures = 0
    while failures < _MOST_FAILURES and (opening := _OPENING.search(text, position)):
        start = opening.end()
        rewritten = _whole_value(text, start) or _start_of_value(text, start)
        if rewritten is None:
            failures += 1
            position = start + 1
            continue
        position = rewritten.end
        if rewritten.end - start >= _SHORTEST:
            pieces += [text[copied_to:start], rewritten.text]
            copied_to = rewritten.end
    return "".join(pieces) + text[copied_to:]


def _whole_value(text: str, start: int) -> _Rewritten | None:
    for read in (read_json, read_repr):
        with suppress(ValueError, RecursionError):
            value, end = read(text, start)
            return _Rewritten(write_value(packed(value)), end)
    return None


def _start_of_value(text: str, start: int) -> _Rewritten | None:
    """JSON that is cut off, as `fetch` cuts it, still loses its indentation."""
    lines = _INDENTED_JSON.match(text, start)
    if not lines:
        return None
    if _NO_COMMA_BETWEEN.search(lines[0]):
        return _Rewritten(text[start : lines.end()], lines.end())
    joined = "".join(map("".join, _INDENTED_LINE.findall(lines[0] + "\n")))
    return _Rewritten(text[start] + joined, lines.end())
