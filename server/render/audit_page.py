"""A cache audit as a page."""

from ctxledger.server.render.html import columns, figures, grid, legend, page, short, stack, tag
from ctxledger.tools.report.audit import ACCOUNTS, FIXES, AuditedRequest

_COLOURS = dict(zip(ACCOUNTS, "cba", strict=True))


def audit_page(calls: list[AuditedRequest], name: str) -> str:
    total, most = sum(call.tokens for call in calls), max(call.tokens for call in calls)
    breaks = [(call, call.broke) for call in calls if call.broke]
    sizes, shares = [], []
    for call in calls:
        title = f"Log line {call.log_line}: {call.tokens:,} tokens, {call.cached / max(call.tokens, 1):.0%} cached"
        title += f"; broken by {call.broke.cause}" if call.broke else ""
        sizes.append(
            stack(((_COLOURS[each], size) for each, size in call.accounts.items()), most, title, bool(call.broke))
        )
        shares.append(stack([("d", call.cached)], call.tokens, title, bool(call.broke)))
    ends = "call 1", f"call {len(calls):,}"
    body = [
        figures(
            (f"{sum(call.cached for call in calls) / max(total, 1):.1%}", "of input is cacheable"),
            (short(total), f"input tokens in {len(calls):,} calls"),
            (f"{len(breaks):,}", "cache breaks"),
            (short(sum(broke.cost for _, broke in breaks)), "tokens' worth of extra cost"),
        ),
        tag("h2", "Input tokens"),
        legend(*((colour, account) for account, colour in _COLOURS.items()), ("mark", "cache break")),
        columns(sizes, f"{short(most)} tokens", *ends, "Input tokens by account for each call"),
        tag("h2", "Cache share"),
        columns(shares, "100%", *ends, "Cache share for each call"),
    ]
    if breaks:
        fixes = (
            tag("p", tag("b", f"{cause.capitalize()}. "), FIXES[cause])
            for cause in dict.fromkeys(each.cause for _, each in breaks)
        )
        rows = (
            [call.log_line, f"{each.place} line {each.line}", each.cause, each.cost, each.before, each.after]
            for call, each in breaks
        )
        body += [tag("h2", "Breaks"), *fixes, grid(["Log line", "First change", "Cause", "Cost", "Was", "Now"], rows)]
    return page(f"Cache audit: {name}", *body)
