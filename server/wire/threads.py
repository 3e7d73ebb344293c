"""Threads that never keep the process from exiting."""

import queue
import threading
from collections.abc import Callable

from ctxledger.policies.errors import warn


def in_background(function: Callable[[], object], after: float = 0) -> threading.Thread:
    thread = threading.Timer(after, function) if after else threading.Thread(target=function)
    thread.daemon = True
    thread.start()
    return thread


class Workers:
    """At most `most` threads, started as jobs need them. `concurrent.futures` would slow `wrap`'s start and exit."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._started = 0
        self._jobs: queue.Queue[Callable[[], object] | None] = queue.Queue()

    @property
    def busy(self) -> bool:
        return self._jobs.unfinished_tasks > 0

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)
        if self._started < min(self._jobs.unfinished_tasks, self._most):
            self._started += 1
            in_background(self._work)

    def finish(self) -> None:
        """Wait for every job, then end the threads."""
        self._jobs.join()
        for _ in range(self._started):
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                job()
            except Exception as error:
                warn(f"a background job failed: {error!r}")
            del job  # an idle thread must not hold on to a large message
            self._jobs.task_done()
