"""Lists of servers and of tools' names, which reach a tool whatever words its description has."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from ctxledger.tools.catalog.index import Item
from ctxledger.tools.catalog.servers import Server
from ctxledger.tools.catalog.show import more_line, past_the_end, summary
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.text.wording import call, one_line

_CHEAP_TOKENS = 300  # a list has more than bare names only as far as it stays within this
_USUAL_HITS_TOKENS = 600  # about what five hits take with their schemas
_DESCRIPTION_WIDTH = 100
_MOST_SAMPLES = 40  # more of one server's names than fit a cheap list


def show_servers(items: Sequence[Item], servers: Mapping[str, Server], offset: int, limits: Limits) -> str:
    """Each server with the count of its tools, and as many of their names as are cheap."""
    names = _names_by_server(items)
    known = {name: Server(name) for name in names} | dict(servers)
    rest = [known[name] for name in sorted(known) if names[name] or known[name].problem][offset:]
    if not rest:
        return "There is nothing more to list."

    def render(samples: int, count: int) -> str:
        lines = [_server_line(server, names[server.name], samples) for server in rest[:count]]
        lines += more_line("*", offset + count, len(rest) - count)
        return "\n".join([*lines, f"A server's tools: {call('tool_search', query='SERVER/*')}"])

    cheap = limits.lower(tokens=_CHEAP_TOKENS)
    if cheap.fit(render(0, len(rest))):
        return cheap.largest(lambda samples: render(samples, len(rest)), _MOST_SAMPLES)
    return limits.largest(lambda count: render(0, count), len(rest), least=1)


def all_names(items: Sequence[Item], limits: Limits) -> str:
    """Every name, server by server; nothing, if they would cost more than a reply's schemas do."""
    lines = [f"{server}: {', '.join(names)}" for server, names in sorted(_names_by_server(items).items())]
    text = "\n".join([f"All tools. For a schema: {call('tool_search', query='SERVER/NAME')}", *lines])
    return text if items and limits.lower(tokens=_USUAL_HITS_TOKENS).fit(text) else ""


def _names_by_server(items: Sequence[Item]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = defaultdict(list)
    for item in items:
        names[item.server].append(item.own_name)
    return names


def _server_line(server: Server, names: list[str], samples: int) -> str:
    if server.problem:
        return f"{server.name}: not available ({server.problem})"
    description = f", {one_line(server.description, _DESCRIPTION_WIDTH)}" if server.description else ""
    line = f"{server.name} ({len(names)}{description})"
    if not samples:
        return line
    more = f" +{len(names) - samples} more" if len(names) > samples else ""
    return f"{line}: {', '.join(names[:samples])}{more}"


def show_names(items: Sequence[Item], pattern: str, offset: int, limits: Limits) -> str:
    """The items that a pattern matched: each with a few words if that is cheap, or else by name alone."""
    rest = items[offset:]
    if not rest:
        return past_the_end(len(items))
    server = rest[0].server if len({item.server for item in rest}) == 1 else None

    def name_of(item: Item) -> str:
        return item.own_name if server else item.path

    def render(count: int, entry: Callable[[Item], str], separator: str) -> str:
        lines = [separator.join(map(entry, rest[:count])), *more_line(pattern, offset + count, len(rest) - count)]
        details = call("tool_search", query=f"{server or 'SERVER'}/NAME")
        return "\n".join([*lines, f"{len(items):,} in all. Details of one: {details}"])

    described = render(len(rest), lambda item: summary(name_of(item), item), "\n")
    if limits.lower(tokens=_CHEAP_TOKENS).fit(described):
        return described
    return limits.largest(lambda count: render(count, name_of, ", "), len(rest), least=1)
