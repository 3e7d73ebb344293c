"""One connection to an upstream process, in either protocol era."""

import asyncio
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from itertools import count
from threading import Thread
from typing import Any, NamedTuple

from mcp import MCPError
from mcp_types import CLIENT_CAPABILITIES_META_KEY, LOG_LEVEL_META_KEY, METHOD_NOT_FOUND
from mcp_types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.server import VERSION
from ctxledger.server.upstream.child import Child
from ctxledger.server.wire.lines import Line, Outbox, read_lines, start, then_close
from ctxledger.server.wire.messages import (
    CLIENT_KEY,
    MAX_NESTING,
    VERSION_KEY,
    as_line,
    check_nesting,
    envelopes,
    id_of,
    looks_like_reply,
    reply_id,
    salvage,
)
from ctxledger.tools.text.jsonspan import serialise
from ctxledger.tools.text.jsonvalues import Json, dig
from ctxledger.tools.text.unicode import sendable

_INFO = {"name": "ctxledger", "version": VERSION}
_PROBE_SECONDS = 5
_MOST_PAGES = 200
_MOST_WAITING_EVENTS = 10_000


class Guard(NamedTuple):
    """What to do to a reply of over `size` bytes, before it is parsed."""

    size: int
    apply: Callable[[Json], Json]


class Exchange:
    """A request in flight. `events` gets the upstream's messages about it, then its reply or a LedgerError."""

    def __init__(self, id: int, guard: Guard | None, session: object) -> None:
        self.id, self.guard, self.session = id, guard, session
        self.parked = False  # its host has been asked for input, and may never come back
        self.events: asyncio.Queue[Json | LedgerError] = asyncio.Queue()


class Link:
    def __init__(self, name: str, child: Child, max_message: int, on_message: Callable[["Link", Json], None]) -> None:
        """`on_message` gets the requests and notifications that belong to no single exchange."""
        self.name, self._child, self._on_message = name, child, on_message
        self.modern = False
        self.capabilities: Json = {}
        self.closed = False
        self._ids = count(1)
        self._pending: dict[Any, Exchange] = {}
        self._loop = asyncio.get_running_loop()
        self._outbox = Outbox(child.stdin)
        self._workers: list[Thread] = []
        self._reader = start(lambda: self._read(max_message))
        start(self._watch)

    async def greet(self, capabilities: Json, *, modern_first: bool) -> None:
        """The host's own era is tried first, since it needs no translation."""
        try:
            await (self._discover(_PROBE_SECONDS) if modern_first else self._initialize(capabilities))
        except (MCPError, TimeoutError) as first:
            try:
                await (self._initialize(capabilities) if modern_first else self._discover(_PROBE_SECONDS))
            except (MCPError, TimeoutError):
                if not isinstance(first, TimeoutError):
                    raise first from None
                await self._discover(None)  # it was only slow, and our first request chose the era

    async def _initialize(self, capabilities: Json) -> None:
        self.modern = False
        params = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "capabilities": capabilities, "clientInfo": _INFO}
        self.capabilities = dict((await self.request("initialize", params)).get("capabilities") or {})
        self.send({"method": "notifications/initialized"})

    async def _discover(self, seconds: float | None) -> None:
        self.modern = True
        result = await asyncio.wait_for(self.request("server/discover", {}), seconds)
        if LATEST_MODERN_VERSION not in (result.get("supportedVersions") or ()):
            raise MCPError(code=-32022, message="it speaks no protocol version that ctxledger does")
        self.capabilities = dict(result.get("capabilities") or {})

    def send(self, message: Json, resources: AbstractContextManager[object] | None = None) -> None:
        self._outbox.send(then_close(as_line({"jsonrpc": "2.0", **message}), resources or nullcontext()))

    def begin(
        self,
        method: str,
        params: Json,
        *,
        guard: Guard | None = None,
        session: object = None,
        capabilities: Json | None = None,
        level: str | None = None,
        resources: AbstractContextManager[object] | None = None,
    ) -> Exchange:
        exchange = Exchange(next(self._ids), guard, session)
        meta = {key: value for key, value in (params.get("_meta") or {}).items() if key not in _ENVELOPE}
        if "progressToken" in meta:
            meta["progressToken"] = exchange.id  # hosts' own tokens could collide
        if self.modern:
            meta |= {
                VERSION_KEY: LATEST_MODERN_VERSION,
                CLIENT_KEY: _INFO,
                CLIENT_CAPABILITIES_META_KEY: capabilities or {},
            }
            meta |= {LOG_LEVEL_META_KEY: level} if level else {}
        if self.closed:
            exchange.events.put_nowait(LedgerError(f"{self.name} has stopped; the call was not sent. Try again."))
        else:
            self._pending[exchange.id] = exchange
        params = {key: value for key, value in params.items() if key != "_meta"} | ({"_meta": meta} if meta else {})
        self.send({"id": exchange.id, "method": method, "params": params}, resources)
        return exchange

    def abandon(self, exchange: Exchange) -> None:
        if self._pending.pop(exchange.id, None):
            self.send({"method": "notifications/cancelled", "params": {"requestId": exchange.id}})

    async def request(self, method: str, params: Json) -> Json:
        exchange = self.begin(method, params)
        try:
            while (result := outcome(await exchange.events.get())) is None:
                pass
            return result
        finally:
            if method in ("initialize", "server/discover"):  # these cannot be cancelled
                self._pending.pop(exchange.id, None)
            self.abandon(exchange)

    async def list_all(self, method: str, field: str) -> list[Any]:
        """The items on every page of a list."""
        items: list[Any] = []
        cursors: list[Any] = [None]
        while len(cursors) <= _MOST_PAGES:
            try:
                page = await self.request(method, {"cursor": cursors[-1]} if cursors[-1] else {})
            except MCPError as error:
                if error.code != METHOD_NOT_FOUND:
                    raise
                break
            items += page[field] if isinstance(page.get(field), list) else ()
            if (cursor := page.get("nextCursor") or None) in cursors:
                break
            cursors.append(cursor)
        return items

    def sole_caller(self) -> Exchange | None:
        """The newest call in flight, if all are one host's. An upstream's request does not say which call it serves."""
        calls = [exchange for exchange in self._pending.values() if exchange.session is not None]
        calls = [exchange for exchange in calls if not exchange.parked] or calls
        return calls[-1] if calls and all(each.session == calls[-1].session for each in calls) else None

    def close(self) -> None:
        """Blocks for up to two seconds."""
        self._outbox.close()
        self._child.exited(0.5)
        self._child.stop()

    def _soon(self, function: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # the server is shutting down
            self._loop.call_soon_threadsafe(function, *arguments)

    def _watch(self) -> None:
        self._child.process.wait()
        status = self._child.stop()
        self._reader.join(1)  # a detached grandchild may hold its stdout open
        for worker in self._workers:
            worker.join()
        self._outbox.close()
        self._soon(self._ended, status)

    def _read(self, max_message: int) -> None:
        with self._child.stdout as stream:
            for line in read_lines(
                stream, lambda: max_message, lambda line: self._unreadable(line, f"it {line.refused}")
            ):
                if line.size > 4096 and looks_like_reply(line):
                    self._workers = [
                        *(each for each in self._workers if each.is_alive()),
                        start(partial(self._parse, line)),
                    ]
                elif line.head.strip():
                    self._parse(line)
        self.close()

    def _parse(self, line: Line) -> None:
        with closing(line):
            try:
                for message in self._messages(line):
                    self._soon(self._route, message)
            except Exception as error:
                if rest := salvage(line):
                    self._parse(rest)
                self._unreadable(line, str(error))

    def _messages(self, line: Line) -> list[Json]:
        with suppress(ValueError, RecursionError):
            if line.data and line.data.count(b"[") + line.data.count(b"{") <= MAX_NESTING:
                message = json.loads(line.data.decode())
                if isinstance(message, dict) and not self._guard_for(message, line):
                    return [message]
        messages = []
        for message in envelopes(line):
            guard = self._guard_for(message, line)
            check_nesting(guarded := guard.apply(message) if guard else message)
            messages.append(json.loads(b"".join(serialise(guarded))))
        return messages

    def _guard_for(self, message: Json, line: Line) -> Guard | None:
        exchange = None if "method" in message else self._pending.get(id_of(message))
        if exchange is None and "method" not in message and line.data is None:
            return Guard(0, lambda _: {})  # nobody waits for it, so it is not loaded
        return exchange.guard if exchange and exchange.guard and line.size > exchange.guard.size else None

    def _unreadable(self, line: Line, why: str) -> None:
        warn(f"{self.name} wrote a line that cannot be read ({why}): {line.head[:200]!r}")
        self._soon(self._finish, reply_id(line), LedgerError(f"The reply from {self.name} cannot be read: {why}."))

    def _route(self, message: Json) -> None:
        method = message.get("method")
        if method is None:
            self._finish(id_of(message) if {"jsonrpc", "result", "error"} & message.keys() else None, message)
        elif method == "notifications/progress":
            exchange = self._pending.get(id_of({"id": dig(message, "params", "progressToken")}))
            if exchange and exchange.events.qsize() < _MOST_WAITING_EVENTS:
                exchange.events.put_nowait(message)
        else:
            self._on_message(self, message)

    def _finish(self, id: Any, event: Json | LedgerError) -> None:
        if exchange := self._pending.pop(id, None):
            exchange.events.put_nowait(event)

    def _ended(self, status: int) -> None:
        self.closed = True
        for id in list(self._pending):
            reason = f"{self.name} exited with status {status}. The call may have run; it is not sent again."
            self._finish(id, LedgerError(reason))


_ENVELOPE = (VERSION_KEY, CLIENT_KEY, CLIENT_CAPABILITIES_META_KEY, LOG_LEVEL_META_KEY)


def outcome(event: Json | LedgerError) -> Json | None:
    """The result that an event holds, or None if it is not the reply. Raises the reply's error."""
    if isinstance(event, LedgerError):
        raise event
    if "method" in event:
        return None
    if isinstance(result := event.get("result"), dict):
        return result
    code, text = dig(event, "error", "code"), dig(event, "error", "message")
    if not isinstance(code, int):
        raise LedgerError("The upstream's reply has neither a result nor an error.")
    raise MCPError(code=code, message=sendable(str(text)), data=dig(event, "error", "data"))
