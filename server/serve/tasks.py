"""A host's requests about the tasks that its calls have started."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ctxledger.server.serve.catalog import Catalog
from ctxledger.server.serve.forward import Sending, forward
from ctxledger.server.serve.known_tasks import Task
from ctxledger.server.serve.request import Handler, HostRequest, Notify
from ctxledger.server.serve.upstream import Upstream
from ctxledger.server.upstream.link import OnBehalf
from ctxledger.server.wire import revisions, tasks
from ctxledger.server.wire.messages import INVALID_PARAMS, RpcError
from ctxledger.server.wire.revisions import HANDSHAKE, STATELESS, Era
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonvalues import Json

TASK_CAPABILITIES: dict[Era, Json] = {
    HANDSHAKE: {"tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}},
    STATELESS: tasks.with_extension({}),
}
_ABOUT_ONE_TASK = {
    HANDSHAKE: (tasks.GET, tasks.RESULT, tasks.CANCEL),
    STATELESS: (tasks.GET, tasks.UPDATE, tasks.CANCEL),
}
FOLLOWS_TASKS = OnBehalf(capabilities=partial(tasks.with_extension, {}))  # for a request of our own
_PAGE = 50
_NOT_HERE = "Task not found. If another replica started it, it may still be running, and only that one can reach it."


class Tasks:
    def __init__(self, catalog: Catalog, caller_of: Callable[[HostRequest], Caller]) -> None:
        self._catalog = catalog
        self._caller_of = caller_of

    def handler_for(self, method: str, era: Era) -> Handler | None:
        if not self._catalog.upstreams:
            return None
        if method == tasks.LIST and era is HANDSHAKE:
            return self._list
        return self._forward if method in _ABOUT_ONE_TASK[era] else None

    @contextmanager
    def watching(self, ids: list[str], notify: Notify) -> Iterator[list[str]]:
        """Pass on these tasks' changes to a host without a session. Gives the ids of those that are known."""
        watched = [task for _, task in self._known(STATELESS) if task.id in ids and not task.link.closed]
        listens = []
        for task in watched:
            task.listeners.append(notify)
            listens.append(task.link.begin(revisions.LISTEN, tasks.task_listen_params(task.id), FOLLOWS_TASKS))
        try:
            yield [task.id for task in watched]
        finally:
            for task, listen in zip(watched, listens, strict=True):
                task.listeners.remove(notify)
                task.link.abandon(listen)

    def _known(self, era: Era) -> list[tuple[Upstream, Task]]:
        upstreams = self._catalog.upstreams.values()
        return [(upstream, task) for upstream in upstreams for task in upstream.tasks if task.link.era is era]

    async def _forward(self, request: HostRequest) -> Json:
        for upstream in self._catalog.upstreams.values():
            task = upstream.tasks.get(request.params.get("taskId"))
            if not task or task.link.era is not request.era:
                continue
            if task.link.closed:
                raise RpcError(INVALID_PARAMS, f"{upstream.name} has stopped, and the task was lost with it.")
            return await ask_about(task, upstream, request, self._caller_of(request), request.method, request.params)
        raise RpcError(INVALID_PARAMS, _NOT_HERE)

    async def _list(self, request: HostRequest) -> Json:
        """An upstream's own list may have other tokens' tasks, so each known task is asked for instead."""
        known = self._known(HANDSHAKE)
        ids, cursor = [task.id for _, task in known], request.params.get("cursor")
        if cursor is not None and cursor not in ids:
            raise RpcError(INVALID_PARAMS, "Invalid cursor")
        start = 0 if cursor is None else ids.index(cursor)
        end = start + _PAGE
        states = await asyncio.gather(*(self._state(request, upstream, task) for upstream, task in known[start:end]))
        page: Json = {"tasks": [state for state in states if state]}
        return page | {"nextCursor": ids[end]} if end < len(ids) else page

    async def _state(self, request: HostRequest, upstream: Upstream, task: Task) -> Json | None:
        """None if the task is gone."""
        if task.link.closed:
            return None
        try:
            return tasks.unrelated(await ask_about(task, upstream, request, self._caller_of(request), tasks.GET, {}))
        except RpcError:
            return None


async def ask_about(
    task: Task, upstream: Upstream, request: HostRequest, caller: Caller, method: str, params: Json
) -> Json:
    """A request about a task, whose result is guarded as that of the task's own call."""
    editor = partial(upstream.guard.editor, task.call._replace(method=method), caller)
    sending = Sending(editor, link=task.link, method=method, follows_tasks=True)
    return await forward(upstream, request, params | {"taskId": task.id}, sending)
