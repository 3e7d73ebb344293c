"""Tables drawn with bars and rules: Markdown, psql, and boxes in ASCII or Unicode."""

import re
from itertools import pairwise

from ctxledger.tools.spill.formats.extent import read_line
from ctxledger.tools.spill.formats.header import SAMPLE_ROWS, Header, find_header, is_missing, is_value
from ctxledger.tools.spill.formats.line_form import BLANK_SHEET_ROW, LineForm, Record, repeated
from ctxledger.tools.spill.formats.line_table import LineTable
from ctxledger.tools.spill.formats.parts import ContentReader, Part, Place
from ctxledger.tools.spill.formats.tables import PLAIN
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.unicode import encode

_LONGEST_LINE = 4 * 1024 * 1024
_MOST_HEADER_LINES = 4
_MOST_LINES_IN_A_ROW = 200
_SAMPLE_BYTES = 64 * 1024
_BOX_BARS = "│┃║┆"
# That of `dpkg -l`, which starts with +++-, is under aligned columns.
_RULE = re.compile(r"(?!\+\+\+-)[ \t]*(?=.*[-=─━═╌])(?=.*[|+\u2502-\u257f])[-=:+| \u2500-\u257f]+")
_MARKDOWN_RULE = re.compile(r"[ \t]*\|?(?: *:?-+:? *\|)*(?: *:?-+:? *\|?) *")
_BLANK_SHEET_ROW = re.compile(BLANK_SHEET_ROW)
_BAR = re.compile(r"(?<!\\)\|")
_ESCAPE = re.compile(r"\\([\\`*_{}\[\]()#+.!|<>~-])")
_EMPHASIS = re.compile(r"(\*\*|__|`)(.+)\1")


class _Bars(LineForm):
    separator = "|"

    def __init__(self, header_line: str, rule: str, *, is_boxed: bool) -> None:
        self._is_markdown = not is_boxed and "+" not in rule and bool(_MARKDOWN_RULE.fullmatch(rule))
        self._is_unicode = any(bar in header_line for bar in _BOX_BARS)
        self._has_edges = self._plain(header_line).lstrip().startswith("|")
        self.name = "Markdown table" if self._is_markdown else "Table"
        self._bar_places = [bar.start() for bar in _BAR.finditer(self._plain(header_line))]
        self.width = 0  # `cells` looks at it
        self.width = len(self.cells(header_line))
        self.header: Header | None = None
        self.rules_every_row = False

    def _plain(self, line: str) -> str:
        """With its bars as `|`. In a Unicode box a `|` is text, and is escaped."""
        if not self._is_unicode:
            return line
        return re.sub(f"[{_BOX_BARS}]", "|", line.replace("|", "\\|"))

    def cells(self, line: str) -> list[str]:
        line = self._plain(line)
        cells = _BAR.split(line)
        if len(cells) > len(self._bar_places) + 1 and self._is_aligned(line):  # a cell has a bar of its own
            cells = [line[start + 1 : end] for start, end in pairwise([-1, *self._bar_places, len(line)])]
        if self._has_edges and not cells[0].strip():
            cells = cells[1:]
        if self._has_edges and cells and not cells[-1].strip():
            cells = cells[:-1]
        return [self._unescaped(cell.strip()) for cell in cells]

    def _is_aligned(self, line: str) -> bool:
        return bool(self.width) and all(line[place : place + 1] == "|" for place in self._bar_places)

    def _unescaped(self, cell: str) -> str:
        if not self._is_markdown:
            return cell.replace("\\|", "|")
        if emphasised := _EMPHASIS.fullmatch(cell):
            cell = emphasised[2]
        return _ESCAPE.sub(r"\1", cell)

    def record(self, text: Text, start: int) -> Record:
        line, end = read_line(text, start, _LONGEST_LINE)
        if not line.strip() or self.is_rule(line) or _BLANK_SHEET_ROW.fullmatch(line):
            return Record([], line, end)
        plain = self._plain(line).strip()
        if not (plain.startswith("|") if self._has_edges else "|" in plain):
            return Record([line.strip()], line, end, is_text=True)
        record = Record(self.cells(line), line, end)
        record = self._with_broken_lines(text, record) if self._is_markdown else self._with_wrapped_lines(text, record)
        if len(record.cells) == 1 < self.width:  # a footer across the whole box
            return record._replace(is_text=True)
        return record if any(record.cells) else record._replace(cells=[])

    def is_rule(self, line: str) -> bool:
        """`| - | - |` is a row of missing values."""
        return bool(_RULE.fullmatch(line)) and bool(re.search(r"[-=:]{2}|[─━═╌]|\|-\|", line))

    def _with_broken_lines(self, text: Text, first: Record) -> Record:
        """Servers leave the line breaks in a cell as they are, so the row's closing bar comes on a later line."""
        written, end = first.line, first.end
        for _ in range(_MOST_LINES_IN_A_ROW if self._has_edges else 0):
            cells = self.cells(written)
            if len(cells) >= self.width and written.rstrip().endswith("|"):
                return Record(cells, written, end)
            line, after = read_line(text, end, _LONGEST_LINE)
            follows_closed_row = written.rstrip().endswith("|")
            if after == end or (line.startswith("|") and (follows_closed_row or len(self.cells(line)) >= self.width)):
                break
            written, end = f"{written}\n{line}", after
        return first

    def _with_wrapped_lines(self, text: Text, record: Record) -> Record:
        """In a box, a long cell goes on in the lines below."""
        previous = record.line
        for _ in range(_MOST_LINES_IN_A_ROW):
            line, end = read_line(text, record.end, _LONGEST_LINE)
            cells = self.cells(line)
            if self.is_rule(line) or len(cells) != len(record.cells) or not self._continues(previous, cells):
                break
            is_psql = "+|" in previous or previous.endswith("+")
            starts = [cell.removesuffix("+").rstrip() for cell in record.cells] if is_psql else record.cells
            joint = "\n" if is_psql else " "
            merged = [joint.join(filter(None, pair)) for pair in zip(starts, cells, strict=True)]
            record, previous = Record(merged, f"{record.line}\n{line}", end), line
        return record

    def _continues(self, previous: str, cells: list[str]) -> bool:
        if self.rules_every_row or "+|" in previous:  # psql marks a cell that goes on with a +
            return True
        if previous.endswith("+") and not any(cells[:-1]):
            return True
        typed = self.header.typed if self.header else []
        return bool(typed) and not any(cell for column, cell in enumerate(cells) if column == 0 or column in typed)

    def row_pattern(self, width: int) -> str | None:
        if self.rules_every_row:
            return None
        if self._is_unicode:  # any byte but the first of a box character
            bar, mark = "(?:│|┃|║|┆)", r"[^\xe2\r\n\x1e\x1f]"
        elif self._is_markdown:
            bar, mark = r"\|", r"(?:[^|\\*`\r\n\x1e\x1f]|\\_)"
        else:
            bar, mark = r"\|", r"[^|\\\r\n\x1e\x1f]"
        # Neither a rule, nor the rest of a wrapped row, starts like this.
        first = rf" *(?:-?[^-=:+| \\*`\xe2\r\n\x1e\x1f]){mark}*"
        row = first + repeated(f"{bar}{mark}*", width - 1)
        if self._has_edges:
            return rf"{bar}{row}{bar}\r?\n"
        return rf"{row}\r?\n" if width > 1 else None

    def export_run(self, rows: bytes) -> bytes:
        delimiter = encode(PLAIN.delimiter)
        rows = b"\n" + rows.replace(b"\r\n", b"\n")
        for bar in _BOX_BARS if self._is_unicode else "|":
            rows = rows.replace(encode(bar), delimiter)
        if self._has_edges:
            rows = rows.replace(delimiter + b"\n", b"\n").replace(b"\n" + delimiter, b"\n")
        return rows[1:].replace(b"\\_", b"_") if self._is_markdown else rows[1:]

    def starts_table(self, text: Text, record: Record) -> bool:
        return not self.rules_every_row and self.is_rule(read_line(text, record.end, _LONGEST_LINE)[0])

    def is_sentence(self, record: Record) -> bool:
        return not self._has_edges and super().is_sentence(record)


def _read(place: Place) -> Part | None:
    first, after_first = read_line(place.text, place.start, _LONGEST_LINE)
    is_boxed = bool(_RULE.fullmatch(first))
    header_lines, rule, data_start = _lines_above_rule(place.text, after_first if is_boxed else place.start)
    if not rule or (len(header_lines) > 1 and not is_boxed):
        return None
    form = _Bars(header_lines[-1], rule, is_boxed=is_boxed)
    if form.width < (1 if header_lines[-1].lstrip()[:1] in "|" + _BOX_BARS else 2):
        return None
    form.rules_every_row = is_boxed and _rules_every_row(place.text, data_start, form)
    # Under the names, DuckDB and polars write the types.
    names = next(cells for cells in map(form.cells, header_lines) if len(cells) == form.width)
    records = _first_records(place, form, data_start)
    form.header = header = find_header([names, *(record.cells for record in records)], is_marked=True)
    ends = [place.start, data_start, *(record.end for record in records)]
    table = LineTable(place, form, header, place.start, ends[header.data_start])
    table.is_marked = True
    titles = [names, *(record.cells for record in records)][: header.title_rows]
    table.lines_above = [title[0] for title in titles if not is_missing(title[0])]
    return Part(place.start, table.end, [table])


def _lines_above_rule(text: Text, position: int) -> tuple[list[str], str, int]:
    """The header's lines, the rule under them and where the data starts. No rule, if there is none."""
    lines: list[str] = []
    while len(lines) <= _MOST_HEADER_LINES:
        line, position = read_line(text, position, _LONGEST_LINE)
        if lines and _RULE.fullmatch(line) and not line.startswith("│ ---"):  # polars has that inside its header
            return lines, line, position
        if not any(bar in line for bar in "|" + _BOX_BARS):
            break
        lines.append(line)
    return [], "", position


def _rules_every_row(text: Text, position: int, form: _Bars) -> bool:
    """Whether rules stand between its rows. Then what lies between two rules is one row, however many lines."""
    bands: list[list[list[str]]] = [[]]
    for _ in range(2 * SAMPLE_ROWS):
        line, position = read_line(text, position, _LONGEST_LINE)
        cells = form.cells(line)
        if form.is_rule(line):
            bands.append([])
        elif len(cells) == form.width and line.strip():
            bands[-1].append(cells)
        else:
            break
    filled = [band for band in bands if band]
    # In one row, a column has one number at most. A rule above a total does not divide the other rows.
    has_rows_together = any(sum(map(is_value, column)) > 1 for band in filled for column in zip(*band, strict=True))
    return len(filled) > 1 and not has_rows_together and any(len(band) > 1 for band in filled)


def _first_records(place: Place, form: _Bars, start: int) -> list[Record]:
    records: list[Record] = []
    position = start
    while position < min(place.end, start + _SAMPLE_BYTES) and len(records) < SAMPLE_ROWS:
        record = form.record(place.text, position)
        position = record.end
        if record.is_text or not record.line.strip():
            break
        if len(record.cells) == form.width:
            records.append(record)
    return records


BARS = ContentReader(re.compile(rb"[ \t]*\+[-=]|[^|\xe2\n]*+(?:\||\xe2[\x94\x95])|[^|\n]*+\|"), _read)
