"""Read a file of JSON lines that a host may still be writing."""

import json
from collections.abc import Callable
from pathlib import Path

import msgspec

from ctxledger.tools.text.jsonvalues import Json


def read_json_lines(path: Path, take: Callable[[Json], None], end: int | None = None) -> list[int]:
    """Hands each line before the byte `end` to `take`. Gives the numbers of those that are damaged.

    `take` rejects a line by raising msgspec's `ValidationError`. A last line that is half written is not damaged.
    """
    damaged = []
    size = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            size += len(line)
            if end is not None and size > end:
                break
            if line.isspace():
                continue
            try:
                # Not msgspec's decoder, which rejects the lone surrogate that a host leaves where it cuts a text.
                take(msgspec.convert(json.loads(line.decode("utf-8-sig", "replace")), dict))
            except (ValueError, RecursionError, msgspec.ValidationError):
                if line.endswith(b"\n") or number == 1:
                    damaged.append(number)
    return damaged
