"""Reading a file in pieces."""

from collections.abc import Iterator
from typing import IO

from ctxledger.tools.storage.blocks import BLOCK


def read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The rest of a file, without holding all of it in memory."""
    while chunk := file.read(BLOCK):
        yield chunk
