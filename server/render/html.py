"""Self-contained HTML pages with no script. Text is escaped unless it was built here as `Html`."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from ctxledger.tools.text.unicode import sendable


class Html(str):
    pass


def tag(name: str, *children: object, **attributes: object) -> Html:
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Html) else escape(sendable(str(child))) for child in children)
    return Html(f"<{name}{listed}>{inner}</{name}>")


def page(title: str, *body: Html) -> str:
    style = Path(__file__).with_name("style.css").read_text("utf-8")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"{tag('title', title)}<style>{style}</style>{tag('main', tag('h1', title), *body)}</html>\n"
    )


def figures(*pairs: tuple[str, str]) -> Html:
    return tag("div", *(tag("p", tag("b", value), label) for value, label in pairs), class_="figures")


def legend(*names: tuple[str, str]) -> Html:
    return tag("p", *(tag("span", tag("i", class_=colour), name) for colour, name in names), class_="legend")


def stack(parts: Iterable[tuple[str, float]], most: float, title: str, marked: bool = False) -> Html:
    """One bar, in coloured parts. Its container decides whether it lies or stands."""
    pieces = (
        tag("i", class_=colour, style=f"flex-basis:{100 * max(size, 0) / max(most, 1):.2f}%") for colour, size in parts
    )
    return tag("div", *pieces, class_="stack marked" if marked else "stack", title=title)


def columns(bars: Sequence[Html], top: str, first: str, last: str, label: str) -> Html:
    plot = tag("div", *bars, class_="columns" + " dense" * (len(bars) > 45), role="img", aria_label=label)
    return tag("figure", tag("small", top), plot, tag("div", tag("small", first), tag("small", last), class_="axis"))


def grid(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    rows = list(rows)
    kinds = [{"class_": "number"} if rows and isinstance(cell, int) else {} for cell in (rows[0] if rows else headings)]

    def row(name: str, cells: Sequence[object]) -> Html:
        return tag(
            "tr",
            *(
                tag(name, f"{cell:,}" if isinstance(cell, int) else cell, **kind)
                for cell, kind in zip(cells, kinds, strict=True)
            ),
        )

    return tag("div", tag("table", row("th", headings), *(row("td", cells) for cells in rows)), class_="scroll")


def short(number: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return f"{number:.0f}"
