"""Divide a text into parts: at each line, ask each reader whether its kind of content starts there."""

import re
from functools import partial

from ctxledger.tools.spill.formats.aligned import ALIGNED
from ctxledger.tools.spill.formats.bars import BARS
from ctxledger.tools.spill.formats.delimited import DELIMITED, ONE_COLUMN
from ctxledger.tools.spill.formats.document import Document, bare_title
from ctxledger.tools.spill.formats.effort import FAILED_READER, FAILED_SAMPLE, LINE, Effort
from ctxledger.tools.spill.formats.files import find_files
from ctxledger.tools.spill.formats.html import HTML
from ctxledger.tools.spill.formats.json import COLUMNS_AND_ROWS, JSON, QUOTED_JSON
from ctxledger.tools.spill.formats.labelled import LABELLED
from ctxledger.tools.spill.formats.parts import Part, Place
from ctxledger.tools.spill.formats.tables import Table, TextTable
from ctxledger.tools.spill.formats.toon import TOON
from ctxledger.tools.spill.formats.views import view_of
from ctxledger.tools.spill.formats.xml import XML
from ctxledger.tools.spill.formats.yaml import YAML
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.unicode import decode

# The first that reads a part wins, so forms with markup of their own come before those that are guessed.
READERS = (TOON, COLUMNS_AND_ROWS, LABELLED, YAML, XML, QUOTED_JSON, JSON, HTML, BARS, DELIMITED, ALIGNED, ONE_COLUMN)

_BOM = b"\xef\xbb\xbf"
_LINE_SEEN = 64 * 1024  # bytes of a line that are shown to the readers' openings
_VIEW_SAMPLE = 64 * 1024
_MOST_NESTED = 3  # documents in strings in documents
# Data is looked for in this much prose after the last part. Notices and queries must agree on it, so that both
# number the tables alike.
_PROSE_REACH = 1024 * 1024
_PROSE_REACH_IN_LARGE_TEXT = 32 * 1024
_LARGE_TEXT = 4 * 1024 * 1024
_MOST_PARTS = 100_000
_MOST_PARTS_IN_A_NOTICE = 400
# In this much prose or code, a few rows that no markup calls a table are a coincidence or an example.
_MUCH_PROSE = 4096
_FEW_ROWS = 10
_LONGEST_TITLE = 180  # bytes
_NEVER_DATA_WITHIN = 2048
# A diff or a page snapshot has lines that look like tables, JSON or YAML, and is none of them.
_NEVER_DATA = re.compile(rb"^(?:diff --git |@@ -\d+[\d,]* \+\d| *- \w+[^\n]*\[ref=\w+\])", re.M)


def read_document(text: Text, *, is_thorough: bool, depth: int = 0) -> Document:
    """With `is_thorough`, every row is checked. Otherwise large parts are only sampled, and their counts say so."""
    if view := view_of(text):
        sample = text.derive(view.apply(text.chunks(0, _VIEW_SAMPLE)))
        if view.reveals_data(_split(sample, is_thorough=False, depth=_MOST_NESTED)):
            text = text.derive(view.apply(text.chunks()))
    return _split(text, is_thorough=is_thorough, depth=depth)


def _split(text: Text, *, is_thorough: bool, depth: int) -> Document:
    splitter = _Splitter(text, is_thorough=is_thorough, depth=depth)
    position = len(_BOM) if text.read(0, len(_BOM)) == _BOM else 0
    files = find_files(text)
    splitter.split(position, files[0].heading_start if files else text.size, "")
    for file in files:
        splitter.found.append(Part(file.heading_start, file.start, file=file.name))
        splitter.split(file.start, file.end, file.name)
    parts = _with_prose(_without_coincidences(splitter.found, text), text)
    return Document(text, parts, has_skipped_prose=splitter.has_skipped_prose)


class _Splitter:
    def __init__(self, text: Text, *, is_thorough: bool, depth: int) -> None:
        self.found: list[Part] = []
        self.has_skipped_prose = False
        self._text = text
        self._is_thorough = is_thorough
        self._depth = depth
        self._reach = _PROSE_REACH if text.size < _LARGE_TEXT else _PROSE_REACH_IN_LARGE_TEXT
        self._most_parts = _MOST_PARTS if is_thorough else _MOST_PARTS_IN_A_NOTICE
        self._last_table: Table | None = None
        self._effort = Effort(text)

    def split(self, start: int, end: int, file: str) -> None:
        text = self._text
        if self._depth > _MOST_NESTED or _NEVER_DATA.search(text.read(start, min(_NEVER_DATA_WITHIN, end - start))):
            return
        position = prose_start = start
        line_before = b""
        passed: list[bytes] = []  # the lines since the last part, one of which may be the next one's title
        self._effort.renew()
        while position < (limit := min(end, prose_start + self._reach)):
            if (ahead := self._effort.next_line(position, limit)) > position:
                position, line_before, passed = ahead, b"", []
                self.has_skipped_prose = True
                continue
            self._effort.spend(LINE)
            if len(self.found) >= self._most_parts:
                self._give_up(position, end)
                return
            line = text.line_at(position, min(_LINE_SEEN, end - position))
            part = self._read_at(position, end, line, line_before, start) if line.strip() else None
            if part and not part.is_prose:
                self._add(part, file, next(filter(_may_be_title, reversed(passed)), b""))
                prose_start, passed = part.end, []
            elif part and part.problem:
                self.found.append(part)
            else:
                passed.append(line)
            line_before = b"" if part else line
            position = part.end if part else _line_end(text, position, line)
            if not part or part.is_prose:
                position = self._effort.past_log(line, position, limit)
        self.has_skipped_prose |= position < end

    def _read_at(self, position: int, end: int, line: bytes, line_before: bytes, section_start: int) -> Part | None:
        place = None
        for reader in READERS:
            if reader.opening.match(line):
                place = place or Place(
                    text=self._text,
                    start=position,
                    end=end,
                    line=line,
                    line_before=line_before,
                    section_start=section_start,
                    last_table=self._last_table,
                    is_thorough=self._is_thorough,
                    read_nested=partial(read_document, is_thorough=self._is_thorough, depth=self._depth + 1),
                )
                if (part := reader.read(place)) and part.end > position:
                    self._effort.spend(FAILED_SAMPLE if part.is_prose else 0)
                    return part
                # In a run of equal or aligned lines, a reader goes far ahead before it gives up.
                is_in_run = line == line_before or (reader is ALIGNED and reader.opening.match(line_before))
                self._effort.spend(FAILED_SAMPLE if is_in_run else FAILED_READER)
        return None

    def _add(self, part: Part, file: str, line_above: bytes) -> None:
        self.found.append(part)
        self._effort.renew()
        heading = bare_title(decode(line_above))
        for table in part.tables:
            table.title = " ".join(filter(None, [file or heading, table.title]))
            self._last_table = table

    def _give_up(self, position: int, end: int) -> None:
        if self._is_thorough:
            line = self._text.position(position).line
            problem = f"Only the first {_MOST_PARTS:,} parts were read; from line {line:,} on, query `lines`"
            self.found.append(Part(position, end, problem=problem))
        else:
            for part in self.found:
                for table in part.tables:
                    table.scale = end / position


def _line_end(text: Text, start: int, seen: bytes) -> int:
    return start + len(seen) if seen.endswith(b"\n") else text.line_end(start)


def _may_be_title(line: bytes) -> bool:
    line = line.strip()
    return 0 < len(line) <= _LONGEST_TITLE and not re.match(rb"```|~~~|<|[-=]+$|.*[.!]$", line)


def _without_coincidences(parts: list[Part], text: Text) -> list[Part]:
    is_mostly_prose = text.size - sum(part.end - part.start for part in parts) > max(_MUCH_PROSE, text.size // 2)
    has_records = any(not table.is_fallback for part in parts for table in part.tables)
    kept = []
    for part in parts:
        tables = [table for table in part.tables if _is_believed(table, has_records, is_mostly_prose)]
        if is_mostly_prose and _is_assigned(part, text):
            tables = list(filter(_has_named_columns, tables))
        if tables or part.file or part.problem or (part.value and not is_mostly_prose):
            kept.append(part._replace(tables=tables))
    return kept


def _is_assigned(part: Part, text: Text) -> bool:
    """As the list in `__all__ = [...]` is."""
    start = max(part.start - len(b"= "), 0)
    return part.value is not None and text.read(start, part.start - start).rstrip().endswith(b"=")


def _has_named_columns(table: Table) -> bool:
    return (
        bool(table.header.rows and table.header.typed) if isinstance(table, TextTable) else table.columns != ["value"]
    )


def _is_believed(table: Table, has_records: bool, is_mostly_prose: bool) -> bool:
    if table.is_fallback:
        return not (has_records or is_mostly_prose)
    return not is_mostly_prose or table.is_marked or table.count.rows >= _FEW_ROWS


def _with_prose(parts: list[Part], text: Text) -> list[Part]:
    """The parts, with prose wherever none of them is."""
    covering, position = [], 0
    for part in parts:
        if part.start > position:
            covering.append(Part(position, part.start))
        covering.append(part)
        position = part.end
    if position < text.size:
        covering.append(Part(position, text.size))
    return covering
