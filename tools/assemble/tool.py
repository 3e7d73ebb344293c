"""The `assemble_context` tool's definition."""

from typing import Annotated, Any, Literal, Required, TypedDict

from msgspec import Meta, Struct

from ctxledger.policies.model import about
from ctxledger.tools.assemble.result import AssembledContext, FormatName
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Arguments, Tool
from ctxledger.tools.text.jsonvalues import Json

Trust = float | Literal["high", "medium", "low"]


class Snippet(Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    source: str = ""
    field: str = ""
    value: Any = None
    trust: Trust | None = None
    at: str = ""
    score: float = 0


class SnippetFields(TypedDict, total=False):
    """A snippet as a Python program passes it."""

    text: Required[str]
    source: str
    field: str  # snippets that give one field different values are in conflict
    value: Any
    trust: Trust | None
    at: str  # a date or time
    score: float  # the highest are placed first


class AssembleArguments(Arguments, frozen=True):
    history: Annotated[list[Json], about("All original messages")]
    window: Annotated[int, Meta(ge=1), about("Tokens")]
    format: FormatName = "openai"
    system: str | list[Json] = ""
    tools: tuple[Json, ...] = ()
    examples: tuple[Json, ...] = ()
    reserved_output: Annotated[int, Meta(ge=0)] | None = None
    pins: Annotated[tuple[str, ...], about("Never cut")] = ()
    snippets: Annotated[tuple[Snippet, ...], Meta(max_length=10_000)] = ()
    memory_query: str = ""
    status: Annotated[str | Json, about("Changing facts, placed last")] = ""
    phases: Annotated[tuple[int, ...], about("History indexes where a phase starts")] = ()
    last_usage: Annotated[Json | int | None, about("The provider's usage for the last request")] = None
    state: Annotated[str, about("From the last result")] = ""

    @property
    def injects(self) -> bool:
        """Whether there is text to place at the end of the request."""
        return bool(self.snippets or self.status or self.memory_query)


def _assemble(arguments: AssembleArguments, caller: Caller) -> AssembledContext:
    from ctxledger.tools.assemble.assembly import assemble  # not at start-up, which only lists the tool

    return assemble(arguments, caller)


ASSEMBLE_CONTEXT = Tool(
    "assemble_context",
    "Fit a conversation to a token budget as a cache-stable model request. What is cut stays readable by pointer.",
    AssembleArguments,
    _assemble,
    needs_project=lambda arguments, policy: bool(arguments.memory_query) or policy.assemble.environment,
)
