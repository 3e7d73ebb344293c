"""A table, whatever form it was written in, and how its rows are handed to SQL."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import StringIO
from itertools import chain, islice
from typing import NamedTuple

from ctxledger.tools.spill.formats.header import SAMPLE_ROWS, Header, find_header, is_value, padded
from ctxledger.tools.spill.formats.summing import PossibleTotal, RowsAbove, Verdict
from ctxledger.tools.spill.formats.tally import Tally
from ctxledger.tools.text.unicode import decode, encode
from ctxledger.tools.text.wording import plural

LAST_ROWS = 3  # that are checked against the sums above them, as an invoice's net and gross must be
_ROWS_IN_A_CHUNK = 1000


class RowCount(NamedTuple):
    rows: int
    is_exact: bool = True

    def __str__(self) -> str:
        rows = plural(self.rows, "row")
        return rows if self.is_exact else f"about {rows}"


class Table(ABC):
    def __init__(self, form: str, columns: list[str], size: int) -> None:
        self.form = form  # such as "CSV" or "Markdown table"
        self.columns = columns
        self.size = size  # in bytes
        self.title = ""  # its file, heading or JSONPath
        self.lines_above: list[str] = []  # its own rows above the header, such as a sheet's title
        self.is_marked = False  # its own markup says that it is a table, so it is no coincidence in prose or code
        self.is_fallback = False  # a lone object, which is a table of one row only where there is no other
        self.scale = 1.0  # of the whole to what was read, where only the start was

    @property
    def count(self) -> RowCount:
        read = self._count()
        return read if self.scale == 1 else RowCount(round(read.rows * self.scale), is_exact=False)

    @property
    def totals_left_out(self) -> int:
        return 0

    @abstractmethod
    def _count(self) -> RowCount: ...

    @abstractmethod
    def export(self) -> Iterator[bytes]:
        """Every row, and nothing else."""

    @abstractmethod
    def notes(self) -> list[str]:
        """What each reply must say of lines that were not read as they stand."""

    def remarks(self) -> list[str]:
        """Its lines below the header that are not rows, such as a footer."""
        return []


class Dialect(NamedTuple):
    """How the cells of exported rows are separated and quoted."""

    delimiter: str
    quote: str

    def row(self, cells: list[str]) -> bytes:
        line = self.delimiter.join(cells)
        is_plain = line.count(self.delimiter) == len(cells) - 1 and not any(
            mark in line for mark in self.quote + "\r\n"
        )
        if not is_plain or not line:
            quote = self.quote
            line = self.delimiter.join(quote + cell.replace(quote, quote * 2) + quote for cell in cells)
        return encode(line) + b"\n"

    def cells(self, chunks: Iterable[bytes]) -> Iterator[list[str]]:
        """Of each exported row, up to one with a cell that is too long for `csv`."""
        lines = (line for chunk in chunks for line in StringIO(decode(chunk), newline=""))
        with suppress(csv.Error):
            yield from csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=True)


# Control characters, so that a table whose quotes are ordinary text needs no escaping.
PLAIN = Dialect("\x1f", "\x1e")


class TextTable(Table):
    """A table whose cells are text. It exports lines in its `dialect`, each with one cell for each column.

    A cell may have spaces around it, which are not part of its value.
    """

    dialect = PLAIN

    def __init__(self, form: str, header: Header, size: int) -> None:
        super().__init__(form, header.names, size)
        self.header = header
        self.tally = Tally(header)
        self.sample: list[list[str]] = []  # its first rows
        self.last_row: list[str] = []

    @property
    def totals_left_out(self) -> int:
        return self.tally.left_out.count

    def notes(self) -> list[str]:
        return self.tally.notes()

    def remarks(self) -> list[str]:
        return self.tally.remarks

    def _without_totals(self, last_rows: list[list[str]], body: RowsAbove, separator: str = ",") -> list[list[str]]:
        """Of the rows that follow `body`, those that neither sum up the others nor are footnotes to such a total."""
        if len(last_rows) < 2:
            return last_rows
        kept: list[list[str]] = []
        above = body._replace(read=lambda: chain(body.read(), kept))
        follows_total = False
        for row, neighbour in zip(last_rows, [last_rows[1], *last_rows[:-1]], strict=True):
            if follows_total and not any(map(is_value, row)):
                self.tally.unread.add(separator.join(row))
                continue
            verdict = PossibleTotal(self.header, self.dialect.delimiter, row, neighbour, above).verdict()
            self.tally.note_verdict(row, verdict, separator)
            if verdict is Verdict.TOTAL:
                follows_total = True
            else:
                kept.append(row)
        return kept


class CellTable(TextTable):
    """A table that a parser has already divided into cells, such as an HTML table or a sheet's values."""

    def __init__(self, form: str, rows: Iterable[list[str]], size: int, *, has_header: bool = False) -> None:
        """`rows` includes any title and header. With `has_header`, the markup says that the first is the header."""
        filled = [row for row in rows if any(row)]
        header = find_header(filled[:SAMPLE_ROWS], is_marked=has_header)
        super().__init__(form, header, size)
        self.is_marked = True
        self.lines_above = [" ".join(filter(None, row)) for row in filled[: header.title_rows]]
        # Such sources leave out the empty cells at the end of a row.
        accepted = (self.tally.accept(padded(row, len(self.columns))) for row in filled[header.data_start :])
        all_rows = [row for row in accepted if row]
        body = all_rows[:-LAST_ROWS]
        self._rows = body + self._without_totals(all_rows[-LAST_ROWS:], RowsAbove(lambda: body, can_be_added=True))
        self.sample = self._rows[:SAMPLE_ROWS]
        self.last_row = self._rows[-1] if self._rows else []

    def _count(self) -> RowCount:
        return RowCount(len(self._rows))

    def export(self) -> Iterator[bytes]:
        return in_chunks(map(self.dialect.row, self._rows))


def in_chunks(rows: Iterator[bytes]) -> Iterator[bytes]:
    while batch := list(islice(rows, _ROWS_IN_A_CHUNK)):
        yield b"".join(batch)
