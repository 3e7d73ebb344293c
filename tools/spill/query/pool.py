"""Run a job in a worker process that is killed at a time or memory limit, or on cancellation."""

import atexit
import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import psutil

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller

IDLE_SECONDS = 60
MOST_RUNNING = 8
_KEPT = ("PYTHON", "SYSTEMROOT", "HOME", "USERPROFILE", "APPDATA", "LD_LIBRARY_PATH", "DYLD_", "OPENBLAS")
_idle: dict["_Worker", threading.Timer] = {}
_lock = threading.Lock()
_slots: dict[object, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(MOST_RUNNING))  # for each store


class _Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ctxledger.tools.spill.query.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name.startswith(_KEPT)},
        )
        self.spill = ""
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as replies:
            for line in replies:
                self._replies.put(line)
        self._replies.put(b"")

    def ask(self, job: dict[str, Any], caller: Caller) -> dict[str, Any]:
        assert self.process.stdin
        policy = caller.policy.query
        deadline = time.monotonic() + policy.timeout
        with suppress(OSError):  # its end is reported below
            self.process.stdin.write(json.dumps(job).encode() + b"\n")
            self.process.stdin.flush()
        while True:
            with suppress(queue.Empty):
                if line := self._replies.get(timeout=0.02):
                    return dict(json.loads(line))
                raise LedgerError("The query's worker stopped. Try again, or ask for less.")
            if caller.cancelled.is_set():
                raise LedgerError("Cancelled.")
            if time.monotonic() > deadline:
                raise LedgerError(f"Stopped at the time limit of {policy.timeout.human()}. Ask for less.")
            if self._memory() > policy.max_memory:
                raise LedgerError(f"Stopped at the memory limit of {policy.max_memory.human()}. Ask for less.")

    def _family(self) -> list[psutil.Process]:
        process = psutil.Process(self.process.pid)
        # On Windows a virtual environment's python.exe only launches the real one.
        return [*(process.children() if sys.platform == "win32" else []), process]

    def _memory(self) -> int:
        try:
            return sum(process.memory_info().rss for process in self._family())
        except psutil.Error:
            return 0

    def kill(self) -> None:
        assert self.process.stdin
        with suppress(psutil.Error):
            for process in self._family() if self.process.poll() is None else []:
                process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()


def run(job: dict[str, Any], caller: Caller) -> dict[str, Any]:
    with _lock:
        slots = _slots[caller.home]
    if not slots.acquire(timeout=caller.policy.query.timeout):
        raise LedgerError(f"{MOST_RUNNING} queries are already running. Try again shortly.")
    try:
        worker = _take(job["file"])
        try:
            reply = worker.ask(job, caller)
        except BaseException:
            worker.kill()
            raise
    finally:
        slots.release()
    timer = threading.Timer(IDLE_SECONDS, _retire, [worker])
    timer.daemon = True
    with _lock:
        _idle[worker] = timer
        timer.start()
    if "error" in reply:
        raise LedgerError(reply["error"])
    return reply


def _take(spill: str) -> _Worker:
    """An idle worker, at best the one that has this spill loaded."""
    with _lock:
        alive = [worker for worker in _idle if worker.process.poll() is None]
        if worker := max(alive, key=lambda each: each.spill == spill, default=None):
            _idle.pop(worker).cancel()
    worker = worker or _Worker()
    worker.spill = spill
    return worker


def _retire(worker: _Worker) -> None:
    with _lock:
        timer = _idle.pop(worker, None)
    if timer:
        worker.kill()


@atexit.register
def _retire_all() -> None:
    for worker in list(_idle):
        _retire(worker)
