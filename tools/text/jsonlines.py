"""Read JSON values that follow one another in a text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ctxledger.policies.errors import LedgerError

_NOT_SPACE = re.compile(r"\S")
_BEFORE_RECORD = re.compile(r"\n(?=[^\s}\]])")  # the inner lines of indented JSON start with a space or close it


class InvalidJsonError(LedgerError):
    """`start` and `line` are where the value that could not be read begins."""

    def __init__(self, message: str, start: int, line: int) -> None:
        super().__init__(message)
        self.start = start
        self.line = line


def read_values(text: str, name: str, *, spread: bool = True, line: int = 1) -> Iterator[tuple[int, Any]]:
    """Each value and its line, from JSON Lines or indented JSON. With `spread`, an array gives its items."""
    decoder = json.JSONDecoder(strict=False)
    position, lines_above = 0, line - 1
    while next_value := _NOT_SPACE.search(text, position):
        start = next_value.start()
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            message = f"{name}:{lines_above + error.lineno}: not valid JSON: {error.msg} at column {error.colno}."
            raise InvalidJsonError(message, start, line) from None
        except (ValueError, RecursionError):
            message = f"{name}:{line}: the JSON is nested too deeply, or has too long a number."
            raise InvalidJsonError(message, start, line) from None
        items = value if spread and isinstance(value, list) else [value]
        for item in items:
            yield line, item
        line += text.count("\n", start, position)


def salvage_values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """As `read_values`, but an `InvalidJsonError` stands for each damaged record, and the reading goes on."""
    try:
        yield from read_values(text, name)
    except InvalidJsonError as first:
        line = first.line
        for record in _BEFORE_RECORD.split(text[first.start :]):
            try:
                yield from read_values(record, name, line=line)
            except InvalidJsonError as error:
                yield error.line, error
            line += record.count("\n") + 1
