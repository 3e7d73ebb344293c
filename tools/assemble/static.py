"""The part of a request that never changes: system, tools, examples and explicit pins."""

import platform
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.hazards import hazards, render_template
from ctxledger.tools.assemble.history import step_ends
from ctxledger.tools.assemble.message import FRAMING, Message, blocks_of, canonical, read, read_all
from ctxledger.tools.assemble.tool import AssembleArguments
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens import count_tokens


class Static(NamedTuple):
    system: list[Message]
    tools: bytes
    examples: list[Message]
    pins: list[Message]
    tool_tokens: int
    warnings: list[str]
    hash: str


def static_part(arguments: AssembleArguments, leading: list[Message], caller: Caller) -> Static:
    """`leading` holds the system messages that open the history."""
    system = [{"role": "system", "content": arguments.system}] if arguments.system else []
    system += [value for message in leading if (value := message.value()) not in system]
    if caller.policy.assemble.environment and caller.local:
        place = f"Environment: {platform.system()}; working directory {caller.project.folder or 'none'}"
        system.append({"role": "system", "content": place})
    try:
        parts = canonical([arguments.format, system, arguments.tools, arguments.examples, arguments.pins])
    except (TypeError, RecursionError) as error:
        raise LedgerError(f"system, tools or examples is not plain JSON: {error}.") from None
    return _build(parts)


@lru_cache(32)
def _build(parts: bytes) -> Static:
    format, system, tools, examples, pins = msgspec.json.decode(parts)
    variables: list[str] = []
    rendered = [read(_rendered(message.value(), variables)) for message in read_all(system, "system")]
    shots = read_all(examples, "examples")
    step_ends(shots, 0, format, "examples")
    tools = _canonical_tools(tools, format)
    listed = "\n".join(["Standing rules:", *(f"- {pin}" for pin in pins)])
    pinned = [read({"role": "user", "content": listed})] if pins else []
    warnings = [
        f"{{{{ {name} }}}} changes between calls, so it was left empty. Put it in status."
        for name in dict.fromkeys(variables)
    ]
    for name, text in (
        ("system", "\n".join(message.text for message in rendered)),
        ("tools", to_json(tools)),
        ("examples", "\n".join(message.text for message in shots)),
        ("pins", "\n".join(pins)),
    ):
        for kind, match in islice(hazards(text), 3):
            line = text.count("\n", 0, match.start()) + 1
            what = "a date or time" if kind == "clock" else "an id"
            warnings.append(
                f"{name} line {line} has {what} ({match[0][:60]}). If it changes between calls, move it to status."
            )
    data = canonical(tools)
    digest = xxh3_64_hexdigest(b"".join([data, *(message.digest for message in (*rendered, *shots, *pinned))]))
    return Static(
        rendered, data, shots, pinned, sum(FRAMING + count_tokens(to_json(tool)) for tool in tools), warnings, digest
    )


def _rendered(message: Json, variables: list[str]) -> Json:
    if isinstance(message.get("content"), str):
        return message | {"content": render_template(message["content"], variables)}
    for block in blocks_of(message.get("content")):
        if block.get("type") == "text":
            block["text"] = render_template(block["text"], variables)
    return message


def _canonical_tools(tools: list[Json], format: str) -> list[Json]:
    by_name: dict[str, Json] = {}
    for index, given in enumerate(tools):
        tool = _converted({key: value for key, value in given.items() if key != "cache_control"}, format)
        inner: Any = tool.get("function") or tool.get("custom") or tool
        name = isinstance(inner, dict) and (
            inner.get("name") or (inner.get("type") != "function" and inner.get("type"))
        )
        if not isinstance(name, str):
            raise LedgerError(f"tools[{index}] has no name.")
        if by_name.setdefault(name, tool) != tool:
            raise LedgerError(f"Two different tools are named {name}.")
    return [by_name[name] for name in sorted(by_name)]


def _converted(tool: Json, format: str) -> Json:
    """A tool in the MCP form or the other provider's, in this provider's. One that already is stays whole."""
    inner = tool["function"] if isinstance(tool.get("function"), dict) else tool
    key = next((key for key in ("inputSchema", "input_schema", "parameters") if key in inner), None)
    native = inner is not tool if format == "openai" else inner is tool and key == "input_schema"
    if native or (inner is tool and key is None and "type" in tool):
        return tool
    named = {name: inner[name] for name in ("name", "description") if inner.get(name)}
    schema = inner[key] if key else {"type": "object", "properties": {}}
    return (
        {"type": "function", "function": named | {"parameters": schema}}
        if format == "openai"
        else named | {"input_schema": schema}
    )
