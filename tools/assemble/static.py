"""The part of a request that never changes: system, tools, examples and explicit pins."""

import platform
import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import msgspec
from cachetools import LRUCache
from xxhash import xxh3_64_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.compaction.effects import ReadOnlyHints, read_hints
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.formats.interface import ProviderFormat, is_deferred
from ctxledger.tools.assemble.hazards import hazards, render_template
from ctxledger.tools.assemble.history import read_steps
from ctxledger.tools.assemble.message import FRAMING, CacheMark, Message
from ctxledger.tools.assemble.reading import plain_message, read_message, read_messages
from ctxledger.tools.assemble.tool import AssembleArguments
from ctxledger.tools.assemble.tool_list import canonical_tools, tool_name
from ctxledger.tools.assemble.values import canonical_json, ordered_json
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens import count_tokens

_AGENTS = 32  # whose static parts are remembered
_WARNINGS_PER_PART = 3
_QUOTED_CHARS = 60  # of a date or id in a warning


class Static(NamedTuple):
    system: list[Message]
    tools: bytes  # as JSON, so that each result has its own copy
    examples: list[Message]
    pins: list[Message]
    tool_tokens: int  # of those that are not deferred
    deferred_tokens: dict[str, int]  # by name
    cache_marks: list[CacheMark]  # the caller's own
    hints: ReadOnlyHints
    warnings: list[str]
    hash: str  # of what the cache holds
    content: bytes  # all of it, whatever the order of the schemas' keys


_sent: LRUCache[str, Static] = LRUCache(_AGENTS)  # by hash
_sent_lock = threading.Lock()


def as_sent_before(static: Static, earlier_hash: str) -> Static:
    """The conversation's earlier static part, if this one differs from it only in the order of the schemas' keys."""
    with _sent_lock:
        earlier = _sent.get(earlier_hash)
        if earlier and earlier.hash != static.hash and earlier.content == static.content:
            return static._replace(tools=earlier.tools, hash=earlier.hash)
        _sent[static.hash] = static
    return static


def static_part(arguments: AssembleArguments, leading: list[Message], caller: Caller) -> Static:
    """`leading` holds the system messages that open the history."""
    format = FORMATS[arguments.format]
    given = read_messages([format.system_message(arguments.system)] if arguments.system else [], format, "system")
    repeated = [message.digest for message in given]
    system = [*given, *(message for message in leading if message.digest not in repeated)]
    if caller.policy.assemble.environment and caller.local:
        place = f"Environment: {platform.system()}; working directory {caller.project.folder or 'none'}"
        system.append(plain_message("system", place, format))
    try:
        parts = ordered_json([arguments.tools, arguments.examples, arguments.pins])
    except (TypeError, RecursionError) as error:
        raise LedgerError(f"tools or examples is not plain JSON: {error}.") from None
    return _build(tuple(system), parts, format)


@lru_cache(_AGENTS)
def _build(given_system: tuple[Message, ...], parts: bytes, format: ProviderFormat) -> Static:
    given_tools, given_examples, rules = msgspec.json.decode(parts)
    variables: list[str] = []
    system = [_without_variables(message, variables) for message in given_system]
    examples = read_messages(given_examples, format, "examples")
    read_steps(examples, 0, "examples")
    cache_marks = [mark for tool in given_tools for mark in CacheMark.take_from(tool)]
    cache_marks += [mark for message in (*system, *examples) for mark in message.marks]
    tools = canonical_tools(given_tools, format)
    pins = _explicit_pins(rules, format)

    warnings = [
        f"{{{{ {name} }}}} changes between calls, so it was left empty. Put it in status."
        for name in dict.fromkeys(variables)
    ]
    warnings += _hazard_warnings("system", "\n".join(message.text for message in system))
    warnings += _hazard_warnings("tools", to_json(tools))
    warnings += _hazard_warnings("examples", "\n".join(message.text for message in examples))
    warnings += _hazard_warnings("pins", "\n".join(rules))

    # A deferred tool is no part of the cached prefix, so one may be added at any time.
    in_view = [tool for tool in tools if not is_deferred(tool)]
    digests = [message.digest for message in (*system, *examples, *pins)]
    return Static(
        system=system,
        tools=ordered_json(tools),
        examples=examples,
        pins=pins,
        tool_tokens=sum(map(_tool_tokens, in_view)),
        deferred_tokens={str(tool_name(tool)): _tool_tokens(tool) for tool in tools if is_deferred(tool)},
        cache_marks=cache_marks,
        hints=read_hints(given_tools),
        warnings=warnings,
        hash=xxh3_64_hexdigest(b"".join([ordered_json(in_view), *digests])),
        content=b"".join([canonical_json(tools), *digests]),
    )


def _tool_tokens(tool: Json) -> int:
    return FRAMING + count_tokens(to_json(tool))


def _explicit_pins(rules: list[str], format: ProviderFormat) -> list[Message]:
    if not rules:
        return []
    lines = ["Standing rules:", *(f"- {rule}" for rule in rules)]
    return [plain_message("user", "\n".join(lines), format)]


def _without_variables(message: Message, found: list[str]) -> Message:
    """The system message with its volatile variables left empty. Their names are added to `found`."""
    value = message.value()
    message.format.edit_texts(value, lambda text: render_template(text, found))
    return read_message(value, message.format)


def _hazard_warnings(part: str, text: str) -> Iterator[str]:
    for kind, match in islice(hazards(text), _WARNINGS_PER_PART):
        line = text.count("\n", 0, match.start()) + 1
        what = "a date or time" if kind == "clock" else "an id"
        quoted = match[0][:_QUOTED_CHARS]
        yield f"{part} line {line} has {what} ({quoted}). If it changes between calls, move it to status."
