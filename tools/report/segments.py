"""Read a logged request, through the format modules, as the run of blocks that a prompt cache sees."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.formats.foreign import foreign_format
from ctxledger.tools.assemble.formats.interface import ProviderFormat, is_deferred
from ctxledger.tools.assemble.message import FRAMING, SYSTEM_ROLES, CacheMark, Message
from ctxledger.tools.assemble.request import format_of, read_request
from ctxledger.tools.assemble.values import in_sending_order, ordered_json
from ctxledger.tools.report.settings import read_settings
from ctxledger.tools.text.jsonvalues import Json, dig, to_json
from ctxledger.tools.tokens import count_tokens

_REMEMBERED = 20_000  # each request repeats most of the last
_BILLING_LINE = "x-anthropic-billing-header:"  # Claude Code's first system block, which is no part of the prompt
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")  # or a digest would be blamed as an id in the prompt
_tokens = lru_cache(_REMEMBERED)(count_tokens)


class ForeignFormatError(LedgerError):
    """Its message is the name of a format that no module reads."""


class Segment(NamedTuple):
    """One tool, or one block of a system prompt or message."""

    account: str  # tools, system or history
    place: str  # such as messages[3]
    role: str
    text: str
    tokens: int
    line: int = 1  # of its message, on which the text starts
    kind: str = "text"  # or call, or result
    is_marked: bool = False  # a breakpoint follows it
    follows_gap: bool = False  # the model's output before it is not in the log


class LoggedRequest(NamedTuple):
    format: str
    model: str
    segments: list[Segment]
    head_length: int  # how many of the segments stand outside the list of messages
    settings: dict[str, str]
    has_own_mark: bool = False  # `cache_control` on the body, which asks Claude for a breakpoint at the end
    is_explicit: bool = False  # it asks GPT for no breakpoint but its own
    previous_id: str = ""
    conversation: str = ""
    cache_key: str = ""
    lacks_start: bool = False  # it continues a response that is not in the log

    @property
    def head(self) -> list[Segment]:
        return self.segments[: self.head_length]

    @property
    def messages(self) -> list[Segment]:
        return self.segments[self.head_length :]


class LoggedReply(NamedTuple):
    """A response that a later request can name."""

    id: str
    output: list[Segment]


def size(segments: Iterable[Segment]) -> int:
    return sum(segment.tokens for segment in segments)


def read_logged_request(value: Json, image_tokens: int) -> LoggedRequest | None:
    """None if the object is no request. A result of `assemble_context` counts as one."""
    body = _as_body(value) if isinstance(value.get("stable_prefix"), list) else value
    format = format_of(body)
    if format is None:
        return None
    head = list(_head_segments(body, format, image_tokens))
    history = body.get(format.history_key, body.get("messages"))
    conversation = dig(body, "conversation", "id") or body.get("conversation")
    return LoggedRequest(
        format=format.name,
        model=str(body.get("model") or ""),
        segments=[*head, *_history_segments(history, format.history_key, format, image_tokens)],
        head_length=len(head),
        settings=read_settings(body),
        has_own_mark=_is_marked(body),
        is_explicit=dig(body, "prompt_cache_options", "mode") == "explicit",
        previous_id=str(body.get("previous_response_id") or ""),
        conversation=str(conversation or ""),
        cache_key=str(body.get("prompt_cache_key") or ""),
    )


def read_logged_reply(value: Json, image_tokens: int) -> LoggedReply | None:
    if value.get("object") != "response" or not value.get("id"):
        return None
    output = _history_segments(value.get("output") or [], "output", FORMATS["responses"], image_tokens)
    return LoggedReply(str(value["id"]), list(output))


def _as_body(result: Json) -> Json:
    messages = [*result["stable_prefix"], *(result.get("volatile_tail") or [])]
    format = format_of(result | {"messages": messages}) or FORMATS["openai"]
    return result | {format.history_key: messages} | dict.fromkeys(format.system_keys[:1], result.get("system"))


def _is_marked(holder: Any) -> bool:
    return isinstance(holder, dict) and bool(CacheMark.take_from(dict(holder)))


def _head_segments(body: Json, format: ProviderFormat, image_tokens: int) -> Iterator[Segment]:
    head = read_request(body | {format.history_key: []}, format)
    marked = {index for index, tool in enumerate(body.get("tools") or ()) if _is_marked(tool)}
    for index, tool in enumerate(head.tools):
        if not is_deferred(tool):
            text = to_json(tool)
            yield Segment("tools", f"tools[{index}]", "", text, FRAMING + _tokens(text), is_marked=index in marked)
    for message in head.system:
        place = next((key for key in format.system_keys if key in body), format.system_keys[0])
        for segment in _blocks(message.data, format, image_tokens):
            if not segment.text.startswith(_BILLING_LINE):
                yield segment._replace(account="system", place=place)


def _history_segments(history: Any, key: str, format: ProviderFormat, image_tokens: int) -> Iterator[Segment]:
    has_begun = False
    for index, item in enumerate([history] if isinstance(history, str) else history):
        value = format.plain("user", item) if isinstance(item, str) else item
        for segment in _blocks(ordered_json(value), format, image_tokens):
            has_begun = has_begun or segment.role not in SYSTEM_ROLES
            yield segment._replace(account="history" if has_begun else segment.account, place=f"{key}[{index}]")


@lru_cache(_REMEMBERED)
def _blocks(data: bytes, format: ProviderFormat, image_tokens: int) -> list[Segment]:
    """A message's segments, yet without their place. Unlike assembly, this tells arguments in another order apart."""
    segments = []
    line = 1
    for index, value in enumerate(_one_block_each(_readable(msgspec.json.decode(data), format))):
        block = Message(ordered_json(in_sending_order(value)), format)
        text = _text(block)
        tokens = block.size(image_tokens) - (FRAMING if index else 0)
        account = "tools" if dig(block.lasting, "tools") else "system"
        segments.append(Segment(account, "", block.role, text, tokens, line, _kind(block), bool(block.marks)))
        line += text.count("\n") + 1
    return segments


def _readable(value: Json, format: ProviderFormat) -> Json:
    if value.get("role") == "function" and format.name == "openai":  # how results were written before `tool`
        value = value | {"role": "tool", "tool_call_id": value.get("name")}
    if foreign := foreign_format(value):
        raise ForeignFormatError(foreign)
    format.tidy(value)
    if format.name == "responses" and value.keys() - {"id", "type"}:
        # A host sends the model's output back with other ids, and with or without its empty fields.
        return {key: item for key, item in value.items() if key not in ("id", "status") and item not in (None, [])}
    return value


def _one_block_each(value: Json) -> list[Json]:
    """A breakpoint may follow any block, so each is read as a message. The last keeps the other fields."""
    key = "parts" if "parts" in value else "content"
    blocks, role = value.get(key), value.get("role")
    if not isinstance(blocks, list) or len(blocks) < 2 or role in (None, "tool"):
        return [value]
    return [*({"role": role, key: [block]} for block in blocks[:-1]), value | {key: blocks[-1:]}]


def _text(block: Message) -> str:
    """What the model reads. A digest stands for files and encrypted thinking, so that a change in them shows."""
    lines = [block.text] if block.text else []
    lines += [f"{call.id} {call.name} {call.arguments}" for call in block.calls]
    lines += [f"{result.text}\n[result of {result.id}]" for result in block.results]
    if block.other_tokens and not lines and not block.images:
        return to_json(block.unmarked())
    if block.images or block.thinking_tokens or block.other_tokens:
        lines.append(f"[other content {block.digest.hex().translate(_AS_LETTERS)}]")
    return "\n".join(lines)


def _kind(block: Message) -> str:
    if block.calls:
        return "call"
    return "result" if block.results else "text"
