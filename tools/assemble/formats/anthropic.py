"""Anthropic's Messages: calls and results are blocks, turns alternate, and the cache needs breakpoints."""

from collections.abc import Sequence

from ctxledger.tools.assemble.formats.blocks import THINKING_BLOCKS, BlockFormat, content_blocks, is_media
from ctxledger.tools.assemble.formats.interface import ArgumentCutter, RequestLayout, ToolOutline, is_deferred
from ctxledger.tools.assemble.message import CacheMark, Message, MessageParts, ToolCall, ToolResult, longest_lifetime
from ctxledger.tools.assemble.result import ProviderRequest
from ctxledger.tools.text.jsonvalues import Json, dig, to_json

# Anthropic looks for an earlier cache entry in the 20 blocks before a breakpoint. Two are kept in hand.
_REACH = 18
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_SOURCES = ("search_result", "document")  # blocks of text that the model may cite


class AnthropicFormat(BlockFormat):
    name = "anthropic"
    history_roles = ("user", "assistant", "system")
    system_keys = ("system",)
    system_follows_user = True
    binds_thinking = True

    def claims(self, value: Json) -> bool:
        content = value.get("content")
        blocks = content if isinstance(content, list) else []
        return any(dig(block, "type") in ("tool_use", "tool_result", *_SERVER_CALLS) for block in blocks)

    def tidy(self, value: Json) -> None:
        """A whole reply, with its id and usage, may stand for its turn."""
        if value.get("type") == "message":
            for key in value.keys() - {"role", "content"}:
                del value[key]

    def read(self, value: Json) -> MessageParts:
        parts = super().read(value)
        if parts.role == "system":
            changes = [block for block in content_blocks(value.get("content")) if block["type"] != "text"]
            settings = {"output_config": value["output_config"]} if value.get("output_config") else {}
            if changes or settings:
                parts.lasting = {"role": "system", "content": changes, **settings}
        return parts

    def set_result(self, value: Json, number: int, text: str) -> None:
        result = _blocks_of_type(value, "tool_result")[number]
        if isinstance(result.get("content"), list):
            result["content"] = _sources_as_text(result["content"])
        self.set_text(result, text)

    def detach_result(self, value: Json, number: int, text: str) -> None:
        result = _blocks_of_type(value, "tool_result")[number]
        media = [block for block in content_blocks(result.get("content")) if is_media(block)]
        place = value["content"].index(result)
        value["content"][place : place + 1] = [{"type": "text", "text": text}, *media]

    def cut_arguments(self, value: Json, cut: ArgumentCutter) -> None:
        for block in _blocks_of_type(value, "tool_use"):
            arguments = block.get("input", {})
            block["input"] = cut(to_json(arguments)) or arguments

    def owns_tool(self, tool: Json) -> bool:
        return "input_schema" in tool and "inputSchema" not in tool

    def define_tool(self, outline: ToolOutline) -> Json:
        return outline.heading | {"input_schema": outline.schema} | outline.options

    def render(self, layout: RequestLayout, tools: list[Json]) -> ProviderRequest:
        """Anthropic allows four breakpoints: here, after the static part, the frozen part and the last two requests."""
        system = [block for message in layout.system for block in _sendable_blocks(message.unmarked())]
        # A longer lifetime may not come after a shorter one.
        _set_breakpoint(system or tools, [*layout.static_marks, *layout.history_marks])

        turns: list[Json] = []
        blocks: list[Json] = []
        for message in layout.frozen:
            blocks += _add_to_turns(turns, message)
        _set_breakpoint(blocks, layout.history_marks)

        last_request_end = len(blocks)  # it ended before the newest assistant turn
        for message in layout.recent:
            if message.role == "assistant":
                last_request_end = len(blocks)
            blocks += _add_to_turns(turns, message)
        if len(blocks) - last_request_end >= _REACH:
            _set_breakpoint(blocks[:last_request_end], layout.history_marks)
        _set_breakpoint(blocks, layout.history_marks)

        stable = len(turns)
        if layout.volatile and turns and turns[-1]["role"] == "user":
            stable -= 1  # the volatile text joins this turn
        for message in layout.volatile:
            _add_to_turns(turns, message)
        return ProviderRequest(stable_prefix=turns[:stable], volatile_tail=turns[stable:], system=system, tools=tools)

    def _read_block(self, block: Json, parts: MessageParts) -> None:
        kind = str(block.get("type"))
        if kind == "tool_use":
            from_code = dig(block, "caller", "type") not in (None, "direct")
            parts.calls.append(ToolCall(str(block["id"]), block["name"], to_json(block.get("input", {})), from_code))
        elif kind == "tool_result":
            text = self._read_content(_sources_as_text(content_blocks(block.get("content"))), parts)
            failed = bool(block.get("is_error")) or block.get("status") == "failed"
            parts.results.append(ToolResult(str(block["tool_use_id"]), text, failed, block.get("status") == "running"))
        else:
            super()._read_block(block, parts)
            _read_server_work(block, parts)

    def _block_lines(self, block: Json) -> list[str]:
        if block.get("type") != "tool_result":
            return super()._block_lines(block)
        fields = {key: item for key, item in block.items() if key != "content"}
        return [to_json(fields), *self._content_lines(block.get("content"))]


def _blocks_of_type(value: Json, kind: str) -> list[Json]:
    return [block for block in content_blocks(value.get("content")) if block.get("type") == kind]


def _read_server_work(block: Json, parts: MessageParts) -> None:
    """Note the calls that Anthropic runs itself, and the deferred tools that a block loads."""
    if block["type"] in _SERVER_CALLS:
        parts.opens.append(block["id"])
        parts.ran_tools = True
    elif block["type"].endswith("_tool_result"):
        parts.closes.append(block["tool_use_id"])
        parts.loads += [found["tool_name"] for found in dig(block, "content", "tool_references") or ()]
    elif block["type"] == "tool_reference":
        parts.loads.append(block["tool_name"])
    elif block["type"] == "tool_addition":
        parts.loads.append(str(dig(block, "tool", "name")))


def _sources_as_text(blocks: list[Json]) -> list[Json]:
    """What a tool gives as search results or text documents is its result, as much as plain text is."""
    return [
        {"type": "text", "text": _source_text(block)}
        if block.get("type") in _SOURCES and not is_media(block)
        else block
        for block in blocks
    ]


def _source_text(block: Json) -> str:
    heading = [block[key] for key in ("title", "source", "context") if isinstance(block.get(key), str)]
    body = block.get("content") or dig(block, "source", "content") or dig(block, "source", "data")
    return "\n".join([*heading, *(each.get("text") or to_json(each) for each in content_blocks(body))])


def _set_breakpoint(blocks: Sequence[Json], given: Sequence[CacheMark]) -> None:
    """Mark the last block or tool that can take a mark, for the longest lifetime that the caller asked for."""
    lifetime = longest_lifetime(given, "cache_control")
    for block in reversed(blocks):
        if block.get("type") not in THINKING_BLOCKS and not is_deferred(block):
            block["cache_control"] = {"type": "ephemeral", **lifetime}
            return


def _sendable_blocks(value: Json) -> list[Json]:
    """Anthropic rejects blank text."""
    return [block for block in content_blocks(value.get("content")) if block["type"] != "text" or block["text"].strip()]


def _add_to_turns(turns: list[Json], message: Message) -> list[Json]:
    """Give the blocks that may be marked. Roles must alternate from a user turn, and results must open their turn."""
    value = message.unmarked() if message.marks else message.value()
    blocks = _sendable_blocks(value)
    if not blocks and not message.lasting:
        return []
    if not turns and message.role != "user":
        turns.append({"role": "user", "content": content_blocks("(start)")})
    if not turns or turns[-1]["role"] != message.role or message.role == "system":  # which has settings of its own
        turns.append(value | {"content": []})
    turns[-1]["content"] += blocks
    if message.results:
        blocks.sort(key=_results_first)
        turns[-1]["content"].sort(key=_results_first)
    is_passing = value.get("clear_at") == "next_user_message"  # the next request will not show it
    return [] if is_passing else blocks


def _results_first(block: Json) -> bool:
    return block.get("type") != "tool_result"
