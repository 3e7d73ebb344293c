"""Account for each line of a table: as a row, as furniture (a repeated header, a total) or as unread."""

import re
from collections.abc import Callable
from functools import cached_property

from ctxledger.tools.spill.formats.groups import groups_note
from ctxledger.tools.spill.formats.header import Header, is_missing, is_value, padded, shown_row
from ctxledger.tools.spill.formats.summing import Verdict
from ctxledger.tools.spill.formats.total_labels import may_have_label, starts_as_signature
from ctxledger.tools.spill.formats.totals import Totals, first_cell
from ctxledger.tools.text.wording import clip, one_line, plural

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
        self.left_out = _Kind("A total is not counted as a row", "totals are not counted as rows")
        self._doubt = ""  # about one of the last rows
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
        self.totals = Totals(header)

    def accept(self, cells: list[str], separator: str = ",") -> list[str] | None:
        """A line's cells as a row of the table's width; None if the line is furniture."""
        if cells in self._header.rows:
            return None
        line = separator.join(cells)
        may_be_labelled = may_have_label(line)
        if may_be_labelled and self.totals.is_total(cells):
            self.left_out.add(shown_row(cells, separator))
            return None
        if _ELLIPSIS.fullmatch(first_cell(cells)) and all(_ELLIPSIS.fullmatch(cell) for cell in cells if cell):
            self.remark("… (rows omitted)")
            return None
        if may_be_labelled and self._is_signature(cells):
            self.unread.add(line)
            return None
        if may_be_labelled or self.totals.is_footer(cells):
            self.totals.watch(cells)
        if len(cells) < self._width:
            self._short.add(line)
            return padded(cells, self._width)
        if any(cells[self._width :]):
            return self._narrowed(cells, separator.join)
        return cells[: self._width]

    def note_verdict(self, row: list[str], verdict: Verdict, separator: str) -> None:
        """What the sums say of one of the last rows, which has been accepted already."""
        if verdict is Verdict.TOTAL:
            self.totals.unwatch(row)
            self.left_out.add(shown_row(row, separator))
        elif verdict is Verdict.DOUBTFUL:
            line = one_line(shown_row(row, separator), _SHOWN_CHARS)
            self._doubt = f"A row at the end is counted, but may be a total: {line!r}"

    def remark(self, line: str) -> None:
        if len(self.remarks) < _MOST_REMARKS and line not in self.remarks:
            self.remarks.append(line)

    def notes(self) -> list[str]:
        kinds = (self.unread, self._long, self._short, self._mended, self.stray_quotes, self.left_out)
        notes = [kind.note() for kind in kinds if kind.count]
        if len(self._header.rows) > 1:
            last = clip(",".join(self._header.rows[-1]), _SHOWN_CHARS)
            notes.append(f"The header has {plural(len(self._header.rows), 'row')}, down to {last!r}")
        return list(filter(None, [self.totals.note() or self._doubt, *notes, self._groups_note]))

    def _is_signature(self, cells: list[str]) -> bool:
        """As `Prepared by: Ann,,Approved by: Bo,` is, under a report that has figures."""
        if not starts_as_signature(first_cell(cells)) or not self._header.typed:
            return False
        return not any(map(is_value, cells))

    @cached_property
    def _groups_note(self) -> str:
        return groups_note(self._header, [row for row in self._header.sample if not self.totals.is_total(row)])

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
