"""Anthropic's Messages: calls and results are blocks, turns alternate, and the cache needs breakpoints."""

from collections.abc import Sequence

from ctxledger.tools.assemble.formats.blocks import THINKING_BLOCKS, BlockFormat, content_blocks
from ctxledger.tools.assemble.formats.interface import ArgumentCutter, RequestLayout, ToolOutline
from ctxledger.tools.assemble.message import Message, MessageParts, ToolCall, ToolResult
from ctxledger.tools.assemble.result import ProviderRequest
from ctxledger.tools.text.jsonvalues import Json, to_json

# Anthropic looks for an earlier cache entry in the 20 blocks before a breakpoint. Two are kept in hand.
_REACH = 18


class AnthropicFormat(BlockFormat):
    name = "anthropic"
    history_roles = ("user", "assistant")
    binds_thinking = True

    def claims(self, value: Json) -> bool:
        return any(block.get("type") in ("tool_use", "tool_result") for block in content_blocks(value.get("content")))

    def set_result(self, value: Json, number: int, text: str) -> None:
        self.set_text(_blocks_of_type(value, "tool_result")[number], text)

    def cut_arguments(self, value: Json, cut: ArgumentCutter) -> None:
        for block in _blocks_of_type(value, "tool_use"):
            arguments = block.get("input", {})
            block["input"] = cut(to_json(arguments)) or arguments

    def owns_tool(self, tool: Json) -> bool:
        return "input_schema" in tool and "inputSchema" not in tool

    def define_tool(self, outline: ToolOutline) -> Json:
        return outline.heading | {"input_schema": outline.schema}

    def render(self, layout: RequestLayout, tools: list[Json]) -> ProviderRequest:
        """Anthropic allows four breakpoints: here, after the static part, the frozen part and the last two requests."""
        system = [block for message in layout.system for block in _sendable_blocks(message.value())]
        _set_breakpoint(system or tools)

        turns: list[Json] = []
        blocks: list[Json] = []
        for message in layout.frozen:
            blocks += _add_to_turns(turns, message)
        _set_breakpoint(blocks)

        last_request_end = len(blocks)  # it ended before the newest assistant turn
        for message in layout.recent:
            if message.role == "assistant":
                last_request_end = len(blocks)
            blocks += _add_to_turns(turns, message)
        if len(blocks) - last_request_end >= _REACH:
            _set_breakpoint(blocks[:last_request_end])
        _set_breakpoint(blocks)

        stable = len(turns)
        if layout.volatile and turns and turns[-1]["role"] == "user":
            stable -= 1  # the volatile text joins this turn
        for message in layout.volatile:
            _add_to_turns(turns, message)
        return ProviderRequest(stable_prefix=turns[:stable], volatile_tail=turns[stable:], system=system, tools=tools)

    def _read_block(self, block: Json, parts: MessageParts) -> None:
        if block.get("type") == "tool_use":
            parts.calls.append(ToolCall(str(block["id"]), block["name"], to_json(block.get("input", {}))))
        elif block.get("type") == "tool_result":
            text = self._read_content(block.get("content"), parts)
            parts.results.append(ToolResult(str(block["tool_use_id"]), text, failed=bool(block.get("is_error"))))
        else:
            super()._read_block(block, parts)

    def _block_lines(self, block: Json) -> list[str]:
        if block.get("type") != "tool_result":
            return super()._block_lines(block)
        fields = {key: item for key, item in block.items() if key != "content"}
        return [to_json(fields), *self._content_lines(block.get("content"))]


def _blocks_of_type(value: Json, kind: str) -> list[Json]:
    return [block for block in content_blocks(value.get("content")) if block.get("type") == kind]


def _set_breakpoint(blocks: Sequence[Json]) -> None:
    """Mark the last block that can take a mark, as a thinking block cannot."""
    for block in reversed(blocks):
        if block.get("type") not in THINKING_BLOCKS:
            block["cache_control"] = {"type": "ephemeral"}
            return


def _sendable_blocks(value: Json) -> list[Json]:
    """A message's blocks without the caller's own breakpoints, and without blank text, which Anthropic rejects."""
    blocks = []
    for block in content_blocks(value.get("content")):
        block.pop("cache_control", None)
        if isinstance(block.get("content"), list):
            for inner in block["content"]:
                if isinstance(inner, dict):
                    inner.pop("cache_control", None)
        if block.get("type") != "text" or block["text"].strip():
            blocks.append(block)
    return blocks


def _add_to_turns(turns: list[Json], message: Message) -> list[Json]:
    """Give the blocks that were added. Roles must alternate from a user turn, and results must open their turn."""
    value = message.value()
    blocks = _sendable_blocks(value)
    if not blocks:
        return []
    if not turns and message.role == "assistant":
        turns.append({"role": "user", "content": content_blocks("(start)")})
    if not turns or turns[-1]["role"] != message.role:
        turns.append(value | {"content": []})
    turns[-1]["content"] += blocks
    if message.results:
        blocks.sort(key=_results_first)
        turns[-1]["content"].sort(key=_results_first)
    return blocks


def _results_first(block: Json) -> bool:
    return block.get("type") != "tool_result"
