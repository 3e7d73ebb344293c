"""OpenAI's Chat Completions: calls are in `tool_calls`, and each result is a message with the role `tool`."""

from ctxledger.tools.assemble.formats.blocks import BLOCK_ROLES, BlockFormat
from ctxledger.tools.assemble.formats.interface import ArgumentCutter, RequestLayout, ToolOutline
from ctxledger.tools.assemble.message import Message, MessageParts, ToolCall, ToolResult
from ctxledger.tools.assemble.result import ProviderRequest
from ctxledger.tools.text.jsonvalues import Json, to_json


class OpenAIFormat(BlockFormat):
    name = "openai"
    history_roles = BLOCK_ROLES

    def claims(self, value: Json) -> bool:
        return bool(value.get("tool_calls")) or value.get("role") == "tool"

    def read(self, value: Json) -> MessageParts:
        parts = super().read(value)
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

    def owns_tool(self, tool: Json) -> bool:
        return isinstance(tool.get("function"), dict)

    def define_tool(self, outline: ToolOutline) -> Json:
        return {"type": "function", "function": outline.heading | {"parameters": outline.schema}}

    def render(self, layout: RequestLayout, tools: list[Json]) -> ProviderRequest:
        return ProviderRequest(
            stable_prefix=[message.value() for message in (*layout.system, *layout.frozen, *layout.recent)],
            volatile_tail=[message.value() for message in layout.volatile],
            tools=tools,
        )


def _read_call(call: Json) -> ToolCall:
    """A `function` has JSON arguments; a `custom` tool has free text as its input."""
    function = call.get("function") or call["custom"]
    arguments = function.get("arguments", function.get("input", ""))
    if not isinstance(arguments, str):
        arguments = to_json(arguments)
    return ToolCall(str(call["id"]), function["name"], arguments)
