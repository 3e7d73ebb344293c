"""What OpenAI's and Anthropic's messages share: a `role`, and `content` that is text or a list of typed blocks."""

from typing import Any

from ctxledger.tools.assemble.formats.interface import ProviderFormat
from ctxledger.tools.assemble.message import FRAMING, Message, MessageParts
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens import count_tokens

THINKING_BLOCKS = ("thinking", "redacted_thinking")
BLOCK_ROLES = ("system", "developer", "user", "assistant", "tool")
_MEDIA_BLOCKS = ("image", "image_url", "input_image", "input_audio", "document", "file")
_KNOWN_FIELDS = ("role", "content", "tool_calls", "tool_call_id")
_REDACTED_CHARS_PER_TOKEN = 4  # redacted thinking is encrypted, so it cannot be counted
_MEDIA_CHARS_PER_IMAGE = 50_000  # a document or a recording costs by the page or second; its size is the only clue


class BlockFormat(ProviderFormat):
    """A subclass adds the provider's way of writing calls and results."""

    def read(self, value: Json) -> MessageParts:
        parts = MessageParts(value.get("role", ""))
        if parts.role not in BLOCK_ROLES:
            raise ValueError(f"role must be one of {', '.join(BLOCK_ROLES)}")
        for key, item in value.items():
            if item and key not in _KNOWN_FIELDS:
                parts.other_tokens += count_tokens(to_json(item))
        parts.text = self._read_content(value.get("content"), parts)
        return parts

    def plain(self, role: str, text: str) -> Json:
        return {"role": role, "content": text}

    def transcript(self, message: Message) -> str:
        value = message.value()
        lines = self._content_lines(value.pop("content", None))
        fields = {key: item for key, item in value.items() if key not in ("role", "tool_calls") and item is not None}
        heading = f"{message.role} {to_json(fields)}" if fields else message.role
        return "\n".join([heading, *lines])

    def set_text(self, value: Json, text: str) -> None:
        """The new text stands where the first of the old did."""
        blocks = value.get("content")
        if not isinstance(blocks, list):
            value["content"] = text
        elif first := next((block for block in blocks if block.get("type") == "text"), None):
            first["text"] = text
            value["content"] = [block for block in blocks if block is first or block.get("type") != "text"]

    def remove_thinking(self, value: Json) -> None:
        value["content"] = [block for block in value["content"] if block.get("type") not in THINKING_BLOCKS]

    def _read_content(self, content: Any, parts: MessageParts) -> str:
        """Give the content's text, and add its other blocks to `parts`."""
        texts = []
        for block in content_blocks(content):
            if block.get("type") == "text":
                texts.append(block["text"])
            else:
                self._read_block(block, parts)
        return "\n".join(texts)

    def _read_block(self, block: Json, parts: MessageParts) -> None:
        if block.get("type") in THINKING_BLOCKS:
            redacted = len(block.get("data", "")) // _REDACTED_CHARS_PER_TOKEN
            parts.thinking_tokens += FRAMING + count_tokens(block.get("thinking", "")) + redacted
        elif not _is_media(block):
            parts.other_tokens += count_tokens(to_json(block))
        elif "image" in block["type"]:
            parts.images += 1
        else:
            parts.images += 1 + len(to_json(block)) // _MEDIA_CHARS_PER_IMAGE

    def _content_lines(self, content: Any) -> list[str]:
        return [line for block in content_blocks(content) for line in self._block_lines(block)]

    def _block_lines(self, block: Json) -> list[str]:
        kind = block.get("type")
        if kind in ("text", "thinking") and block.get(kind) is not None:
            return [block[kind]]
        return [to_json(block)]


def content_blocks(content: Any) -> list[Json]:
    if content is None:
        return []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list) or not all(isinstance(block, dict) for block in content):
        raise ValueError("content must be text or a list of blocks")
    return content


def _is_media(block: Json) -> bool:
    """A document whose source is text can be counted like any other block."""
    if block.get("type") not in _MEDIA_BLOCKS:
        return False
    source = dict(block.get("source") or {})
    return source.get("type") not in ("text", "content")
