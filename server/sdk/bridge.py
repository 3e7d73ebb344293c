"""A process that carries JSON-RPC between its stdio and a Streamable HTTP or SSE server, on the SDK's transports."""

import json
import logging
import os
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from ctxledger.server.sdk.oauth import user_auth
from ctxledger.server.sdk.stdio import stdio_streams
from ctxledger.server.upstream.launch import BRIDGE_VARIABLE
from ctxledger.server.wire.messages import VERSION_KEY, error_reply
from ctxledger.tools.text.jsonvalues import Json, dig

MAX_EVENT = 512 * 1024 * 1024
_AGAIN = "ctxledger-reconnect"


class Bridge:
    def __init__(self, settings: Json, to_host: Any) -> None:
        self._settings, self._to_host = settings, to_host
        self._pending: dict[Any, JSONRPCRequest] = {}
        self._refused: JSONRPCRequest | None = None
        self._retried: JSONRPCRequest | None = None
        self._hello: JSONRPCRequest | None = None
        self._version = ""
        self._header_maps: dict[str, Any] = {}
        self._outgoing, self._queue = anyio.create_memory_object_stream[Any](float("inf"))
        self._wanted = anyio.Event()

    def send(self, message: Any) -> None:
        self._outgoing.send_nowait(message)
        self._wanted.set()

    async def run(self) -> None:
        """Connect when there is something to send, and again after a connection ends."""
        while True:
            await self._wanted.wait()
            reason = "the connection closed"
            try:
                await self._connection()
            except Exception as error:
                reason = self._explain(error)
                while self._queue.statistics().current_buffer_used:
                    self._note(self._queue.receive_nowait())
            if not self._queue.statistics().current_buffer_used:
                self._wanted = anyio.Event()
            while self._pending:
                await self._reply_error(self._pending.popitem()[0], reason)
            if self._refused:
                self._retried, self._refused = self._refused, None
                self.send(self._retried)

    async def _connection(self) -> None:
        url, headers = self._settings["url"], self._settings["headers"]
        own_key = any(name.lower() == "authorization" for name in headers)
        auth = None if own_key else user_auth(url, self._settings["oauth"])
        async with AsyncExitStack() as stack:
            if self._settings["type"] == "sse" or (not self._settings["type"] and urlsplit(url).path.endswith("/sse")):
                factory = partial(_sse_http_client, stack.enter_context(anyio.CancelScope()).cancel)
                transport = sse_client(url, headers, 30, 86400, factory, auth, max_sse_event_size=MAX_EVENT)
            else:
                client = httpx2.AsyncClient(headers=headers, auth=auth, timeout=httpx2.Timeout(30, read=None))
                await stack.enter_async_context(client)
                transport = streamable_http_client(
                    url, http_client=client, max_sse_event_size=MAX_EVENT, keep_open_on_network_error=True
                )
            incoming, outgoing = await stack.enter_async_context(transport)
            if self._hello and self._version:
                await self._greet_again(self._hello, incoming, outgoing)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._write, outgoing)
                async for item in incoming:
                    # A message that the SDK cannot parse may have been a reply.
                    if bool(self._pending) if isinstance(item, Exception) else not await self._deliver(item):
                        break
                tasks.cancel_scope.cancel()

    async def _greet_again(self, hello: JSONRPCRequest, incoming: Any, outgoing: Any) -> None:
        await outgoing.send(SessionMessage(hello.model_copy(update={"id": _AGAIN})))
        async for item in incoming:
            if getattr(getattr(item, "message", None), "id", None) == _AGAIN:
                if isinstance(item.message, JSONRPCError):
                    raise getattr(item.metadata, "cause", None) or ConnectionError(item.message.error.message)
                break
        await outgoing.send(self._stamped(JSONRPCNotification(jsonrpc="2.0", method="notifications/initialized")))

    async def _write(self, outgoing: Any) -> None:
        async for message in self._queue:
            self._note(message)
            await outgoing.send(self._stamped(message))

    def _note(self, message: Any) -> None:
        if isinstance(message, JSONRPCRequest):
            self._pending[message.id] = message
            self._hello = message if message.method == "initialize" else self._hello
        elif getattr(message, "method", "") == "notifications/cancelled":
            self._pending.pop(dig(message.params, "requestId"), None)

    def _stamped(self, message: Any) -> SessionMessage:
        """HTTP repeats parts of a message in its headers."""
        params = getattr(message, "params", None) or {}
        modern = dig(params, "_meta", VERSION_KEY)
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: modern or self._version} if modern or self._version else {}
        if modern:
            headers[inbound.MCP_METHOD_HEADER] = message.method
            if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(message.method, "")), str):
                headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
                headers |= inbound.mcp_param_headers(self._header_maps.get(name, {}), params.get("arguments") or {})
        return SessionMessage(message, ClientMessageMetadata(headers=headers))

    async def _deliver(self, item: SessionMessage) -> bool:
        """False if the session has ended."""
        message = item.message
        request = self._pending.pop(message.id, None) if isinstance(message, JSONRPCResponse | JSONRPCError) else None
        if (
            request
            and getattr(item.metadata, "error_type", None) is SessionNotFoundError
            and request is not self._retried
        ):
            self._refused = request  # the server turned it away unread, so it is safe to send once more
            return False
        if request and (cause := getattr(item.metadata, "cause", None)):
            await self._reply_error(request.id, self._explain(cause))
            return True
        if request and isinstance(message, JSONRPCResponse):
            self._learn(request.method, message.result)
        await self._to_host.send(SessionMessage(message))
        return True

    def _learn(self, method: str, result: Json) -> None:
        if method == "initialize":
            self._version = str(result.get("protocolVersion", ""))
        for tool in result.get("tools") or () if method == "tools/list" else ():
            if isinstance(schema := dig(tool, "inputSchema"), dict) and not inbound.find_invalid_x_mcp_header(schema):
                self._header_maps[str(tool.get("name"))] = inbound.x_mcp_header_map(schema)

    async def _reply_error(self, id: Any, reason: str) -> None:
        await self._to_host.send(SessionMessage(JSONRPCError.model_validate(error_reply(id, reason))))

    def _explain(self, error: BaseException) -> str:
        """Without the URL, which may hold a key."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, AuthorizationRequiredError):
            return f"It needs a login. The user should run: ctxledger login {self._settings['name']}"
        status = (
            f"HTTP {error.response.status_code}" if isinstance(error, httpx2.HTTPStatusError) else type(error).__name__
        )
        return f"The request to {urlsplit(self._settings['url']).hostname} failed ({status}); it is not sent again."


def _sse_http_client(
    end: Callable[[], None], headers: Any = None, timeout: Any = None, auth: Any = None
) -> httpx2.AsyncClient:
    """The SDK's SSE transport only logs a POST that fails, which would leave its call unanswered."""

    async def check(response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.is_error and response.status_code != 401:
            end()

    return httpx2.AsyncClient(headers=headers, timeout=timeout, auth=auth, event_hooks={"response": [check]})


async def main(settings: Json) -> None:
    async with stdio_streams(sys.maxsize) as (incoming, outgoing), anyio.create_task_group() as tasks:
        bridge = Bridge(settings, outgoing)
        tasks.start_soon(bridge.run)
        async for item in incoming:
            bridge.send(getattr(item, "message", None))
        tasks.cancel_scope.cancel()


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)  # the SDK's tracebacks quote URLs; each failure reaches its caller anyway
    anyio.run(main, json.loads(os.environ[BRIDGE_VARIABLE]))
