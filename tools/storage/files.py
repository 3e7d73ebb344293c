"""Reading a file in pieces, and making one that only its owner can read."""

import os
from collections.abc import Iterator
from typing import IO

from ctxledger.tools.storage.blocks import BLOCK


def read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The rest of a file, without holding all of it in memory."""
    while chunk := file.read(BLOCK):
        yield chunk


def private_opener(path: str, flags: int) -> int:
    """An `opener` for `open`. The file is private from its first moment, which a later chmod cannot ensure."""
    return os.open(path, flags, 0o600)
