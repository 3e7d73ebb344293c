"""Read newline-delimited messages of any size in flat memory."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

from ctxledger.policies.paths import data_dir, private_dir
from ctxledger.tools.text.jsonspan import ByteSource

IN_MEMORY = 256 * 1024
MAX_WITHOUT_DISK = 512 * 1024 * 1024
EDGE = 512  # a message's id stands within this many bytes of its start or its end
_TAIL = 64 * 1024  # a whole message up to this size can be salvaged from the end of a broken line
_ENDLESS = 16 * 1024 * 1024  # past twice the limit and this much more, a line is taken never to end


class Line:
    """One message: in `data` if short, else in a nameless file. Of one that is refused, only the edges remain."""

    def __init__(self, data: bytes) -> None:
        self.data: bytes | None = data
        self.size = len(data)
        self.head = data[:EDGE]
        self.tail = data[-_TAIL:]
        self.refused = ""  # why, as the end of a sentence that starts with "it"
        self._file: IO[bytes] | None = None

    def source(self) -> ByteSource:
        return ByteSource(self._read, self.size) if self.data is None else ByteSource.of(self.data)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def extend(self, more: bytes, most: int) -> None:
        """Add a piece. The line is refused once it passes `most` bytes."""
        self._keep_edges(more)
        if self.data is not None and self.size + len(more) <= IN_MEMORY:
            self.data += more
            self.size = len(self.data)
            return
        if self.data is not None:
            start, self.data = self.data, None
            self._file = _spool()
            self.size = 0
            self._append(start, most)
        self._append(more, most)

    def finish_in_memory(self, stream: IO[bytes], most: int) -> None:
        """Read on to the line's end. What is past `most` bytes is counted and dropped."""
        pieces = [self.data or b""]
        self.data = None
        while not self.tail.endswith(b"\n") and (more := stream.readline(IN_MEMORY)):
            self._keep_edges(more)
            self.size += len(more)
            if self.size <= most:
                pieces.append(more)
        if self.size > most:
            self.refused = f"is over the limit of {most:,} bytes (http.max_request)"
            return
        try:
            self.data = b"".join(pieces)
        except MemoryError:
            self.refused = "does not fit in memory"

    def _keep_edges(self, more: bytes) -> None:
        if len(self.head) < EDGE:
            self.head = (self.head + more[:EDGE])[:EDGE]
        self.tail = (self.tail + more[-_TAIL:])[-_TAIL:]

    def _append(self, more: bytes, most: int) -> None:
        if isinstance(self._file, io.BytesIO):
            most = min(most, MAX_WITHOUT_DISK)
        if not self.refused and self.size + len(more) > most:
            self.refused = f"is over the limit of {most:,} bytes (spill.max_message). Ask for less"
            self.close()
        if not self.refused:
            self._write(more)
        self.size += len(more)

    def _write(self, more: bytes) -> None:
        assert self._file
        with suppress(OSError):
            if self._file.write(more) == len(more):
                return
        # The disk is full. Memory still lets the call succeed, with a head and a tail.
        if self.size > MAX_WITHOUT_DISK:
            self.refused = "does not fit on the disk"
            self.close()
            return
        kept = io.BytesIO()
        for start in range(0, self.size, IN_MEMORY):
            kept.write(self._read(start, min(IN_MEMORY, self.size - start)))
        kept.write(more)
        self.close()
        self._file = kept

    def _read(self, start: int, count: int) -> bytes:
        assert self._file
        self._file.seek(start)
        return self._file.read(count)


def read_lines(stream: IO[bytes], most: Callable[[], int], on_refusal: Callable[[Line], None]) -> Iterator[Line]:
    """`on_refusal` hears at once of a line that passes `most` bytes, since it may never end; in time, reading stops."""
    line: Line | None = None
    limit = 0
    for piece in _pieces(stream):
        if line is None:
            line = Line(piece)
            limit = 0  # asked for only if a second piece comes, which spares short messages the cost
        else:
            limit = limit or most()
            was_refused = line.refused
            line.extend(piece, limit)
            if line.refused and not was_refused:
                on_refusal(line)
            if line.size > 2 * limit + _ENDLESS:
                return
        if piece.endswith(b"\n"):
            yield line
            line = None
    if line:
        yield line


def read_host_lines(stream: IO[bytes], most: int) -> Iterator[Line]:
    """Each line whole in memory, or refused if it passes `most` bytes. Unlike an upstream, a host is never cut off."""
    while start := stream.readline(IN_MEMORY):
        line = Line(start)
        if line.size > most or not start.endswith(b"\n"):
            line.finish_in_memory(stream, most)
        yield line


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    """The stream's bytes as they arrive, cut after each newline."""
    while chunk := os.read(stream.fileno(), IN_MEMORY):
        start = 0
        while start < len(chunk):
            end = chunk.find(b"\n", start) + 1 or len(chunk)
            yield chunk[start:end]
            start = end


def _spool() -> IO[bytes]:
    import tempfile  # slow to import, and most runs never need it

    try:
        # Beside the store, because the system's temporary folder may be in memory.
        return tempfile.TemporaryFile(buffering=0, dir=private_dir(data_dir()))
    except OSError:
        return io.BytesIO()
