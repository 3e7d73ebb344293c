"""Carry one request to an upstream, and all that it says back, between any two protocol eras."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from mcp import MCPError
from mcp_types import INVALID_PARAMS

from ctxledger.policies.errors import LedgerError
from ctxledger.server.sdk.session import Request, wants_log
from ctxledger.server.serve.upstream import Upstream, answer
from ctxledger.server.upstream.link import Exchange, Guard, Link, outcome
from ctxledger.server.wire.messages import SERVER_KEY, error_reply, id_of
from ctxledger.tools.text.jsonvalues import Json, dig

_NEEDS = {"sampling/createMessage": "sampling", "elicitation/create": "elicitation", "roots/list": "roots"}
_MOST_ROUNDS = 20
_PARKED_SECONDS = 900
_STATE = "ctxledger-"
_KEY = "ctxledger/input"
Prepare = Callable[[Json, ExitStack], Any]  # awaited before each send; gives the params with pointers expanded


class _Parked(NamedTuple):
    """A handshake-era upstream's call, which waits while a stateless host fetches the input that it asked for."""

    upstream: Upstream
    link: Link
    exchange: Exchange
    asked: Json
    expiry: asyncio.TimerHandle


_parked: dict[str, _Parked] = {}


class Forwarder:
    def __init__(self, upstream: Upstream, link: Link, request: Request, guard: Guard | None = None) -> None:
        self._upstream, self._link, self._request, self._guard = upstream, link, request, guard
        self._asking: dict[Any, asyncio.Task[Any]] = {}

    async def send(self, params: Json, prepare: Prepare | None = None) -> Json:
        request = self._request
        if not self._link.modern and str(params.get("requestState", "")).startswith(_STATE):
            return await self._resume(params)
        for _ in range(_MOST_ROUNDS):
            with ExitStack() as spills:
                ready = await prepare(params, spills) if prepare else params
                exchange = self._link.begin(
                    request.method,
                    ready,
                    guard=self._guard,
                    session=request.session,
                    capabilities=self._upstream.hosts.capabilities(request) if self._link.modern else None,
                    level=request.log_level,
                    resources=spills.pop_all(),
                )
            result = await self._follow(exchange)
            if result.get("resultType") != "input_required" or request.modern:
                return result
            # A stateless upstream asks by returning; a handshake-era host is asked by a request.
            wanted = result.get("inputRequests") or {}
            given = {key: await self._ask(dig(each, "method"), dig(each, "params")) for key, each in wanted.items()}
            await asyncio.sleep(0 if wanted else 0.25)
            params = {key: value for key, value in params.items() if key != "requestState"} | {"inputResponses": given}
            params |= {"requestState": result["requestState"]} if "requestState" in result else {}
        raise LedgerError(f"{self._upstream.name} asked for input {_MOST_ROUNDS} times without finishing.")

    def _refusal(self, method: Any) -> str:
        allowed = _NEEDS.get(method) in self._upstream.hosts.capabilities(self._request)
        return "" if allowed else f"The host does not support {method}."

    async def _ask(self, method: Any, params: Any) -> Json:
        if refusal := self._refusal(method):
            raise MCPError(code=-32601, message=refusal)
        return await self._request.ask(method, params)

    async def _follow(self, exchange: Exchange) -> Json:
        timeout, exchange.parked = self._upstream.entry.timeout, False
        try:
            while True:
                try:
                    async with asyncio.timeout(timeout):
                        event = await exchange.events.get()
                except TimeoutError:
                    if self._upstream.awaits_user or any(
                        not task.done() for task in self._asking.values()
                    ):  # the wait is the user's
                        continue
                    raise LedgerError(
                        f"{self._upstream.name} was silent for {timeout.human()}. Cancelled; the call may have run."
                    ) from None
                if (result := outcome(event)) is not None:
                    return _own(result)
                assert isinstance(event, dict)
                if id_of(event) is None:
                    await self._pass_on(event["method"], event.get("params"))
                elif not self._request.modern:
                    asking = answer(self._link, event["id"], self._ask(event["method"], event.get("params")))
                    self._asking[event["id"]] = self._upstream.hosts.background(asking)
                elif refusal := self._refusal(event["method"]):
                    self._link.send(error_reply(event["id"], refusal, -32601))
                else:
                    exchange.parked = True
                    return self._park(exchange, event)
        finally:
            # A question to the host is left open: it may belong to a parallel call.
            if not exchange.parked:
                self._link.abandon(exchange)

    async def _pass_on(self, method: str, params: Any) -> None:
        request = self._request
        if method == "notifications/cancelled":
            if task := self._asking.pop(id_of({"id": dig(params, "requestId")}), None):
                task.cancel()
        elif method == "notifications/progress":
            if (token := dig(request.params, "_meta", "progressToken")) is not None:
                await request.notify(method, params | {"progressToken": token})
        elif method != "notifications/message" or wants_log(request.log_level, params):
            await request.notify(method, params)

    def _park(self, exchange: Exchange, asked: Json) -> Json:
        state, link = _STATE + secrets.token_urlsafe(18), self._link

        def expire() -> None:
            del _parked[state]
            link.send(error_reply(asked["id"], "The host gave no answer."))
            link.abandon(exchange)

        expiry = asyncio.get_running_loop().call_later(_PARKED_SECONDS, expire)
        _parked[state] = _Parked(self._upstream, link, exchange, asked, expiry)
        wanted = {"method": asked["method"], "params": asked.get("params") or {}}
        return {"resultType": "input_required", "inputRequests": {_KEY: wanted}, "requestState": state}

    async def _resume(self, params: Json) -> Json:
        parked = _parked.get(params["requestState"])
        if not parked or parked.upstream is not self._upstream:
            raise MCPError(code=INVALID_PARAMS, message="requestState has expired. The call may have partly run.")
        del _parked[params["requestState"]]
        parked.expiry.cancel()
        self._link = parked.link
        if not isinstance(given := dig(params, "inputResponses", _KEY), dict):
            return self._park(parked.exchange, parked.asked)
        self._link.send({"id": parked.asked["id"], "result": given})
        return await self._follow(parked.exchange)


def _own(result: Json) -> Json:
    """Without the upstream's name for itself, since the host is talking to us."""
    if isinstance(meta := result.get("_meta"), dict) and meta.pop(SERVER_KEY, None) and not meta:
        del result["_meta"]
    return result
