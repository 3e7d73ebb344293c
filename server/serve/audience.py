"""The hosts behind one token, as listeners for what upstreams announce."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from mcp.server import subscriptions
from mcp.server.connection import Connection

from ctxledger.server.sdk.session import Request, log_level, wants_log
from ctxledger.tools.text.jsonvalues import Json, dig

_EVENTS: dict[str, subscriptions.ServerEvent] = {
    "notifications/tools/list_changed": subscriptions.ToolsListChanged(),
    "notifications/prompts/list_changed": subscriptions.PromptsListChanged(),
    "notifications/resources/list_changed": subscriptions.ResourcesListChanged(),
}
_MOST_TASKS = 10_000


class Audience:
    def __init__(self, *, local: bool, owner: bool) -> None:
        self.local, self.owner = local, owner
        self.bus = subscriptions.InMemorySubscriptionBus()
        self.connections: list[Connection] = []
        self.modern = False
        self._capabilities: Json = {"sampling": {}, "elicitation": {"form": {}, "url": {}}}
        self._tasks: set[asyncio.Task[Any]] = set()

    def saw(self, request: Request) -> None:
        self.modern = request.modern
        if request.modern or request.connection not in self.connections:
            self._capabilities = request.capabilities if self.local else self._capabilities
        if not request.modern and (connection := request.connection) not in self.connections:
            self.connections.append(connection)
            connection.exit_stack.callback(self.connections.remove, connection)

    def capabilities(self, request: Request | None = None) -> Json:
        """What upstreams may ask for. Roots can widen a server's reach, so a guest's are withheld."""
        given = request.capabilities if request else self._capabilities
        return {name: value for name, value in given.items() if name != "tasks" and (self.owner or name != "roots")}

    def background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def announce(self, method: str, params: Json | None = None) -> None:
        if len(self._tasks) < _MOST_TASKS:  # a host that has stopped reading
            self.background(self._announce(method, params))

    async def _announce(self, method: str, params: Json | None) -> None:
        updated = method == "notifications/resources/updated"
        if event := subscriptions.ResourceUpdated(uri=str(dig(params, "uri"))) if updated else _EVENTS.get(method):
            await self.bus.publish(event)
        for connection in list(self.connections):
            watched = connection.state.get("watched", ())
            if updated and not any(str(dig(params, "uri")).startswith(uri) for uri in watched):
                continue
            if method != "notifications/message" or wants_log(log_level(connection), params):
                with suppress(Exception):
                    await connection.notify(method, params)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
