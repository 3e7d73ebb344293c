"""Fit a conversation to a budget without breaking the prompt cache."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, Protocol, cast, overload

from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.tools.assemble.result import AssembledContext, FormatName
from ctxledger.tools.assemble.tool import ASSEMBLE_CONTEXT, AssembleArguments, SnippetFields
from ctxledger.tools.assemble.values import SdkObject, plain_arguments
from ctxledger.tools.core.caller import HomeChoice, PolicyChoice, python_caller

__all__ = ["AssembledContext", "SnippetFields", "assemble_context"]

_Parameters = ParamSpec("_Parameters")


class _TwoForms(Protocol[_Parameters]):
    """With `query`, a brief as text. With `history`, a request."""

    @overload
    def __call__(self, *positional: _Parameters.args, **named: _Parameters.kwargs) -> AssembledContext: ...

    @overload
    def __call__(
        self,
        *,
        query: str,
        sources: Sequence[str] = (),
        window: int = ...,
        policy: PolicyChoice = None,
        home: HomeChoice = None,
    ) -> str: ...


def _or_brief(function: Callable[_Parameters, AssembledContext]) -> _TwoForms[_Parameters]:
    @wraps(function)
    def either(*positional: Any, query: str | None = None, sources: Any = None, **named: Any) -> str | AssembledContext:
        if positional or (query is None and sources is None):
            return function(*positional, **named)
        caller = python_caller(named.pop("policy", None), named.pop("home", None))
        return str(ASSEMBLE_CONTEXT({"query": query, "sources": sources, **named}, caller))

    return cast(_TwoForms[_Parameters], either)


def _checked(function: Callable[_Parameters, AssembledContext]) -> Callable[_Parameters, AssembledContext]:
    """Make an unknown or missing argument a LedgerError like any other bad input, and not Python's TypeError."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*positional: _Parameters.args, **named: _Parameters.kwargs) -> AssembledContext:
        for name in named:
            if name not in signature.parameters:
                raise LedgerError(f"assemble_context has no argument {name!r}. {nearest(name, signature.parameters)}")
        try:
            signature.bind(*positional, **named)
        except TypeError as error:
            raise LedgerError(f"assemble_context: {error}.") from None
        return function(*positional, **named)

    return checked


@_or_brief
@_checked
def assemble_context(
    *,
    history: Sequence[Mapping[str, Any] | SdkObject],
    window: int,
    format: FormatName = "openai",
    system: str | Sequence[Mapping[str, Any] | SdkObject] | Mapping[str, Any] | SdkObject = "",
    tools: Sequence[Mapping[str, Any] | SdkObject] = (),
    examples: Sequence[Mapping[str, Any] | SdkObject] = (),
    reserved_output: int | None = None,
    pins: Sequence[str] = (),
    snippets: Sequence[SnippetFields] = (),
    memory_query: str = "",
    status: str | Mapping[str, Any] = "",
    phases: Sequence[int] = (),
    last_usage: Mapping[str, Any] | SdkObject | int | None = None,
    state: str | None = None,
    summarise: Callable[[list[dict[str, Any]]], str] | None = None,
    policy: PolicyChoice = None,
    home: HomeChoice = None,
) -> AssembledContext:
    """Fit a conversation to a token budget, as a request whose start stays the same from call to call.

    Send `stable_prefix + volatile_tail` with `tools`, and with `system` for Anthropic and Gemini. What is cut is
    written to the spill store, and listed in `dropped` with its pointer.

    With no history, `assemble_context(query=..., sources=[pointers], window=4000)` gives a brief as text: the most
    relevant memories, project docs and passages of those spills. It takes `policy` and `home` too, and nothing else.

    Args:
        history: All the original messages, as dicts or the SDK's objects, and never an earlier result.
            They are not changed.
        window: The model's context window, in tokens.
        format: The provider whose form the messages are in, and the request will be in.
        system: The system prompt, as text or blocks.
        tools: Tool definitions in any provider's form or MCP's. They come back sorted by name.
        examples: Messages that stand before the history, and are never cut.
        reserved_output: Tokens kept free for the reply. By default the policy's, up to a quarter of the window.
        pins: Rules that are never cut.
        snippets: Retrieved text, which is placed last.
        memory_query: Words by which to find memories, which are added to the snippets.
        status: Facts that change between calls, such as the time.
        phases: The indexes in `history` where a phase starts, for the policy's `phase` trigger.
        last_usage: The provider's usage for the last request, which corrects the count. It needs `state`.
        state: The `state` of the last result.
        summarise: Called once for each compaction with all the compacted messages. Its text stands in the note
            beside the record, shortened to fit, and is kept in `state`; without `state` it is called every time.
            If it raises, the result has a warning and the note has the record alone until the next compaction.
        policy: A policy file or a preset's name. By default, the policy in use.
        home: The folder for spills, memory and policy.yaml, in place of CTXLEDGER_HOME.

    Raises:
        LedgerError: For any bad input, and if the parts that are never cut do not fit.
    """
    arguments = {
        "history": history,
        "window": window,
        "format": format,
        "system": system,
        "tools": tools,
        "examples": examples,
        "reserved_output": reserved_output,
        "pins": pins,
        "snippets": snippets,
        "memory_query": memory_query,
        "status": status,
        "phases": phases,
        "last_usage": last_usage,
        "state": state,
    }
    from ctxledger.tools.assemble.assembly import assemble  # not at a server's start-up, which only lists the tool

    if summarise is not None and not callable(summarise):
        raise LedgerError("assemble_context: summarise must be a function from a list of messages to text.")
    return assemble(_parse(plain_arguments(arguments)), python_caller(policy, home), summarise)


def _parse(arguments: dict[str, Any]) -> AssembleArguments:
    """A tool's parser searches every message for JSON sent as text, which takes longer than all of assembly."""
    history = arguments["history"]
    is_plain = isinstance(history, list) and set(map(type, history)) == {dict}
    parsed: AssembleArguments = ASSEMBLE_CONTEXT.parse(arguments | {"history": []} if is_plain else arguments)
    return replace(parsed, history=history) if is_plain else parsed
