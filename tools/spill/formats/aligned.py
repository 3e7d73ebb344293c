"""Columns lined up with spaces, as kubectl, docker, ps, pandas and tabulate print them."""

import re
from itertools import groupby, pairwise
from unicodedata import east_asian_width

from ctxledger.tools.spill.formats.extent import read_line
from ctxledger.tools.spill.formats.header import SAMPLE_ROWS, Header, find_header, is_missing, is_value
from ctxledger.tools.spill.formats.line_form import LineForm, Record, repeated
from ctxledger.tools.spill.formats.line_table import LineTable
from ctxledger.tools.spill.formats.parts import ContentReader, Part, Place
from ctxledger.tools.spill.formats.plausibility import has_names, is_log_or_macros
from ctxledger.tools.spill.formats.tables import PLAIN
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.unicode import encode

_LONGEST_LINE = 4096
_LINES_FOR_COLUMNS = 60
_LEAST_ROWS = 2
_LEAST_FITTING = 0.8  # of the first lines must divide into the columns
_GAP = re.compile(r"  +")
_GAP_BYTES = re.compile(rb"  +")
_DPKG_RULE = "+++-="  # how it starts
_RULE = re.compile(r" *[-=─]{2,}(?: +[-=─]+)* *|\+\+\+(?:-=+)+")
_WIDE_FILLER = "\0"  # stands in the second place of a character that is two places wide


class _Aligned(LineForm):
    name = "Aligned table"
    separator = "  "

    def __init__(self, lines: list[str], *, by_display_width: bool) -> None:
        """`lines` are the header and the first rows. Programs pad either by characters or by places on a screen."""
        self._by_display_width = by_display_width
        self._starts = _column_starts([self._placed(line) for line in lines])
        self.width = len(self._starts)
        self.typed: list[int] = []

    def _placed(self, line: str) -> str:
        if not self._by_display_width or line.isascii():
            return line
        return "".join(char + _WIDE_FILLER if east_asian_width(char) in ("W", "F") else char for char in line)

    def by_position(self, line: str) -> list[str] | None:
        """None if a word crosses from one column into the next."""
        line = self._placed(line)
        if any(start < len(line) and line[start - 1] != " " and line[start] != " " for start in self._starts[1:]):
            return None
        pieces = (line[start:end] for start, end in pairwise([*self._starts, len(line) + _LONGEST_LINE]))
        return [piece.replace(_WIDE_FILLER, "").strip() for piece in pieces]

    def fitting(self, lines: list[str]) -> int:
        """How many lines divide into the columns and reach the last."""
        return sum(bool(cells and cells[-1]) for cells in map(self.by_position, lines))

    def cells(self, line: str) -> list[str] | None:
        by_gaps = _GAP.split(line.strip())
        if len(by_gaps) == self.width:
            return by_gaps
        by_position = self.by_position(line) or []
        if (
            len(by_position) == self.width
            and 2 * sum(map(bool, by_position)) > self.width
            and self._has_values(by_position)
        ):
            return by_position
        by_words = line.split(None, self.width - 1)  # a long value has pushed the others along
        return by_words if len(by_words) == self.width and self.typed and self._has_values(by_words) else None

    def _has_values(self, cells: list[str]) -> bool:
        return all(is_value(cells[column]) or is_missing(cells[column]) for column in self.typed)

    def record(self, text: Text, start: int) -> Record:
        line, end = read_line(text, start, _LONGEST_LINE)
        if not line.strip() or _RULE.fullmatch(line):
            return Record([], line, end)
        cells = self.cells(line) if end - start < _LONGEST_LINE else None
        return Record(cells or [line.strip()], line, end, is_text=not cells)

    def row_pattern(self, width: int) -> str:
        word = r"[^ \r\n\x1e\x1f]"
        cell = f"{word}+(?: {word}+)*"
        first = rf"-?[^-= \xe2\r\n\x1e\x1f]{word}*(?: {word}+)*"  # not a rule
        return f" *{first}" + repeated(f"  +{cell}", width - 1) + r" *\r?\n"

    def export_run(self, rows: bytes) -> bytes:
        if rows.startswith(b" ") or any(padding in rows for padding in (b"\n ", b" \n", b"\r")):
            rows = b"\n".join([line.strip(b" \r") for line in rows.split(b"\n")])
        return _GAP_BYTES.sub(encode(PLAIN.delimiter), rows)


def _column_starts(lines: list[str]) -> list[int]:
    """A column starts after places that are blank in nearly every line, if it has both a name and data."""
    header, rows = lines[0], lines[1:]
    length = max(map(len, lines))
    padded = [line.ljust(length) for line in rows]
    tolerated = len(rows) // 10  # rows that overflow, or a closing sentence
    marks = [len(rows) - column.count(" ") for column in zip(*padded, strict=True)]
    filled = [count > tolerated for count in marks]
    used = [is_filled or char != " " for is_filled, char in zip(filled, header.ljust(length), strict=True)]
    starts: list[int] = []
    last_end = 0
    for is_used, places in groupby(range(length), key=used.__getitem__):
        start, *rest = places
        end = start + len(rest) + 1
        if not is_used:
            continue
        has_name, has_data = bool(header[start:end].strip()), any(filled[start:end])
        is_second_word = start - last_end == 1 and not has_data  # as in CONTAINER ID
        if not starts:
            starts.append(0)
        elif has_name and not is_second_word:
            starts.append(_after_widest_gap(marks, last_end, start))
        last_end = end
    return starts


def _after_widest_gap(marks: list[int], last_end: int, start: int) -> int:
    """Between two columns, a few long values may reach out from either side. `marks` counts them at each place."""
    runs = groupby(range(last_end, start), key=marks.__getitem__)
    gaps = [list(places) for count, places in runs if count == 0]
    return max(gaps, key=len)[-1] + 1 if gaps else start


def _read(place: Place) -> Part | None:
    lines, ends, has_rule = _first_lines(place)
    if len(lines) <= _LEAST_ROWS and not has_rule:
        return None
    forms = [_Aligned(lines[:_LINES_FOR_COLUMNS], by_display_width=False)]
    if not "".join(lines).isascii():
        forms.append(_Aligned(lines[:_LINES_FOR_COLUMNS], by_display_width=True))
    form = max(forms, key=lambda each: (each.width, each.fitting(lines)))
    names = _names(form, lines)
    if not names:
        return None
    rows = [cells for line in lines[1:] if (cells := form.cells(line))]
    header = find_header([names, *rows], is_marked=True)
    if len(rows) < _LEAST_FITTING * (len(lines) - 3) or not _is_plausible(header, lines, has_rule=has_rule):
        return None
    form.typed = header.typed
    table = LineTable(place, form, header, place.start, ends[0])
    return Part(place.start, table.end, [table])


def _first_lines(place: Place) -> tuple[list[str], list[int], bool]:
    """The lines up to a blank one, where each ends, and whether a rule stands under the first."""
    lines: list[str] = []
    ends: list[int] = []
    position, has_rule = place.start, False
    while position < place.end and len(lines) < SAMPLE_ROWS:
        line, position = read_line(place.text, position, _LONGEST_LINE)
        if _RULE.fullmatch(line):
            marks_columns = " " in line.strip() or line.startswith(_DPKG_RULE)
            has_rule = has_rule or (len(lines) == 1 and marks_columns)
        elif "  " in line.strip() or (len(lines) > 1 and len(line.split()) == len(lines[-1].split())):
            lines.append(line)
            ends.append(position)
        else:
            break
    return lines, ends, has_rule


def _names(form: _Aligned, lines: list[str]) -> list[str] | None:
    """The header's cells. Where values are not padded alike, gaps of two spaces still divide them."""
    by_gaps = _GAP.split(lines[0].strip())
    agreeing = sum(len(_GAP.split(line.strip())) == len(by_gaps) for line in lines)
    if len(by_gaps) > form.width and agreeing >= _LEAST_FITTING * len(lines):
        form.width = len(by_gaps)
        return by_gaps
    return form.by_position(lines[0]) if form.width > 1 else None


def _is_plausible(header: Header, lines: list[str], *, has_rule: bool) -> bool:
    """Help texts, code and logs line things up too, but have no row of names."""
    names = header.rows[0]
    has_help_text = any(name.endswith(":") or name[:1] == "-" for name in names)
    if not has_names(header) or has_help_text or is_log_or_macros(header, lines):
        return False
    if has_rule:
        return True
    if len(header.sample) < _LEAST_ROWS or any(names[0] == row[0] != "" for row in header.sample[:_LEAST_ROWS]):
        return False
    is_over_values = bool(header.typed) and not any(is_value(names[column]) for column in header.typed)
    return is_over_values or "".join(names).isupper()


ALIGNED = ContentReader(re.compile(rb" *+[^ \n]++(?: [^ \n]++)*+  ++[^ \r\n]"), _read)
