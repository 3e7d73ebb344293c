"""Lay messages out as a provider wants them."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxledger.tools.assemble.message import THINKING, Message, blocks_of, text_block
from ctxledger.tools.text.jsonvalues import Json

OPENER_TOKENS = 8
_LOOKBACK = 20  # blocks in which Anthropic looks for an earlier cache entry


class Layout(NamedTuple):
    system: Sequence[Message]
    frozen: Sequence[Message]  # changes only at a compaction
    recent: Sequence[Message]
    volatile: Sequence[Message]


def openai(layout: Layout) -> Json:
    stable = [message.value() for part in layout[:3] for message in part]
    return {"stable_prefix": stable, "volatile_tail": [message.value() for message in layout.volatile]}


def anthropic(layout: Layout, tools: list[Json]) -> Json:
    system = [block for message in layout.system for block in _blocks(message)]
    turns: list[Json] = []
    marks = [(system or tools or [{}])[-1]]
    stable: list[Json] = []
    for part in (layout.frozen, layout.recent):
        asked = len(stable)
        for message in part:
            asked = len(stable) if message.role == "assistant" else asked
            stable += _append(turns, message)
        # The last request ended before the newest assistant turn. Its cache entry must be within reach.
        ends = [asked] * (part is layout.recent and len(stable) - asked >= _LOOKBACK - 2) + [len(stable)]
        marks += [
            block for end in ends for block in [each for each in stable[:end] if each.get("type") not in THINKING][-1:]
        ]
    for block in marks:
        block["cache_control"] = {"type": "ephemeral"}
    split = len(turns) - bool(layout.volatile and turns and turns[-1]["role"] == "user")
    for message in layout.volatile:
        _append(turns, message)
    return {"stable_prefix": turns[:split], "volatile_tail": turns[split:], "system": system}


def _blocks(message: Message, value: Json | None = None) -> list[Json]:
    blocks = blocks_of((value or message.value()).get("content"))
    for block in blocks:
        for each in (block, *(block["content"] if isinstance(block.get("content"), list) else ())):
            each.pop("cache_control", None)
    return [block for block in blocks if block.get("type") != "text" or block["text"].strip()]


def _append(turns: list[Json], message: Message) -> list[Json]:
    """Roles must alternate from a user turn, and results must open their turn."""
    value = message.value()
    if blocks := _blocks(message, value):
        if not turns and message.role == "assistant":
            turns.append({"role": "user", "content": [text_block("(start)")]})
        if not turns or turns[-1]["role"] != message.role:
            turns.append(value | {"content": []})
        if message.results:
            blocks.sort(key=lambda block: block.get("type") != "tool_result")
            turns[-1]["content"] = sorted(
                turns[-1]["content"] + blocks, key=lambda block: block.get("type") != "tool_result"
            )
        else:
            turns[-1]["content"] += blocks
    return blocks
