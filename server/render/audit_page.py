"""A cache audit as a page."""

import htpy as h

from ctxledger.server.render.figures import short_number
from ctxledger.server.render.html import (
    ChartSeries,
    KeyFigure,
    chart_legend,
    column_chart,
    html_page,
    html_table,
    key_figures,
    stacked_bar,
)
from ctxledger.tools.report.audit import Audit, AuditedRequest

_TOOLS = ChartSeries("tools", "c")
_SYSTEM = ChartSeries("system", "b")
_HISTORY = ChartSeries("history", "a")
_CACHED = ChartSeries("cached", "d")
_BREAK = ChartSeries("cache break", "mark")


def audit_page(audit: Audit, name: str) -> str:
    requests = audit.requests
    largest = max(request.tokens for request in requests)
    first, last = "call 1", f"call {len(requests):,}"
    body = [
        key_figures(
            KeyFigure(f"{audit.cached_share:.1%}", "of input is cacheable"),
            KeyFigure(short_number(audit.tokens), f"input tokens in {len(requests):,} calls"),
            KeyFigure(f"{len(audit.breaks):,}", "cache breaks"),
            KeyFigure(short_number(sum(each.cost for each in audit.breaks)), "tokens' worth of extra cost"),
        ),
        *(h.p[note] for note in audit.notes),
        h.h2["Input tokens"],
        chart_legend([_TOOLS, _SYSTEM, _HISTORY, _BREAK]),
        column_chart(
            [_size_bar(request, largest) for request in requests],
            top=f"{short_number(largest)} tokens",
            first=first,
            last=last,
            description="Input tokens by account for each call",
        ),
        h.h2["Cache share"],
        column_chart(
            [_bar(request, {_CACHED: request.cached}, request.tokens) for request in requests],
            top="100%",
            first=first,
            last=last,
            description="Cache share for each call",
        ),
    ]
    if audit.breaks:
        body += _breaks(audit)
    return html_page(f"Cache audit: {name}", body)


def _size_bar(request: AuditedRequest, largest: int) -> h.Element:
    accounts = request.accounts
    return _bar(request, {_TOOLS: accounts.tools, _SYSTEM: accounts.system, _HISTORY: accounts.history}, largest)


def _bar(request: AuditedRequest, sizes: dict[ChartSeries, int], full: int) -> h.Element:
    title = f"Log line {request.log_line}: {request.tokens:,} tokens, {request.cached_share:.0%} cached"
    if request.broke:
        title += f"; broken by {request.broke.cause}"
    return stacked_bar(sizes, full, title, marked=request.broke is not None)


def _breaks(audit: Audit) -> list[h.Element]:
    fixes = {each.cause: each.fix for each in audit.breaks}
    rows: list[list[str | int]] = []
    for request in audit.requests:
        if broke := request.broke:
            place = f"{broke.place} line {broke.line}"
            rows.append([request.log_line, place, broke.cause, broke.cost, broke.before, broke.after])
    return [
        h.h2["Breaks"],
        *(h.p[h.b[f"{cause.capitalize()}. "], fix] for cause, fix in fixes.items()),
        html_table(["Log line", "First change", "Cause", "Cost", "Was", "Now"], rows),
    ]
