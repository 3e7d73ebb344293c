"""Read a whole request body, in any of the formats, as the provider's cache sees it."""

from typing import Any, NamedTuple

from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.formats.gemini import ungrouped_tools
from ctxledger.tools.assemble.formats.interface import ProviderFormat
from ctxledger.tools.assemble.message import CacheMark, Message
from ctxledger.tools.assemble.reading import read_messages
from ctxledger.tools.text.jsonvalues import Json, dig


class Request(NamedTuple):
    """In the order in which providers cache them. A message's `digest` leaves out its cache marks."""

    format: ProviderFormat
    tools: list[Json]  # one for each function, without cache marks
    system: list[Message]  # what stands apart from the messages: one message, or none
    messages: list[Message]
    marks: list[CacheMark]  # those on the tools and on the body itself; each message has its own


def format_of(body: Json) -> ProviderFormat | None:
    """None if the object is no request."""
    for name in ("gemini", "responses"):
        if isinstance(body.get(FORMATS[name].history_key), list | str):
            return FORMATS[name]
    if not isinstance(body.get("messages"), list):
        return None
    messages = [message for message in body["messages"] if isinstance(message, dict)]
    for format in FORMATS.values():
        if any(
            isinstance(message.get("content"), list | str | None) and format.claims(message) for message in messages
        ):
            return format
    has_anthropic_tools = any(dig(tool, "input_schema") for tool in body.get("tools") or ())
    is_anthropic = "system" in body or has_anthropic_tools or str(body.get("model")).startswith("claude")
    return FORMATS["anthropic" if is_anthropic else "openai"]


def read_request(body: Json, format: ProviderFormat) -> Request:
    """Raises LedgerError for a message that is not valid in that format. Calls need not have their results."""
    settings = body["config"] | body if isinstance(body.get("config"), dict) else body  # as Gemini's SDK takes them
    history = body.get(format.history_key, body.get("messages"))
    messages = [format.plain("user", item) if isinstance(item, str) else item for item in _listed(history)]
    system = [format.system_message(_content(settings[key])) for key in format.system_keys if settings.get(key)]
    given = [tool for tool in _listed(settings.get("tools")) if isinstance(tool, dict)]
    tools = [dict(tool) for group in given for tool in ungrouped_tools(group)]
    return Request(
        format=format,
        marks=[mark for holder in (*tools, dict(body)) for mark in CacheMark.take_from(holder)],
        tools=tools,
        system=read_messages(system, format, "system"),
        messages=read_messages(messages, format, format.history_key),
    )


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _content(system: Any) -> str | list[Json]:
    if isinstance(system, str):
        return system
    items = _listed(dig(system, "parts") or system)
    return [item if isinstance(item, dict) else {"type": "text", "text": str(item)} for item in items]
