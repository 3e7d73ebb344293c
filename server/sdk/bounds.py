"""The door of one caller's servers: a request is refused, before any of it runs, while the caller holds too much."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import anyio
from mcp.server.context import CallNext, ServerRequestContext
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ctxledger.policies.http import CallerBounds
from ctxledger.server.sdk.bodies import LARGEST_SMALL_BODY, Bodies, Body, NoRoomError
from ctxledger.server.sdk.unread import UnreadReplies
from ctxledger.server.serve.calls import MOST_THREADS
from ctxledger.server.serve.catalog import Catalog
from ctxledger.server.serve.gateway import Gateway
from ctxledger.server.wire.messages import INTERNAL_ERROR

_PATIENCE_SECONDS = 1  # for room to come, so that a burst from a host that does read is not refused
_POLL_SECONDS = 0.05
_BODY = "ctxledger.body"  # its key in a request's scope


class Bounds:
    """What one caller holds. A person's servers, one for each set of grants, share it."""

    def __init__(self, policy: Callable[[], CallerBounds]) -> None:
        self.policy = policy
        self._catalogs: list[Catalog] = []
        self._session_counters: list[Callable[[], int]] = []
        self._threads = anyio.CapacityLimiter(MOST_THREADS)
        self._bodies = Bodies()
        self._unread = UnreadReplies()
        self._open = 0  # HTTP requests
        self._running = 0  # MCP requests, which in a session can outlast the HTTP request that brought them

    @contextmanager
    def including(self, gateway: Gateway, count_sessions: Callable[[], int]) -> Iterator[None]:
        """Count the threads, upstreams and sessions of one more server."""
        gateway.calls.threads = self._threads
        catalog = gateway.catalog
        catalog.of_same_caller = self._catalogs
        self._catalogs.append(catalog)
        self._session_counters.append(count_sessions)
        try:
            yield
        finally:
            self._catalogs.remove(catalog)
            self._session_counters.remove(count_sessions)

    @property
    def free_sessions(self) -> int:
        return self.policy().sessions - sum(count() for count in self._session_counters)

    def too_many_sessions(self) -> JSONResponse:
        return refusal(f"{self.policy().sessions:,} sessions open (http.per_caller.sessions). End one")

    async def count_running(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> Any:
        """Middleware for the SDK's server."""
        self._running += 1
        try:
            with self._bodies.holding(ctx.request.scope[_BODY] if ctx.request else Body()):
                return await call_next(ctx)
        finally:
            self._running -= 1

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "DELETE" and self._excess():
            start = await _start_of_body(receive)
            receive = _starting_with(start, receive)
            frees_room = scope["method"] == "POST" and _frees_room(start)
            if not frees_room and (excess := await self._lasting_excess()):
                await refusal(excess)(scope, receive, send)
                return
        self._open += 1
        try:
            await self._unread.deliver(partial(self._run_if_body_fits, app), scope, receive, send, self.policy().unread)
        finally:
            self._open -= 1

    async def _run_if_body_fits(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        body, room = Body(), self.policy().bodies
        try:
            with self._bodies.holding(body):
                await app({**scope, _BODY: body}, self._bodies.counting(body, receive, room), send)
        except NoRoomError:
            excess = f"over {room.human()} of large requests under way (http.per_caller.bodies). Let one end"
            await refusal(excess)(scope, receive, send)

    def _excess(self) -> str:
        bounds = self.policy()
        if self._unread.size > bounds.unread:
            return f"over {bounds.unread.human()} of replies unread (http.per_caller.unread). Read or close them"
        if max(self._open, self._running) >= bounds.requests:
            return f"{bounds.requests:,} requests and streams open (http.per_caller.requests). Let one end"
        return ""

    async def _lasting_excess(self) -> str:
        self._unread.drop_stalled(self.policy().stall)
        with anyio.move_on_after(_PATIENCE_SECONDS):
            while self._excess():
                await anyio.sleep(_POLL_SECONDS)
        return self._excess()


def refusal(excess: str, whose: str = "this caller") -> JSONResponse:
    """It is a JSON-RPC error, whose message hosts show. Unlike 503, 429 does not make a proxy give up the replica."""
    error = {"code": INTERNAL_ERROR, "message": f"Nothing ran: {whose} has {excess}, then try again."}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 429, {"Retry-After": "1"})


async def _start_of_body(receive: Receive) -> Message:
    message = await receive()
    body = bytearray(message.get("body", b""))
    while message.get("more_body") and len(body) <= LARGEST_SMALL_BODY:
        message = await receive()
        body += message.get("body", b"")
    return {**message, "body": bytes(body)}


def _starting_with(start: Message, receive: Receive) -> Receive:
    unseen = [start]

    async def receive_again() -> Message:
        return unseen.pop() if unseen else await receive()

    return receive_again


def _frees_room(start: Message) -> bool:
    """Whether it is an answer or a notification, such as a cancellation. Running calls may be waiting for it."""
    with suppress(ValueError, RecursionError):
        message = json.loads(start["body"])
        return isinstance(message, dict) and not ("method" in message and "id" in message)
    return False
