"""Streamable HTTP and SSE. Each token and each person gets a server of their own, so that they share nothing."""

import asyncio
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import anyio
import uvicorn
from anyio.abc import TaskGroup
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.http import HttpPolicy
from ctxledger.policies.loader import CUT_SECONDS, LivePolicy
from ctxledger.policies.model import Policy
from ctxledger.server.sdk import telemetry
from ctxledger.server.sdk.bounds import Bounds
from ctxledger.server.sdk.people import People
from ctxledger.server.sdk.probes import PROBES, answer_probe, is_probe_by_address
from ctxledger.server.sdk.server import SdkServer
from ctxledger.server.sdk.sign_in import Login, SignIn, try_again
from ctxledger.server.sdk.tenant import SSE_MESSAGES, Tenant, unauthorized
from ctxledger.server.serve.access import OWNER, Access, OwnerToken, bearer_token, bracketed, owner_token
from ctxledger.server.serve.guest import Guest
from ctxledger.server.serve.readiness import Readiness

_ENDPOINTS = {"http": "/mcp", "sse": "/sse"}
_SHUTDOWN_SECONDS = 3
_BACKLOG = 1024
_MOST_THREADS = 512  # asyncio has only a few, which one caller could keep waiting for a slow database
_WATCH_SECONDS = 0.5
_HOLD_POLL_SECONDS = 0.02
_LONGEST_HOLD_SECONDS = 3 * CUT_SECONDS
_EXPOSED_HEADERS = ("Mcp-Session-Id", "Mcp-Protocol-Version", "WWW-Authenticate", "Retry-After")


class _App:
    def __init__(self, policy: LivePolicy, transport: str, address: str, owner: OwnerToken, tasks: TaskGroup) -> None:
        self.tenants: dict[str, Tenant] = {}
        self.readiness = Readiness(policy, self._can_check_tokens)
        self._live = policy
        self._transport = transport
        self._address = address
        self._owner = owner
        self._tasks = tasks
        self._people = People(self._open, lambda: self._http.max_people)
        self._bounds: WeakValueDictionary[str, Bounds] = WeakValueDictionary()  # by caller, while it has a server
        self._opening = asyncio.Lock()
        self._followed: Policy | None = None
        self._http: HttpPolicy
        # Only allowed origins get this far. Any header is allowed, since Mcp-Param-* is a family of names.
        self._with_cors = CORSMiddleware(
            self._route,
            allow_origin_regex=".*",
            allow_methods=("GET", "POST", "DELETE"),
            allow_headers=("*",),
            allow_private_network=True,
            expose_headers=_EXPOSED_HEADERS,
        )
        self._follow_policy()

    @property
    def every_tenant(self) -> list[Tenant]:
        return [*self.tenants.values(), *self._people.tenants]

    def _can_check_tokens(self) -> bool:
        return self._people.sign_in is None or self._people.sign_in.keys.are_trusted

    async def watch_keys(self) -> None:
        """A key that the issuer withdraws must stop working, though no token names a new one."""
        while True:
            if self._people.sign_in:
                await self._people.sign_in.keys.refresh_if_due()
            await anyio.sleep(_WATCH_SECONDS)

    async def watch_policy(self) -> None:
        """A revoked or expired token's streams must close even if no request comes."""
        while True:
            await anyio.sleep(_WATCH_SECONDS)
            self._people.sweep(self._follow_policy().http.per_caller.idle)

    def _follow_policy(self) -> Policy:
        policy = self._live.current()
        is_new = policy is not self._followed
        if is_new:
            self._followed = policy
            self._http = policy.http
            self._access = Access(policy, self._address, self._owner)
            settings = TransportSecuritySettings(allowed_hosts=self._access.hosts, allowed_origins=self._access.origins)
            self._security = TransportSecurityMiddleware(settings)
            self._follow_sign_in(policy)
        for holder, tenant in list(self.tenants.items()):
            if tenant.token != self._access.token_of(holder):
                self.tenants.pop(holder).revoke()
            elif is_new:
                tenant.server.follow_policy()
        return policy

    def _follow_sign_in(self, policy: Policy) -> None:
        people, oidc = self._people, policy.http.oidc
        people.sign_in = SignIn(oidc, _ENDPOINTS[self._transport], people.sign_in) if oidc else None
        people.sweep(policy.http.per_caller.idle)
        for tenant in people.tenants:
            tenant.server.follow_policy()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._follow_policy()
        request = Request(scope)
        refusal = None if is_probe_by_address(request) else await self._security.validate_request(request)
        await (refusal or self._with_cors)(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefix = self._people.sign_in.prefix if self._people.sign_in else ""
        if prefix:  # a proxy may strip it or not, and SSE must give it to its client
            path = scope["path"]
            if path.startswith(f"{prefix}/"):
                path = path.removeprefix(prefix)
            scope = {**scope, "path": path, "root_path": prefix}
        app = await self._app_for(Request(scope))
        await app(scope, receive, send)

    async def _app_for(self, request: Request) -> ASGIApp:
        path = request.scope["path"].rstrip("/")
        if path in PROBES:
            return await answer_probe(path, self.readiness)
        if self._people.sign_in and path in self._people.sign_in.metadata_paths:
            return self._people.sign_in.metadata()
        token = bearer_token(request.headers.get("authorization", ""))
        holder = self._access.holder(token)
        may_be_guest = holder != OWNER and (holder or self._people.sign_in)
        if may_be_guest and not await self._policy_settles():
            return try_again("The policy is being rewritten.")
        holder = self._access.holder(token)
        if holder is not None:
            return self._wrong_path(path) or await self._tenant(holder, self._access.token_of(holder))
        if not self._people.sign_in:
            return unauthorized()
        outcome = await self._people.sign_in.check(token)
        if not isinstance(outcome, Login):
            return outcome
        return self._wrong_path(path) or partial(self._people.serve, outcome)

    def _wrong_path(self, path: str) -> JSONResponse | None:
        endpoint = _ENDPOINTS[self._transport]
        if path == endpoint or (self._transport == "sse" and path == SSE_MESSAGES):
            return None
        return JSONResponse({"error": f"The endpoint is {endpoint}."}, 404)

    async def _policy_settles(self) -> bool:
        """During a save nobody can tell whether a token stays, so its new requests wait."""
        with anyio.move_on_after(_LONGEST_HOLD_SECONDS):
            while not self._live.is_settled:
                await anyio.sleep(_HOLD_POLL_SECONDS)
                self._follow_policy()
            return True
        return False

    async def _tenant(self, holder: str, token: str | None) -> ASGIApp:
        if holder not in self.tenants:
            async with self._opening:
                if holder not in self.tenants:
                    self.tenants[holder] = await self._open(Guest(holder, holder), token)
        is_still_valid = token == self._access.token_of(holder)  # an edit may have come while it opened
        return self.tenants[holder] if is_still_valid else unauthorized()

    async def _open(self, guest: Guest, token: str | None = None) -> Tenant:
        bounds = self._bounds.setdefault(guest.name, Bounds(lambda: self._http.per_caller))
        tenant = Tenant(SdkServer(self._live, is_local=False, guest=guest), token, bounds)
        await self._tasks.start(tenant.run, self._transport, self._live.current().http.max_request)
        return tenant


class _Uvicorn(uvicorn.Server):
    def __init__(self, app: _App) -> None:
        config = uvicorn.Config(
            telemetry.instruments.counting_responses(app) if telemetry.instruments else app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_level="critical",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        super().__init__(config)
        self._app = app

    def handle_exit(self, sig: int, frame: Any) -> None:
        self._app.readiness.is_stopping = True
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: Any = None) -> None:
        for tenant in self._app.every_tenant:
            tenant.server.end_streams()
        await super().shutdown(sockets)


async def serve_http(policy: LivePolicy, transport: str, address: str, port: int) -> None:
    listener = _listen(address, port)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
    owner = owner_token(policy.current())
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: None)  # uvicorn raises it again once it has stopped
    async with anyio.create_task_group() as tasks:
        app = _App(policy, transport, address, owner, tasks)
        tasks.start_soon(app.watch_policy)
        tasks.start_soon(app.watch_keys)
        url = f"http://{bracketed(address)}:{listener.getsockname()[1]}{_ENDPOINTS[transport]}"
        warn(f"serving {url}; {owner.whereabouts}")
        await _Uvicorn(app).serve([listener])
        await asyncio.gather(*(tenant.server.gateway.close() for tenant in app.every_tenant))
        tasks.cancel_scope.cancel()


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError) as error:
        raise LedgerError(f"Cannot listen on {address}:{port}: {error}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
