"""Write messages to a pipe without ever waiting for its reader."""

import os
import queue
import select
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import IO

from ctxledger.server.wire.threads import in_background


class Outbox:
    """Writes from its own thread, so that a reader that stalls holds up nothing else."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._queue: queue.SimpleQueue[Iterable[bytes] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._queued = 0
        self._written = 0
        self._is_pipe = stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)  # only a pipe takes a short write whole
        self.thread = in_background(self._run)

    @property
    def backlog(self) -> int:
        return self._queued - self._written

    def send(self, line: bytes) -> None:
        with self._lock:
            if self._queued != self._written or not self._write_now(line):
                self._enqueue([line])

    def stream(self, chunks: Iterable[bytes]) -> None:
        """Send a line that is made while it is written."""
        with self._lock:
            self._enqueue(chunks)

    def close(self) -> None:
        with self._lock:
            self._enqueue(None)

    def _enqueue(self, chunks: Iterable[bytes] | None) -> None:
        self._queued += 1
        self._queue.put(chunks)

    def _write_now(self, data: bytes) -> bool:
        """Skip the thread for a write that cannot block. Windows cannot tell."""
        if sys.platform != "win32" and self._is_pipe and len(data) <= select.PIPE_BUF:
            try:
                descriptor = self._stream.fileno()
                _, writable, _ = select.select([], [descriptor], [], 0)
                return bool(writable) and os.write(descriptor, data) > 0
            except (OSError, ValueError):
                pass
        return False

    def _run(self) -> None:
        with suppress(OSError), self._stream:  # the reader is gone; its exit is reported elsewhere
            while (chunks := self._queue.get()) is not None:
                self._stream.writelines(chunks)
                self._stream.flush()
                self._written += 1


def then_close(chunks: Iterable[bytes], resources: AbstractContextManager[object]) -> Iterator[bytes]:
    """The chunks, with whatever they are read from held open until the last."""
    with resources:
        yield from chunks
