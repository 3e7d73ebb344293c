"""The tasks that one token's calls have started on one upstream. No other can be reached through it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ctxledger.server.serve.request import Notify
from ctxledger.server.upstream.guard import Asked, Guard
from ctxledger.server.upstream.link import Link
from ctxledger.server.upstream.reader import Editor
from ctxledger.server.wire import tasks
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonvalues import to_json


class Task(NamedTuple):
    id: str  # as the host knows it
    link: Link
    call: Asked
    listeners: list[Notify]  # for the changes of its status


class KnownTasks:
    def __init__(self, guard: Guard, bytes_elsewhere: Callable[[], int]) -> None:
        """`bytes_elsewhere` gives the `argument_bytes` that the same person holds under other sets of grants."""
        self._guard = guard
        self._bytes_elsewhere = bytes_elsewhere
        self._by_id: dict[str, Task] = {}
        self._argument_sizes: dict[str, int] = {}  # of the tasks whose arguments are remembered, the oldest first
        self.argument_bytes = 0

    def __iter__(self) -> Iterator[Task]:
        return iter(self._by_id.values())

    def get(self, id: object) -> Task | None:
        return self._by_id.get(str(id))

    def add(self, task: Task, caller: Caller) -> None:
        self.argument_bytes -= self._argument_sizes.pop(task.id, 0)  # an upstream may give an id twice
        self._by_id[task.id] = task
        task.link.task_editors[task.id] = partial(self._editor, task.id, caller)
        self._argument_sizes[task.id] = size = len(to_json(task.call.arguments).encode(errors="replace"))
        self.argument_bytes += size
        room = max(caller.policy.http.per_caller.task_arguments - self._bytes_elsewhere(), 0)
        while not caller.local and self.argument_bytes > room:
            self._forget_arguments(next(iter(self._argument_sizes)))
        if len(self._by_id) > tasks.MOST_REMEMBERED:
            oldest = self._by_id.pop(next(iter(self._by_id)))
            del oldest.link.task_editors[oldest.id]
            self.argument_bytes -= self._argument_sizes.pop(oldest.id, 0)

    def _forget_arguments(self, id: str) -> None:
        """The task and its result stay. Only the notice of a large result uses the arguments."""
        self.argument_bytes -= self._argument_sizes.pop(id)
        task = self._by_id[id]
        self._by_id[id] = task._replace(call=task.call._replace(arguments=None))

    def _editor(self, id: str, caller: Caller, size: int) -> Editor | None:
        task = self._by_id.get(id)  # on the reader's thread, so it may just have been forgotten
        call = task.call if task else Asked("task")
        return self._guard.editor(call._replace(method=tasks.CHANGED), caller, size)
