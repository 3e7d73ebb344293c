"""An MCP client of one upstream process, in either protocol era."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import count
from typing import Any, NamedTuple

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.server.upstream.child import Child
from ctxledger.server.upstream.reader import Editor, Reader, Received
from ctxledger.server.wire import revisions, tasks
from ctxledger.server.wire.messages import (
    CANCELLED,
    METHOD_NOT_FOUND,
    PROGRESS,
    RequestId,
    RpcError,
    as_line,
    error_reply,
    id_of,
)
from ctxledger.server.wire.outbox import then_close
from ctxledger.server.wire.parsing import peek
from ctxledger.server.wire.revisions import HANDSHAKE, STATELESS, Era
from ctxledger.tools.text.jsonvalues import Json, dig
from ctxledger.tools.text.unicode import sendable

_PROBE_SECONDS = 5  # a handshake-era upstream may ignore a stateless greeting
_MOST_PAGES = 10_000  # of an upstream that makes up new cursors without end
_MOST_WAITING_EVENTS = 10_000


class UpstreamExitedError(LedgerError):
    """The upstream exited before it answered a request of our own, such as the greeting. No host's call was lost."""


class OnBehalf(NamedTuple):
    """The host for which a request is sent. With the defaults, the request is ctxledger's own."""

    host: object = None  # equal for the requests of one host
    capabilities: Callable[[], Json] = dict
    log_level: str | None = None
    editor: Callable[[int], Editor | None] | None = None  # by the reply's size


_OURSELVES = OnBehalf()


class OpenRequest:
    """A request in flight. `events` gets the upstream's messages about it, then its reply or a LedgerError."""

    def __init__(self, id: int, behalf: OnBehalf) -> None:
        self.id = id
        self.behalf = behalf
        self.parked = False  # its host has been asked for input, and may never come back
        self.events: asyncio.Queue[Json | LedgerError] = asyncio.Queue()


def _refuse_requests(link: "Link", message: Json, _exchange: OpenRequest | None) -> None:
    if "id" in message:
        link.send(error_reply(message["id"], "Method not found", METHOD_NOT_FOUND))


class Link:
    """Two processes may give their tasks the same ids, so outside a link each id has that link's prefix."""

    streams = False

    def __init__(
        self,
        name: str,
        child: Child,
        max_message: Callable[[], int],
        on_message: Callable[["Link", Json, OpenRequest | None], None] = _refuse_requests,
    ) -> None:
        """`on_message` gets the upstream's own requests and notifications, and the call that they seem to belong to."""
        self.name = name
        self.era = HANDSHAKE
        self.capabilities: Json = {}
        self.instructions = ""
        self._child = child
        self._max_message = max_message
        self._on_message = on_message
        self.task_editors: dict[str, Callable[[int], Editor | None]] = {}  # for the notifications about each task
        self._ids = count(1)
        self._task_prefix = f"{secrets.token_hex(8)}-"
        self._loop = asyncio.get_running_loop()
        self._reader: Reader[OpenRequest] = Reader(child, self)
        self._reader.start()

    @property
    def closed(self) -> bool:
        return self._reader.closed

    @property
    def calls(self) -> list[OpenRequest]:
        """The requests in flight for hosts."""
        return [exchange for exchange in self._reader.pending.copy().values() if exchange.behalf.host is not None]

    async def greet(self, capabilities: Json, preferred: Era = HANDSHAKE) -> None:
        """Find the upstream's era, trying `preferred` first."""
        try:
            await self._greet_in(preferred, capabilities)
        except (RpcError, TimeoutError) as first:
            try:
                await self._greet_in(revisions.other_era(preferred), capabilities)
            except (RpcError, TimeoutError):
                if not isinstance(first, TimeoutError):
                    raise first from None
                # It was only slow, and our first request chose the era.
                await self._greet_in(preferred, capabilities, patient=True)

    async def _greet_in(self, era: Era, capabilities: Json, *, patient: bool = False) -> None:
        self.era = era
        async with asyncio.timeout(_PROBE_SECONDS if era is STATELESS and not patient else None):
            result = await self.request(era.greeting, revisions.greeting_params(era, capabilities))
        self.capabilities = revisions.greeted_capabilities(era, result)
        if isinstance(result.get("instructions"), str):
            self.instructions = result["instructions"].strip()
        if era.has_sessions:
            self.send({"method": "notifications/initialized"})

    def send(self, message: Json, open_spills: AbstractContextManager[object] | None = None) -> None:
        message = tasks.with_ids_changed(message, lambda id: id.removeprefix(self._task_prefix))
        line = as_line({"jsonrpc": "2.0", **message})
        self._child.outbox.stream(then_close(line, open_spills or nullcontext()))

    def begin(
        self,
        method: str,
        params: Json,
        behalf: OnBehalf = _OURSELVES,
        open_spills: AbstractContextManager[object] | None = None,
    ) -> OpenRequest:
        exchange = OpenRequest(next(self._ids), behalf)
        capabilities = {} if self.era.has_sessions else behalf.capabilities()
        meta = revisions.request_meta(self.era, params.get("_meta") or {}, capabilities, behalf.log_level)
        if "progressToken" in meta:
            meta["progressToken"] = exchange.id  # hosts' own tokens could collide
        params = {key: value for key, value in params.items() if key != "_meta"}
        if meta:
            params["_meta"] = meta
        self._reader.expect(exchange.id, exchange)
        self.send({"id": exchange.id, "method": method, "params": params}, open_spills)
        return exchange

    def abandon(self, exchange: OpenRequest) -> None:
        """Cancel a request, unless it has been answered."""
        if self._reader.forget(exchange.id):
            self.send({"method": CANCELLED, "params": {"requestId": exchange.id}})

    async def request(self, method: str, params: Json) -> Json:
        exchange = self.begin(method, params)
        try:
            while (result := outcome(await exchange.events.get())) is None:
                pass
            return result
        finally:
            if method in revisions.GREETINGS:  # these cannot be cancelled
                self._reader.forget(exchange.id)
            self.abandon(exchange)

    async def list_all(self, method: str, field: str) -> list[Any]:
        """The items on every page of a list."""
        items: list[Any] = []
        cursors: set[str] = set()
        params: Json = {}
        while len(cursors) < _MOST_PAGES:
            try:
                page = await self.request(method, params)
            except RpcError as error:
                # An empty cursor is valid, but some servers mean by it that the list has ended.
                if error.code == METHOD_NOT_FOUND or params.get("cursor") == "":
                    return items
                raise
            if isinstance(page.get(field), list):
                items += page[field]
            cursor = page.get("nextCursor")
            if cursor is None or str(cursor) in cursors:
                return items
            cursors.add(str(cursor))
            params = {"cursor": cursor}
        warn(f"{self.name} has more than {_MOST_PAGES:,} pages of {field}; the rest are left out.")
        return items

    async def close(self) -> None:
        await asyncio.to_thread(self._child.close)

    # What the reader calls, from its threads

    def max_message(self) -> int:
        return self._max_message()

    def editor(self, request: OpenRequest | None, size: int) -> Editor | None:
        if request is None:
            return _only_id  # nobody waits for it, so it is not loaded
        return request.behalf.editor(size) if request.behalf.editor else None

    def task_editor(self, notification: Json, size: int) -> Editor | None:
        editor = self.task_editors.get(f"{self._task_prefix}{peek(notification, 'params', 'taskId')}")
        return editor(size) if editor else _only_id

    def deliver(self, received: Received[OpenRequest]) -> None:
        for sent, exchange in zip(received.messages, received.requests, strict=True):
            message = tasks.with_ids_changed(sent, lambda id: self._task_prefix + id)
            if exchange:
                self._soon(exchange.events.put_nowait, message)
            elif "method" in message:
                self._route(message)

    def fail(self, id: RequestId, request: OpenRequest, reason: str) -> None:
        error = LedgerError(reason)
        if self.closed and request.behalf is _OURSELVES:
            error = UpstreamExitedError(f"{self.name} exited with status {self._reader.exit_status}.")
        self._soon(request.events.put_nowait, error)

    def ended(self, status: int) -> None:
        """Each call in flight has failed, and `closed` tells the next one."""

    def _route(self, message: Json) -> None:
        """Which calls were in flight is noted now, since their replies may be read before the loop gets to this."""
        if message["method"] != PROGRESS:
            self._soon(self._on_message, self, message, self._sole_caller())
            return
        exchange = self._reader.pending.get(id_of(message.get("params"), "progressToken"))
        if exchange and exchange.events.qsize() < _MOST_WAITING_EVENTS:
            self._soon(exchange.events.put_nowait, message)

    def _sole_caller(self) -> OpenRequest | None:
        """The newest call in flight, if all are one host's. An upstream's request does not say which call it serves."""
        calls = self.calls
        calls = [exchange for exchange in calls if not exchange.parked] or calls
        if calls and all(exchange.behalf.host == calls[-1].behalf.host for exchange in calls):
            return calls[-1]
        return None

    def _soon(self, function: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # the server is shutting down
            self._loop.call_soon_threadsafe(function, *arguments)


def _only_id(reply: Json) -> Json:
    return {"id": reply.get("id")}


def outcome(event: Json | LedgerError) -> Json | None:
    """The result that an event holds, or None if it is not the reply. Raises the reply's error."""
    if isinstance(event, LedgerError):
        raise event
    if "method" in event:
        return None
    if isinstance(result := event.get("result"), dict):
        return result
    code = dig(event, "error", "code")
    if not isinstance(code, int):
        raise LedgerError("The upstream's reply has neither a result nor an error.")
    raise RpcError(code, sendable(str(dig(event, "error", "message"))), dig(event, "error", "data"))
