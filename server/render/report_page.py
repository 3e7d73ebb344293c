"""The savings report as a page."""

from datetime import date

import htpy as h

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
from ctxledger.server.render.report_text import (
    ABOUT_ESTIMATES,
    FIGURE_HEADINGS,
    NOTHING_SPILLED,
    assembly_line,
    figure_rows,
)
from ctxledger.tools.report.savings import DayFigures, GroupFigures, Savings, rules_to_paste

_KEPT_OUT = ChartSeries("kept out", "a")
_READ_BACK = ChartSeries("read back", "b")
_NOTICES = ChartSeries("notices", "c")
_CHARTED_TOOLS = 10


def report_page(report: Savings) -> str:
    body = _spills(report) if report.by_tool else [h.p[NOTHING_SPILLED.replace("`", "")]]
    if report.assembly.calls:
        body += [h.h2["Assembly"], h.p[assembly_line(report.assembly)]]
    if report.suggestions:
        body += [h.h2["Rules to consider"], h.pre[rules_to_paste(report.suggestions)]]
    return html_page(f"ctxledger: the last {report.days} days", body)


def _spills(report: Savings) -> list[h.Element]:
    total = report.total
    return [
        key_figures(
            KeyFigure(f"~{short_number(total.saved_tokens)}", "tokens kept out of context"),
            KeyFigure(f"~{short_number(total.repack_saved_tokens)}", "of them by repacking"),
            KeyFigure(f"{total.spills:,}", "spills"),
            KeyFigure(f"{total.reads:,}", "read-backs"),
        ),
        h.p(class_="note")[ABOUT_ESTIMATES],
        h.h2["By day"],
        chart_legend([_KEPT_OUT, _READ_BACK, _NOTICES]),
        _day_chart(_without_gaps(report.by_day)),
        h.h2["Heaviest tools"],
        _tool_chart(report.by_tool[:_CHARTED_TOOLS]),
        h.h2["All figures"],
        html_table(["Server", *FIGURE_HEADINGS], figure_rows(report.by_server)),
        html_table(["Tool", *FIGURE_HEADINGS], figure_rows(report.by_tool)),
        html_table(["Day", *FIGURE_HEADINGS], figure_rows(report.by_day)),
    ]


def _without_gaps(days: list[GroupFigures]) -> list[GroupFigures]:
    by_name = {day.name: day for day in days}
    first, last = date.fromisoformat(days[0].name), date.fromisoformat(days[-1].name)
    names = map(str, each_day(first, last))
    return [by_name.get(name, DayFigures(name)) for name in names]


def _day_chart(days: list[GroupFigures]) -> h.Element:
    tallest = max(map(_length, days))
    return column_chart(
        [_bar(day, tallest) for day in days],
        top=f"~{short_number(tallest)} tokens",
        first=days[0].name,
        last=days[-1].name if len(days) > 1 else "",
        description="Tokens by day",
    )


def _tool_chart(tools: list[GroupFigures]) -> h.Element:
    longest = max(map(_length, tools))
    rows = [h.div[h.span[tool.name], _bar(tool, longest), h.b[f"~{short_number(tool.saved_tokens)}"]] for tool in tools]
    return h.div(class_="rows")[rows]


def _sizes(figures: GroupFigures) -> dict[ChartSeries, int]:
    """Where more was read back than spilled, nothing was kept out."""
    return {_KEPT_OUT: max(figures.saved_tokens, 0), _READ_BACK: figures.read_tokens, _NOTICES: figures.notice_tokens}


def _length(figures: GroupFigures) -> int:
    return sum(_sizes(figures).values())


def _bar(figures: GroupFigures, full: int) -> h.Element:
    return stacked_bar(_sizes(figures), full, f"{figures.name}: ~{figures.saved_tokens:,} kept out")
