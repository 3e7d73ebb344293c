"""Account for each line of a table: as a row, as furniture (a repeated header, a total) or as unread."""

import re
from collections.abc import Callable
from functools import cached_property

from ctxledger.tools.spill.formats.groups import as_number, columns_with_subtotals, is_total_word, merged_cells_note
from ctxledger.tools.spill.formats.header import Header, is_missing, is_value
from ctxledger.tools.text.wording import clip, one_line, plural

# Valid for both Python and RE2. A line with one of the needles may be a total; no other is.
TOTAL_LABEL = (
    r"(?:(?:Grand |GRAND |grand )?(?:[Tt]otals?|TOTALS?)|[Ss]ub-?total|SUB-?TOTAL"
    "|(?:合|总|小|共)(?: |\u3000)*计|总和|汇总|总金?额)"
)
TOTAL_NEEDLES = (b"otal", b"OTAL", "计".encode(), "总".encode())
_TOTAL = re.compile(rf"[*_ ]*(?:{TOTAL_LABEL}|[Ss]um|SUM|Average|AVERAGE|平均值?)(?: ?[(（].*[)）])?[:：*_ ]*")
_TOTAL_OF_SOMETHING = re.compile(rf"[*_ ]*{TOTAL_LABEL}(?: .+|[\u4e00-\u9fff]+[:：]?)")  # as in `Total amount`
_UNMISTAKABLE = re.compile(r"(?i)sub-?total|grand total|小\s*计")
_ELLIPSIS = re.compile(r"\.{2,}|[…·⋮]")
_WITH_THOUSANDS = re.compile(r"-?[$€£¥]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_SHOWN_CHARS = 80
_MOST_REMARKS = 20


class _Kind:
    """The lines of one kind: how many there are, and the first."""

    def __init__(self, one: str, several: str) -> None:
        self._one = one
        self._several = several
        self.count = 0
        self._first = ""

    def add(self, line: str) -> None:
        self.count += 1
        self._first = self._first or one_line(line, _SHOWN_CHARS)

    def note(self) -> str:
        if self.count == 1:
            return f"{self._one}: {self._first!r}"
        return f"{self.count:,} {self._several}, such as {self._first!r}"


class Tally:
    def __init__(self, header: Header) -> None:
        self.remarks: list[str] = []  # furniture that says something, which the notice shows
        self.unread = _Kind("1 line is not a row and was not read", "lines are not rows and were not read")
        self.stray_quotes = _Kind(
            "1 row has an unclosed quote, read as text", "rows have an unclosed quote, read as text"
        )
        self._totals = _Kind("A total is not counted as a row", "totals are not counted as rows")
        self._short = _Kind(
            "1 row has too few cells, which may have shifted", "rows have too few cells, which may have shifted"
        )
        self._mended = _Kind("1 row has a separator inside a cell", "rows have a separator inside a cell")
        self._long = _Kind(
            "1 row has too many cells, which may have shifted",
            "rows have too many cells, which may have shifted",
        )
        self._header = header
        self._width = len(header.names)
        self.subtotal_columns = columns_with_subtotals(header)
        self._labels = [_label(row) for row in header.sample if all(row) and _TOTAL.fullmatch(_label(row))]

    def accept(self, cells: list[str], separator: str = ",") -> list[str] | None:
        """A line's cells as a row of the table's width; None if the line is furniture."""
        if cells in self._header.rows:
            return None
        label = _label(cells)
        if self.is_total(cells):
            self._totals.add(separator.join(cells))
            return None
        if _ELLIPSIS.fullmatch(label) and all(_ELLIPSIS.fullmatch(cell) for cell in cells if cell):
            self.remark("… (rows omitted)")
            return None
        if len(cells) < self._width:
            self._short.add(separator.join(cells))
            return cells + [""] * (self._width - len(cells))
        if any(cells[self._width :]):
            return self._narrowed(cells, separator.join)
        return cells[: self._width]

    def remark(self, line: str) -> None:
        if len(self.remarks) < _MOST_REMARKS and line not in self.remarks:
            self.remarks.append(line)

    def notes(self) -> list[str]:
        kinds = (self.unread, self._long, self._short, self._mended, self.stray_quotes, self._totals)
        notes = [kind.note() for kind in kinds if kind.count]
        if len(self._header.rows) > 1:
            last = clip(",".join(self._header.rows[-1]), _SHOWN_CHARS)
            notes.append(f"The header has {plural(len(self._header.rows), 'row')}, down to {last!r}")
        return notes + self._notes_on_sample

    @cached_property
    def _notes_on_sample(self) -> list[str]:
        rows = [row for row in self._header.sample if not self.is_total(row)]
        notes = [merged_cells_note(self._header, rows)]
        labels = [_label(row) for row in rows if all(row) and _TOTAL.fullmatch(_label(row))]
        if len(labels) > 1:
            notes.append(f"Rows labelled {labels[0]!r} are counted as rows; leave them out of a sum")
        return list(filter(None, notes))

    def is_total(self, cells: list[str]) -> bool:
        """A row with such a label may still be data: a company named Total, or a category beside Male and Female."""
        if any(is_total_word(cells[column]) for column in self.subtotal_columns if column < len(cells)):
            return True
        label = _label(cells)
        is_named = not _TOTAL.fullmatch(label)
        if is_named and not _TOTAL_OF_SOMETHING.fullmatch(label):
            return False
        figures = {column: cell.strip("*_ ") for column, cell in enumerate(cells) if cell != label}
        figures = {column: cell for column, cell in figures.items() if not is_missing(cell)}
        if not figures or not all(map(is_value, figures.values())):
            return False
        if is_named:
            return self._has_unusual_gap(cells) and self._has_sum(figures)
        if "" in cells or "-" in cells or cells.index(label) in self._header.typed:
            return True
        lacks_a_name = any(is_missing(cell) for column, cell in enumerate(cells) if column not in self._header.typed)
        if lacks_a_name or _UNMISTAKABLE.search(label):
            return True
        if self._labels.count(label) > 1:
            return False
        is_bare = label.lower() in ("total", "sum")
        return not is_bare or self._has_sum(figures)

    def _has_unusual_gap(self, cells: list[str]) -> bool:
        """Whether it lacks a cell that every other row has. Otherwise `Total assets` is the name of a measure."""
        gaps = [column for column, cell in enumerate(cells[: self._width]) if is_missing(cell)]
        others = [row for row in self._header.sample if row != cells] if gaps else []
        return len(others) > 1 and any(not any(is_missing(row[column]) for row in others) for column in gaps)

    def _has_sum(self, figures: dict[int, str]) -> bool:
        return any(self._could_be_sum(column, cell) for column, cell in figures.items())

    def _could_be_sum(self, column: int, cell: str) -> bool:
        try:
            others = [as_number(row[column]) for row in self._header.sample if not is_missing(row[column])]
            return min(others, default=0) < 0 or as_number(cell) >= max(others, default=0)
        except (ValueError, IndexError):
            return True

    def _narrowed(self, cells: list[str], join: Callable[[list[str]], str]) -> list[str]:
        """The extra cells go to a column that can take them and leave the values in place."""
        extra, typed = len(cells) - self._width, self._header.typed
        mended = []
        for column in range(self._width):
            joined = join(cells[column : column + extra + 1])
            if column in typed and not self._is_usual_number(column, joined):
                continue
            row = [*cells[:column], joined, *cells[column + extra + 1 :]]
            if all(is_value(row[each]) or is_missing(row[each]) for each in typed):
                mended.append(row)
        (self._mended if len(mended) == 1 else self._long).add(join(cells))
        return max(mended, key=self._likelihood, default=cells[: self._width])

    def _is_usual_number(self, column: int, joined: str) -> bool:
        """Whether it reads as 1,204 does, and the column has others of nearly that size."""
        if not _WITH_THOUSANDS.fullmatch(joined):
            return False
        return any(_whole_digits(row[column]) >= _whole_digits(joined) - 1 for row in self._header.sample)

    def _likelihood(self, row: list[str]) -> tuple[int, int]:
        """Of a mended row: its texts that other rows have in the same column, and then its numbers such as 1,204."""
        familiar = sum(row[column] in texts for column, texts in self._texts_seen.items())
        return familiar, sum(bool(_WITH_THOUSANDS.fullmatch(cell)) for cell in row)

    @cached_property
    def _texts_seen(self) -> dict[int, set[str]]:
        columns = (column for column in range(self._width) if column not in self._header.typed)
        return {column: {row[column] for row in self._header.sample} for column in columns}


def _whole_digits(number: str) -> int:
    return sum(map(str.isdigit, number.partition(".")[0]))


def _label(cells: list[str]) -> str:
    """The first cell that holds something. A total may have dashes in its other cells."""
    return next((cell for cell in cells if cell and cell != "-"), "")
