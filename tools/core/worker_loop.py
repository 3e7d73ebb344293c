"""The worker's side of a `WorkerPool`: a job comes in on stdin and its reply goes out on stdout, each as one line."""

import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn, TypeVar

import msgspec

from ctxledger.tools.text.stdin import take_stdin

Payload = TypeVar("Payload", bound=msgspec.Struct)


def struct_to_line(message: msgspec.Struct) -> bytes:
    # Through the standard library, since msgspec's JSON rejects the lone surrogates that queries and paths can hold.
    return json.dumps(msgspec.to_builtins(message)).encode() + b"\n"


def struct_from_line(line: bytes, kind: type[Payload]) -> Payload:
    return msgspec.convert(json.loads(line), kind)


def answer_jobs(job_type: type[Payload], answer: Callable[[Payload], msgspec.Struct]) -> NoReturn:
    """Answer one job after another, until the parent process goes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C in a terminal is for the parent to handle
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    stdin = take_stdin()

    def read_jobs() -> None:
        for line in stdin:
            lines.put(line)
        os._exit(0)  # the parent is gone, perhaps in the middle of a job

    threading.Thread(target=read_jobs, daemon=True).start()
    while True:
        reply = answer(struct_from_line(lines.get(), job_type))
        sys.stdout.buffer.write(struct_to_line(reply))
        sys.stdout.buffer.flush()
