"""Replies that a host has not read yet.

The SDK keeps several copies of a reply until its last byte is sent. Here a reply is taken from it at once, and a large
one waits in a temporary file, so a host that reads slowly or never costs little memory.
"""

import asyncio
import io
import tempfile
import time
from collections import deque
from contextlib import ExitStack, suppress
from typing import IO

import anyio
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LARGEST_IN_MEMORY = 500_000  # bytes
_PIECE = 65_536  # bytes that are handed to the socket at a time


class UnreadReplies:
    """Those of one caller."""

    def __init__(self) -> None:
        self.size = 0  # bytes
        self._deliveries: set[_Delivery] = set()

    async def deliver(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send, most_bytes: int) -> None:
        """Run `app`, and return when its response has been sent, or dropped."""
        delivery = _Delivery(self, send, most_bytes)
        self._deliveries.add(delivery)
        try:
            with delivery.cancel_scope:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(delivery.send_all)
                    await app(scope, receive, delivery.take)
                    await delivery.is_empty.wait()
                    tasks.cancel_scope.cancel()
        finally:
            self._deliveries.remove(delivery)
            delivery.discard()

    def drop_stalled(self, seconds: float) -> None:
        """End the responses of which nothing has been read for this long."""
        for delivery in self._deliveries:
            if not delivery.is_empty.is_set() and time.monotonic() - delivery.last_progress >= seconds:
                delivery.cancel_scope.cancel()


class _Delivery:
    """One HTTP response on its way."""

    def __init__(self, unread: UnreadReplies, send: Send, most_bytes: int) -> None:
        self.cancel_scope = anyio.CancelScope()
        self.last_progress = time.monotonic()
        self.is_empty = asyncio.Event()
        self.is_empty.set()
        self._unread = unread
        self._send = send
        self._most_bytes = most_bytes
        self._waiting: deque[tuple[Message, IO[bytes] | None]] = deque()  # with the body apart, if that is long
        self._size = 0
        self._has_more = asyncio.Event()

    async def take(self, message: Message) -> None:
        body = message.get("body", b"")
        is_small_event = message.get("more_body") and len(body) <= _LARGEST_IN_MEMORY
        if is_small_event and self._size > _LARGEST_IN_MEMORY and self._unread.size > self._most_bytes:
            await self.is_empty.wait()  # a stream needs no new request to grow, so refusals would not bound it
        if self.is_empty.is_set():
            self.last_progress = time.monotonic()
        if len(body) > _PIECE:
            self._waiting.append(({**message, "body": b""}, _as_file(body)))
        else:
            self._waiting.append((message, None))
        self._count(len(body))
        self.is_empty.clear()
        self._has_more.set()

    async def send_all(self) -> None:
        while True:
            await self._has_more.wait()
            while self._waiting:
                message, body = self._waiting[0]
                if body:
                    while piece := body.read(_PIECE):
                        await self._send_piece({**message, "body": piece, "more_body": True})
                    body.close()
                await self._send_piece(message)
                self._waiting.popleft()
            self._has_more.clear()
            self.is_empty.set()

    def discard(self) -> None:
        self._count(-self._size)
        for _, body in self._waiting:
            if body:
                body.close()

    async def _send_piece(self, message: Message) -> None:
        await self._send(message)
        self._count(-len(message.get("body", b"")))
        self.last_progress = time.monotonic()

    def _count(self, change: int) -> None:
        self._size += change
        self._unread.size += change


def _as_file(body: bytes) -> IO[bytes]:
    if len(body) > _LARGEST_IN_MEMORY:
        with suppress(OSError), ExitStack() as on_failure:  # a full disk must not lose a reply
            file = on_failure.enter_context(tempfile.TemporaryFile())
            file.write(body)
            file.seek(0)
            on_failure.pop_all()
            return file
    return io.BytesIO(body)
