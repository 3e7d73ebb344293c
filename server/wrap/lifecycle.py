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
from ctxledger.server.upstream.idle import IDLE_AFTER, warm_up
from ctxledger.server.wire.lines import Line, read_host_lines
from ctxledger.server.wire.messages import INVALID_REQUEST, as_line, error_reply
from ctxledger.server.wire.parsing import guess_id, reply_id
from ctxledger.server.wire.threads import in_background
from ctxledger.server.wrap.relay import Relay, RelayOptions
from ctxledger.tools.text.stdin import take_stdin

_CALLS_SECONDS = 4  # for the upstream to answer what is in flight when the host leaves
_DELIVERY_SECONDS = 6  # for its last replies to be guarded and written
_POLL_SECONDS = 0.005
_SIGNAL_SECONDS = 0.5 if sys.platform == "win32" else None  # there, a signal does not interrupt a wait
_SWITCH_SECONDS = 0.001  # between threads, so that small calls get through while one works on a huge result


class Wrap:
    def __init__(self, child: Child, policy: LivePolicy, options: RelayOptions) -> None:
        self._child = child
        self._stdin = take_stdin()
        self._max_request = policy.current().http.max_request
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
        self._wait_for_a_reason_to_end()
        status = self._shut_down()
        if ledger := sys.modules.get("ctxledger.tools.core.ledger"):  # it has no events unless it was loaded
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

    def _wait_for_a_reason_to_end(self) -> None:
        while True:
            with suppress(queue.Empty):
                return self._wake.get(timeout=_SIGNAL_SECONDS)

    def _read_host(self) -> None:
        try:
            with suppress(OSError):
                for line in read_host_lines(self._stdin, self._max_request):
                    with self._relaying:
                        self._pass_on(line)
        finally:  # whatever ended this thread, a `wrap` that cannot hear must not stay
            self._wake.put(None)

    def _pass_on(self, line: Line) -> None:
        if line.data is None:
            self._refuse(line, line.refused)
            return
        try:
            self._relay.from_host(line.data)
        except MemoryError:
            self._refuse(line, "does not fit in memory")

    def _refuse(self, line: Line, reason: str) -> None:
        """The error goes to whoever is waiting: the upstream, if the line was the host's answer to it."""
        id = guess_id(line)
        error = as_line(error_reply(id, f"The host's message {reason}.", INVALID_REQUEST))
        if reply_id(line) is not None:
            self._child.outbox.stream(error)
        else:
            self._relay.reader.forget(id)
            self._write_to_host(error)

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
