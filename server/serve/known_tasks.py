"""The tasks that one token's calls have started on one upstream. No other can be reached through it."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ctxledger.server.serve.request import Notify
from ctxledger.server.upstream.guard import Asked, Guard
from ctxledger.server.upstream.link import Link
from ctxledger.server.wire import tasks
from ctxledger.tools.core.caller import Caller


class Task(NamedTuple):
    id: str  # as the host knows it
    link: Link
    call: Asked
    listeners: list[Notify]  # for the changes of its status


class KnownTasks:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._by_id: dict[str, Task] = {}

    def __iter__(self) -> Iterator[Task]:
        return iter(self._by_id.values())

    def get(self, id: object) -> Task | None:
        return self._by_id.get(str(id))

    def add(self, task: Task, caller: Caller) -> None:
        self._by_id[task.id] = task
        task.link.task_editors[task.id] = partial(self._guard.editor, task.call._replace(method=tasks.CHANGED), caller)
        if len(self._by_id) > tasks.MOST_REMEMBERED:
            oldest = self._by_id.pop(next(iter(self._by_id)))
            del oldest.link.task_editors[oldest.id]
