"""What assembly needs from a provider's format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctxledger.tools.assemble.message import Message, MessageParts
from ctxledger.tools.assemble.result import ProviderRequest
from ctxledger.tools.text.jsonvalues import Json

# From a call's arguments as JSON text to shorter ones, or to None if they are short enough.
ArgumentCutter = Callable[[str], Json | None]


class RequestLayout(NamedTuple):
    """A request's messages, from those that change least to those that change most."""

    system: Sequence[Message]
    frozen: Sequence[Message]  # changes only at a compaction
    recent: Sequence[Message]  # is only appended to
    volatile: Sequence[Message]


class ToolOutline(NamedTuple):
    """What the definitions of a tool have in common, whichever form they are in."""

    heading: Json  # its name and description, where it has them
    schema: Any


class ProviderFormat(ABC):
    """In these methods `value` is one message as JSON. Those that edit it do so in place."""

    name: str
    history_roles: tuple[str, ...]  # the roles that may follow the leading system messages
    binds_thinking = False  # whether the provider rejects thinking once anything before it has changed

    @abstractmethod
    def claims(self, value: Json) -> bool:
        """Whether the message holds something that only this format has, so that no other format may take it."""

    @abstractmethod
    def read(self, value: Json) -> MessageParts:
        """Raises KeyError, TypeError or ValueError if the message is not valid."""

    @abstractmethod
    def plain(self, role: str, text: str) -> Json:
        """A message of text alone, from the `system`, the `user` or the `assistant`."""

    @abstractmethod
    def transcript(self, message: Message) -> str:
        """The whole message as text that grep can search, with whatever is not text as JSON."""

    @abstractmethod
    def set_text(self, value: Json, text: str) -> None:
        """Replace the message's own text. Its calls, results and images stay."""

    @abstractmethod
    def set_result(self, value: Json, number: int, text: str) -> None:
        """Replace the text of one of the message's tool results."""

    @abstractmethod
    def cut_arguments(self, value: Json, cut: ArgumentCutter) -> None:
        """Shorten the arguments of each of the message's calls."""

    @abstractmethod
    def remove_thinking(self, value: Json) -> None:
        """Take out the model's reasoning."""

    @abstractmethod
    def owns_tool(self, tool: Json) -> bool:
        """Whether a tool's definition is in this provider's form already."""

    @abstractmethod
    def define_tool(self, outline: ToolOutline) -> Json:
        """A tool's definition in this provider's form."""

    @abstractmethod
    def render(self, layout: RequestLayout, tools: list[Json]) -> ProviderRequest:
        """The request as the provider takes it, with any marks that its cache needs."""
