"""The parts of our HTML pages. A page is one file with no script; htpy escapes all text."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import htpy as h
from markupsafe import Markup

from ctxledger.server.render.figures import is_figure
from ctxledger.tools.text.unicode import sendable

_CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_SPACED_COLUMNS = 45  # with more, the gaps would take the room of the bars on a phone


class KeyFigure(NamedTuple):
    value: str
    label: str


class ChartSeries(NamedTuple):
    name: str
    colour: str  # a class in style.css


def html_page(title: str, body: h.Node) -> str:
    style = Path(__file__).with_name("style.css").read_text("utf-8")
    document = h.html(lang="en")[
        h.head[
            h.meta(charset="utf-8"),
            h.meta(name="viewport", content="width=device-width"),
            h.meta(http_equiv="Content-Security-Policy", content=_CONTENT_POLICY),
            h.title[title],
            h.style[Markup(style)],
        ],
        h.body[h.main[h.h1[title], body]],
    ]
    return sendable(f"{document}\n")


def key_figures(*figures: KeyFigure) -> h.Element:
    return h.div(class_="figures")[[h.p[h.b[figure.value], figure.label] for figure in figures]]


def chart_legend(series: Iterable[ChartSeries]) -> h.Element:
    return h.p(class_="legend")[[h.span[h.i(class_=each.colour), each.name] for each in series]]


def stacked_bar(sizes: dict[ChartSeries, int], full: int, title: str, *, marked: bool = False) -> h.Element:
    """One bar in coloured parts, on a scale up to `full`. Its container decides whether it lies or stands."""
    parts = []
    for series, size in sizes.items():
        percent = 100 * max(size, 0) / max(full, 1)
        parts.append(h.i(class_=series.colour, style=f"flex-basis:{percent:.2f}%"))
    return h.div(class_=["stack", {"marked": marked}], title=title)[parts]


def column_chart(bars: Sequence[h.Element], *, top: str, first: str, last: str, description: str) -> h.Element:
    """`top` labels the scale, and `first` and `last` the ends of the axis."""
    is_dense = len(bars) > _MOST_SPACED_COLUMNS
    return h.figure[
        h.small[top],
        h.div(class_=["columns", {"dense": is_dense}], role="img", aria_label=description)[bars],
        h.div(class_="axis")[h.small[first], h.small[last]],
    ]


def html_table(headings: Sequence[str], rows: Sequence[Sequence[str | int]]) -> h.Element:
    """Columns of numbers and percentages are set to the right."""
    numeric = [any(is_figure(row[column]) for row in rows) for column in range(len(headings))]

    def table_row(tag: h.Element, values: Sequence[str | int]) -> h.Element:
        cells = []
        for value, is_number in zip(values, numeric, strict=True):
            text = f"{value:,}" if isinstance(value, int) else value
            cells.append(tag(class_={"number": is_number})[text])
        return h.tr[cells]

    return h.div(class_="scroll")[h.table[table_row(h.th, headings), [table_row(h.td, row) for row in rows]]]
