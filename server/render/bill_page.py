"""A user's bill as a page."""

from datetime import date

import htpy as h

from ctxledger.server.render import bill_text
from ctxledger.server.render.figures import each_day, short_number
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
from ctxledger.tools.report.bill import Bill, BilledInput

_CACHED = ChartSeries("from the cache", "d")
_UNCACHED = ChartSeries("not from the cache", "b")


def bill_page(bill: Bill) -> str:
    total = bill.total
    body = [
        h.p[bill_text.headline(bill)],
        key_figures(
            KeyFigure(short_number(total.input_tokens), "input tokens billed"),
            KeyFigure(f"{total.cached_share:.1%}", "came from the cache"),
            KeyFigure(short_number(total.cost), "tokens' worth of cost"),
            _estimate_figure(bill),
        ),
        h.p(class_="note")[bill_text.COST_UNIT],
        h.h2["Input by day"],
        chart_legend([_CACHED, _UNCACHED]),
        _day_chart(bill.by_day),
    ]
    if bill.tools:
        body += [h.h2["Heaviest tools"], html_table(*bill_text.tool_table(bill))]
    body += [
        h.h2["Where the cache broke"],
        *_breaks(bill),
        h.h2["What ctxledger would have saved (an estimate)"],
        h.p[" ".join(bill_text.estimate_sentences(bill))],
        *(h.p(class_="note")[note] for note in bill.notes),
    ]
    return html_page(f"Your bill in {bill.host}", body)


def _estimate_figure(bill: Bill) -> KeyFigure:
    """The more cautious of the two."""
    share = bill.share(bill.estimate.saved_if_all_read_back)
    return KeyFigure(f"~{abs(share):.1%}", f"{'less' if share >= 0 else 'more'} with ctxledger (an estimate)")


def _day_chart(by_day: dict[date, BilledInput]) -> h.Element:
    first, last = min(by_day), max(by_day)
    tallest = max(billed.input_tokens for billed in by_day.values())
    return column_chart(
        [_bar(day, by_day.get(day, BilledInput()), tallest) for day in each_day(first, last)],
        top=f"{short_number(tallest)} tokens",
        first=str(first),
        last=str(last) if last > first else "",
        description="Input tokens by day",
    )


def _bar(day: date, billed: BilledInput, full: int) -> h.Element:
    sizes = {_CACHED: billed.cached_tokens, _UNCACHED: billed.input_tokens - billed.cached_tokens}
    return stacked_bar(sizes, full, f"{day}: {billed.input_tokens:,} tokens, {billed.cached_share:.0%} cached")


def _breaks(bill: Bill) -> list[h.Element]:
    if not bill.breaks:
        return [h.p["It did not break."]]
    return [
        html_table(*bill_text.cause_table(bill)),
        *(h.p[h.b[f"{cause.name.capitalize()}. "], cause.fix] for cause in bill.causes),
        h.h2["The costliest breaks"],
        html_table(*bill_text.break_table(bill)),
    ]
