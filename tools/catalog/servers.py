"""What is known of each upstream besides its tools, and how its own words are quoted."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ctxledger.tools.core.limits import Limits
from ctxledger.tools.core.upstreams import ToolSnapshot, UpstreamTool
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import call

LIST_SERVERS = call("tool_search", query="*")
_QUOTED_IN_PASSING = Limits(tokens=100)  # longer instructions are not paid for again with every search


class Server(NamedTuple):
    name: str
    description: str = ""  # the user's, from the policy
    instructions: str = ""  # its own
    problem: str = ""  # why its tools are not known


class CatalogSnapshot(ToolSnapshot):
    """The tools that can be searched, and every upstream by name."""

    def __init__(self, tools: Sequence[UpstreamTool], servers: Mapping[str, Server]) -> None:
        super().__init__(tools)
        self.servers = servers


def quoted_instructions(server: str, instructions: str) -> str:
    """As one JSON string, so that no line of it can pass for ours."""
    return sendable(f"The server {server} says of its own tools: {to_json(instructions)}")


def instructions_in_passing(servers: Iterable[Server]) -> list[str]:
    """Lines to go with these servers' tools: short instructions whole, and the call for each of the others."""
    lines: list[str] = []
    quotes: list[str] = []
    for server in servers:
        if not server.instructions:
            continue
        quote = quoted_instructions(server.name, server.instructions)
        if _QUOTED_IN_PASSING.fit("".join([*quotes, quote])):
            quotes.append(quote)
        else:
            lines.append(f"{server.name} has instructions: {call('tool_search', query=f'{server.name}/')}")
    return quotes + lines


def show_instructions(server: Server, offset: int, limits: Limits) -> str:
    """From the character at `offset`, as much as fits."""
    rest = server.instructions[offset:]

    def render(chars: int) -> str:
        text = quoted_instructions(server.name, rest[:chars])
        if chars < len(rest):
            next_call = call("tool_search", query=f"{server.name}/", offset=offset + chars)
            text += f"\n{len(rest) - chars:,} more characters: {next_call}"
        return text

    return limits.largest(render, len(rest), least=1)
