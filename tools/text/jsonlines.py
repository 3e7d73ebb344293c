"""Read JSON values that follow one another in a text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ctxledger.policies.errors import LedgerError

_NOT_SPACE = re.compile(r"\S")


def read_values(text: str, name: str, *, spread: bool = True) -> Iterator[tuple[int, Any]]:
    """Each value and its line, from JSON Lines or indented JSON. With `spread`, an array gives its items."""
    decoder = json.JSONDecoder(strict=False)
    position, line = 0, 1
    while next_value := _NOT_SPACE.search(text, position):
        start = next_value.start()
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise LedgerError(f"{name}:{error.lineno}: not valid JSON: {error.msg} at column {error.colno}.") from None
        except (ValueError, RecursionError):
            raise LedgerError(f"{name}:{line}: the JSON is nested too deeply, or has too long a number.") from None
        items = value if spread and isinstance(value, list) else [value]
        for item in items:
            yield line, item
        line += text.count("\n", start, position)
