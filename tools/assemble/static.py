"""The part of a request that never changes: system, tools, examples and explicit pins."""

import platform
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.compaction.marks import Marks, read_marks
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.formats.blocks import content_blocks
from ctxledger.tools.assemble.formats.interface import ProviderFormat
from ctxledger.tools.assemble.hazards import hazards, render_template
from ctxledger.tools.assemble.history import step_ends
from ctxledger.tools.assemble.message import FRAMING, Message, canonical_json
from ctxledger.tools.assemble.reading import plain_message, read_message, read_messages
from ctxledger.tools.assemble.tool import AssembleArguments
from ctxledger.tools.assemble.tool_list import canonical_tools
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
    tool_tokens: int
    marks: Marks
    warnings: list[str]
    hash: str


def static_part(arguments: AssembleArguments, leading: list[Message], caller: Caller) -> Static:
    """`leading` holds the system messages that open the history."""
    system: list[Json] = []
    if arguments.system:
        system.append({"role": "system", "content": arguments.system})
    leading_values = [message.value() for message in leading]
    system += [value for value in leading_values if value not in system]
    if caller.policy.assemble.environment and caller.local:
        place = f"Environment: {platform.system()}; working directory {caller.project.folder or 'none'}"
        system.append({"role": "system", "content": place})
    try:
        parts = canonical_json([system, arguments.tools, arguments.examples, arguments.pins])
    except (TypeError, RecursionError) as error:
        raise LedgerError(f"system, tools or examples is not plain JSON: {error}.") from None
    return _build(parts, FORMATS[arguments.format])


@lru_cache(_AGENTS)
def _build(parts: bytes, format: ProviderFormat) -> Static:
    given_system, given_tools, given_examples, rules = msgspec.json.decode(parts)
    variables: list[str] = []
    system = [_without_variables(message, variables) for message in read_messages(given_system, format, "system")]
    examples = read_messages(given_examples, format, "examples")
    step_ends(examples, 0, "examples")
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

    tools_json = canonical_json(tools)
    digests = [message.digest for message in (*system, *examples, *pins)]
    return Static(
        system=system,
        tools=tools_json,
        examples=examples,
        pins=pins,
        tool_tokens=sum(FRAMING + count_tokens(to_json(tool)) for tool in tools),
        marks=read_marks(given_tools),
        warnings=warnings,
        hash=xxh3_64_hexdigest(b"".join([tools_json, *digests])),
    )


def _explicit_pins(rules: list[str], format: ProviderFormat) -> list[Message]:
    if not rules:
        return []
    lines = ["Standing rules:", *(f"- {rule}" for rule in rules)]
    return [plain_message("user", "\n".join(lines), format)]


def _without_variables(message: Message, found: list[str]) -> Message:
    """The system message with its volatile variables left empty. Their names are added to `found`."""
    value = message.value()
    if isinstance(value.get("content"), str):
        value["content"] = render_template(value["content"], found)
    else:
        for block in content_blocks(value.get("content")):
            if block.get("type") == "text":
                block["text"] = render_template(block["text"], found)
    return read_message(value, message.format)


def _hazard_warnings(part: str, text: str) -> Iterator[str]:
    for kind, match in islice(hazards(text), _WARNINGS_PER_PART):
        line = text.count("\n", 0, match.start()) + 1
        what = "a date or time" if kind == "clock" else "an id"
        quoted = match[0][:_QUOTED_CHARS]
        yield f"{part} line {line} has {what} ({quoted}). If it changes between calls, move it to status."
