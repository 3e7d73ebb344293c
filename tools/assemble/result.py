"""What `assemble_context` returns. These are plain dicts, so that they can be indexed and written as JSON."""

from typing import Any, Literal, NotRequired, TypedDict

from ctxledger.tools.text.jsonvalues import Json

FormatName = Literal["openai", "anthropic", "responses", "gemini"]
CutAction = Literal["digested", "pinned", "dropped", "spilled", "shortened", "thinking_removed"]


class ProviderRequest(TypedDict):
    """The messages to send are `stable_prefix + volatile_tail`."""

    stable_prefix: list[Json]
    volatile_tail: list[Json]
    system: NotRequired[list[Json]]  # where the provider takes it apart from the messages
    tools: list[Json]


class BudgetReport(TypedDict):
    """Sizes are in the provider's tokens: our own count times `scale`."""

    system: int
    tools: int
    pinned: int
    retrieval: int
    history: int
    reserved_output: int
    margin: int
    total: int  # `input`, the reserved output and the margin
    input: int
    budget: int  # the most that `input` may be
    cacheable_share: float
    cost_ratio: float  # the price with a warm cache, against the price with none
    scale: float
    compacted: bool  # whether this call compacted


class Dropped(TypedDict):
    """Something that was cut, and where to read it."""

    input: NotRequired[Literal["snippets", "status"]]  # absent for a message of the history
    index: int
    action: CutAction
    reason: str
    tokens: int
    pointer: str | None  # None if the spill store cannot be written


class ConflictCandidate(TypedDict):
    value: Any
    source: str
    trust: float
    at: str


class SnippetConflict(TypedDict):
    """A field to which snippets gave different values."""

    field: str
    candidates: list[ConflictCandidate]
    winner: ConflictCandidate
    rule: str


class AssembledContext(ProviderRequest):
    budget_report: BudgetReport
    dropped: list[Dropped]
    conflicts: list[SnippetConflict]
    warnings: list[str]
    prefix_hash: str
    state: str  # to pass to the next call
