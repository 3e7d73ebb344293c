"""One message, as assembly sees it in any provider's format."""

import copy
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec
from cachetools import LRUCache
from xxhash import xxh3_64_hexdigest, xxh3_128_digest

from ctxledger.tools.assemble.values import canonical_json
from ctxledger.tools.text.jsonvalues import Json
from ctxledger.tools.tokens import count_tokens

if TYPE_CHECKING:
    from ctxledger.tools.assemble.formats.interface import ProviderFormat

FRAMING = 4  # tokens that a provider puts around a message, a call or a result
SYSTEM_ROLES = ("system", "developer")
BREAKPOINT = "prompt_cache_breakpoint"  # OpenAI's cache mark
MARK_FIELDS = ("cache_control", BREAKPOINT)  # Anthropic's and OpenAI's
_MEMOS = 32  # for each message: enough for the sizes that one search for a fitting cut tries
_Value = TypeVar("_Value")
_LIFETIMES = ("12h", "1h", "30m", "5m")  # all that those two offer, from the longest
_memo_lock = threading.Lock()


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str
    from_code: bool = False  # made by a program that the model wrote
    in_background: bool = False  # the conversation goes on without its result


class ToolResult(NamedTuple):
    id: str
    text: str
    failed: bool
    running: bool = False  # another result will follow
    to_code: bool = False  # a program reads it, and the model does not
    name: str = ""  # of its tool, in a format whose ids are optional


class CacheMark(NamedTuple):
    """A breakpoint that the caller set."""

    field: str
    ttl: str | None

    @classmethod
    def take_from(cls, holder: Json) -> list["CacheMark"]:
        """Remove the marks of a block or a tool."""
        found = {field: holder.pop(field) for field in MARK_FIELDS if field in holder}
        return [cls(field, mark.get("ttl")) for field, mark in found.items() if isinstance(mark, dict)]


class MessageParts(msgspec.Struct):
    """What a format finds in a message."""

    role: str
    text: str = ""
    calls: list[ToolCall] = msgspec.field(default_factory=list)
    results: list[ToolResult] = msgspec.field(default_factory=list)
    images: int = 0  # other media count as some number of images
    thinking_tokens: int = 0
    other_tokens: int = 0  # of the fields and blocks that assembly passes on without knowing them
    reasons_in_field: bool = False  # whether it has `reasoning_content`, even an empty one
    ran_tools: bool = False  # whether the provider ran a tool of its own for this reply
    opens: list[str] = msgspec.field(default_factory=list)  # the ids of such calls that start here,
    closes: list[str] = msgspec.field(default_factory=list)  # and of those that end here
    loads: list[str] = msgspec.field(default_factory=list)  # the deferred tools that it brings into view
    lasting: Json | None = None  # a message of the tools and settings that it declares for all that follows

    def check_names(self) -> None:
        """Formats copy ids and names from the caller's JSON, which may hold anything."""
        names = [*self.opens, *self.closes, *self.loads]
        for call in self.calls:
            names += call.id, call.name
        for result in self.results:
            names += result.id, result.name
        if not all(isinstance(name, str) for name in names):
            raise ValueError("a call's id and a tool's name must be strings")


class Message:
    """Never changed, and shared by every call that holds the same content. Make one with `reading.read_message`."""

    def __init__(self, data: bytes, format: "ProviderFormat") -> None:
        self.data = data
        value = self.value()
        self.marks = format.unmark(value)
        parts = format.read(value)
        parts.check_names()
        # The same wherever the cache marks are, and whatever the order of the keys.
        self.digest = xxh3_128_digest(canonical_json(format.identity(value)))
        self.format = format
        self.role = parts.role
        self.text = parts.text
        self.calls = parts.calls
        self.results = parts.results
        self.images = parts.images
        self.thinking_tokens = parts.thinking_tokens
        self.other_tokens = parts.other_tokens
        self.reasons_in_field = parts.reasons_in_field
        self.ran_tools = parts.ran_tools
        self.opens = parts.opens
        self.closes = parts.closes
        self.loads = parts.loads
        self.lasting = parts.lasting
        self.goes_to_code = False
        self.is_user_turn = parts.role == "user" and not parts.results
        self._memos: LRUCache[Hashable, Any] | None = None  # most messages never have one

    # Counting is most of the work of reading a message, and a note needs none of it.
    @cached_property
    def text_tokens(self) -> int:
        return count_tokens(self.text)

    @cached_property
    def result_tokens(self) -> list[int]:
        return [count_tokens(result.text) for result in self.results]

    @cached_property
    def tokens(self) -> int:
        return (
            FRAMING
            + self.text_tokens
            + sum(FRAMING + count_tokens(f"{call.id} {call.name} {call.arguments}") for call in self.calls)
            + sum(FRAMING + count_tokens(result.id) for result in self.results)
            + sum(self.result_tokens)
            + self.thinking_tokens
            + self.other_tokens
        )

    def value(self) -> Json:
        """A fresh copy, with its keys in the order in which they are sent."""
        value: Json = msgspec.json.decode(self.data)
        return value

    def unmarked(self) -> Json:
        value = self.value()
        self.format.unmark(value)
        return value

    def with_results(self, results: list[ToolResult]) -> "Message":
        """The message with what only its calls can tell about its results. One that goes to code takes no tokens."""

        def tie() -> Message:
            tied = copy.copy(self)
            tied._memos = None
            tied.results = results
            tied.goes_to_code = any(result.to_code for result in results)
            sizes = zip(results, self.result_tokens, strict=True)
            tied.result_tokens = [0 if result.to_code else size for result, size in sizes]
            tied.tokens = self.tokens - sum(self.result_tokens) + sum(tied.result_tokens)
            return tied

        return self.memo(("tied", *((result.id, result.to_code) for result in results)), tie)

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


def longest_lifetime(marks: Iterable[CacheMark], field: str) -> Json:
    """The `ttl` for a breakpoint of ours, as a field to add to it; no field if the caller set none."""
    asked = {mark.ttl for mark in marks if mark.field == field}
    return next(({"ttl": ttl} for ttl in _LIFETIMES if ttl in asked), {})


def total_size(messages: Iterable[Message], image_tokens: int) -> int:
    return sum([message.tokens + message.images * image_tokens for message in messages])


def history_hash(messages: Sequence[Message]) -> str:
    return xxh3_64_hexdigest(b"".join([message.digest for message in messages]))


def last_reply_start(messages: Sequence[Message]) -> int:
    """The index of the model's last reply, which is where the request before it ended. 0 if there is none."""
    start = next((index for index in reversed(range(len(messages))) if messages[index].role == "assistant"), 0)
    while start and messages[start].format.splits_replies and messages[start - 1].role == "assistant":
        start -= 1
    return start
