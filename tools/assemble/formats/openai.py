"""OpenAI's Chat Completions: calls are in `tool_calls`, and each result is a message with the role `tool`."""

from ctxledger.tools.assemble.formats.blocks import BlockFormat
from ctxledger.tools.assemble.formats.breakpoints import last_block, marked_prefix
from ctxledger.tools.assemble.formats.interface import ArgumentCutter, RequestLayout, TextEdit, ToolOutline
from ctxledger.tools.assemble.message import Message, MessageParts, ToolCall, ToolResult
from ctxledger.tools.assemble.result import ProviderRequest
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens import count_tokens

_REASONING = "reasoning_content"  # DeepSeek's and Kimi's field


class OpenAIFormat(BlockFormat):
    name = "openai"
    may_need_breakpoints = True

    def claims(self, value: Json) -> bool:
        return bool(value.get("tool_calls")) or (value.get("role") == "tool" and "parts" not in value)

    def read(self, value: Json) -> MessageParts:
        parts = super().read({key: item for key, item in value.items() if key != _REASONING})
        if value.get(_REASONING) is not None:
            parts.reasons_in_field = True
            parts.thinking_tokens += count_tokens(value[_REASONING])
        parts.calls = [_read_call(call) for call in value.get("tool_calls") or ()]
        if parts.role == "tool":
            parts.results = [ToolResult(str(value["tool_call_id"]), parts.text, failed=False)]
            parts.text = ""
        return parts

    def transcript(self, message: Message) -> str:
        calls = [f"call {call.id} {call.name} {call.arguments}" for call in message.calls]
        return "\n".join([super().transcript(message), *calls])

    def set_result(self, value: Json, number: int, text: str) -> None:
        self.set_text(value, text)

    def cut_arguments(self, value: Json, cut: ArgumentCutter) -> None:
        for call in value.get("tool_calls") or ():
            if "function" in call and (shorter := cut(_read_call(call).arguments)):
                call["function"]["arguments"] = to_json(shorter)

    def cut_attachments(self, value: Json, cut: TextEdit) -> None:
        super().cut_attachments(value, cut)
        if value.get(_REASONING):
            value[_REASONING] = cut(value[_REASONING])

    def owns_tool(self, tool: Json) -> bool:
        return isinstance(tool.get("function"), dict)

    def define_tool(self, outline: ToolOutline) -> Json:
        strict = {"strict": True} if outline.options.get("strict") else {}
        return {"type": "function", "function": outline.heading | {"parameters": outline.schema} | strict}

    def render(self, layout: RequestLayout, tools: list[Json]) -> ProviderRequest:
        prefix = marked_prefix(layout, _markable_block)
        if layout.reasons_in_field:
            # DeepSeek rejects a thinking tool loop in which a turn of the assistant, such as the note, lacks the field.
            for value in prefix[: len(layout.system) + len(layout.frozen)]:
                if value["role"] == "assistant":
                    value.setdefault(_REASONING, " ")
        return ProviderRequest(
            stable_prefix=prefix, volatile_tail=[message.value() for message in layout.volatile], tools=tools
        )


def _markable_block(value: Json) -> Json | None:
    return None if value["role"] == "assistant" else last_block(value, "content", "text")


def _read_call(call: Json) -> ToolCall:
    """A `function` has JSON arguments; a `custom` tool has free text as its input."""
    function = call.get("function") or call["custom"]
    arguments = function.get("arguments", function.get("input", ""))
    if not isinstance(arguments, str):
        arguments = to_json(arguments)
    return ToolCall(str(call["id"]), function["name"], arguments)
