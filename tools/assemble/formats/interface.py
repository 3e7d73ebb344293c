"""What assembly needs from a provider's format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctxledger.tools.assemble.message import CacheMark, Message, MessageParts
from ctxledger.tools.assemble.result import ProviderRequest
from ctxledger.tools.text.jsonvalues import Json, dig

# From a call's arguments as JSON text to shorter ones, or to None if they are short enough.
ArgumentCutter = Callable[[str], Json | None]
TextEdit = Callable[[str], str]


class RequestLayout(NamedTuple):
    """A request's messages, from those that change least to those that change most."""

    system: Sequence[Message]
    frozen: Sequence[Message]  # changes only at a compaction
    recent: Sequence[Message]  # is only appended to
    volatile: Sequence[Message]
    static_marks: Sequence[CacheMark] = ()  # the caller's own, on the tools and the system prompt
    history_marks: Sequence[CacheMark] = ()
    breakpoints: bool = False  # whether to set them, in a format where only some models take them
    reasons_in_field: bool = False  # whether any message of the history has `reasoning_content`


class ToolOutline(NamedTuple):
    """What the definitions of a tool have in common, whichever form they are in."""

    heading: Json  # its name and description, where it has them
    schema: Any
    options: Json  # `strict` and `defer_loading`, where they are on


def is_deferred(tool: Json) -> bool:
    """Whether the model is shown the tool only once a search has found it."""
    return bool(tool.get("defer_loading") or dig(tool, "default_config", "defer_loading"))


class ProviderFormat(ABC):
    """In these methods `value` is one message as JSON. Those that edit it do so in place."""

    name: str
    history_roles: tuple[str, ...]  # the roles that may follow the leading system messages
    history_key = "messages"  # of a request's body
    system_keys: tuple[str, ...] = ()  # where a body may hold the system prompt apart from its messages
    splits_replies = False  # whether one reply may be several messages
    results_come_late = False  # whether any call may have other messages before its result, and several results
    system_follows_user = False  # whether a system turn must come straight after a user's
    may_need_breakpoints = False  # whether some of its models need cache breakpoints, and others reject them
    binds_thinking = False  # whether the provider rejects thinking once anything before it has changed

    @abstractmethod
    def claims(self, value: Json) -> bool:
        """Whether the message holds something that only this format has, so that no other format may take it."""

    def tidy(self, value: Json) -> None:  # noqa: B027
        """Take out what an SDK adds to a message and the provider would reject."""

    def unmark(self, value: Json) -> list[CacheMark]:
        """Take out the caller's cache marks."""
        return []

    def identity(self, value: Json) -> Json:
        """One form for the ways of writing an unmarked message that are the same to the cache."""
        return value

    @abstractmethod
    def read(self, value: Json) -> MessageParts:
        """Raises KeyError, TypeError or ValueError if the message is not valid."""

    @abstractmethod
    def plain(self, role: str, text: str) -> Json:
        """A message of text alone, from the `system`, the `user` or the `assistant`."""

    @abstractmethod
    def system_message(self, content: str | list[Json]) -> Json:
        """The system prompt, given as text or blocks, as a message."""

    @abstractmethod
    def transcript(self, message: Message) -> str:
        """The whole message as text that grep can search, with whatever is not text as JSON."""

    @abstractmethod
    def set_text(self, value: Json, text: str) -> None:
        """Replace the message's own text. Its calls, results and images stay."""

    @abstractmethod
    def edit_texts(self, value: Json, edit: TextEdit) -> None:
        """Edit each piece of the message's own text where it stands."""

    @abstractmethod
    def set_result(self, value: Json, number: int, text: str) -> None:
        """Replace the text of one of the message's tool results."""

    @abstractmethod
    def cut_arguments(self, value: Json, cut: ArgumentCutter) -> None:
        """Shorten the arguments of each of the message's calls."""

    @abstractmethod
    def cut_attachments(self, value: Json, cut: TextEdit) -> None:
        """Shorten the texts that are neither the message's own nor a result's, such as a document's."""

    def detach_result(self, value: Json, number: int, text: str) -> None:
        """Put text in the place of a late result whose call is gone. Formats with late results implement it."""
        raise NotImplementedError

    def remove_thinking(self, value: Json) -> None:
        """Take out the model's reasoning. Formats that bind thinking implement it."""
        raise NotImplementedError

    @abstractmethod
    def owns_tool(self, tool: Json) -> bool:
        """Whether a tool's definition is in this provider's form already."""

    @abstractmethod
    def define_tool(self, outline: ToolOutline) -> Json:
        """A tool's definition in this provider's form."""

    @abstractmethod
    def render(self, layout: RequestLayout, tools: list[Json]) -> ProviderRequest:
        """The request as the provider takes it, with any marks that its cache needs."""
