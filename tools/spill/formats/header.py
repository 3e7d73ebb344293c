"""Which of a table's first rows are its title, its header and its data."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ctxledger.tools.spill.formats.column_types import LONGEST_VALUE, MISSING_VALUE
from ctxledger.tools.spill.formats.sql_names import quoted

SAMPLE_ROWS = 200
_MOST_ROWS_ABOVE = 40  # titles and header rows
_MOST_HEADER_ROWS = 3
_TYPED_SHARE = 0.7  # of a column's cells that must be numbers or dates
_LONGEST_UNIT = 3
_CELLS_JUDGED = 20  # of a column, for whether it holds years or dates itself

_VALUE = re.compile(r"[-+−(]?[$€£¥￥]? ?\.?\d[\d.,:/'’ \xa0\u202fTZeE+年月日-]*[%)元€]?|true|false", re.I)
_PLAIN_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")  # most are, and there may be millions
_DECORATION = re.compile("[ \xa0\u202f'’$€£¥￥元%)]")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:年|[-/.年]\d\d?(?:月|[-/.月]\d\d?日?)?)?|\d\d?/\d\d?/\d\d(?:\d\d)?")
_UNIT = re.compile(r"[(\[（<].*[)\]）>]|.*[%°/$€£¥µ²³].*|(?:u?int|float|[iuf])\d+|varchar|double|string|bigint|date")
_PLACEHOLDER = re.compile(r"Unnamed: \d+(?:_level_\d+)?|NaN")  # what pandas writes for an empty header cell


class Header(NamedTuple):
    names: list[str]
    unnamed: frozenset[str]  # the names that were made up
    typed: list[int]  # the columns that hold numbers or dates
    title_rows: int
    rows: list[list[str]]  # its own, as written; none if the table has no header
    sample: list[list[str]]  # the rows after it

    @property
    def data_start(self) -> int:
        return self.title_rows + len(self.rows)

    def fits(self, cells: list[str]) -> bool:
        """Whether a row has numbers or dates where the others do. True of any row if no column is typed."""
        typed = [cells[column] for column in self.typed if column < len(cells) and not is_missing(cells[column])]
        return 2 * sum(map(is_value, typed)) >= len(typed)

    def is_another(self, cells: list[str]) -> bool:
        """Whether a row is a header in its turn: this one again, or names where this table has values."""
        if cells in self.rows:
            return True
        typed = [cells[column] for column in self.typed if column < len(cells)]
        return bool(typed) and all(cells[1:]) and not any(is_value(cell) or is_missing(cell) for cell in typed)


def is_value(cell: str) -> bool:
    return len(cell) < LONGEST_VALUE and bool(_VALUE.fullmatch(cell))


def number_in(cell: str, decimal_mark: str = ".") -> float | None:
    """As in `$1,204.50` or `(12)`. It is exact enough to compare rows with."""
    if decimal_mark != "," and _PLAIN_NUMBER.fullmatch(cell):
        return float(cell)
    if not is_value(cell):
        return None
    plain = _DECORATION.sub("", cell).replace("(", "-").replace("−", "-")
    plain = plain.replace(".", "").replace(",", ".") if decimal_mark == "," else plain.replace(",", "")
    try:
        return float(plain)
    except ValueError:  # a date
        return None


def is_missing(cell: str) -> bool:
    return not cell or bool(MISSING_VALUE.fullmatch(cell))


def unique(names: Iterable[str]) -> list[str]:
    """Column names that SQL can tell apart."""
    taken: dict[str, str] = {}
    for number, given in enumerate(names, 1):
        name = given.replace("\0", "").encode("utf-8", "replace").decode() or f"c{number}"
        while name.lower() in taken:
            name = f"{name}_{number}"
        taken[name.lower()] = name
    return list(taken.values())


def padded(row: list[str], width: int) -> list[str]:
    """With empty cells at its end, if it has too few."""
    return row + [""] * (width - len(row))


def shown_row(cells: Iterable[str], separator: str) -> str:
    """With quotes where they are needed to tell `1,204` from two cells."""
    return separator.join(quoted(cell) if separator in cell or cell.startswith('"') else cell for cell in cells)


def find_header(first_rows: list[list[str]], *, is_marked: bool = False) -> Header:
    """With `is_marked`, the table's markup says that its first row is the header."""
    width = max(map(len, first_rows), default=0)
    rows = [padded(row, width) for row in first_rows]
    body = _Body(rows[max(len(rows) * 2 // 5, 1) :] or rows)
    if len(rows) == 1 and (is_marked or not any(map(is_value, rows[0]))):
        own, body.typed = range(1), []
    else:
        own = _header_rows(rows, body, is_marked=is_marked)
    header_rows = rows[own.start : own.stop]
    given = _names([[_without_placeholder(cell) for cell in row] for row in header_rows], body) or [""] * width
    names = unique(" ".join(name.split()) for name in given)
    unnamed = frozenset(name for name, written in zip(names, given, strict=True) if not written)
    return Header(names, unnamed, body.typed, own.start, header_rows, rows[own.stop :])


class _Body:
    """The later rows of a sample, which are surely data."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = rows
        self.columns = [[cell for cell in column if not is_missing(cell)] for column in zip(*rows, strict=True)]
        self.typed = [
            number
            for number, column in enumerate(self.columns)
            if sum(map(is_value, column)) > _TYPED_SHARE * len(column)
        ]
        self._usual_cells = min((_filled(row) for row in rows), default=0)
        self._filled_columns = sum(map(bool, self.columns))

    def is_dense(self, row: list[str]) -> bool:
        """Unlike a title, or a `key,value` line of a preamble."""
        return 2 * _filled(row) > self._filled_columns

    def is_data(self, row: list[str]) -> bool:
        has_values = any(is_value(row[column]) for column in self.typed)
        return has_values and (self.is_dense(row) or _filled(row) >= self._usual_cells) and not self.is_names(row)

    def is_names(self, row: list[str]) -> bool:
        """Whether it has words where the data has values. Years or dates count, as in `country,2019,2020`."""
        cells = {column: row[column] for column in self.typed if not is_missing(row[column])}
        periods = [cell for column, cell in cells.items() if self._is_period_over_numbers(column, cell)]
        words = [cell for cell in cells.values() if not is_value(cell)]
        if len(words) + len(periods) < len(cells) or 2 * len(cells) < len(self.typed):
            return False
        return (bool(words) or len(set(periods)) > 1) and _filled(row) >= min(len(row), 2)

    def has_only_periods(self, row: list[str]) -> bool:
        return all(self._is_period_over_numbers(column, row[column]) for column in self.typed if row[column])

    def _is_period_over_numbers(self, column: int, cell: str) -> bool:
        below = self.columns[column][:_CELLS_JUDGED]
        return bool(_PERIOD.fullmatch(cell)) and 2 * sum(bool(_PERIOD.fullmatch(each)) for each in below) < len(below)

    def repeats(self, row: list[str]) -> bool:
        """Whether one of its cells is a common value in its column, which a name would not be."""
        common = 2 + len(self.rows) // 10
        others = [each for each in self.rows if each != row]  # a header may be repeated
        return any(cell and sum(each[column] == cell for each in others) > common for column, cell in enumerate(row))


def _header_rows(rows: list[list[str]], body: _Body, *, is_marked: bool) -> range:
    # A converter that does not know a table's header writes empty cells or placeholders above it.
    if is_marked and any(rows[0]) and not any(map(_PLACEHOLDER.fullmatch, rows[0])):
        return range(1)
    above = [[_without_placeholder(cell) for cell in row] for row in rows[:_MOST_ROWS_ABOVE]]
    own = _rows_above_values(above, body) if body.typed else _row_above_text(above, body)
    return range(1) if is_marked and not own else own


def _rows_above_values(rows: list[list[str]], body: _Body) -> range:
    """The header's rows in a table with typed columns: the names just above the first row of data."""
    data = (number for number, row in enumerate(rows) if body.is_data(row) and not _labels_groups(rows, number, body))
    data_start = next(data, len(rows))
    named = [number for number in range(data_start) if body.is_names(rows[number])]
    if not named:
        titles = next((number for number, row in enumerate(rows) if _filled(row) > 1 or body.is_data(row)), 0)
        return range(titles, titles)
    # With one typed column, a second row of words is more likely a stray value, as in `Ann,pending`.
    while len(named) > 1 and len(body.typed) == 1 and _is_stray(rows[named[-2]], rows[named[-1]], body):
        named.pop()
    return _rows_around_names(rows[:data_start], named[-1], body)


def _labels_groups(rows: list[list[str]], number: int, body: _Body) -> bool:
    """Whether a row has only years or dates over a row of names, as `region,2023,2023` has over `,men,women`."""
    below = rows[number + 1 : number + 2]
    return bool(below) and body.has_only_periods(rows[number]) and body.is_names(below[0])


def _rows_around_names(rows: list[list[str]], names: int, body: _Body) -> range:
    """The row of names, with the labels of groups above it and the units below."""
    first = last = names
    while first > 0 and last - first + 1 < _MOST_HEADER_ROWS and _is_upper_header(rows[first - 1], body):
        first -= 1
    if last + 1 < len(rows) and _is_lower_header(rows[last + 1], body):
        last += 1
    return range(first, last + 1)


def _row_above_text(rows: list[list[str]], body: _Body) -> range:
    first = next((number for number, row in enumerate(rows) if body.is_dense(row) and not _is_sentence(row)), 0)
    return range(first, first) if not rows or body.repeats(rows[first]) else range(first, first + 1)


def _is_stray(upper: list[str], lower: list[str], body: _Body) -> bool:
    return _is_complete(upper) and not _is_sentence(upper) and not _are_units(lower, body)


def _is_upper_header(row: list[str], body: _Body) -> bool:
    """Names, or the labels of groups of columns as in `,2023,,2024,`. A title has only its first cell."""
    if _is_sentence(row) or not any(row[1:]):
        return False
    return body.is_names(row) or not row[0] or _filled(row) > 2 or (body.is_data(row) and body.has_only_periods(row))


def _is_lower_header(row: list[str], body: _Body) -> bool:
    return _names_only_the_index(row, body) or (not row[0] and _are_units(row, body))


def _names_only_the_index(row: list[str], body: _Body) -> bool:
    """pandas gives the name of the first column a row of its own: `Date,,,`."""
    return 0 in body.typed and not any(row[1:]) and not is_value(row[0])


def _names(rows: list[list[str]], body: _Body) -> list[str]:
    """One name for each column, from a header of any number of rows."""
    if len(rows) > 1 and _names_only_the_index(rows[-1], body):
        return [rows[-1][0], *_names(rows[:-1], body)[1:]]
    if len(rows) <= 1:
        return rows[0] if rows else []
    complete = [row for row in rows if _is_complete(row) and not _are_units(row, body)]
    if complete:
        # Of codes over their long labels, the codes.
        names = complete[0] if 2 * len("".join(complete[0])) < len("".join(complete[-1])) else complete[-1]
        return [names[0] or rows[0][0], *names[1:]]
    levels = [*map(_spread, rows[:-1]), rows[-1]]
    return [" ".join(dict.fromkeys(filter(None, parts))) for parts in zip(*levels, strict=True)]


def _spread(row: list[str]) -> list[str]:
    """A group's label stands over its first column only."""
    labels = row[:1]
    for cell in row[1:]:
        labels.append(cell or labels[-1])
    return labels


def _is_complete(row: list[str]) -> bool:
    """Whether it names each column differently. An index column at the start may have no name."""
    return all(row[1:]) and len(set(row)) == len(row)


def _are_units(row: list[str], body: _Body) -> bool:
    cells = [row[column] for column in body.typed if row[column]]
    marked = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    short = sum(cell.isascii() and len(cell) <= _LONGEST_UNIT and not is_value(cell) for cell in cells)
    return bool(cells) and (2 * marked >= len(cells) or short == len(cells))


def _is_sentence(row: list[str]) -> bool:
    last = next((cell for cell in reversed(row) if cell), "")
    return last.endswith((":", "：", "。", "!")) or (last.endswith(".") and " " in last) or row[0].startswith("# ")


def _without_placeholder(cell: str) -> str:
    return "" if _PLACEHOLDER.fullmatch(cell) else cell


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))
