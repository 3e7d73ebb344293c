"""Run jobs in worker processes that are killed at a time or memory limit, or on cancellation."""

import atexit
import os
import queue
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import psutil
from msgspec import Struct

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.units import Duration, Size
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.worker_loop import struct_from_line, struct_to_line

IDLE_SECONDS = 60
MOST_RUNNING = 8  # for each home, so that one client cannot take every place
_CHECK_SECONDS = 0.02  # how often a running job is compared with its limits
# A worker gets only the variables that Python needs to start, so that a job can reach no secret.
_KEPT_VARIABLES = ("PYTHON", "SYSTEMROOT", "HOME", "USERPROFILE", "APPDATA", "LD_LIBRARY_PATH", "DYLD_", "OPENBLAS")

Reply = TypeVar("Reply", bound=Struct)


class JobLimits(Struct, frozen=True, kw_only=True):
    timeout: Duration
    max_memory: Size


class WorkerPool(Generic[Reply]):
    """Workers that each run `module`, which calls `answer_jobs`. `jobs` is what errors call them, such as "queries"."""

    def __init__(self, module: str, reply_type: type[Reply], jobs: str) -> None:
        self._module = module
        self._reply_type = reply_type
        self._jobs = jobs
        self._lock = threading.Lock()
        self._idle: dict[_Worker, threading.Timer] = {}  # each with the timer that retires it
        self._slots: dict[Path, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(MOST_RUNNING))
        atexit.register(self._retire_all)

    def run(self, job: Struct, caller: Caller, limits: JobLimits, *, subject: str = "") -> Reply:
        """The reply to a job. A worker whose last job had the same `subject` is preferred, for what it has cached."""
        with self._lock:
            slots = self._slots[caller.home]
        if not slots.acquire(timeout=limits.timeout):
            raise LedgerError(f"{MOST_RUNNING} {self._jobs} are already running. Try again shortly.")
        try:
            worker = self._take_idle(subject) or _Worker(self._module)
            worker.subject = subject
            line = worker.ask(struct_to_line(job), limits, caller.cancelled)
        finally:
            slots.release()
        self._keep_idle(worker)
        return struct_from_line(line, self._reply_type)

    def _take_idle(self, subject: str) -> "_Worker | None":
        with self._lock:
            alive = [worker for worker in self._idle if worker.is_alive()]
            if not alive:
                return None
            worker = next((each for each in alive if each.subject == subject), alive[0])
            self._idle.pop(worker).cancel()
            return worker

    def _keep_idle(self, worker: "_Worker") -> None:
        timer = threading.Timer(IDLE_SECONDS, self._retire, [worker])
        timer.daemon = True
        with self._lock:
            self._idle[worker] = timer
            timer.start()

    def _retire(self, worker: "_Worker") -> None:
        with self._lock:
            was_idle = self._idle.pop(worker, None) is not None
        if was_idle:
            worker.kill()

    def _retire_all(self) -> None:
        for worker in list(self._idle):
            self._retire(worker)


class _Worker:
    def __init__(self, module: str) -> None:
        self.subject = ""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name.startswith(_KEPT_VARIABLES)},
        )
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # None once the process has ended
        threading.Thread(target=self._read_replies, daemon=True).start()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, job: bytes, limits: JobLimits, cancelled: threading.Event) -> bytes:
        """Send a job and wait for its reply. If none comes, the worker is killed."""
        assert self._process.stdin
        try:
            with suppress(OSError):  # the wait reports a worker that has ended
                self._process.stdin.write(job)
                self._process.stdin.flush()
            return self._wait_for_reply(limits, cancelled)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        assert self._process.stdin
        if self.is_alive():
            with suppress(psutil.Error):
                for process in self._family():
                    process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _read_replies(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            for line in replies:
                self._replies.put(line)
        self._replies.put(None)

    def _wait_for_reply(self, limits: JobLimits, cancelled: threading.Event) -> bytes:
        deadline = time.monotonic() + limits.timeout
        while True:
            with suppress(queue.Empty):
                reply = self._replies.get(timeout=_CHECK_SECONDS)
                if reply is None:
                    raise LedgerError("The worker stopped. Try again, or ask for less.")
                return reply
            if cancelled.is_set():
                raise LedgerError("Cancelled.")
            if time.monotonic() > deadline:
                raise LedgerError(f"Stopped at the time limit of {limits.timeout.human()}. Ask for less.")
            if self._memory() > limits.max_memory:
                raise LedgerError(f"Stopped at the memory limit of {limits.max_memory.human()}. Ask for less.")

    def _family(self) -> list[psutil.Process]:
        process = psutil.Process(self._process.pid)
        if sys.platform == "win32":  # a virtual environment's python.exe only launches the real one
            return [*process.children(), process]
        return [process]

    def _memory(self) -> int:
        try:
            return sum(process.memory_info().rss for process in self._family())
        except psutil.Error:
            return 0
