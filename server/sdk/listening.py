"""Tasks on a `subscriptions/listen` stream. The SDK's handler runs the stream, but knows nothing of them."""

import asyncio
from dataclasses import replace
from typing import Any, cast

from mcp.server.context import ServerRequestContext

from ctxledger.server.serve.request import HostRequest
from ctxledger.server.wire import revisions
from ctxledger.server.wire.messages import RequestId
from ctxledger.tools.text.jsonvalues import Json


class ListenStream:
    """It stands in for the session on which that handler writes, and adds the tasks to its acknowledgement."""

    def __init__(self, request: HostRequest, id: RequestId) -> None:
        self.task_ids: list[str] = []
        self._request = request
        self._id = id
        self._acknowledged = asyncio.Event()

    def in_place_of(self, context: ServerRequestContext[Any, Any]) -> ServerRequestContext[Any, Any]:
        return replace(context, session=cast(Any, self))

    async def send_notification(self, notification: Any, related_request_id: RequestId) -> None:
        message = notification.model_dump(by_alias=True, exclude_none=True)
        if message["method"] == revisions.LISTEN_ACKNOWLEDGED:
            message["params"]["notifications"]["taskIds"] = self.task_ids
        await self._request.notify(message["method"], message.get("params"))
        self._acknowledged.set()

    async def task_changed(self, method: str, params: Json) -> None:
        await self._acknowledged.wait()  # that must be the stream's first message
        meta = (params.get("_meta") or {}) | {revisions.SUBSCRIPTION_KEY: self._id}
        await self._request.notify(method, params | {"_meta": meta})
