"""`wrap`'s own requests to a host that has a session."""

import queue
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

from ctxledger.server.upstream import consent
from ctxledger.server.wire.messages import CANCELLED, RequestId, as_line, id_of
from ctxledger.tools.text.jsonvalues import Json


class Questions:
    """Their ids start with a secret, so that an upstream cannot ask a question of its own under one of them."""

    def __init__(self, to_host: Callable[[Iterable[bytes]], None]) -> None:
        self._to_host = to_host
        self._prefix = f"ctxledger-{consent.secret()}-"
        self._numbers = count(1)
        self._replies: dict[RequestId, queue.SimpleQueue[Json]] = {}  # by the id of the question
        self._asked_for: dict[RequestId, str] = {}  # by the id of the call

    def ask(self, call: RequestId, params: Json) -> Any:
        """Wait for the user's answer. None if the host fails, takes too long or cancels the call."""
        id = self._asked_for[call] = f"{self._prefix}{next(self._numbers)}"
        replies = self._replies[id] = queue.SimpleQueue()
        self._send({"id": id, "method": consent.ELICIT, "params": params})
        try:
            reply = replies.get(timeout=consent.ANSWER_SECONDS)
        except queue.Empty:
            reply = {}
        del self._replies[id]
        self._asked_for.pop(call, None)
        if not reply:
            self._send({"method": CANCELLED, "params": {"requestId": id}})
        return reply.get("result")

    def take(self, reply: Any) -> bool:
        """True if a reply from the host is to one of ours, however late."""
        if not str(id_of(reply)).startswith(self._prefix):
            return False
        if replies := self._replies.get(id_of(reply)):
            replies.put(reply)
        return True

    def withdraw(self, call: RequestId) -> None:
        if replies := self._replies.get(self._asked_for.get(call)):
            replies.put({})

    def _send(self, message: Json) -> None:
        self._to_host(as_line({"jsonrpc": "2.0", **message}))
