"""Requests that an upstream sends to a host, such as for sampling, elicitation or roots."""

import asyncio
from collections.abc import Awaitable
from typing import Any, NamedTuple

from ctxledger.server.serve.audience import Audience
from ctxledger.server.upstream.link import Link
from ctxledger.server.wire.messages import RequestId, RpcError, error_reply, result_reply
from ctxledger.tools.text.jsonvalues import Json


class _Question(NamedTuple):
    host: object  # as `HostRequest.sender` gives it
    task: asyncio.Task[None]


class OpenQuestions:
    """Questions that a host has been sent and has not answered."""

    def __init__(self, audience: Audience) -> None:
        self._audience = audience
        self._open: dict[tuple[Link, RequestId], _Question] = {}

    def any_put_to(self, host: object) -> bool:
        """Whether this host owes an answer."""
        return any(question.host == host for question in self._open.values())

    def ask(self, link: Link, id: RequestId, host: object, answer: Awaitable[Json]) -> None:
        """Pass the host's answer, or its refusal, to the upstream when it comes."""
        task = self._audience.background(_pass_back(link, id, answer))
        self._open[link, id] = _Question(host, task)
        task.add_done_callback(lambda _: self._open.pop((link, id), None))

    def ask_outside_a_call(self, link: Link, id: RequestId, method: str, params: Any) -> None:
        sessions = self._audience.sessions
        is_allowed = self._audience.is_owner or method != "roots/list"
        if len(sessions) == 1 and is_allowed:
            self.ask(link, id, sessions[0], sessions[0].ask(method, params))
        else:
            link.send(error_reply(id, "ctxledger cannot tell which host this request is for."))

    def cancel(self, link: Link, id: RequestId) -> None:
        if question := self._open.get((link, id)):
            question.task.cancel()


async def _pass_back(link: Link, id: RequestId, answer: Awaitable[Json]) -> None:
    try:
        link.send(result_reply(id, await answer))
    except RpcError as error:
        link.send(error_reply(id, error.message, error.code))
