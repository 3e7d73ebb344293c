"""Read a logged request, in any provider's form, as the run of texts that a prompt cache sees."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from ctxledger.tools.assemble.message import SYSTEM_ROLES
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.text.unicode import encode

_SYSTEM_KEYS = ("system", "instructions", "systemInstruction")
_HISTORY_KEYS = ("messages", "input", "contents")
_TEXT_KEYS = ("text", "content", "parts")
_DEEPEST = 3  # how many objects a log may put around a request


class Segment(NamedTuple):
    """One tool, system prompt or message."""

    account: str  # tools, system or history
    place: str  # such as messages[3]
    role: str
    text: str


def find_request(value: Any, depth: int = 0) -> Json | None:
    """The request body in a line of a log. A result of `assemble_context` counts as one."""
    if not isinstance(value, dict) or depth > _DEEPEST:
        return None
    if isinstance(value.get("stable_prefix"), list):
        return value | {"messages": [*value["stable_prefix"], *(value.get("volatile_tail") or [])]}
    if isinstance(value.get("input"), str) or any(isinstance(value.get(key), list) for key in _HISTORY_KEYS):
        return value
    for child in value.values():
        if body := find_request(child, depth + 1):
            return body
    return None


def request_segments(body: Json) -> Iterator[Segment]:
    """In the order in which providers cache them."""
    if isinstance(body.get("tools"), list):
        for index, tool in enumerate(body["tools"]):
            yield Segment("tools", f"tools[{index}]", "", to_json(_unmarked(tool)))
    for key in _SYSTEM_KEYS:
        if body.get(key):
            yield Segment("system", key, "system", _text(body[key]))
    yield from _message_segments(body)


def _message_segments(body: Json) -> Iterator[Segment]:
    key = next(key for key in _HISTORY_KEYS if isinstance(body.get(key), list | str))
    messages = [body[key]] if isinstance(body[key], str) else body[key]
    account = "system"
    for index, message in enumerate(messages):
        role = str(message.get("role", "")) if isinstance(message, dict) else "user"
        if role not in SYSTEM_ROLES:
            account = "history"
        yield Segment(account, f"{key}[{index}]", role, _text(message))


def _unmarked(value: Any) -> Any:
    """A breakpoint moves from request to request, and is no part of what is cached."""
    if not isinstance(value, dict):
        return value
    return {key: item for key, item in value.items() if key != "cache_control"}


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    if isinstance(value, dict):
        return _object_text(_unmarked(value))
    return to_json(value)


def _object_text(value: Json) -> str:
    if "image" in str(value.get("type")):
        return f"[image {xxh3_64_hexdigest(encode(to_json(value)))}]"
    lines = [_text(value[key]) for key in _TEXT_KEYS if value.get(key)]
    rest = {key: item for key, item in sorted(value.items()) if item and key not in (*_TEXT_KEYS, "role", "type")}
    if rest:
        lines.append(to_json(rest))
    return "\n".join(lines)
