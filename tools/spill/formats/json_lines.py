"""JSON values one after another that are the records of one table, as in JSON Lines."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from ctxledger.tools.spill.formats.json_value import PREVIEW_ITEMS, JsonTable, JsonValue, count_records, preview
from ctxledger.tools.spill.formats.json_wrappers import are_wrappers
from ctxledger.tools.spill.formats.tables import RowCount
from ctxledger.tools.storage.blocks import BLOCK, Text, count
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.unicode import decode

_MOST_LINES_BETWEEN = 20  # more lines of other text than this end the sequence
_COUNTED_UP_TO = 1_000_000  # bytes; in more, the lines that start a record are counted instead
_LINE_SEEN = 200
_LAST_RECORD_SHOWN = 2048


class _Stretch(NamedTuple):
    start: int
    end: int
    records: int  # that start a line


def read_sequence(text: Text, first: Span, form: str) -> tuple[JsonValue, int] | None:
    """The sequence that a value starts, and its end. None if it stands alone, or is a page with records of its own."""
    spans = list(islice(_following(first), PREVIEW_ITEMS))
    if len(spans) < 2 and not _next_record_line(text, first.end, first):
        return None
    sample = [preview(span, 1) for span in spans]
    filled = [record for record in sample if record != []]
    if not filled or are_wrappers(filled):
        return None
    stretches, unread = _stretches(text, first)
    if any(span.start < stretches[0].end < span.end for span in spans):  # a record's own lines are not indented
        stretches, unread = [_walked_stretch(first)], []
    end = stretches[-1].end
    size = end - first.start

    def chunks() -> Iterator[bytes]:
        return chain.from_iterable(text.chunks(stretch.start, stretch.end) for stretch in stretches)

    width = max(map(len, sample)) if first.kind == b"[" else 0
    names = [f"c{number}" for number in range(1, width + 1)] or None
    form = "JSON Lines" if form == "JSON" else form
    rows = RowCount(count_records(b"".join(chunks()))) if size <= _COUNTED_UP_TO else _count(text, spans, stretches)
    table = JsonTable(form, sample, rows, size, chunks, is_sequence=True, names=names)
    table.last_record = _last_record(text, first, end)
    if unread:
        table.note_unread(len(unread), unread[0])
    value = JsonValue(form, first, size)
    value.sequence = table
    value.tables = [table]
    return value, end


def _following(span: Span) -> Iterator[Span]:
    """This value, and those of its kind that follow with only space or a comma between."""
    source, kind = span.source, span.kind
    while span.kind == kind:
        try:
            end = source.skip_space(span.end)
        except ValueError:
            return
        yield span
        span = source.value(end + 1 if source.slice(end, 1) == b"," else end)


def _walked_stretch(first: Span) -> _Stretch:
    """Slower than going by lines, but right for any layout."""
    ends = [span.end for span in _following(first)]
    return _Stretch(first.start, ends[-1], len(ends))


def _stretches(text: Text, first: Span) -> tuple[list[_Stretch], list[str]]:
    """The runs of lines that hold records, and the other lines between them."""
    stretches = []
    unread: list[str] = []
    start = first.start
    while True:
        stretches.append(_stretch(text, start, first))
        following = _next_record_line(text, stretches[-1].end - 1, first)
        if not following:
            return stretches, unread
        start, skipped = following
        unread += skipped


def _stretch(text: Text, start: int, first: Span) -> _Stretch:
    """Up to a line that neither starts a record, nor is indented, blank or a closing bracket."""
    opening = b"\n" + first.kind
    record_start = rb"\{" if first.kind == b"{" else rb"\[[^A-Za-z.]"
    other_line = re.compile(rb"\n(?![ \t\r\n\]}]|\Z|%b)" % record_start)
    position, records, before = start, 1, b""
    for chunk in text.chunks(start, first.source.size):
        if before == b"\n" and other_line.match(before + chunk[:2]):
            break
        if before + chunk[:1] == opening:
            records += 1
        starts = count(chunk, opening)
        is_all_records = first.kind == b"{" and starts == count(chunk, b"\n", 0, len(chunk) - 1)
        if not is_all_records and (other := other_line.search(chunk)):
            return _Stretch(start, position + other.end(), records + count(chunk, opening, 0, other.end()))
        position, records, before = position + len(chunk), records + starts, chunk[-1:]
    return _Stretch(start, position, records)


def _next_record_line(text: Text, position: int, first: Span) -> tuple[int, list[str]] | None:
    """Where records that start as the first did go on after some other lines, and those lines."""
    opening = re.match(rb'\{\s*"[^"]*"', text.read(first.start, _LINE_SEEN))
    position = text.line_end(position)
    skipped: list[str] = []
    while opening and position < first.source.size and len(skipped) <= _MOST_LINES_BETWEEN:
        if text.read(position, len(opening[0])) == opening[0]:
            return position, skipped
        line = text.line_at(position, _LINE_SEEN).strip()
        if line.startswith((b"```", b"~~~", b"</")):
            break
        if line:
            skipped.append(decode(line))
        position = text.line_end(position)
    return None


def _count(text: Text, spans: list[Span], stretches: list[_Stretch]) -> RowCount:
    first, end = spans[0], stretches[-1].end
    if all(text.read(span.start - 1, 1) == b"\n" for span in spans[1:]):
        # Joining files whose last lines have no line end puts two records on one line.
        shares_a_line = text.find(b'}{"', first.start, end) >= 0
        return RowCount(sum(stretch.records for stretch in stretches), is_exact=not shares_a_line)
    return RowCount(len(spans) * (end - first.start) // (spans[-1].end - first.start), is_exact=False)


def _last_record(text: Text, first: Span, end: int) -> str:
    base = max(end - BLOCK, first.start)
    tail = text.read(base, end - base)
    start = tail.rfind(b"\n" + first.kind) + 1
    return decode(tail[start : start + _LAST_RECORD_SHOWN]) if start else ""
