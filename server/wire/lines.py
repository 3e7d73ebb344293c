"""Read newline-delimited messages of any size in flat memory."""

import io
import os
import queue
import select
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import IO

from ctxledger.policies.paths import data_dir, private_dir
from ctxledger.tools.text.jsonspan import Source

IN_MEMORY = 256 * 1024
MAX_WITHOUT_DISK = 512 * 1024 * 1024
_EDGE = 512
_TAIL = 64 * 1024
_ENDLESS = 16 * 1024 * 1024


class Line:
    """One message: in `data` if short, else in a nameless file. Of one that is refused, only the edges remain."""

    def __init__(self, data: bytes) -> None:
        self.data: bytes | None = data
        self.size = len(data)
        self.head, self.tail = data[:_EDGE], data[-_TAIL:]
        self.refused = ""
        self._file: IO[bytes] | None = None

    def source(self) -> Source:
        return Source(self._read, self.size) if self.data is None else Source.of(self.data)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def extend(self, more: bytes, most: int) -> None:
        if self.data is not None and self.size + len(more) <= IN_MEMORY:
            self.data += more
            self.size, self.head, self.tail = len(self.data), self.data[:_EDGE], self.data[-_TAIL:]
            return
        if self.data is not None:
            self.head = (self.head + more[:_EDGE])[:_EDGE]
            first, self.data, self.size, self._file = self.data, None, 0, _spool()
            self.extend(first, most)
        if isinstance(self._file, io.BytesIO):
            most = min(most, MAX_WITHOUT_DISK)
        if not self.refused and self.size + len(more) > most:
            self.refused = f"is over the limit of {most:,} bytes"
            self.close()
        if not self.refused:
            self._write(more)
        self.size += len(more)
        self.tail = (self.tail + more[-_TAIL:])[-_TAIL:]

    def _write(self, more: bytes) -> None:
        assert self._file
        with suppress(OSError):
            if self._file.write(more) == len(more):
                return
        # The disk is full. Memory still lets the call succeed, with a head and a tail.
        kept = io.BytesIO()
        for start in range(0, min(self.size, MAX_WITHOUT_DISK), IN_MEMORY):
            kept.write(self._read(start, min(IN_MEMORY, self.size - start)))
        kept.write(more)
        self.close()
        self._file = kept
        if self.size > MAX_WITHOUT_DISK:
            self.refused = "does not fit on the disk"

    def _read(self, start: int, count: int) -> bytes:
        assert self._file
        self._file.seek(start)
        return self._file.read(count)


def read_lines(stream: IO[bytes], most: Callable[[], int], on_refusal: Callable[[Line], None]) -> Iterator[Line]:
    """`on_refusal` hears at once of a line that passes `most` bytes, since it may never end; in time, reading stops."""
    line, limit = None, 0
    while chunk := os.read(stream.fileno(), IN_MEMORY):
        start = 0
        while start < len(chunk):
            end = chunk.find(b"\n", start) + 1
            piece, start = chunk[start : end or None], end or len(chunk)
            if line is None:
                line, limit = Line(piece), 0
            else:
                limit, known = limit or most(), line.refused
                line.extend(piece, limit)
                if line.refused and not known:
                    on_refusal(line)
                if line.size > 2 * limit + _ENDLESS:
                    return
            if end:
                yield line
                line = None
    if line:
        yield line


class Outbox:
    """Writes from its own thread, so that a reader that stalls holds up nothing else."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._queue: queue.SimpleQueue[Iterable[bytes] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._queued = self._written = 0
        self._is_pipe = stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)  # only a pipe takes a short write whole
        self.thread = start(self._run)

    def send(self, chunks: Iterable[bytes]) -> None:
        with self._lock:
            if self._queued != self._written or not isinstance(chunks, tuple) or not self._write_now(b"".join(chunks)):
                self._queued += 1
                self._queue.put(chunks)

    def _write_now(self, data: bytes) -> bool:
        """Skip the thread for a write that cannot block. Windows cannot tell."""
        if sys.platform != "win32" and len(data) <= select.PIPE_BUF:
            with suppress(OSError, ValueError):
                descriptor = self._stream.fileno()
                if self._is_pipe and select.select([], [descriptor], [], 0)[1]:
                    return os.write(descriptor, data) > 0
        return False

    @property
    def backlog(self) -> int:
        return self._queued - self._written

    def close(self) -> None:
        with self._lock:
            self._queued += 1
            self._queue.put(None)

    def _run(self) -> None:
        with suppress(OSError), self._stream:  # the reader is gone; its exit is reported elsewhere
            while (chunks := self._queue.get()) is not None:
                self._stream.writelines(chunks)
                self._stream.flush()
                self._written += 1


def then_close(chunks: Iterable[bytes], resources: AbstractContextManager[object]) -> Iterator[bytes]:
    with resources:
        yield from chunks


def start(function: Callable[[], object], after: float = 0) -> threading.Thread:
    thread = threading.Timer(after, function) if after else threading.Thread(target=function)
    thread.daemon = True
    thread.start()
    return thread


def _spool() -> IO[bytes]:
    import tempfile

    try:
        # Beside the store, because the system's temporary folder may be in memory.
        return tempfile.TemporaryFile(buffering=0, dir=private_dir(data_dir()))
    except OSError:
        return io.BytesIO()
