"""The server of one token, behind either HTTP transport."""

from contextlib import AsyncExitStack
from http import HTTPStatus

import anyio
from anyio.abc import TaskStatus
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ctxledger.server.sdk.bounds import Bounds
from ctxledger.server.sdk.server import SdkServer

SSE_MESSAGES = "/messages"


class Tenant:
    """The server of one token, and the requests that are open on it."""

    def __init__(self, server: SdkServer, token: str | None, bounds: Bounds) -> None:
        self.server = server
        self.token = token
        self._app: ASGIApp
        self._revoked = anyio.Event()
        self._requests: set[anyio.CancelScope] = set()
        self._bounds = bounds
        server.middleware.insert(0, self._bounds.count_running)

    async def run(self, transport: str, max_request: int, *, task_status: TaskStatus[None]) -> None:
        """Serve until the token is revoked."""
        async with AsyncExitStack() as stack:
            app: _Sse | _Streamable
            if transport == "sse":
                app = _Sse(self.server, self._bounds, max_request)
            else:
                app = _Streamable(self.server, self._bounds, max_request)
                await stack.enter_async_context(app.run())
            stack.enter_context(self._bounds.including(self.server.gateway, app.count_sessions))
            self._app = app
            task_status.started()
            await self._revoked.wait()
        await self.server.gateway.close()

    def revoke(self) -> None:
        self._revoked.set()
        for request in self._requests:
            request.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_answered = False

        async def answer(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        with anyio.CancelScope() as request:
            self._requests.add(request)
            try:
                await self._bounds.serve(self._app, scope, receive, answer)
            finally:
                self._requests.remove(request)
        if request.cancel_called and not has_answered:  # otherwise uvicorn closes the unfinished stream
            await unauthorized()(scope, receive, send)


def unauthorized() -> JSONResponse:
    return JSONResponse({"error": "Send the header Authorization: Bearer TOKEN."}, 401, {"WWW-Authenticate": "Bearer"})


class _Streamable(StreamableHTTPSessionManager):
    def __init__(self, server: SdkServer, bounds: Bounds, max_request: int) -> None:
        super().__init__(server, max_request_body_size=max_request)
        self._bounds = bounds

    def count_sessions(self) -> int:
        return len(self._server_instances)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.max_sessions = self.count_sessions() + self._bounds.free_sessions
        self.session_idle_timeout = self._bounds.policy().idle
        is_full = False

        async def send_unless_full(message: Message) -> None:
            nonlocal is_full
            is_full |= message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE  # the SDK's refusal names no setting
            if not is_full:
                await send(message)

        await self.handle_request(scope, receive, send_unless_full)
        if is_full:
            await self._bounds.too_many_sessions()(scope, receive, send)


class _Sse:
    def __init__(self, server: SdkServer, bounds: Bounds, max_request: int) -> None:
        self._server = server
        self._bounds = bounds
        self._transport = SseServerTransport(f"{SSE_MESSAGES}/", max_request_body_size=max_request)
        self._sessions = 0

    def count_sessions(self) -> int:
        return self._sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].rstrip("/") == SSE_MESSAGES:
            await self._transport.handle_post_message(scope, receive, send)
        elif scope["method"] != "GET":
            await JSONResponse({"error": "This is the SSE transport: open it with GET."}, 405)(scope, receive, send)
        elif self._bounds.free_sessions <= 0:
            await self._bounds.too_many_sessions()(scope, receive, send)
        else:
            self._server.follow_policy()
            self._sessions += 1
            try:
                async with self._transport.connect_sse(scope, receive, send) as (incoming, outgoing):
                    await self._server.run(incoming, outgoing, self._server.create_initialization_options())
            finally:
                self._sessions -= 1
