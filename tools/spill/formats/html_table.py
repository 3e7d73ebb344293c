"""One HTML table as rows of cells, parsed as a browser would."""

import re
from itertools import takewhile, zip_longest
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ctxledger.tools.spill.formats.header import is_value
from ctxledger.tools.spill.formats.tables import CellTable
from ctxledger.tools.text.wording import clip, plural

_WIDEST_SPAN = 100
_MOST_HEADER_ROWS = 4
_SHOWN_CHARS = 80
_BREAK = re.compile(rb"(?i)<(?=br|/?(?:p|div|li)[\s>])")  # words on either side of these are separate
_SPAN = re.compile(rb"(?i)span\s*=")


class HtmlTable(CellTable):
    def __init__(self, rows: list[list[str]], size: int, *, has_header: bool) -> None:
        super().__init__("HTML table", rows, size, has_header=has_header)
        self.is_marked = has_header and self.count.rows > 1  # otherwise it may be a page's navigation
        self.markup_notes: list[str] = []

    def notes(self) -> list[str]:
        return [*super().notes(), *self.markup_notes]


class _Sections(NamedTuple):
    head: list[LexborNode]
    body: list[LexborNode]
    foot: list[LexborNode]
    caption: str


class _Spanning(NamedTuple):
    """A cell that goes on into later rows."""

    text: str
    last_row: int


def parse_table(markup: bytes, size: int, heading: bytes) -> HtmlTable | None:
    """None if the table only lays out a page. `heading` is the markup of its title, should it have no caption."""
    has_inner_table = markup.lower().count(b"<table") > 1
    if has_inner_table:
        markup = re.sub(rb"(?i)</t[dh]>", rb" \g<0>", markup)
    page = LexborHTMLParser(_BREAK.sub(b" <", markup).decode("utf-8", "replace"))
    page.strip_tags(["script", "style"])
    node = page.css_first("table")
    if node is None or node.attributes.get("role") == "presentation":
        return None
    sections = _sections(node)
    if has_inner_table and not sections.head:
        return None
    grid = _Grid(has_spans=bool(_SPAN.search(markup)))
    names = _names(grid.rows(sections.head, is_header=True))
    rows = grid.rows(sections.body)
    if not names and (len(rows) < 2 or max(map(len, rows)) < 2):
        return None
    table = HtmlTable([names, *rows], size, has_header=any(names))
    table.title = sections.caption or _title(heading)
    _account_for_the_rest(table, grid, [_cells(row) for row in sections.foot])
    return table


def _account_for_the_rest(table: HtmlTable, grid: "_Grid", foot: list[list[str]]) -> None:
    footers = [" ".join(filter(None, row)) for row in foot if any(row) and row not in table.header.rows]
    for kind, lines in (("footer row", footers), ("full-width row", grid.banners)):
        for line in lines:
            table.tally.remark(line)
        if lines:
            first = clip(lines[0], _SHOWN_CHARS)
            table.markup_notes.append(f"Not counted: {plural(len(lines), kind)}, such as {first!r}")
    if grid.repeated_figure:
        table.markup_notes.append(
            f"A cell that spans rows, such as {grid.repeated_figure!r}, is repeated in each; a sum counts it each time"
        )


def _sections(table: LexborNode) -> _Sections:
    rows: dict[str | None, list[LexborNode]] = {"thead": [], "tbody": [], "tfoot": []}
    caption = ""
    for child in table.iter():
        if child.tag in rows:
            rows[child.tag] += (row for row in child.iter() if row.tag == "tr")
        elif child.tag == "caption":
            caption = _text(child)
    head, body = rows["thead"], rows["tbody"]
    if not head:
        head = list(takewhile(_is_header_row, body[:_MOST_HEADER_ROWS]))
        if len(head) == _MOST_HEADER_ROWS:  # every cell is a `th`
            head = head[:1]
        body = body[len(head) :]
    return _Sections(head, body, rows["tfoot"], caption)


def _is_header_row(row: LexborNode) -> bool:
    filled = [cell for cell in _cell_nodes(row) if _text(cell)]
    return bool(filled) and all(cell.tag == "th" for cell in filled)


def _names(levels: list[list[str]]) -> list[str]:
    """`2024` over `Q1` is `2024 Q1`."""
    return [" ".join(dict.fromkeys(filter(None, parts))) for parts in zip_longest(*levels, fillvalue="")]


class _Grid:
    """Puts each cell in its column, where cells span several columns or rows."""

    def __init__(self, *, has_spans: bool) -> None:
        self.banners: list[str] = []  # rows that are one wide cell, such as the heading of a group
        self.repeated_figure = ""
        self._has_spans = has_spans
        self._width = 0
        self._spanning: dict[int, _Spanning] = {}  # by column

    def rows(self, nodes: list[LexborNode], *, is_header: bool = False) -> list[list[str]]:
        if not self._has_spans:
            return [_cells(node) for node in nodes]
        self._spanning = {}
        rows = []
        for number, node in enumerate(nodes):
            cells = _cell_nodes(node)
            self._spanning = {column: cell for column, cell in self._spanning.items() if cell.last_row >= number}
            is_only_header = is_header and len(nodes) == 1
            if self._is_banner(cells) and not is_only_header:
                self.banners += filter(None, [_text(cells[0])])
            else:
                rows.append(self._row(cells, number, is_header=is_header))
                self._width = max(self._width, len(rows[-1]))
        return rows

    def _is_banner(self, cells: list[LexborNode]) -> bool:
        return len(cells) == 1 and not self._spanning and _span(cells[0], "colspan") >= max(self._width, 2)

    def _row(self, cells: list[LexborNode], number: int, *, is_header: bool) -> list[str]:
        placed = {column: cell.text for column, cell in self._spanning.items()}
        if not is_header and not self.repeated_figure:
            self.repeated_figure = next(filter(is_value, placed.values()), "")
        column = 0
        for cell in cells:
            text, height = _text(cell), _span(cell, "rowspan")
            for _ in range(min(_span(cell, "colspan"), _WIDEST_SPAN)):
                while column in placed:
                    column += 1
                placed[column] = text
                if height > 1:
                    self._spanning[column] = _Spanning(text, number + height - 1)
                if not is_header:
                    text = ""  # a name stands over each of its columns, but a value counts once
        return [placed.get(column, "") for column in range(max(placed, default=-1) + 1)]


def _span(cell: LexborNode, attribute: str) -> int:
    written = (cell.attributes.get(attribute) or "").strip()
    return max(int(written[:6]), 1) if written.isdecimal() else 1


def _cell_nodes(row: LexborNode) -> list[LexborNode]:
    return [cell for cell in row.iter() if cell.tag in ("td", "th")]


def _cells(row: LexborNode) -> list[str]:
    return [_text(cell) for cell in _cell_nodes(row)]


def _text(node: LexborNode) -> str:
    return " ".join(node.text().split())


def _title(heading: bytes) -> str:
    body = LexborHTMLParser(heading).body if heading else None
    return _text(body) if body else ""
