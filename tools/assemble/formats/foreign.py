"""Formats that assembly does not take. Several look enough like one that it does to be misread."""

from ctxledger.tools.text.jsonvalues import Json

_BEDROCK_BLOCKS = {"text", "toolUse", "toolResult", "image", "document", "video", "reasoningContent", "cachePoint"}
_VERCEL_BLOCKS = ("tool-call", "tool-result", "tool-approval-request", "tool-approval-response")
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "chat", "AIMessageChunk", "constructor")


def foreign_format(value: Json) -> str | None:
    """The name of the message's format, if it is one of those."""
    blocks, calls = _objects(value.get("content")), _objects(value.get("tool_calls"))
    kinds = [block.get("type") for block in blocks]
    is_langchain = value.get("type") in _LANGCHAIN_TYPES and "role" not in value
    signs = {
        "Bedrock Converse": any("type" not in block and block.keys() & _BEDROCK_BLOCKS for block in blocks),
        "LangChain": is_langchain or value.get("role") in ("human", "ai") or any("args" in call for call in calls),
        "Pydantic AI": any("part_kind" in part for part in _objects(value.get("parts"))),
        "A2A": any("kind" in part for part in _objects(value.get("parts"))),
        "Vercel AI SDK": (
            any(kind in _VERCEL_BLOCKS for kind in kinds)
            or any("mediaType" in block for block in blocks)
            or any("type" in part for part in _objects(value.get("parts")))
            or "toolInvocations" in value
        ),
        "pi": "toolCall" in kinds or value.get("role") == "toolResult",
        "Ollama": "tool_name" in value and "tool_call_id" not in value,
        "Cohere": value.get("role") in ("USER", "CHATBOT", "SYSTEM", "TOOL"),
        "OpenAI legacy function calling": value.get("role") == "function" and "parts" not in value,
    }
    if any(isinstance(image, str) for image in value.get("images") or ()):
        return "Ollama"
    return next((name for name, found in signs.items() if found), None)


def _objects(items: object) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
