"""What a tool can ask of its caller's upstreams."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.jsonvalues import Json


class UpstreamTool(NamedTuple):
    name: str  # server/tool
    definition: Json
    upstream: str = ""  # its identity, if it was asked for by name


class UpstreamResult(NamedTuple):
    """An upstream's result, already guarded. A tool that answers with one passes it on as it is."""

    result: Json


class ToolSnapshot:
    """Tools at one moment. The same object stands until they change, so what is built from it can be kept."""

    def __init__(self, tools: Sequence[UpstreamTool] = ()) -> None:
        self.tools = tools


class ArgumentsRefusedError(LedgerError):
    """The upstream says that the arguments do not fit its tool."""


_NO_TOOLS = ToolSnapshot()


class Upstreams:
    """The upstreams that a caller may use. This class has none; `serve` gives its callers a subclass."""

    async def unlisted_tools(self) -> ToolSnapshot:
        """The tools that the host's list does not show."""
        return _NO_TOOLS

    async def find(self, name: str) -> UpstreamTool | None:
        """A tool as its running upstream now lists it."""
        return None

    async def call(self, name: str, arguments: Json) -> UpstreamResult:
        raise LedgerError(f"There is no tool {name}.")

    async def fetch(self, name: str, arguments: Json, most_bytes: int) -> Json:
        """For a script: a call's final result, unguarded. The arguments are sent as they are."""
        raise LedgerError(f"There is no tool {name}.")

    async def user_allows(self, sources: list[str], tool: str) -> bool | None:
        """Ask whether a script may send data from these tools to this one. None if there is no answer."""
        return None

    def tool_names(self) -> list[str]:
        return []

    def missing(self) -> str:
        """A sentence that names the upstreams whose tools are not known, if there are any."""
        return ""
