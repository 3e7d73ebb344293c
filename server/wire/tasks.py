"""Tasks, which are calls whose results are fetched later, as each era has them.

In the handshake era the host asks for one with `task`, and `tasks/result` gives the result. In the stateless era they
are an extension: the upstream decides, and the result is inside the task's state.
"""

from collections.abc import Callable
from typing import Any

from ctxledger.server.wire.messages import RpcError
from ctxledger.server.wire.parsing import peek
from ctxledger.tools.text.jsonvalues import Json, dig

EXTENSION = "io.modelcontextprotocol/tasks"
GET = "tasks/get"
RESULT = "tasks/result"
CANCEL = "tasks/cancel"
UPDATE = "tasks/update"
LIST = "tasks/list"
STATUS = "notifications/tasks/status"  # in the handshake era
CHANGED = "notifications/tasks"  # in the stateless era
GIVE_STATE = (GET, CANCEL, STATUS, CHANGED)
MOST_REMEMBERED = 10_000  # for each upstream; the oldest are forgotten
_RELATED = "io.modelcontextprotocol/related-task"


def started_by(result: Any) -> str | None:
    """The id of the task that a call's result stands for, if it does. The result may hold spans."""
    id = peek(result, "taskId") if peek(result, "resultType") == "task" else peek(result, "task", "taskId")
    return id if isinstance(id, str) else None


def task_listen_params(id: str) -> Json:
    return {"notifications": {"taskIds": [id]}}


def listened_to(params: Json) -> list[str]:
    """The tasks whose changes a `subscriptions/listen` asks for."""
    ids = dig(params, "notifications", "taskIds")
    return [str(id) for id in ids] if isinstance(ids, list) else []


def not_as_task(params: Json) -> Json:
    return {key: value for key, value in params.items() if key != "task"}


def is_required_by(error: RpcError) -> bool:
    """Whether an upstream turned a call down because its sender lacks the extension."""
    return dig(error.data, "requiredCapabilities", "extensions", EXTENSION) is not None


def with_extension(capabilities: Json) -> Json:
    return capabilities | {"extensions": {EXTENSION: {}} | (capabilities.get("extensions") or {})}


def without_extension(capabilities: Json) -> Json:
    extensions = capabilities.get("extensions")
    if not isinstance(extensions, dict):
        return capabilities
    return capabilities | {"extensions": {name: value for name, value in extensions.items() if name != EXTENSION}}


def unrelated(result: Json) -> Json:
    """A task's result, for a host that does not know that there was a task."""
    meta = {key: value for key, value in (result.get("_meta") or {}).items() if key != _RELATED}
    rest = {key: value for key, value in result.items() if key != "_meta"}
    return rest | {"_meta": meta} if meta else rest


def with_ids_changed(message: Json, change: Callable[[str], str]) -> Json:
    """A message in either direction, with each task id that the protocol puts in it changed."""
    part = "params" if "method" in message else "result"
    body = message.get(part)
    if not isinstance(body, dict):
        return message
    paths: list[tuple[str, ...]] = [("_meta", _RELATED)]
    if "tasks" in str(message.get("method")) or "status" in body:
        paths.append(())
    if part == "result":
        paths.append(("task",))
    for path in paths:
        if isinstance(id := dig(body, *path, "taskId"), str):
            body = _with_value(body, (*path, "taskId"), change(id))
    if ids := listened_to(body):
        body = _with_value(body, ("notifications", "taskIds"), [change(id) for id in ids])
    return message | {part: body}


def _with_value(holder: Json, path: tuple[str, ...], value: Any) -> Json:
    key, rest = path[0], path[1:]
    return holder | {key: _with_value(holder[key], rest, value) if rest else value}
