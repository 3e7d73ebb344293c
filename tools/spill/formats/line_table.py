"""Find where a table that is written in lines ends, and account for every line on the way.

Most rows are regular, and a regular expression passes over whole runs of them. The other lines, and the last few
before each, are read one at a time.
"""

import re
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import stringzilla

from ctxledger.tools.spill.formats import total_labels
from ctxledger.tools.spill.formats.caveats import says_partial
from ctxledger.tools.spill.formats.header import Header, is_value
from ctxledger.tools.spill.formats.line_form import BLANK_SHEET_ROW, LineForm, Record
from ctxledger.tools.spill.formats.parts import Place
from ctxledger.tools.spill.formats.summing import RowsAbove
from ctxledger.tools.spill.formats.tables import LAST_ROWS, RowCount, TextTable
from ctxledger.tools.storage.blocks import count
from ctxledger.tools.text.unicode import encode

_MOST_LINES_BETWEEN_ROWS = 20  # more text than this ends the table
_LINES_READ_SINGLY = 3  # at the end of a run, where a closing sentence may happen to look like a row
_NEARBY = (256, 4096, 32 * 1024)  # bytes in which more furniture is looked for before a whole block is read
_MOST_REGULAR_COLUMNS = 5000
_MOST_PATTERN_MEMORY = 64 * 1024 * 1024  # only very wide tables come near it
_MOST_ADDED_ROWS = 500_000  # to check a total; they take a few seconds
# A notice must be quick. In a large table it checks only this much, and then says "about".
_QUICK_ALWAYS = 2 * 1024 * 1024
_QUICK_AT_MOST = 12 * 1024 * 1024
_QUICK_STRIDE = 4 * 1024 * 1024
_QUICK_SINGLE_LINES = 3000
_QUICK_ADDED_ROWS = 20_000

_CELL_EDGE = r"(?:[\t,;|]|  |│|┃|║)"
_LABELLED_CELL = (
    rf'(?:(?:^|{_CELL_EDGE})[ "*_]*(?:{total_labels.TOTAL}|{total_labels.BALANCE})|{total_labels.AFTER_A_NAME})'
    rf'(?:[ "*_:]|：)*(?:{_CELL_EDGE}|\r?$)'
)
_BOUNDARY = re.compile(r"\s*(?:```|~~~|</[\w:-]+>\s*$)")


class _Run(NamedTuple):
    start: int
    end: int


class LineTable(TextTable):
    def __init__(self, place: Place, form: LineForm, header: Header, start: int, data_start: int) -> None:
        super().__init__(form.name, header, 0)
        self.dialect = form.dialect
        self.line_form = form
        self.end = data_start  # of its last row or furniture
        self._data_start = data_start
        self._place = place
        self._text = place.text
        self._pieces: list[_Run | bytes] = []
        self._rows = 0
        self._last_rows: deque[list[str]] = deque(maxlen=LAST_ROWS)  # read singly, since the last run
        self._is_exact = True
        self._checked_bytes = 0
        self._single_lines = 0
        self._has_furniture = False
        self._is_adrift = False  # lines were skipped, so the next one may be inside a row
        self._header_needle = encode(max(header.rows[-1], key=len).split('"')[0]) if header.rows else b""
        while self._take_row(self._take_runs(self.end)):
            pass
        self.size = self.end - start
        self._leave_out_closing_totals()
        sample = [row for row in header.sample if not header.is_another(row)]
        self.sample = sample[: self._rows]

    def _count(self) -> RowCount:
        return RowCount(self._rows, self._is_exact)

    def export(self) -> Iterator[bytes]:
        return map(self._exported, self._pieces)

    def _exported(self, piece: _Run | bytes) -> bytes:
        if isinstance(piece, bytes):
            return piece
        return self.line_form.export_run(self._text.read(piece.start, piece.end - piece.start))

    def _leave_out_closing_totals(self) -> None:
        last_rows = list(self._last_rows)
        body = self._pieces[: len(self._pieces) - len(last_rows)]
        most_rows = _MOST_ADDED_ROWS if self._place.is_thorough else _QUICK_ADDED_ROWS
        above = RowsAbove(lambda: self._cells_of(body), can_be_added=self._is_exact and self._rows <= most_rows)
        kept = self._without_totals(last_rows, above, self.line_form.separator)
        if kept != last_rows:
            self._pieces = [*body, *map(self.dialect.row, kept)]
            self._rows -= len(last_rows) - len(kept)
            final_rows = list(self._cells_of(self._pieces[-1:]))
            self.last_row = [cell.strip() for cell in final_rows[-1]] if final_rows else []

    def _cells_of(self, pieces: list[_Run | bytes]) -> Iterator[list[str]]:
        return self.dialect.cells(map(self._exported, pieces))

    # Runs of regular rows

    def _take_runs(self, position: int) -> int:
        """Gives where the lines that must be read singly start."""
        while position < self._place.end:
            lines = next(self._text.chunks(position, self._place.end))
            is_last = position + len(lines) == self._place.end
            if not is_last and self._may_skip(lines):
                length = self._skip(position, lines)
            else:
                length = self._regular_length(lines)
                self._checked_bytes += length
                if is_last or length < len(lines) or not self._starts_regular(position + length):
                    return position + self._take_run(position, lines, self._without_last_lines(lines, length))
                self._take_run(position, lines, length)
            position = self.end = position + length
        return position

    def _take_run(self, position: int, lines: bytes, length: int) -> int:
        if length:
            self._pieces.append(_Run(position, position + length))
            self._last_rows.clear()
            self._rows += self._rows_in(lines[:length])
            self.end = position + length
            self._is_adrift = False
        return length

    def _rows_in(self, run: bytes) -> int:
        """A line end between quotes is inside a cell."""
        if self._has_line_breaks(run):
            return len(self._row.findall(run))
        return count(run, b"\n")

    def _has_line_breaks(self, run: bytes) -> bool:
        return self.dialect.quote == '"' and stringzilla.contains(run, b'"') and not self._one_line_rows.fullmatch(run)

    def _regular_length(self, lines: bytes) -> int:
        """Of the regular rows with which these lines start."""
        if not self._regular_rows:
            return 0
        if self._has_furniture:  # or the rest of the block would be read again after each subtotal
            for size in _NEARBY:
                length, meets_furniture = self._leading_run(lines[: lines.rfind(b"\n", 0, size) + 1])
                if meets_furniture:
                    return length
        length, self._has_furniture = self._leading_run(lines)
        return length

    def _leading_run(self, lines: bytes) -> tuple[int, bool]:
        """Its length, and whether it ends at furniture, such as a total or the header again."""
        if not self._place.is_thorough and self.line_form.is_plainly_regular(lines, len(self.columns)):
            length = len(lines)
        else:
            length = self._regular_rows.match(lines).end()
        run = lines[:length]
        if self._may_hold_furniture(run) and (furniture := self._furniture.search(run)):
            before = run[: furniture.start()]
            return self._regular_rows.match(before).end() if before else 0, True
        return length, False

    def _may_hold_furniture(self, run: bytes) -> bool:
        needles = [*total_labels.NEEDLES, b"...", "…".encode(), "·".encode(), self._header_needle]
        needles.append(encode("\n" + self.line_form.separator))  # a row may be empty
        if run.isascii():
            needles = [needle for needle in needles if needle.isascii()]
        return run[:1] == needles[-1][1:] or any(needle and stringzilla.contains(run, needle) for needle in needles)

    def _starts_regular(self, position: int) -> bool:
        return bool(self._row.match(next(self._text.chunks(position, self._place.end))))

    def _without_last_lines(self, lines: bytes, length: int) -> int:
        for _ in range(_LINES_READ_SINGLY):
            length = lines.rfind(b"\n", 0, max(length - 1, 0)) + 1
        if length and self._has_line_breaks(lines[:length]):
            return int(self._regular_rows.match(lines[:length]).end())  # never stop inside a row
        return length

    def _may_skip(self, lines: bytes) -> bool:
        if self._place.is_thorough or not lines.endswith(b"\n"):
            return False
        if self._single_lines > _QUICK_SINGLE_LINES or self._checked_bytes > _QUICK_AT_MOST:
            return True
        if self._checked_bytes < _QUICK_ALWAYS or self.line_form.is_plainly_regular(lines, len(self.columns)):
            return False
        may_end = any(stringzilla.contains(lines, mark) for mark in (b"\n\n", b"\n\r\n", b"\n```"))
        return not may_end

    def _skip(self, position: int, lines: bytes) -> int:
        """Estimate the rows in these lines, or in a whole stride if rows go on after it. Gives the length passed."""
        text = self._text
        end = position + len(lines)
        if position + 2 * _QUICK_STRIDE < self._place.end:
            ahead = text.line_end(position + _QUICK_STRIDE)
            if ahead < self._place.end and self._regular_rows and self._starts_regular(ahead):
                end = ahead
        first_line, this_line, last_line = (text.position(each).line for each in (self._data_start, position, end))
        self._rows += round((last_line - this_line) * self._rows / max(this_line - first_line, 1))
        self._is_exact = False
        self._is_adrift = True
        return end - position

    @cached_property
    def _row_source(self) -> str | None:
        width = len(self.columns)
        return self.line_form.row_pattern(width) if width <= _MOST_REGULAR_COLUMNS else None

    @cached_property
    def _row(self) -> Any:
        return _compile(self._row_source or "")

    @cached_property
    def _regular_rows(self) -> Any:
        return _compile(f"(?:{self._row_source})*") if self._row_source else None

    @cached_property
    def _one_line_rows(self) -> Any:
        return _compile(r'(?:[^"\n]*(?:"[^"\n]*"[^"\n]*)*\n)*')

    @property
    def _furniture(self) -> Any:
        """Finds the lines that may be a total, a signature, an ellipsis, an empty row or the header again."""
        return self._furniture_by_any_cell if self.tally.totals.needs_every_label else self._furniture_by_start

    @cached_property
    def _furniture_by_start(self) -> Any:
        return _compile(self._furniture_start)

    @cached_property
    def _furniture_by_any_cell(self) -> Any:
        return _compile(f"{self._furniture_start}|^.*{_LABELLED_CELL}")

    @cached_property
    def _furniture_start(self) -> str:
        firsts = {re.escape(next(filter(None, row), "")) for row in self.header.rows}
        labels = "|".join([total_labels.TOTAL, f"{total_labels.SIGNATURE}.*", r"\.\.+|…|·", *filter(None, firsts)])
        return rf'(?m)^(?:[- \t",;|*_]|│|┃|║)*(?:(?:{labels})(?:[^0-9A-Za-z]|$)|\r?\n)|^{BLANK_SHEET_ROW}\r?$'

    # Lines that are read singly

    def _take_row(self, position: int) -> bool:
        """Read on to the next row. False if the table ends first; the text after its last row is then not its own."""
        between: list[Record] = []
        follows_blank = False
        while position < self._place.end:
            record = self.line_form.record(self._text, position)
            position = record.end
            self._single_lines += 1
            if not record.cells:
                follows_blank = follows_blank or not record.line.strip()
                if not follows_blank and not between:  # a rule right under the rows is the table's own
                    self.end = record.end
            elif self._is_row(record, is_adjacent=not between and not follows_blank):
                if (between or follows_blank) and self._starts_another(record, follows_text=bool(between)):
                    return False
                self._accept(record, between)
                return True
            elif not self._is_adrift:
                between.append(record)
                if _BOUNDARY.match(record.line) or len(between) > _MOST_LINES_BETWEEN_ROWS:
                    return False
        return False

    def _is_row(self, record: Record, *, is_adjacent: bool) -> bool:
        """A row of the wrong width is believed only right after another, and only if its values are in place."""
        cells, width = record.cells, len(self.columns)
        if record.is_text or self._is_prose(record, is_adjacent=is_adjacent):
            return False
        if len(cells) == width or (len(cells) > width and not any(cells[width:])):
            return True
        if not is_adjacent or (len(cells) == 1 and not (0 in self.header.typed and is_value(cells[0]))):
            return False
        return self.header.fits(cells) or (len(cells) > width and self.header.fits(cells[len(cells) - width :]))

    def _is_prose(self, record: Record, *, is_adjacent: bool) -> bool:
        has_values = (
            bool(self.header.typed) and self.header.fits(record.cells) and len(record.cells) > self.header.typed[0]
        )
        if has_values or record.cells in self.header.rows:
            return False
        if self.header.typed or not is_adjacent or len(record.cells) != len(self.columns):
            return self.line_form.is_sentence(record) or says_partial(record.line)
        return False

    def _starts_another(self, record: Record, *, follows_text: bool) -> bool:
        if record.cells in self.header.rows:
            return follows_text  # the text is the other table's title
        if self.line_form.starts_table(self._text, record) or self.header.is_another(record.cells):
            return not self.tally.totals.is_total(record.cells)
        return False

    def _accept(self, record: Record, between: list[Record]) -> None:
        for unread in between:
            self.tally.unread.add(unread.line)
            self.tally.remark(unread.line.strip())
        if record.has_stray_quote:
            self.tally.stray_quotes.add(record.line)
        if row := self.tally.accept(record.cells, self.line_form.separator):
            self._pieces.append(self.dialect.row(row))
            self._rows += 1
            self._last_rows.append(row)
            self.last_row = row
        self.end = record.end


def _compile(pattern: str) -> Any:
    """It matches byte by byte, since a spill need not be valid UTF-8. So a class may hold only ASCII."""
    import re2  # 2.6 MB, which an idle `wrap` need not hold

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.max_mem = _MOST_PATTERN_MEMORY
    return re2.compile(encode(pattern), options)
