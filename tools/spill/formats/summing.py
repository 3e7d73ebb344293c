"""Know a total by its arithmetic, where it has no label or one in an unknown language."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from math import isclose
from typing import NamedTuple

from ctxledger.tools.spill.formats.column_types import decimal_mark
from ctxledger.tools.spill.formats.header import SAMPLE_ROWS, Header, is_missing, is_value, number_in

_ROUNDING = 1e-4  # of a sum; a report adds its figures before it rounds them
_NEARLY = 0.1
_LEAST_JUMP = 1.01  # of a sum over one of its terms
_USUALLY_FILLED = 0.9  # of a column's first rows
_MOST_ADDED_COLUMNS = 4
_ROWS_FOR_THE_MARK = 20


class Verdict(Enum):
    DATA = auto()
    DOUBTFUL = auto()
    TOTAL = auto()


class RowsAbove(NamedTuple):
    read: Callable[[], Iterable[list[str]]]
    can_be_added: bool  # all of them were read, and they are few enough


class _Sum(NamedTuple):
    """Of the numbers above a figure."""

    total: float
    terms: int
    figure: float

    @property
    def is_the_figure(self) -> bool:
        return isclose(self.total, self.figure, rel_tol=_ROUNDING)

    @property
    def suggests_the_figure(self) -> bool:
        """As where a cell was edited after the report was made, or where subtotals count every row twice."""
        is_near = isclose(self.total, self.figure, rel_tol=_NEARLY)
        return self.terms >= 5 and (is_near or isclose(self.total, 2 * self.figure, rel_tol=_ROUNDING))

    @property
    def is_telling(self) -> bool:
        """Whether a match is hardly chance, as it is in 1, 1, 2, 4 or in 100, 200, 300, 600."""
        return (self.terms >= 5 and self._is_precise) or (self.terms >= 20 and abs(self.figure) >= 100)

    @property
    def is_worth_a_note(self) -> bool:
        return self.terms >= (2 if self._is_precise else 3)

    @property
    def _is_precise(self) -> bool:
        significant_digits = f"{abs(self.figure):.2f}".replace(".", "").strip("0")
        return len(significant_digits) >= 4


class PossibleTotal:
    """One of a table's last rows. `neighbour` is the row before it or, if that is not at hand, the next."""

    def __init__(
        self, header: Header, delimiter: str, cells: list[str], neighbour: list[str], above: RowsAbove
    ) -> None:
        self._header = header
        self._delimiter = delimiter
        self._cells = cells
        self._neighbour = neighbour
        self._above = above

    def verdict(self) -> Verdict:
        columns = list(islice(self._columns_to_add(), _MOST_ADDED_COLUMNS))
        if not columns:
            return Verdict.DATA
        if not self._above.can_be_added:
            return Verdict.DOUBTFUL
        sums = self._sums_in(columns)
        matches = [each for each in sums if each.is_the_figure]
        # A payment that settles the rows above has one sum, and a date or an id of its own.
        are_enough = len(matches) >= min(2, sum(map(is_value, self._cells)))
        if are_enough and any(each.is_telling for each in matches):
            return Verdict.TOTAL
        if any(each.is_worth_a_note for each in matches):
            return Verdict.DOUBTFUL
        is_suggested = any(each.suggests_the_figure for each in sums) and self._has_unusual_gap
        return Verdict.DOUBTFUL if is_suggested else Verdict.DATA

    def _columns_to_add(self) -> Iterable[int]:
        """Few rows have any, so few tables are read a second time."""
        changed = (cell for cell, other in zip(self._cells, self._neighbour, strict=True) if cell != other)
        labels = sum(not is_value(cell) and not is_missing(cell) for cell in changed)
        if labels > 1 or not (labels or self._has_unusual_gap):
            return ()
        return filter(self._may_be_sum, self._header.typed)

    def _may_be_sum(self, column: int) -> bool:
        figure = abs(self._number(self._cells, column))
        if not figure:
            return False
        if self._has_unusual_gap and any(self._number(row, column) < 0 for row in self._first_rows):
            return True  # the numbers may cancel out, so its size says nothing
        other = abs(self._number(self._neighbour, column))
        if figure < _LEAST_JUMP * other or figure == 2 * other:  # an id, a running total, or a series that doubles
            return False
        if any(abs(self._number(row, column)) > figure for row in self._first_rows):
            return False
        least_total = abs(sum(self._number(row, column) for row in self._first_rows))
        if self._has_unusual_gap:
            least_total /= 2  # subtotals may be among them
        return figure >= least_total * (1 - _ROUNDING)

    def _sums_in(self, columns: list[int]) -> list[_Sum]:
        totals = dict.fromkeys(columns, 0.0)
        terms = dict.fromkeys(columns, 0)
        for row in self._above.read():
            for column in columns:
                if number := self._number(row, column):
                    totals[column] += number
                    terms[column] += 1
        return [_Sum(totals[column], terms[column], self._number(self._cells, column)) for column in columns]

    @cached_property
    def _has_unusual_gap(self) -> bool:
        gaps = (column for column, cell in enumerate(self._cells) if is_missing(cell))
        filled = (sum(not is_missing(_cell(row, column)) for row in self._first_rows) for column in gaps)
        return any(count > _USUALLY_FILLED * len(self._first_rows) for count in filled)

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        return list(islice(self._above.read(), SAMPLE_ROWS))

    @cached_property
    def _decimal_mark(self) -> str:
        return decimal_mark([*self._header.sample[:_ROWS_FOR_THE_MARK], self._cells], self._delimiter)

    def _number(self, row: list[str], column: int) -> float:
        """0 for a cell that holds none."""
        return number_in(_cell(row, column), self._decimal_mark) or 0


def _cell(row: list[str], column: int) -> str:
    return row[column].strip() if column < len(row) else ""
