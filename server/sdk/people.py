"""The servers of people who have signed in, and how long each may last.

A person has one store, but a server for each set of grants that their tokens match. So a narrow token never meets the
upstreams, sessions or tasks of a wider one, and a refreshed token finds its session where it was.
"""

import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPStatus

import anyio
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from ctxledger.policies.http import ClaimValue
from ctxledger.server.sdk.bounds import refusal
from ctxledger.server.sdk.sign_in import Login, SignIn, try_again
from ctxledger.server.sdk.tenant import Tenant
from ctxledger.server.serve.guest import Guest
from ctxledger.server.wire.revisions import LISTEN

_CALL_GRACE_SECONDS = 600  # a call may finish after its token has expired, or its result would be lost
_SSE_ENDPOINT = re.compile(rb"event: endpoint\s+data: \S*session_id=(\w+)")


@dataclass(eq=False)
class _OpenRequest:
    login: Login
    is_stream: bool
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    has_answered: bool = False
    sse_session: str | None = None  # the session that this stream carries

    @property
    def is_overdue(self) -> bool:
        return self.login.expires + (0 if self.is_stream else _CALL_GRACE_SECONDS) <= time.time()

    def note(self, message: Message) -> None:
        self.has_answered = True
        if self.is_stream and (endpoint := _SSE_ENDPOINT.match(message.get("body", b""))):
            self.sse_session = endpoint[1].decode()


@dataclass
class _Server:
    tenant: Tenant
    login: Login  # the latest
    requests: set[_OpenRequest] = field(default_factory=set)
    last_used: float = field(default_factory=time.monotonic)

    def renew(self, login: Login, sse_session: str | None) -> None:
        """An SSE session is its stream, so that lasts as long as the newest token that was sent to the session."""
        self.login = login
        for request in self.requests:
            if sse_session and request.sse_session == sse_session and login.expires >= request.login.expires:
                request.login = login


class People:
    def __init__(self, open_tenant: Callable[[Guest], Awaitable[Tenant]], most_people: Callable[[], int]) -> None:
        self.sign_in: SignIn | None = None  # the rules in force
        self._open_tenant = open_tenant
        self._most_people = most_people
        self._opening = anyio.Lock()
        self._servers: dict[tuple[str, frozenset[ClaimValue] | None], _Server] = {}

    @property
    def tenants(self) -> list[Tenant]:
        return [server.tenant for server in self._servers.values()]

    async def serve(self, login: Login, scope: Scope, receive: Receive, send: Send) -> None:
        server = await self._server_for(login)
        if server is None:
            excess = f"{self._most_people():,} people signed in (http.max_people). Wait until one is idle"
            await refusal(excess, "this server")(scope, receive, send)
            return
        if not self._is_good(login):
            await try_again("The policy has just changed.")(scope, receive, send)
            return
        http = Request(scope)
        server.renew(login, http.query_params.get("session_id"))
        request = _OpenRequest(login, is_stream=http.method == "GET" or http.headers.get("mcp-method") == LISTEN)

        async def answer(message: Message) -> None:
            request.note(message)
            await send(message)

        server.requests.add(request)
        try:
            with request.scope:
                await server.tenant(scope, receive, answer)
        finally:
            server.requests.remove(request)
            server.last_used = time.monotonic()
        if request.scope.cancel_called and not request.has_answered:
            # After a 401 the client would sign in and repeat a call that may have run.
            ended = JSONResponse({"error": "Access ended during this request."}, HTTPStatus.FORBIDDEN)
            await ended(scope, receive, send)

    def sweep(self, idle_seconds: float) -> None:
        """End the requests that have lost their right, and close the servers that are idle or no longer allowed."""
        for key, server in list(self._servers.items()):
            is_dropped = not (self.sign_in and self.sign_in.gives_the_same(server.login))
            for request in server.requests:
                if is_dropped or request.is_overdue or not self._is_good(request.login):
                    request.scope.cancel()
            is_idle = not server.requests and time.monotonic() - server.last_used >= idle_seconds
            if is_dropped or is_idle:
                self._servers.pop(key).tenant.revoke()

    def _is_good(self, login: Login) -> bool:
        return self.sign_in is not None and self.sign_in.gives_the_same(login) and self.sign_in.keys.has(login.key)

    async def _server_for(self, login: Login) -> _Server | None:
        """None if there is no room. Nobody is closed to make some, since their sessions and tasks would be lost."""
        key = (login.guest.name, login.guest.claims)
        if key not in self._servers:
            async with self._opening:
                if key not in self._servers and self._has_room_for(login.guest):
                    self._servers[key] = _Server(await self._open_tenant(login.guest), login)
        return self._servers.get(key)

    def _has_room_for(self, guest: Guest) -> bool:
        names = {name for name, _ in self._servers}
        return guest.name in names or len(names) < self._most_people()
