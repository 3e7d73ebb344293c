"""`wrap`'s life cycle: it relays until the host leaves, the upstream exits or a signal comes."""

import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn

from ctxledger.policies.loader import LivePolicy
from ctxledger.server.upstream.child import GRACE_SECONDS, STOP_SIGNALS, Child
from ctxledger.server.upstream.guard import IDLE_AFTER, warm_up
from ctxledger.server.wire.threads import in_background
from ctxledger.server.wrap.relay import Relay, RelayOptions

_CALLS_SECONDS = 4  # for the upstream to answer what is in flight when the host leaves
_DELIVERY_SECONDS = 6  # for its last replies to be guarded and written
_POLL_SECONDS = 0.005
_SWITCH_SECONDS = 0.001  # between threads, so that small calls get through while one works on a huge result


class Wrap:
    def __init__(self, child: Child, policy: LivePolicy, options: RelayOptions) -> None:
        self._child = child
        self._relay = Relay(child, policy, options, self._write_to_host, self._upstream_ended)
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()  # unlike an Event, safe in a signal handler
        self._relaying = threading.Lock()
        self._writing = threading.Lock()
        self._signal: int | None = None
        self._delivered = False  # the upstream has exited, and the host has all its replies

    def run(self) -> NoReturn:
        sys.setswitchinterval(_SWITCH_SECONDS)
        for signum in STOP_SIGNALS:
            signal.signal(signum, self._signalled)
        in_background(self._read_host)
        self._relay.reader.start()
        in_background(lambda: warm_up(self._relay.caller()), after=IDLE_AFTER)
        self._wake.get()
        status = self._shut_down()
        if ledger := sys.modules.get("ctxledger.tools.core.ledger"):
            ledger.flush()
        for lock in (self._relaying, self._writing):  # a last request is answered, and no reply is left half written
            lock.acquire(timeout=GRACE_SECONDS)
        os._exit(status)  # threads that are blocked on stdin or on a stalled host cannot be joined

    def _shut_down(self) -> int:
        """Gives the upstream's exit status, or 0 if it had to be stopped only because the host left."""
        child, relay = self._child, self._relay
        self._wait(lambda: not relay.own_calls.busy, _CALLS_SECONDS)  # one may still have a request to send
        child.outbox.close()
        self._wait(lambda: child.exited or not relay.reader.pending, _CALLS_SECONDS)
        self._wait(lambda: child.exited, GRACE_SECONDS)
        lingered = not child.exited and not self._signal
        status = child.stop(self._signal or signal.SIGTERM)
        self._wait(lambda: self._delivered, _DELIVERY_SECONDS)
        self._wait(lambda: self._delivered, GRACE_SECONDS, despite_signal=True)
        return 0 if lingered else status

    def _wait(self, done: Callable[[], bool], seconds: float, *, despite_signal: bool = False) -> None:
        deadline = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline and (despite_signal or not self._signal):
            time.sleep(_POLL_SECONDS)

    def _read_host(self) -> None:
        with suppress(OSError):
            for line in sys.stdin.buffer:
                with self._relaying:
                    self._relay.from_host(line)
        self._wake.put(None)

    def _write_to_host(self, chunks: Iterable[bytes]) -> None:
        try:
            with self._writing:
                sys.stdout.buffer.writelines(chunks)
                sys.stdout.buffer.flush()
        except OSError:  # the host is gone
            self._wake.put(None)

    def _upstream_ended(self) -> None:
        self._delivered = True
        self._wake.put(None)

    def _signalled(self, signum: int, _frame: object) -> None:
        self._signal = self._signal or signum
        self._wake.put(None)
