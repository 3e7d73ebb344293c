"""Know a total in the last row by its arithmetic, where it has no label or one in an unknown language."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property
from math import isclose

from ctxledger.tools.spill.formats.column_types import decimal_mark
from ctxledger.tools.spill.formats.header import Header, is_missing, is_value

_LEAST_TERMS = 3  # of a sum
# Equality may be chance among small numbers, as in 1, 1, 2, 4, or among a few round ones, as in 100, 200, 300, 600.
_TELLING_FIGURE = 100
_TELLING_TERMS = 20
_ROUNDING = 1e-4  # of a sum; a report adds its figures before it rounds them
_MOST_ADDED = 3_000_000  # cells, which take a few seconds
_USUALLY_FILLED = 0.9  # of a column's sample, which may hold subtotals
_ROWS_FOR_THE_MARK = 20
_PLAIN_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")  # most are, and there may be millions
_DECORATION = re.compile("[ \xa0\u202f'’$€£¥￥元%)]")


class Verdict(Enum):
    DATA = auto()
    DOUBTFUL = auto()
    TOTAL = auto()


class LastRow:
    def __init__(self, header: Header, delimiter: str, previous: list[str], cells: list[str]) -> None:
        self._header = header
        self._delimiter = delimiter
        self._previous = previous
        self._cells = cells
        self._values = sum(map(is_value, cells))

    def is_worth_checking(self) -> bool:
        """Few tables pass this, so few have all their rows added up."""
        changed = (cell for cell, above in zip(self._cells, self._previous, strict=True) if cell != above)
        words = sum(not is_value(cell) and not is_missing(cell) for cell in changed)
        if words > 1 or not self._figures:
            return False
        if self._has_unusual_gap:
            return bool(self._possible_sums)
        jumps = list(filter(self._jumps, self._figures))
        return words == 1 and self._are_most(jumps) and self._are_most(self._possible_sums)

    def verdict(self, rows_above: Iterable[list[str]], count: int) -> Verdict:
        if count * len(self._possible_sums) > _MOST_ADDED:
            return Verdict.DOUBTFUL
        sums = dict.fromkeys(self._possible_sums, 0.0)
        terms = dict.fromkeys(self._possible_sums, 0)
        for row in rows_above:
            for column in sums:
                if number := self._number(row, column):
                    sums[column] += number
                    terms[column] += 1
        summed = [
            column
            for column, total in sums.items()
            if terms[column] >= _LEAST_TERMS and isclose(self._figures[column], total, rel_tol=_ROUNDING)
        ]
        if not summed:
            return Verdict.DATA
        is_large = any(abs(self._figures[column]) >= _TELLING_FIGURE for column in summed)
        is_long = any(terms[column] >= _TELLING_TERMS for column in summed)
        is_proven = self._are_most(summed) and is_large and (is_long or self._has_unusual_gap)
        return Verdict.TOTAL if is_proven else Verdict.DOUBTFUL

    def _are_most(self, columns: list[int]) -> bool:
        """Of its numbers and dates. A payment that settles the rows above has a date or an id of its own."""
        return 2 * len(columns) > self._values

    def _jumps(self, column: int) -> bool:
        """Unlike an id, a running total or a series that doubles."""
        return abs(self._figures[column]) > 2 * abs(self._number(self._previous, column))

    @cached_property
    def _possible_sums(self) -> list[int]:
        """The columns whose figure is no less than the rows at hand, singly or together."""
        rows = self._sample if self._previous in self._sample else [*self._sample, self._previous]
        possible = []
        for column, figure in self._figures.items():
            numbers = [self._number(row, column) for row in rows]
            least_size = max(abs(sum(numbers)), *map(abs, numbers)) * (1 - _ROUNDING)
            may_cancel_out = min(numbers) < 0 < max(numbers)  # then only a gap is a sign of a total
            if abs(figure) >= least_size or (may_cancel_out and self._has_unusual_gap):
                possible.append(column)
        return possible

    @cached_property
    def _has_unusual_gap(self) -> bool:
        gaps = (column for column, cell in enumerate(self._cells) if is_missing(cell))
        filled = (sum(not is_missing(row[column]) for row in self._sample) for column in gaps)
        return any(count > _USUALLY_FILLED * len(self._sample) for count in filled)

    @cached_property
    def _sample(self) -> list[list[str]]:
        return [row for row in self._header.sample if row != self._cells]

    @cached_property
    def _figures(self) -> dict[int, float]:
        numbers = {column: self._number(self._cells, column) for column in self._header.typed}
        return {column: number for column, number in numbers.items() if number}

    @cached_property
    def _decimal_mark(self) -> str:
        return decimal_mark([*self._header.sample[:_ROWS_FOR_THE_MARK], self._cells], self._delimiter)

    def _number(self, row: list[str], column: int) -> float:
        """0 for a cell that holds none."""
        cell = row[column].strip() if column < len(row) else ""
        if self._decimal_mark != "," and _PLAIN_NUMBER.fullmatch(cell):
            return float(cell)
        if not is_value(cell):
            return 0
        plain = _DECORATION.sub("", cell).replace("(", "-").replace("−", "-")
        plain = plain.replace(".", "").replace(",", ".") if self._decimal_mark == "," else plain.replace(",", "")
        try:
            return float(plain)
        except ValueError:  # a date
            return 0
