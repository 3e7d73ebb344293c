"""The instructions that `serve` gives a host: ours, the upstreams' names and, if their tools are listed, theirs."""

from collections.abc import Collection
from typing import NamedTuple

from ctxledger.policies.model import CatalogPolicy
from ctxledger.server.serve.toolset import INSTRUCTIONS
from ctxledger.server.serve.upstream import Upstream
from ctxledger.tools.catalog.servers import LIST_SERVERS, Server, quoted_instructions
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.text.wording import clip

_HOST_LIMIT = Limits(bytes=2000)  # hosts cut longer instructions
_LONGEST_DESCRIPTION = 200
_ASK_FOR_THEIRS = 'Before you use a server, get any instructions of its own with tool_search(query="SERVER/").'


class Instructions(NamedTuple):
    text: str
    is_cut: bool = False  # it sends the model to tool_search for an upstream's own


def instructions(upstreams: Collection[Upstream], policy: CatalogPolicy, *, hides_tools: bool) -> Instructions:
    """With hidden tools they depend on the policy alone, and upstreams' own come with the tools that are found."""
    opening = INSTRUCTIONS
    if policy.skills:
        opening += " tool_search finds skills, which say how to do a task."
    if not upstreams:
        return Instructions(opening)
    if hides_tools:
        opening += " More tools load on demand: use tool_search for these servers:"
        closing = f" {_ASK_FOR_THEIRS}" if policy.always else ""  # those tools are called without a search
        return Instructions(_with_names(opening, upstreams, f": {LIST_SERVERS}", _HOST_LIMIT.minus(closing)) + closing)
    opening += " It also has the tools of these servers:"
    ours = _with_names(opening, upstreams, "", _HOST_LIMIT.minus(f"\n{_ASK_FOR_THEIRS}"))
    return _with_theirs(ours, [upstream.as_server() for upstream in upstreams])


def _with_names(opening: str, upstreams: Collection[Upstream], how_to_list: str, limits: Limits) -> str:
    """Descriptions shrink first, and then the last names are counted."""
    servers = [Server(upstream.name, upstream.config.description) for upstream in upstreams]

    def render(width: int, count: int) -> str:
        names = ", ".join(_described(server, width) for server in servers[:count])
        more = f" and {len(servers) - count} more{how_to_list}" if count < len(servers) else ""
        return f"{opening} {names}{more}."

    if limits.fit(render(0, len(servers))):
        return limits.largest(lambda width: render(width, len(servers)), _LONGEST_DESCRIPTION)
    return limits.largest(lambda count: render(0, count), len(servers))


def _described(server: Server, width: int) -> str:
    return f"{server.name} ({clip(server.description, width)})" if server.description and width else server.name


def _with_theirs(ours: str, servers: list[Server]) -> Instructions:
    """Each server's are given whole or not at all, since half of a rule can mislead."""
    quotes = sorted(
        (quoted_instructions(server.name, server.instructions) for server in servers if server.instructions), key=len
    )
    whole = "\n".join([ours, *quotes])
    are_all_known = not any(server.problem for server in servers)
    if are_all_known and _HOST_LIMIT.fit(whole):
        return Instructions(whole)
    text = _HOST_LIMIT.largest(lambda count: "\n".join([ours, *quotes[:count], _ASK_FOR_THEIRS]), len(quotes))
    return Instructions(text, is_cut=True)
