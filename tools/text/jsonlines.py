"""Read JSON values that follow one another in a text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ctxledger.policies.errors import LedgerError

_SPACE = re.compile(r"\s*")


def read_values(text: str, name: str, *, spread: bool = True) -> Iterator[tuple[int, Any]]:
    """Each value and its line, from JSON Lines or indented JSON. With `spread`, an array gives its items."""
    decoder, position, line = json.JSONDecoder(strict=False), 0, 1
    while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise LedgerError(f"{name}:{error.lineno}: not valid JSON: {error.msg} at column {error.colno}.") from None
        except (ValueError, RecursionError):
            raise LedgerError(f"{name}:{line}: the JSON is nested too deeply, or has too long a number.") from None
        yield from ((line, item) for item in (value if spread and isinstance(value, list) else [value]))
        line += text.count("\n", start, position)
