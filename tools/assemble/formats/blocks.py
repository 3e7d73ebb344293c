"""What OpenAI's and Anthropic's messages share: a `role`, and `content` that is text or a list of typed blocks."""

from typing import Any

from ctxledger.tools.assemble.formats.interface import ProviderFormat, TextEdit
from ctxledger.tools.assemble.message import FRAMING, CacheMark, Message, MessageParts
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens import count_tokens

THINKING_BLOCKS = ("thinking", "redacted_thinking")
BLOCK_ROLES = ("system", "developer", "user", "assistant", "tool")
TEXT_BLOCKS = ("text", "input_text", "output_text")
_MEDIA_BLOCKS = ("input_file", "input_video", "image", "image_url", "input_image", "input_audio", "document", "file")
_KNOWN_FIELDS = ("role", "content", "tool_calls", "tool_call_id")
_READABLE = ("text", "content", "output", "stdout", "stderr", "logs", "code", "diff")  # never an id or a signature
_ENCRYPTED_CHARS_PER_TOKEN = 4  # encrypted thinking cannot be counted
_MEDIA_CHARS_PER_IMAGE = 50_000  # a document or a recording costs by the page or second; its size is the only clue


class BlockFormat(ProviderFormat):
    """A subclass adds the provider's way of writing calls and results."""

    history_roles: tuple[str, ...] = BLOCK_ROLES
    text_type = "text"

    def unmark(self, value: Json) -> list[CacheMark]:
        marks = CacheMark.take_from(value)
        for key in ("content", "output", "tool_calls", "source"):
            inner = value.get(key)
            for block in inner if isinstance(inner, list) else [inner]:
                if isinstance(block, dict):
                    marks += self.unmark(block)
        return marks

    def identity(self, value: Json) -> Json:
        """Callers turn text into a block to mark it, and back when the mark moves on."""
        for key in ("content", "output"):
            match value.get(key):
                case [{"type": self.text_type, "text": text, **rest}] if not rest:
                    return value | {key: text}
        return value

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

    def system_message(self, content: str | list[Json]) -> Json:
        return {"role": "system", "content": content}

    def transcript(self, message: Message) -> str:
        value = message.unmarked()
        lines = self._content_lines(value.pop("content", None))
        fields = {key: item for key, item in value.items() if key not in ("role", "tool_calls") and item is not None}
        heading = f"{message.role} {to_json(fields)}" if fields else message.role
        return "\n".join([heading, *lines])

    def set_text(self, value: Json, text: str) -> None:
        """The new text stands where the first of the old did."""
        blocks = value.get("content")
        if not isinstance(blocks, list):
            value["content"] = text
        elif first := next((block for block in blocks if block.get("type") in TEXT_BLOCKS), None):
            first["text"] = text
            value["content"] = [block for block in blocks if block is first or block.get("type") not in TEXT_BLOCKS]

    def edit_texts(self, value: Json, edit: TextEdit) -> None:
        if isinstance(value.get("content"), str):
            value["content"] = edit(value["content"])
            return
        for block in content_blocks(value.get("content")):
            if block.get("type") in TEXT_BLOCKS:
                block["text"] = edit(block["text"])

    def cut_attachments(self, value: Json, cut: TextEdit) -> None:
        for block in content_blocks(value.get("content")):
            if block.get("type") == "tool_result":
                self.cut_attachments(block, cut)
            elif block.get("type") not in (*TEXT_BLOCKS, *THINKING_BLOCKS, "tool_use") and not is_media(block):
                cut_readable(block, cut)

    def remove_thinking(self, value: Json) -> None:
        value["content"] = [block for block in value["content"] if block.get("type") not in THINKING_BLOCKS]

    def _read_content(self, content: Any, parts: MessageParts) -> str:
        """Give the content's text, and add its other blocks to `parts`."""
        texts = []
        for block in content_blocks(content):
            if block.get("type") in TEXT_BLOCKS:
                texts.append(block["text"])
            else:
                self._read_block(block, parts)
        return "\n".join(texts)

    def _read_block(self, block: Json, parts: MessageParts) -> None:
        if block.get("type") in THINKING_BLOCKS:
            redacted = encrypted_tokens(block.get("data"))
            parts.thinking_tokens += FRAMING + count_tokens(block.get("thinking", "")) + redacted
        elif is_media(block):
            parts.images += media_as_images(block, block["type"])
        elif "type" in block:
            parts.other_tokens += count_tokens(to_json(block))
        else:
            raise ValueError("each block of its content needs a type")

    def _content_lines(self, content: Any) -> list[str]:
        return [line for block in content_blocks(content) for line in self._block_lines(block)]

    def _block_lines(self, block: Json) -> list[str]:
        kind = block.get("type")
        if kind in TEXT_BLOCKS:
            return [block["text"]]
        if kind == "thinking" and block.get(kind) is not None:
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


def encrypted_tokens(data: str | None) -> int:
    return len(data or "") // _ENCRYPTED_CHARS_PER_TOKEN


def media_as_images(media: Json, kind: str) -> int:
    return 1 if "image" in kind else 1 + len(to_json(media)) // _MEDIA_CHARS_PER_IMAGE


def cut_readable(holder: Json, cut: TextEdit) -> None:
    """Shorten the texts anywhere in a block, and keep its shape."""
    for key, item in holder.items():
        is_text_source = key == "data" and holder.get("type") == "text"
        if isinstance(item, str) and (key in _READABLE or is_text_source):
            holder[key] = cut(item)
        elif isinstance(item, dict):
            cut_readable(item, cut)
        elif isinstance(item, list):
            holder[key] = _cut_list(item, cut)


def _cut_list(items: list[Any], cut: TextEdit) -> list[Any]:
    blocks = [item for item in items if isinstance(item, dict)]
    if items and blocks == items and all(block.get("type") == "text" for block in blocks):
        # Many short passages are as long as one long one.
        whole = "\n".join(block["text"] for block in blocks)
        shorter = cut(whole)
        return items if shorter == whole else [{"type": "text", "text": shorter}]
    for block in blocks:
        cut_readable(block, cut)
    return items


def is_media(block: Json) -> bool:
    """A document whose source is text can be counted like any other block."""
    if block.get("type") not in _MEDIA_BLOCKS:
        return False
    source = dict(block.get("source") or {})
    return source.get("type") not in ("text", "content")
