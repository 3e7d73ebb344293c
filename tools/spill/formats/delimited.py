"""CSV and its relatives: cells separated by commas, tabs, semicolons or bars, with quotes."""

import re
from collections import Counter

import stringzilla

from ctxledger.tools.spill.formats.extent import read_line
from ctxledger.tools.spill.formats.header import SAMPLE_ROWS, Header, find_header, is_value
from ctxledger.tools.spill.formats.line_form import LineForm, Record, repeated
from ctxledger.tools.spill.formats.line_table import LineTable
from ctxledger.tools.spill.formats.parts import ContentReader, Part, Place
from ctxledger.tools.spill.formats.plausibility import has_names, is_log_or_macros
from ctxledger.tools.spill.formats.tables import Dialect
from ctxledger.tools.storage.blocks import Text, count
from ctxledger.tools.text.unicode import decode

LONGEST_ROW = 64 * 1024 * 1024
_DELIMITERS = "\t;,|"  # of two that fit equally well, the first is less likely to be a coincidence
_SAMPLE_BYTES = 64 * 1024
_LEAST_SAMPLE = 4  # rows, however long they are
_LEAST_AGREEING = 0.6  # of the sample's rows must have the usual number of cells
_MOST_MISFITS = 3  # in a row; then the sample has run past the table
_ROWS_TO_TELL_PROSE = 8
_FIRST_WINDOW = 4096
_MOST_INNER_DELIMITERS = 8
_WIDE = 100  # columns, from which the pattern for a row takes no cell of several lines
_MANY_LINES_IN_A_CELL = 1000
_MOST_COLUMNS = 20_000  # more than a spreadsheet has; such a line is a list
_JUDGED_FOR_WIDTH = 1024 * 1024  # bytes of the first line
_QUOTED = re.compile(r'"[^"]*"')
_RULE = re.compile(r"[> ]*(?:[,;\t| ]*+:?-{2,}+:?){2,}[,;\t| ]*")  # as sqlcmd prints under the header
_INDENTED_STATEMENT = re.compile(r"[#/ ]*\t.*[;{}]")  # or one that is commented out
_JSON_START = re.compile(r"""\s*\[?\{["']|[Cc]olumns: *\[""")


class _Delimited(LineForm):
    def __init__(self, delimiter: str) -> None:
        self.name = "TSV" if delimiter == "\t" else "CSV"
        self.separator = delimiter
        self.dialect = Dialect(delimiter, '"')
        self.has_spaces = False  # after its delimiters, as prose has after commas
        self.trusts_quotes = False  # even where a quoted cell's lines look like rows
        self.first_width = 0  # the cells of the first record, once it has been read
        mark = re.escape(delimiter)
        self._cell = re.compile(rf' *"((?:[^"]++|"")*+)" *(?={mark}|\r?\n|\Z)|([^{mark}\n]*)')

    def record(self, text: Text, start: int) -> Record:
        line, end = read_line(text, start, LONGEST_ROW)
        if _RULE.fullmatch(line):
            return Record([], line, end)
        cells, is_open, _ = self._split(line)
        if is_open:
            whole = self._over_several_lines(text, start)
            if whole and (self.trusts_quotes or not self._swallows_rows(whole, len(cells))):
                return whole
        return Record(cells if any(cells) else [], line, end, has_stray_quote=is_open)

    def _split(self, text: str) -> tuple[list[str], bool, int]:
        """The cells of the record that starts the text, whether a quote in it was never closed, and its length."""
        if '"' not in text:
            return [cell.strip() for cell in text.split(self.separator)], False, len(text)
        cells, is_open, position = [], False, 0
        while True:
            cell = self._cell.match(text, position)
            assert cell
            quoted, bare = cell.groups()
            cells.append(bare.strip() if quoted is None else quoted.replace('""', '"').strip())
            is_open = is_open or (quoted is None and cells[-1].startswith('"') and cells[-1].count('"') % 2 == 1)
            position = cell.end() + 1
            if text[cell.end() : position] != self.separator:
                return cells, is_open, cell.end()

    def _over_several_lines(self, text: Text, start: int) -> Record | None:
        """The record that starts here, if its quotes close where a cell ends."""
        size = _FIRST_WINDOW
        while True:
            data = text.read(start, size)
            window = data.decode("utf-8", "surrogateescape")
            cells, is_open, length = self._split(window)
            is_all = start + size >= text.size or size >= LONGEST_ROW
            if not is_open and (is_all or length < len(window)):
                written = window[:length].encode("utf-8", "surrogateescape")
                return Record(cells, decode(written), text.line_end(start + len(written)))
            if is_all or _is_closed_wrongly(window):
                return None
            size *= 8

    def _swallows_rows(self, whole: Record, first_line_cells: int) -> bool:
        """Two stray quotes make one valid cell of all the rows between them. Each of its lines is then a whole row."""
        is_row_only_when_whole = len(whole.cells) == self.first_width and first_line_cells != self.first_width
        if is_row_only_when_whole:
            return False
        inner = [line for line in whole.line.split("\n")[1:] if line.strip()]
        as_wide = [line for line in inner if line.count(self.separator) + 1 == first_line_cells]
        whole_rows = sum(self._starts_alike(whole, line) for line in as_wide)
        return first_line_cells > 1 and whole_rows > _LEAST_AGREEING * len(inner)

    def _starts_alike(self, whole: Record, line: str) -> bool:
        """The first cells of rows are alike. A cell's own lines that merely have commas are not."""
        own, next_one = whole.cells[0], line.split(self.separator)[0].strip()
        return is_value(own) == is_value(next_one) and (is_value(own) or self.separator + " " not in line)

    def row_pattern(self, width: int) -> str:
        mark = re.escape(self.separator).replace("\\\t", r"\t")
        # A cell may go on over lines that have too few delimiters to be rows.
        inner_line = rf'\n[^"\n{mark}]*' + repeated(
            rf'(?:{mark}[^"\n{mark}]*)?', min(width - 2, _MOST_INNER_DELIMITERS)
        )
        quoted = rf'(?:"[^"\n]*(?:{inner_line})*")+' if 1 < width < _WIDE else r'(?:"[^"\n]*")+'
        cell = rf'(?:{quoted}| *(?:[^ "{mark}\r\n][^{mark}\r\n]*)?)'
        if width == 1:
            return r"[-+0-9][^ ,\r\n]*\r?\n"
        return repeated(cell + mark, width - 1) + cell + r"\r?\n"

    def export_run(self, rows: bytes) -> bytes:
        return rows.replace(b"\r\n", b"\n") if stringzilla.contains(rows, b"\r") else rows

    def is_plainly_regular(self, lines: bytes, width: int) -> bool:
        if (
            width == 1
            or not lines.endswith(b"\n")
            or any(stringzilla.contains(lines, each) for each in (b"\n\n", b'"'))
        ):
            return False
        return count(lines, self.separator.encode()) == (width - 1) * count(lines, b"\n")

    def is_sentence(self, record: Record) -> bool:
        is_spaced = self.separator + " " in record.line and not self.has_spaces and '"' not in record.line
        return is_spaced or super().is_sentence(record) or (len(record.cells) == 1 and " " in record.cells[0])


def _is_closed_wrongly(window: str) -> bool:
    """Whether reading further is of no use: a lone quote that does not end a cell has been seen on a later line."""
    return (
        bool(re.search(r'\n[^"]*+(?:""[^"]*+)*+" *[^",;\t|\r\n ]', window))
        and window.count("\n") > _MANY_LINES_IN_A_CELL
    )


def _read(place: Place) -> Part | None:
    line = decode(place.line)
    forms = [_Delimited(delimiter) for delimiter in _DELIMITERS if delimiter in line]
    samples = [(form, sample) for form in forms if (sample := _sample(place, form))]
    if not samples:
        return None
    form, sample = max(samples, key=lambda each: len(each[1]))
    width = _usual_width(sample)
    records = [record for record in sample if _has_width(record, width)]
    header = find_header([record.cells[:width] for record in records])
    if not header.rows and (continued := _header_to_continue(place, form, width)):
        return _part(place, form, continued, records)
    if _is_plausible(place, form, header, records):
        return _part(place, form, header, records)
    if len(sample) == 1 and "  " in line.strip():  # it may be the header of aligned columns
        return None
    return Part(place.start, sample[-1].end)  # so that each of its lines is not tried in turn


def _part(place: Place, form: _Delimited, header: Header, records: list[Record]) -> Part:
    ends = [place.start, *(record.end for record in records)]
    start = ends[header.title_rows]
    data_start = ends[header.data_start]
    first_line, after_first = read_line(place.text, data_start, _FIRST_WINDOW)
    table = LineTable(place, form, header, start, after_first if _RULE.fullmatch(first_line) else data_start)
    if not table.count.rows and not place.is_alone(table.end):
        return Part(place.start, table.end)
    return Part(start, table.end, [table])


def _header_to_continue(place: Place, form: _Delimited, width: int) -> Header | None:
    """Rows with no header, after a long interruption, belong under the header before it."""
    before = place.last_table
    if not isinstance(before, LineTable) or before.dialect != form.dialect or len(before.columns) != width:
        return None
    return before.header._replace(title_rows=0, rows=[])


def _sample(place: Place, form: _Delimited) -> list[Record]:
    """The first records, if a table with this delimiter may start here."""
    first_line, _ = read_line(place.text, place.start, _JUDGED_FOR_WIDTH)
    if _QUOTED.sub("", first_line).count(form.separator) >= _MOST_COLUMNS:
        return []
    records = _first_records(place, form)
    if any(record.has_stray_quote for record in records) and _count_misfits(records) > 1:
        # The quotes were not stray after all, if trusting them makes every row fit.
        form.trusts_quotes = True
        trusted = _first_records(place, form)
        form.trusts_quotes = bool(trusted) and _count_misfits(trusted) == 0
        records = trusted if form.trusts_quotes else records
    if not records or records[0].cells[-1].endswith((":", "：")):
        return []
    width = _usual_width(records)
    agreeing = len(records) - _count_misfits(records)
    if width < 2 or not _has_width(records[0], width) or agreeing < _LEAST_AGREEING * len(records):
        return []
    spaced = [form.separator + " " in record.line for record in records]
    form.has_spaces = 2 * sum(spaced) > len(records)
    # A sentence above the table may happen to have as many commas.
    is_sentence = spaced[0] and not form.has_spaces and '"' not in records[0].line
    return [] if is_sentence else records


def _count_misfits(records: list[Record]) -> int:
    width = _usual_width(records)
    return sum(not _has_width(record, width) for record in records)


def _first_records(place: Place, form: _Delimited) -> list[Record]:
    records: list[Record] = []
    position, misfits, has_gaps = place.start, 0, False
    while position < place.end and len(records) <= SAMPLE_ROWS and misfits < _MOST_MISFITS:
        if position - place.start > _SAMPLE_BYTES and len(records) >= _LEAST_SAMPLE:
            break
        record = form.record(place.text, position)
        position = record.end
        starts_next_table = has_gaps and misfits > 0 and record.cells == records[0].cells
        if starts_next_table or _JSON_START.match(record.line):
            break
        if record.cells:
            records.append(record)
            form.first_width = len(records[0].cells)
            misfits = 0 if _is_like_the_first(record, records) else misfits + 1
            if len(records) == _ROWS_TO_TELL_PROSE and _is_prose_with_commas(records):
                return []
        elif not records or (len(records) >= _LEAST_SAMPLE and not has_gaps and not record.line.strip()):
            break
        elif not _RULE.fullmatch(record.line):
            has_gaps = True
    return records[: len(records) - misfits]


def _is_prose_with_commas(records: list[Record]) -> bool:
    """Lines that disagree on their cells, under one with spaces after its commas. A longer sample would be wasted."""
    agreeing = sum(_has_width(record, len(records[0].cells)) for record in records)
    return ", " in records[0].line and agreeing < _LEAST_AGREEING * len(records)


def _is_like_the_first(record: Record, records: list[Record]) -> bool:
    """Or like the second, since the first may be a title."""
    widths = [len(each.cells) for each in records[:2] if len(each.cells) > 1] or [1]
    return any(_has_width(record, width) for width in widths)


def _usual_width(records: list[Record]) -> int:
    """The first record's, if others share it. Rows may leave out their last cells, or end in a delimiter."""
    widths = Counter(len(record.cells) for record in records)
    first, commonest = len(records[0].cells), widths.most_common(1)[0][0]
    agreeing = sum(_has_width(record, first) for record in records)
    return first if 2 * agreeing > len(records) else commonest


def _has_width(record: Record, width: int) -> bool:
    return len(record.cells) >= width and not any(record.cells[width:])


def _is_plausible(place: Place, form: _Delimited, header: Header, records: list[Record]) -> bool:
    """Prose, code and logs also have lines with equally many commas, tabs or bars."""
    rows = header.sample
    is_alone = place.is_alone(records[-1].end)
    if not rows:
        return is_alone and has_names(header) and not form.has_spaces
    filled_columns = sum(map(any, zip(*rows, *header.rows, strict=True)))
    if filled_columns < 2 or is_log_or_macros(header, [each.line for each in records]):
        return False
    if form.has_spaces and not header.typed:
        return False
    if header.rows:
        return _is_plausible_under_names(header, has_spaces=form.has_spaces, is_alone=is_alone)
    if not header.typed and _are_statements(records):
        return False
    return _is_plausible_without_names(header, has_spaces=form.has_spaces, is_alone=is_alone)


def _are_statements(records: list[Record]) -> bool:
    return 2 * sum(bool(_INDENTED_STATEMENT.fullmatch(record.line)) for record in records) > len(records)


def _is_plausible_under_names(header: Header, *, has_spaces: bool, is_alone: bool) -> bool:
    if not has_names(header, strictly=has_spaces or not header.typed):
        return False
    has_one_name = len([cell for cell in header.rows[-1] if cell]) == 1
    if has_one_name and not header.typed and not is_alone:  # lines of code that end in commas
        return False
    if is_alone or (header.typed and not has_spaces):
        return True
    return len(header.sample) >= (2 if header.typed else 3)


def _is_plausible_without_names(header: Header, *, has_spaces: bool, is_alone: bool) -> bool:
    is_all_values = len(header.typed) == len(header.names)
    is_wide = len(header.names) > 2 and (is_alone or not has_spaces)
    return (is_all_values or is_wide) and len(header.sample) >= (2 if is_alone else 5)


def _read_one_column(place: Place) -> Part | None:
    """A name over numbers or dates, as a query of one column gives."""
    second_line, _ = read_line(place.text, place.start + len(place.line), _FIRST_WINDOW)
    if not place.is_near_start or is_value(decode(place.line).strip()) or not is_value(second_line.strip()):
        return None
    form = _Delimited(",")
    records = _first_records(place, form)
    if len(records) < 2 or any(len(record.cells) > 1 for record in records):
        return None
    header = find_header([record.cells for record in records])
    if len(header.rows) != 1 or not header.typed or not has_names(header):
        return None
    is_enough = len(records) >= _LEAST_SAMPLE or place.is_alone(records[-1].end)
    return _part(place, form, header, records) if is_enough else None


DELIMITED = ContentReader(re.compile(rb"[^,;\t|\n]*+[,;\t|]"), _read)
ONE_COLUMN = ContentReader(re.compile(rb"[^,\n]{1,60}\n"), _read_one_column)
