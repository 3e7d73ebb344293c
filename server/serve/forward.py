"""Carry one request to an upstream, and all that it says back, between any two protocol eras."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.server.serve.request import HostRequest, wants_log
from ctxledger.server.serve.upstream import Upstream
from ctxledger.server.serve.waiting import SentRequest, wait_observer
from ctxledger.server.upstream.link import Link, OnBehalf, OpenRequest, outcome
from ctxledger.server.upstream.reader import Editor
from ctxledger.server.wire import revisions, tasks
from ctxledger.server.wire.messages import (
    INVALID_PARAMS,
    LOG_MESSAGE,
    METHOD_NOT_FOUND,
    PROGRESS,
    RpcError,
    error_reply,
    id_of,
    result_reply,
)
from ctxledger.tools.text.jsonvalues import Json, dig

Expand = Callable[[Json, ExitStack], Awaitable[Json]]  # gives the params with their pointers expanded

_CAPABILITY_FOR = {"sampling/createMessage": "sampling", "elicitation/create": "elicitation", "roots/list": "roots"}
MOST_ROUNDS = 20
POLL_SECONDS = 0.25  # before calling again an upstream that wants no input, only more time
_PARKED_SECONDS = 900
_OUR_STATE = "ctxledger-"
_THEIR_STATE = "upstream:ctxledger:"
_NOT_HERE = (
    "requestState has expired, or its call is waiting on another replica. The call may have partly run, and was not "
    "sent again."
)
_OUR_QUESTION = "ctxledger/input"


class _Parked(NamedTuple):
    """A call whose upstream sent a question, and which waits while a host that asks by returning gets the answer."""

    upstream: Upstream
    link: Link
    sent: SentRequest
    exchange: OpenRequest
    question: Json
    expiry: asyncio.TimerHandle


_parked: dict[str, _Parked] = {}


class Sending(NamedTuple):
    """How a request is sent. With the defaults, as it came."""

    editor: Callable[[int], Editor | None] | None = None  # by the reply's size
    expand: Expand | None = None
    link: Link | None = None  # if it must go to this process
    method: str | None = None
    follows_tasks: bool = False  # the tasks extension is offered even if the host lacks it


_AS_IT_CAME = Sending()


async def forward(upstream: Upstream, request: HostRequest, params: Json, sending: Sending = _AS_IT_CAME) -> Json:
    """The upstream's result for the host's request, sent with these params."""
    if _is_ours(params):
        return await _resume(upstream, request, params)
    link = sending.link or await upstream.link(request.era)
    upstream.check_waiting_calls()
    if revisions.state_in(params).startswith(_THEIR_STATE):
        params = params | {"requestState": params["requestState"].removeprefix(_THEIR_STATE)}

    def capabilities() -> Json:
        of_host = upstream.audience.capabilities(request)
        return tasks.with_extension(of_host) if sending.follows_tasks else of_host

    for _ in range(MOST_ROUNDS):
        sent = SentRequest(upstream.name, sending.method or request.method, params.get("name"), sending.editor)
        behalf = OnBehalf(request.sender, capabilities, request.log_level, sent.note_reply)
        with ExitStack() as open_spills:
            ready = await sending.expand(params, open_spills) if sending.expand else params
            exchange = link.begin(sent.method, ready, behalf, open_spills.pop_all())
        result = await _Trip(upstream, link, request, sent).follow(exchange)
        questions = revisions.questions_in(result)
        if questions is None or request.era.asks_by_returning:
            return _disguised(result) if link.era.asks_by_returning else result
        params = revisions.with_answers(params, result, await answers_to(questions, upstream, request))
    raise LedgerError(f"{upstream.name} asked for input {MOST_ROUNDS} times without finishing.")


async def answers_to(questions: Json, upstream: Upstream, request: HostRequest) -> Json:
    """Put to the host, as requests, what an upstream asked in a result."""
    if request.era.asks_by_returning:  # only a task that we wait for gets here with such a host
        raise LedgerError(f"{upstream.name} runs this as a task that needs input, and the host does not support tasks.")
    if not questions:
        await asyncio.sleep(POLL_SECONDS)
    answers = {}
    for key, question in questions.items():
        method = dig(question, "method")
        if refusal := _refusal(method, upstream, request):
            raise RpcError(METHOD_NOT_FOUND, refusal)
        answers[key] = await request.ask(method, dig(question, "params"))
    return answers


def _refusal(method: Any, upstream: Upstream, request: HostRequest) -> str:
    if _CAPABILITY_FOR.get(method) in upstream.audience.capabilities(request):
        return ""
    return f"The host does not support {method}."


def check_resumable(params: Json) -> None:
    """Refuse an answer for a call that is not waiting here, before another error can say that nothing was sent."""
    if _is_ours(params) and revisions.state_in(params) not in _parked:
        raise RpcError(INVALID_PARAMS, _NOT_HERE)


def _is_ours(params: Json) -> bool:
    return revisions.state_in(params).startswith(_OUR_STATE)


def _disguised(result: Json) -> Json:
    """An upstream that is itself a ctxledger makes states that would be taken for ours."""
    state = revisions.state_in(result)
    return result | {"requestState": _THEIR_STATE + state} if state.startswith((_OUR_STATE, _THEIR_STATE)) else result


async def _resume(upstream: Upstream, request: HostRequest, params: Json) -> Json:
    state = revisions.state_in(params)
    parked = _parked.get(state)
    if not parked or parked.upstream is not upstream:
        raise RpcError(INVALID_PARAMS, _NOT_HERE)
    del _parked[state]
    parked.expiry.cancel()
    trip = _Trip(upstream, parked.link, request, parked.sent)
    answer = revisions.answer_in(params, _OUR_QUESTION)
    if not isinstance(answer, dict):
        return trip.park(parked.exchange, parked.question)
    parked.link.send(result_reply(parked.question["id"], answer))
    return await trip.follow(parked.exchange)


class _Trip:
    """What passes between a host and an upstream while one request is open."""

    def __init__(self, upstream: Upstream, link: Link, request: HostRequest, sent: SentRequest) -> None:
        self._upstream = upstream
        self._link = link
        self._request = request
        self._sent = sent

    async def follow(self, exchange: OpenRequest) -> Json:
        """The exchange's result, or a result that asks the host for input."""
        result = self._result_of(exchange)
        if observe := wait_observer.get():
            return await observe(self._sent, result)
        return await result

    async def _result_of(self, exchange: OpenRequest) -> Json:
        exchange.parked = False
        try:
            while True:
                event = await self._next_event(exchange)
                if (result := outcome(event)) is not None:
                    await self._upstream.linked.note(result)
                    return revisions.without_server_info(result)
                assert isinstance(event, dict)
                method, params = event["method"], event.get("params")
                if id_of(event) is None:
                    await self._notify(method, params)
                elif refusal := _refusal(method, self._upstream, self._request):
                    self._link.send(error_reply(event["id"], refusal, METHOD_NOT_FOUND))
                elif self._request.era.asks_by_returning:
                    return self.park(exchange, event)
                else:  # it stays open if this call ends, since it may belong to a parallel one
                    answer = self._request.ask(method, params)
                    self._upstream.questions.ask(self._link, event["id"], self._request.sender, answer)
        finally:
            self._upstream.last_used = time.monotonic()
            if not exchange.parked:
                self._link.abandon(exchange)

    def park(self, exchange: OpenRequest, question: Json) -> Json:
        state = _OUR_STATE + secrets.token_urlsafe(18)

        def expire() -> None:
            del _parked[state]
            self._link.send(error_reply(question["id"], "The host gave no answer."))
            self._link.abandon(exchange)

        exchange.parked = True
        expiry = asyncio.get_running_loop().call_later(_PARKED_SECONDS, expire)
        _parked[state] = _Parked(self._upstream, self._link, self._sent, exchange, question, expiry)
        asked = {"method": question["method"], "params": question.get("params") or {}}
        return revisions.input_required({_OUR_QUESTION: asked}, state)

    async def _next_event(self, exchange: OpenRequest) -> Json | LedgerError:
        upstream = self._upstream
        while True:
            try:
                async with asyncio.timeout(upstream.config.timeout):
                    return await exchange.events.get()
            except TimeoutError:
                if not upstream.questions.any_put_to(self._request.sender):  # otherwise the wait is the user's
                    silence = upstream.config.timeout.human()
                    return LedgerError(f"{upstream.name} was silent for {silence}. Cancelled; the call may have run.")

    async def _notify(self, method: str, params: Any) -> None:
        request = self._request
        if method == PROGRESS:
            token = dig(request.params, "_meta", "progressToken")
            if token is not None:
                await request.notify(method, params | {"progressToken": token})
        elif method != LOG_MESSAGE or wants_log(request.log_level, params):
            await request.notify(method, params)
