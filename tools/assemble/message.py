"""One message, as assembly sees it in any provider's format."""

import json
import re
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec
from cachetools import LRUCache
from xxhash import xxh3_64_hexdigest, xxh3_128_digest

from ctxledger.tools.text.jsonvalues import Json
from ctxledger.tools.tokens import count_tokens

if TYPE_CHECKING:
    from ctxledger.tools.assemble.formats.interface import ProviderFormat

FRAMING = 4  # tokens that a provider puts around a message, a call or a result
SYSTEM_ROLES = ("system", "developer")
_MEMOS = 32  # for each message: enough for the sizes that one search for a fitting cut tries
_Value = TypeVar("_Value")
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_memo_lock = threading.Lock()


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str


class ToolResult(NamedTuple):
    id: str
    text: str
    failed: bool


class MessageParts(msgspec.Struct):
    """What a format finds in a message."""

    role: str
    text: str = ""
    calls: list[ToolCall] = msgspec.field(default_factory=list)
    results: list[ToolResult] = msgspec.field(default_factory=list)
    images: int = 0  # other media count as some number of images
    thinking_tokens: int = 0
    other_tokens: int = 0  # of the fields and blocks that assembly passes on without knowing them


class Message:
    """Never changed, and shared by every call that holds the same content. Make one with `reading.read_message`."""

    def __init__(self, data: bytes, format: "ProviderFormat", parts: MessageParts) -> None:
        self.data = data
        self.digest = xxh3_128_digest(data)
        self.format = format
        self.role = parts.role
        self.text = parts.text
        self.calls = parts.calls
        self.results = parts.results
        self.images = parts.images
        self.thinking_tokens = parts.thinking_tokens
        self.text_tokens = count_tokens(parts.text)
        self.result_tokens = [count_tokens(result.text) for result in parts.results]
        self.tokens = (
            FRAMING
            + self.text_tokens
            + sum(FRAMING + count_tokens(" ".join(call)) for call in parts.calls)
            + sum(FRAMING + count_tokens(result.id) for result in parts.results)
            + sum(self.result_tokens)
            + parts.thinking_tokens
            + parts.other_tokens
        )
        self._memos: LRUCache[Hashable, Any] | None = None  # most messages never have one

    def value(self) -> Json:
        """A fresh copy, with sorted keys."""
        value: Json = msgspec.json.decode(self.data)
        return value

    def size(self, image_tokens: int) -> int:
        return self.tokens + self.images * image_tokens

    def memo(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Work something out once. Later calls have other policies and homes, so `key` must hold all that it reads."""
        with _memo_lock:
            if self._memos is None:
                self._memos = LRUCache(_MEMOS)
            value: _Value | None = self._memos.get(key)
        if value is None:
            value = compute()
            with _memo_lock:
                self._memos[key] = value
        return value


def total_size(messages: Iterable[Message], image_tokens: int) -> int:
    return sum([message.tokens + message.images * image_tokens for message in messages])


def history_hash(messages: Sequence[Message]) -> str:
    return xxh3_64_hexdigest(b"".join([message.digest for message in messages]))


def canonical_json(value: Any) -> bytes:
    """The same bytes for the same value, whatever the order of its keys."""
    try:
        return _encode_sorted(value)
    except UnicodeError:
        return without_surrogates(json.dumps(value, sort_keys=True, ensure_ascii=False)).encode()


def without_surrogates(text: str) -> str:
    """Model APIs reject lone surrogates."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
