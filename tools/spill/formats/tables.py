"""A table, whatever form it was written in, and how its rows are handed to SQL."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice
from typing import NamedTuple

from ctxledger.tools.spill.formats.header import SAMPLE_ROWS, Header, find_header, padded
from ctxledger.tools.spill.formats.last_row import LastRow
from ctxledger.tools.spill.formats.tally import Tally
from ctxledger.tools.text.unicode import decode, encode
from ctxledger.tools.text.wording import plural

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

    def notes(self) -> list[str]:
        return self.tally.notes()

    def remarks(self) -> list[str]:
        return self.tally.remarks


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
        self._rows = [row for row in accepted if row]
        self._leave_out_closing_total()
        self.sample = self._rows[:SAMPLE_ROWS]
        self.last_row = self._rows[-1] if self._rows else []

    def _leave_out_closing_total(self) -> None:
        if len(self._rows) < 2:
            return
        last = LastRow(self.header, self.dialect.delimiter, *self._rows[-2:])
        if not last.is_worth_checking():
            return
        verdict = last.verdict(self._rows[:-1], len(self._rows) - 1)
        if not self.tally.keeps_last(self._rows[-1], verdict):
            self._rows.pop()

    def _count(self) -> RowCount:
        return RowCount(len(self._rows))

    def export(self) -> Iterator[bytes]:
        return in_chunks(map(self.dialect.row, self._rows))


def in_chunks(rows: Iterator[bytes]) -> Iterator[bytes]:
    while batch := list(islice(rows, _ROWS_IN_A_CHUNK)):
        yield b"".join(batch)
