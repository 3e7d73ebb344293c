"""OpenAI's cache breakpoints, in both of its formats.

From GPT-5.6 a prefix matches only at a breakpoint, and the one that OpenAI sets itself is at the end of the request.
A request whose end changes therefore needs one before that end, and the next request needs it again in that place.
"""

from collections.abc import Callable

from ctxledger.tools.assemble.formats.interface import RequestLayout
from ctxledger.tools.assemble.message import BREAKPOINT, last_reply_start, longest_lifetime
from ctxledger.tools.text.jsonvalues import Json


def marked_prefix(layout: RequestLayout, markable_block: Callable[[Json], Json | None]) -> list[Json]:
    """The stable messages. Of the four breakpoints that a request may write, this leaves one to OpenAI."""
    messages = [*layout.system, *layout.frozen, *layout.recent]
    values = [message.value() for message in messages]
    if not layout.breakpoints:
        return values
    last_end = last_reply_start(messages)
    if last_end and messages[last_end - 1].is_user_turn:
        last_end -= 1  # that turn stood after the changing text
    lifetime = longest_lifetime((*layout.static_marks, *layout.history_marks), BREAKPOINT)
    for end in (len(layout.system), last_end, len(messages)):
        for value in reversed(values[:end]):
            if block := markable_block(value):
                block.setdefault(BREAKPOINT, {"mode": "explicit", **lifetime})
                break
    return values


def last_block(value: Json, key: str, text_type: str) -> Json | None:
    """The last block of `value[key]`. Text becomes a block, since only a block can be marked."""
    if value.get(key) and isinstance(value[key], str):
        value[key] = [{"type": text_type, "text": value[key]}]
    blocks = value.get(key)
    return blocks[-1] if blocks and isinstance(blocks, list) else None
