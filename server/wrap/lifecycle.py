"""`wrap`'s life cycle: a relay between this process's stdio and an upstream's."""

import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ctxledger.policies.loader import LivePolicy
from ctxledger.server.upstream.child import Child
from ctxledger.server.upstream.guard import IDLE_AFTER, identity
from ctxledger.server.wire.lines import Outbox, read_lines, start
from ctxledger.server.wrap.relay import Relay

GRACE = 1.0  # seconds for the upstream to exit by itself after the host's EOF
GRACE_WITH_CALLS = 5.0
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_HOST_GONE, _UPSTREAM_GONE = -1, -2


def wrap(child: Child, command: list[str], policy: LivePolicy, name: str | None, *, tools: bool) -> NoReturn:
    sys.setswitchinterval(0.001)  # small calls get through while a thread works on a huge result
    events: queue.SimpleQueue[int] = queue.SimpleQueue()
    for signum in STOP_SIGNALS:
        signal.signal(signum, lambda signum, _frame: events.put(signum))
    outbox = Outbox(child.stdin)
    relay = Relay(
        policy,
        _host_writer(lambda: events.put(_HOST_GONE)),
        outbox.send,
        name=name or Path(command[0]).stem,
        named=bool(name),
        upstream=identity(name or command),
        tools=tools,
    )

    def read_host() -> None:
        with suppress(OSError):
            for data in sys.stdin.buffer:
                relay.from_host(data)
        events.put(_HOST_GONE)

    def read_upstream() -> None:
        try:
            for line in read_lines(child.stdout, relay.max_message, relay.refuse):
                relay.from_upstream(line)
        finally:
            events.put(_UPSTREAM_GONE)

    def watch_exit() -> None:  # apart from its stdout, which a grandchild may hold open
        child.process.wait()
        events.put(_UPSTREAM_GONE)

    def until(done: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline and not signals:
            with suppress(queue.Empty):
                if (event := events.get(timeout=0.005)) > 0:
                    signals.append(event)

    start(read_host)
    reader = start(read_upstream)
    start(watch_exit)
    start(relay.prepare, after=IDLE_AFTER)
    first = events.get()
    signals = [first] if first > 0 else []
    outbox.close()
    if first == _HOST_GONE:
        until(lambda: not relay.waiting or child.process.returncode is not None, GRACE_WITH_CALLS - GRACE)
    until(lambda: child.process.returncode is not None, GRACE)
    forced = child.process.returncode is None
    status = child.stop(*signals[:1])
    until(lambda: not reader.is_alive(), GRACE)
    until(lambda: not relay.working, GRACE_WITH_CALLS if first == _HOST_GONE else 60)
    reason = f"The upstream exited with status {status} before it answered; the call may or may not have run."
    start(lambda: relay.fail_pending(reason)).join(GRACE)
    if ledger := sys.modules.get("ctxledger.tools.ledger"):
        ledger.flush()
    # Threads blocked on stdin or on a stalled host cannot be joined.
    os._exit(0 if forced and first == _HOST_GONE and not signals else status)


def _host_writer(on_closed: Callable[[], None]) -> Callable[[Iterable[bytes]], None]:
    lock, stream = threading.Lock(), sys.stdout.buffer

    def write(chunks: Iterable[bytes]) -> None:
        try:
            with lock:
                stream.writelines(chunks)
                stream.flush()
        except OSError:
            on_closed()

    return write
