"""Tell a row that sums up others from one that only has such a name, as a company called Total does."""

from collections import Counter
from functools import cached_property
from math import isclose
from typing import NamedTuple

from ctxledger.tools.spill.formats import total_labels as labels
from ctxledger.tools.spill.formats.groups import is_heading
from ctxledger.tools.spill.formats.header import Header, is_missing, is_value, number_in
from ctxledger.tools.spill.formats.sql_names import literal, sql_name
from ctxledger.tools.text.wording import clip

_SHARE_OF_A_CATEGORY = 0.2  # of the rows; a label that is this common may be a value like any other
_MOST_JUDGED_LOOKALIKES = 200  # judging each of millions would be slow
_SHOWN_CHARS = 40

Figures = dict[int, float]  # a row's numbers, by column


class _Spread(NamedTuple):
    """Of a column's numbers in the sample."""

    least: float
    greatest: float
    sum: float


class Totals:
    """Judges the rows of one table, by what its first rows are like."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._subtotal_columns = _columns_with_subtotals(header)
        self._lookalikes = 0
        self._note = ""
        self._noted_row: list[str] = []

    @property
    def needs_every_label(self) -> bool:
        """False once so many labelled rows were kept that only the start of a row is still worth a look."""
        return bool(self._subtotal_columns) or self._lookalikes <= _MOST_JUDGED_LOOKALIKES

    def is_total(self, cells: list[str]) -> bool:
        if any(labels.is_total(cells[column]) for column in self._subtotal_columns if column < len(cells)):
            return True
        is_undated_balance = bool(labels.is_balance(cells[0])) and self._starts_with_dates
        return is_undated_balance or self._starts_as_total(cells) or self._has_total_label(cells)

    def watch(self, row: list[str]) -> None:
        """For a row that was kept. If it could be a total all the same, the note names it."""
        label = _any_label(row)
        if label:
            self._lookalikes += 1
        elif self.is_footer(row):
            label = row[0]
        if not label or self._note:
            return
        column = min(row.index(label), len(self._header.names) - 1)
        if labels.is_balance(label) or self._could_be_sums(self._figures_after(row, column)):
            # The label is not escaped, so that it still matches when it is copied into a query.
            shown = literal(clip(" ".join(label.splitlines()), _SHOWN_CHARS))
            rows = f"Rows with {sql_name(self._header.names[column])} = {shown}"
            self._note = f"{rows} are counted; look at them, and leave them out only if they sum up others"
            self._noted_row = row

    def unwatch(self, row: list[str]) -> None:
        """For a row that has proved to be a total after all."""
        if list(filter(None, row)) == list(filter(None, self._noted_row)):
            self._note = ""

    def note(self) -> str:
        return self._note

    def _starts_as_total(self, cells: list[str]) -> bool:
        """As `Total,,60` does."""
        label = first_cell(cells)
        is_named = not labels.is_summary(label)
        if is_named and not labels.is_total_of_something(label):
            return False
        others = [cell.strip("*_ ") for cell in cells if cell != label]
        values = [cell for cell in others if not is_missing(cell)]
        if not values or not all(map(is_value, values)):
            return False
        column = cells.index(label)
        figures = self._figures_after(cells, column)
        could_be_sum = not figures or self._could_be_sums(figures)
        if is_named:  # without a gap, `Total assets` is the name of a measure
            return bool(self._unusual_gaps(cells)) and (could_be_sum or bool(labels.is_unmistakable(label)))
        if "" in cells or "-" in cells or column in self._header.typed:
            return True
        lacks_a_name = any(is_missing(cell) for each, cell in enumerate(cells) if each not in self._header.typed)
        if lacks_a_name or labels.is_unmistakable(label):
            return True
        if self._first_cells_of_full_rows[label] > 1:
            return False
        return could_be_sum or label.lower() not in ("total", "sum")

    def _has_total_label(self, cells: list[str]) -> bool:
        """As `2024-01-31,,本月合计,60` and `East Total,,60` have. Such a label needs more evidence."""
        column = next((column for column, cell in enumerate(cells) if labels.is_total(cell)), None)
        if column is None or cells[column] in self._categories:
            return False
        figures = self._figures_after(cells, column)
        spreads = [(figure, self._spreads[each]) for each, figure in figures.items() if each in self._spreads]
        is_no_name = bool(labels.is_unmistakable(cells[column])) or not cells[column].isascii()
        lacks_a_name = any(gap < column or gap not in self._spreads for gap in self._unusual_gaps(cells))
        if lacks_a_name:
            return any(is_no_name or figure >= spread.greatest for figure, spread in spreads)
        return is_no_name and any(figure >= spread.sum > spread.greatest for figure, spread in spreads)

    def is_footer(self, row: list[str]) -> bool:
        """Whether it has a word, in any language, where the others have a date or a number, and lacks a cell."""
        return self._starts_with_stray_word(row) and bool(self._unusual_gaps(row))

    def _starts_with_stray_word(self, row: list[str]) -> bool:
        return 0 in self._header.typed and not is_value(row[0]) and not is_missing(row[0])

    def _figures_after(self, cells: list[str], label_column: int) -> Figures:
        """Numbers before a label are ids or years."""
        return {column: figure for column, figure in _figures(self._header, cells).items() if column > label_column}

    def _could_be_sums(self, figures: Figures) -> bool:
        """Whether one of them is no smaller than its column's other numbers, or those are of either sign."""
        spreads = [(figure, self._spreads.get(column)) for column, figure in figures.items()]
        return any(not spread or spread.least < 0 or figure >= spread.greatest for figure, spread in spreads)

    def _unusual_gaps(self, cells: list[str]) -> list[int]:
        """The columns in which it lacks a cell that every plain row has."""
        return [column for column in self._full_columns if column < len(cells) and is_missing(cells[column])]

    @cached_property
    def _plain_rows(self) -> list[list[str]]:
        """The sample, without headings and rows that might be totals."""
        rows = (row for row in self._header.sample if not _any_label(row) and not is_heading(row))
        rows = (row for row in rows if not labels.is_total_of_something(first_cell(row)))
        return [row for row in rows if not self._starts_with_stray_word(row)]

    @cached_property
    def _starts_with_dates(self) -> bool:
        """In any spelling, so numbers pass too."""
        with_digits = sum(any(map(str.isdigit, row[0])) for row in self._plain_rows)
        return 0 in self._header.typed or with_digits == len(self._plain_rows) > 0

    @cached_property
    def _full_columns(self) -> list[int]:
        columns = zip(*self._plain_rows, strict=True) if len(self._plain_rows) > 1 else ()
        return [number for number, column in enumerate(columns) if not any(map(is_missing, column))]

    @cached_property
    def _spreads(self) -> dict[int, _Spread]:
        rows = [_figures(self._header, row) for row in self._plain_rows]
        columns = {column: [row[column] for row in rows if column in row] for column in self._header.typed}
        return {column: _Spread(min(found), max(found), sum(found)) for column, found in columns.items() if found}

    @cached_property
    def _categories(self) -> set[str]:
        """As a census has Total beside Urban, and an invoice has Subtotal beside Tax."""
        least = max(2, _SHARE_OF_A_CATEGORY * len(self._header.sample))
        return {label for label, times in Counter(map(_any_label, self._header.sample)).items() if times >= least}

    @cached_property
    def _first_cells_of_full_rows(self) -> Counter[str]:
        return Counter(first_cell(row) for row in self._header.sample if all(row))


def first_cell(cells: list[str]) -> str:
    """The first that holds something. A total may have dashes in its other cells."""
    return next((cell for cell in cells if cell and cell != "-"), "")


def _any_label(cells: list[str]) -> str:
    first = first_cell(cells)
    return first if labels.is_summary(first) else next(filter(labels.is_total_or_balance, cells), "")


def _figures(header: Header, cells: list[str]) -> Figures:
    figures = {}
    for column in header.typed:
        cell = cells[column].strip("*_ ") if column < len(cells) else ""
        if (number := number_in(cell)) is not None:
            figures[column] = number
    return figures


def _columns_with_subtotals(header: Header) -> set[int]:
    """Those in which a label such as `East Total` marks a row whose figure is the sum of the rows above it."""
    proven: set[int] = set()
    disproven: set[int] = set()
    group: list[list[str]] = []
    for row in header.sample:
        labelled = [column for column, cell in enumerate(row) if labels.is_total(cell)]
        if not labelled:
            group.append(row)
            continue
        if len(group) > 1:
            (proven if _is_sum(header, row, group) else disproven).update(labelled)
        group = []
    return proven - disproven


def _is_sum(header: Header, total: list[str], group: list[list[str]]) -> bool:
    rows = [_figures(header, row) for row in group]
    for column, figure in _figures(header, total).items():
        above = [row.get(column, 0) for row in rows]
        if any(above) and isclose(sum(above), figure):
            return True
    return False
