"""One message in either format, read once and remembered by its content."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec
from xxhash import xxh3_128_digest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens import count_tokens

T = TypeVar("T")
FRAMING = 4  # tokens that a provider puts around a message, a call or a result
THINKING = ("thinking", "redacted_thinking")
_ROLES = ("system", "developer", "user", "assistant", "tool")
_MEDIA = ("image", "image_url", "input_image", "input_audio", "document", "file")
_KNOWN = ("role", "content", "tool_calls", "tool_call_id")
_REMEMBER_BYTES = 64_000_000
_encode = msgspec.json.Encoder(order="sorted").encode
_known: dict[bytes, "Message"] = {}
_known_bytes = 0


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


class Result(NamedTuple):
    id: str
    text: str
    failed: bool


def canonical(value: Any) -> bytes:
    try:
        return _encode(value)
    except UnicodeError:  # model APIs reject lone surrogates
        return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, sort_keys=True, ensure_ascii=False)).encode()


def blocks_of(content: Any) -> list[Json]:
    if isinstance(content, str):
        return [text_block(content)]
    if content is not None and not (isinstance(content, list) and all(isinstance(each, dict) for each in content)):
        raise ValueError("content must be text or a list of blocks")
    return content or []


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


class Message:
    def __init__(self, data: bytes, digest: bytes) -> None:
        self.data, self.digest = data, digest
        value = self.value()
        self.role: str = value.get("role", "")
        if self.role not in _ROLES:
            raise ValueError(f"role must be one of {', '.join(_ROLES)}")
        self.calls = [_openai_call(call) for call in value.get("tool_calls") or ()]
        self.results: list[Result] = []
        self.dialect = "openai" if self.calls or self.role == "tool" else ""
        self.images = self.thinking = 0
        self._other = sum(count_tokens(to_json(item)) for key, item in value.items() if key not in _KNOWN and item)
        self._memos: dict[object, Any] = {}
        self.text = self._read(value.get("content"))
        if self.role == "tool":
            self.results, self.text = [Result(str(value["tool_call_id"]), self.text, False)], ""
        self.result_tokens = [count_tokens(result.text) for result in self.results]
        self.text_tokens = count_tokens(self.text)
        exchanges = [*(" ".join(call) for call in self.calls), *(result.id for result in self.results)]
        self.tokens = FRAMING + self.text_tokens + sum(self.result_tokens) + self.thinking + self._other
        self.tokens += sum(FRAMING + count_tokens(each) for each in exchanges)

    def value(self) -> Json:
        """A fresh copy, with sorted keys."""
        return msgspec.json.decode(self.data)  # type: ignore[no-any-return]

    def size(self, image_tokens: int) -> int:
        return self.tokens + self.images * image_tokens

    def memo(self, key: object, compute: Callable[[], T]) -> T:
        if key not in self._memos:
            if len(self._memos) > 16:
                self._memos.clear()
            self._memos[key] = value = compute()
            return value
        return self._memos[key]  # type: ignore[no-any-return]

    def _read(self, content: Any) -> str:
        texts = []
        for block in blocks_of(content):
            kind = block.get("type")
            if kind == "text":
                texts.append(block["text"])
            elif kind == "tool_use":
                self.calls.append(Call(str(block["id"]), block["name"], to_json(block.get("input", {}))))
            elif kind == "tool_result":
                text = self._read(block.get("content"))
                self.results.append(Result(str(block["tool_use_id"]), text, bool(block.get("is_error"))))
            elif kind in THINKING:
                self.thinking += FRAMING + count_tokens(block.get("thinking", "")) + len(block.get("data", "")) // 4
            elif kind in _MEDIA and dict(block.get("source") or {}).get("type") not in ("text", "content"):
                # A document or a recording costs by the page or second; its size is the only clue.
                self.images += 1 if "image" in kind else 1 + len(to_json(block)) // 50_000
            else:
                self._other += count_tokens(to_json(block))
            if kind in ("tool_use", "tool_result"):
                self.dialect = "anthropic"
        return "\n".join(texts)


def read(value: Any) -> Message:
    global _known_bytes
    data = canonical(value)
    if (message := _known.get(digest := xxh3_128_digest(data))) is None:
        if (_known_bytes := _known_bytes + len(data) + 500) > _REMEMBER_BYTES:
            _known.clear()
            _known_bytes = 0
        message = _known[digest] = Message(data, digest)
    return message


def read_all(values: Any, name: str) -> list[Message]:
    messages: list[Message] = []
    try:
        for value in values:
            messages.append(read(value))
    except KeyError as error:
        raise LedgerError(f"{name}[{len(messages)}] lacks the field {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise LedgerError(f"{name}[{len(messages)}] is not a valid message: {error}.") from None
    return messages


def holders(message: Json) -> Iterator[Json]:
    """The objects whose `content` is one tool's result."""
    if message["role"] == "tool":
        yield message
    else:
        yield from (block for block in blocks_of(message.get("content")) if block.get("type") == "tool_result")


def set_text(holder: Json, text: str) -> None:
    """Replace all the text in `content`, where the first of it stood. Other blocks stay."""
    blocks = holder.get("content")
    if not isinstance(blocks, list):
        holder["content"] = text
    elif first := next((block for block in blocks if block.get("type") == "text"), None):
        first["text"] = text
        holder["content"] = [block for block in blocks if block is first or block.get("type") != "text"]


def _openai_call(call: Json) -> Call:
    function = call.get("function") or call["custom"]
    arguments = function.get("arguments", function.get("input", ""))
    return Call(str(call["id"]), function["name"], arguments if isinstance(arguments, str) else to_json(arguments))
