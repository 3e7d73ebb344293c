"""The wait for an upstream's reply, which telemetry times apart from ctxledger's own work."""

import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass

from ctxledger.server.upstream.reader import Editor
from ctxledger.tools.text.jsonvalues import Json


@dataclass
class SentRequest:
    upstream: str
    method: str
    name: str | None  # of its tool or prompt
    editor: Callable[[int], Editor | None] | None
    replied_at: int | None = None  # nanoseconds since the epoch

    def note_reply(self, size: int) -> Editor | None:
        """It stands in for `editor`, which is asked for once the reply has arrived and before that is guarded."""
        self.replied_at = time.time_ns()
        return self.editor(size) if self.editor else None


Observer = Callable[[SentRequest, Awaitable[Json]], Awaitable[Json]]  # it awaits the result, and gives it

# Telemetry sets it for each request of a host, so it also reaches the tasks that the request starts.
wait_observer: ContextVar[Observer | None] = ContextVar("wait_observer", default=None)
