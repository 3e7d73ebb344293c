"""`serve`'s stdio transport. The SDK's own makes three thread hops a call and fails on a lone surrogate."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import INVALID_REQUEST, PARSE_ERROR, JSONRPCRequest, jsonrpc_message_adapter

from ctxledger.server.wire.lines import Line, Outbox, start
from ctxledger.server.wire.messages import as_line, error_reply, guess_id, id_of

_MOST_BACKLOG = 10_000
_DRAIN_SECONDS = 5
Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]


@asynccontextmanager
async def stdio_streams(most: int) -> AsyncIterator[Streams]:
    loop = asyncio.get_running_loop()
    outbox = Outbox(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # a library's stray print must not reach the host
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](float("inf"))
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](float("inf"))
    unanswered: set[Any] = set()
    ended = anyio.Event()

    def accept(message: Any) -> None:
        if isinstance(message, JSONRPCRequest):
            unanswered.add(message.id)
        elif getattr(message, "method", "") == "notifications/cancelled":
            unanswered.discard(id_of({"id": (message.params or {}).get("requestId")}))
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            received.send_nowait(SessionMessage(message))

    def read() -> None:
        stream = os.fdopen(sys.stdin.fileno(), "rb", 1 << 17, closefd=False)
        with suppress(OSError, RuntimeError):
            while data := stream.readline(most):
                if isinstance(message := _parse(data, stream, most), dict):
                    outbox.send(as_line(message))
                elif message:
                    loop.call_soon_threadsafe(accept, message)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(ended.set)

    async def write() -> None:
        async for item in to_send:
            # Shallow, so that a result's own dicts are not copied.
            message = {name: value for name, value in item.message if name in item.message.model_fields_set}
            if "id" not in message and outbox.backlog > _MOST_BACKLOG:  # the host has stopped reading
                continue
            outbox.send((json.dumps(message, separators=(",", ":"), default=_dump).encode(), b"\n"))
            if "method" not in message:
                unanswered.discard(message.get("id"))

    async def drain() -> None:
        await ended.wait()
        with received, anyio.move_on_after(_DRAIN_SECONDS):
            while unanswered:
                await anyio.sleep(0.01)

    start(read)
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(write)
            tasks.start_soon(drain)
            with outgoing:
                yield incoming, outgoing
            ended.set()
            unanswered.clear()
    finally:
        outbox.close()
        outbox.thread.join(1)


def _parse(data: bytes, stream: Any, most: int) -> Any:
    """A message, the error to send in its place, or None for a blank line."""
    if len(data) == most and not data.endswith(b"\n"):
        line = Line(data[:1024])
        while data:
            line.tail = (line.tail + data[-512:])[-512:]
            data = b"" if data.endswith(b"\n") else stream.readline(1 << 20)
        return error_reply(guess_id(line), f"A request may be at most {most:,} bytes.", INVALID_REQUEST)
    if data.isspace():
        return None
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        return error_reply(guess_id(Line(data)), f"The request cannot be parsed: {error}.", PARSE_ERROR)
    try:
        return jsonrpc_message_adapter.validate_python(value, by_name=False)
    except ValueError:
        return error_reply(id_of(value), "Not a JSON-RPC 2.0 message.", INVALID_REQUEST)


def _dump(model: Any) -> Any:
    return model.model_dump(by_alias=True, exclude_unset=True)
