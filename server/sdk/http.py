"""Streamable HTTP and SSE. Each token gets a server of its own, so that nothing is shared between tokens."""

import asyncio
import hmac
import os
import secrets
import signal
import socket
from contextlib import suppress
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
from ctxledger.policies.paths import data_dir
from ctxledger.server import VERSION
from ctxledger.server.sdk.server import Gateway
from ctxledger.server.upstream.launch import expand_variables
from ctxledger.server.wrap.lifecycle import STOP_SIGNALS
from ctxledger.tools.text.files import write_atomically

PATHS = {"http": "/mcp", "sse": "/sse"}
_MESSAGES = "/messages/"
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_SHUTDOWN_SECONDS = 3


class _Tenant(NamedTuple):
    server: Gateway
    app: ASGIApp


class App:
    def __init__(self, policy: LivePolicy, transport: str, host: str, token: str, tasks: TaskGroup) -> None:
        self._live, self._transport, self._host, self._token, self._tasks = policy, transport, host, token, tasks
        self.tenants: dict[str, _Tenant] = {}
        self._opening = asyncio.Lock()
        self._policy: Policy | None = None
        self._follow_policy()

    def _follow_policy(self) -> None:
        if (policy := self._live.current()) is self._policy:
            return
        self._policy = policy
        names = [*_LOOPBACK, *([socket.gethostname()] if self._host in ("0.0.0.0", "::") else [_bracketed(self._host)])]
        hosts = [form for name in (*names, *policy.http.allowed_hosts) for form in (name, f"{name}:*")]
        origins = [*(f"http://{name}{port}" for name in _LOOPBACK for port in ("", ":*")), *policy.http.allowed_origins]
        self._security = TransportSecurityMiddleware(
            TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        )
        self._tokens = {"": self._token}
        for name, entry in policy.http.tokens.items():
            try:
                if not (token := expand_variables(entry.token)) or token in self._tokens.values():
                    raise LedgerError("It is empty, or the same as another.")
                self._tokens[name] = token
            except LedgerError as error:
                warn(f"The token {name} is not in use. {error}")
        for tenant in self.tenants.values():  # a revoked token's upstreams stop now
            tenant.server.follow_policy()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._follow_policy()
        request, path = Request(scope), scope["path"].rstrip("/")
        app: ASGIApp | None = await self._security.validate_request(request)
        if not app and path == "/health":
            app = JSONResponse({"status": "ok", "version": VERSION})
        elif not app and (name := self._holder(request)) is None:
            app = JSONResponse(
                {"error": "Send the header Authorization: Bearer TOKEN."}, 401, {"WWW-Authenticate": "Bearer"}
            )
        elif not app and (path == PATHS[self._transport] or (self._transport == "sse" and f"{path}/" == _MESSAGES)):
            app = (await self._tenant(name or "")).app
        await (app or JSONResponse({"error": f"The endpoint is {PATHS[self._transport]}."}, 404))(scope, receive, send)

    def _holder(self, request: Request) -> str | None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        same = [
            name
            for name, token in self._tokens.items()
            if hmac.compare_digest(token.encode(), given.strip().encode("latin-1"))
        ]
        return same[0] if same and scheme.lower() == "bearer" else None

    async def _tenant(self, name: str) -> _Tenant:
        if name not in self.tenants:
            async with self._opening:
                if name not in self.tenants:
                    server = Gateway(self._live, local=False, guest=name)
                    app = _sse(server) if self._transport == "sse" else await self._tasks.start(_streamable, server)
                    self.tenants[name] = _Tenant(server, app)
        return self.tenants[name]


async def _streamable(server: Gateway, *, task_status: TaskStatus[ASGIApp]) -> None:
    manager = StreamableHTTPSessionManager(server, max_request_body_size=server.catalog.policy.http.max_request)
    async with manager.run():
        task_status.started(manager.handle_request)
        await anyio.sleep_forever()


def _sse(server: Gateway) -> ASGIApp:
    transport = SseServerTransport(_MESSAGES, max_request_body_size=server.catalog.policy.http.max_request)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].rstrip("/") != PATHS["sse"]:
            await transport.handle_post_message(scope, receive, send)
        elif scope["method"] != "GET":
            await JSONResponse({"error": "This is the SSE transport: open it with GET."}, 405)(scope, receive, send)
        else:
            server.follow_policy()
            async with transport.connect_sse(scope, receive, send) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())

    return app


class _Uvicorn(uvicorn.Server):
    async def shutdown(self, sockets: Any = None) -> None:
        for tenant in self.config.app.tenants.values():  # type: ignore[union-attr]
            tenant.server.end_streams()
        await super().shutdown(sockets)


async def serve_http(policy: LivePolicy, transport: str, host: str, port: int) -> None:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except (OSError, OverflowError) as error:
        raise LedgerError(f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    token, where = _owner_token()
    for signum in STOP_SIGNALS[:2]:
        signal.signal(signum, lambda *_: None)  # uvicorn raises it again once it has stopped
    async with anyio.create_task_group() as tasks:
        app = App(policy, transport, host, token, tasks)
        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_level="critical",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        warn(
            f"serving http://{_bracketed(host)}:{listener.getsockname()[1]}{PATHS[transport]}; the token is in {where}"
        )
        await _Uvicorn(config).serve([listener])
        await asyncio.gather(*(tenant.server.close() for tenant in app.tenants.values()))
        tasks.cancel_scope.cancel()


def _owner_token() -> tuple[str, str]:
    if token := os.environ.get("CTXLEDGER_TOKEN", "").strip():
        return token, "CTXLEDGER_TOKEN"
    file = data_dir() / "token"
    with suppress(FileNotFoundError):
        token = file.read_text("utf-8").strip()
    if not token:
        write_atomically(file, (token := secrets.token_urlsafe(32)).encode())
    return token, str(file)


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
