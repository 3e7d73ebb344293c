"""Streamable HTTP and SSE. Each token gets a server of its own, so that nothing is shared between tokens."""

import asyncio
import signal
import socket
from typing import Any, NamedTuple

import anyio
import uvicorn
from anyio.abc import TaskGroup, TaskStatus
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.loader import LivePolicy
from ctxledger.policies.model import Policy
from ctxledger.server import VERSION
from ctxledger.server.sdk.server import SdkServer
from ctxledger.server.serve.access import Access, OwnerToken, bracketed, owner_token

_ENDPOINTS = {"http": "/mcp", "sse": "/sse"}
_SSE_MESSAGES = "/messages"
_SHUTDOWN_SECONDS = 3
_BACKLOG = 1024


class _Tenant(NamedTuple):
    server: SdkServer
    app: ASGIApp


class _App:
    def __init__(self, policy: LivePolicy, transport: str, address: str, owner: OwnerToken, tasks: TaskGroup) -> None:
        self.tenants: dict[str, _Tenant] = {}
        self._live = policy
        self._transport = transport
        self._address = address
        self._owner = owner
        self._tasks = tasks
        self._opening = asyncio.Lock()
        self._followed: Policy | None = None
        self._follow_policy()

    def _follow_policy(self) -> None:
        policy = self._live.current()
        if policy is self._followed:
            return
        self._followed = policy
        self._access = Access(policy.http, self._address, self._owner)
        settings = TransportSecuritySettings(allowed_hosts=self._access.hosts, allowed_origins=self._access.origins)
        self._security = TransportSecurityMiddleware(settings)
        for tenant in self.tenants.values():  # a revoked token's upstreams stop now
            tenant.server.follow_policy()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._follow_policy()
        app = await self._app_for(Request(scope))
        await app(scope, receive, send)

    async def _app_for(self, request: Request) -> ASGIApp:
        if refusal := await self._security.validate_request(request):
            return refusal
        path, endpoint = request.scope["path"].rstrip("/"), _ENDPOINTS[self._transport]
        if path == "/health":
            return JSONResponse({"status": "ok", "version": VERSION})
        holder = self._access.holder(request.headers.get("authorization", ""))
        if holder is None:
            challenge = {"WWW-Authenticate": "Bearer"}
            return JSONResponse({"error": "Send the header Authorization: Bearer TOKEN."}, 401, challenge)
        if path == endpoint or (self._transport == "sse" and path == _SSE_MESSAGES):
            return (await self._tenant(holder)).app
        return JSONResponse({"error": f"The endpoint is {endpoint}."}, 404)

    async def _tenant(self, holder: str) -> _Tenant:
        if holder not in self.tenants:
            async with self._opening:
                if holder not in self.tenants:
                    self.tenants[holder] = await self._open(holder)
        return self.tenants[holder]

    async def _open(self, holder: str) -> _Tenant:
        server = SdkServer(self._live, is_local=False, guest=holder)
        max_request = self._live.current().http.max_request
        if self._transport == "sse":
            return _Tenant(server, _sse(server, max_request))
        return _Tenant(server, await self._tasks.start(_streamable, server, max_request))


async def _streamable(server: SdkServer, max_request: int, *, task_status: TaskStatus[ASGIApp]) -> None:
    manager = StreamableHTTPSessionManager(server, max_request_body_size=max_request)
    async with manager.run():
        task_status.started(manager.handle_request)
        await anyio.sleep_forever()


def _sse(server: SdkServer, max_request: int) -> ASGIApp:
    transport = SseServerTransport(f"{_SSE_MESSAGES}/", max_request_body_size=max_request)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].rstrip("/") == _SSE_MESSAGES:
            await transport.handle_post_message(scope, receive, send)
        elif scope["method"] != "GET":
            await JSONResponse({"error": "This is the SSE transport: open it with GET."}, 405)(scope, receive, send)
        else:
            server.follow_policy()
            async with transport.connect_sse(scope, receive, send) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())

    return app


class _Uvicorn(uvicorn.Server):
    def __init__(self, app: _App) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_level="critical",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        super().__init__(config)
        self._app = app

    async def shutdown(self, sockets: Any = None) -> None:
        for tenant in self._app.tenants.values():
            tenant.server.end_streams()
        await super().shutdown(sockets)


async def serve_http(policy: LivePolicy, transport: str, address: str, port: int) -> None:
    listener = _listen(address, port)
    owner = owner_token()
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: None)  # uvicorn raises it again once it has stopped
    async with anyio.create_task_group() as tasks:
        app = _App(policy, transport, address, owner, tasks)
        url = f"http://{bracketed(address)}:{listener.getsockname()[1]}{_ENDPOINTS[transport]}"
        warn(f"serving {url}; the token is in {owner.place}")
        await _Uvicorn(app).serve([listener])
        await asyncio.gather(*(tenant.server.gateway.close() for tenant in app.tenants.values()))
        tasks.cancel_scope.cancel()


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError) as error:
        raise LedgerError(f"Cannot listen on {address}:{port}: {error}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
