"""The bridge holds a remote reply in memory. The SDK can limit one that comes as an event, but not a plain body."""

from collections.abc import AsyncGenerator

import httpx2

MAX_REPLY = 512 * 1024 * 1024


async def limit_body(response: httpx2.Response) -> None:
    """A response hook. It counts bytes after they are decompressed, which a Content-Length does not."""
    if response.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
        return
    unlimited = response.aiter_bytes

    async def limited(chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in unlimited(chunk_size):
            size += len(chunk)
            if size > MAX_REPLY:
                raise httpx2.StreamError(f"it is over the limit of {MAX_REPLY:,} bytes. Ask for less.")
            yield chunk

    response.aiter_bytes = limited  # type: ignore[method-assign]
