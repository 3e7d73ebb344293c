"""The rows that show one hit of a grep: its line or a window into it, and its context."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxledger.tools.spill.reading.matches import GrepMatch
from ctxledger.tools.spill.reading.snapshot_rows import SnapshotRow, snapshot_row
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.severity import without_colour
from ctxledger.tools.text.unicode import char_start, decode
from ctxledger.tools.text.wording import clip

_FEW_LINES = 5  # so few matching lines get context without being asked
_WHOLE_LINE = 500  # bytes; a longer line is shown as a window around each match
_WINDOW = 120  # bytes on each side of such a match, for each line of context
_CONTEXT_CHARS = 240  # of a line that does not match
_CONTEXT_BYTES = 480  # read for such a line
_STORED_PER_VISIBLE = 32  # bytes; enough even if each character has a colour of its own
_MOST_ROWS_SOUGHT = 200  # each takes a millisecond; a longer list of hits is not for choosing a button


class RowPlace(NamedTuple):
    """Orders the rows of a reply."""

    line: int
    byte: int = -1  # of a match in a long line, which can have several rows


class HitView(NamedTuple):
    """The rows that show one hit."""

    place: RowPlace
    match: str
    context: dict[RowPlace, str]


class HitViewer:
    def __init__(self, spill: Spill, matching_lines: int) -> None:
        self._spill = spill
        self._matching_lines = matching_lines
        self._last_line = spill.lines
        self._context_rows: dict[int, str] = {}  # neighbouring hits share most of theirs
        self._line_starts: dict[int, int] = {}  # of the line after each of those

    def views(self, hits: list[GrepMatch], context: int | None) -> Iterator[HitView]:
        """`context` is None if none was asked for."""
        if context == 0 or len(hits) > _MOST_ROWS_SOUGHT:
            yield from (self._view(hit, context or 0) for hit in hits)
            return
        rows = [snapshot_row(self._spill, hit.line, hit.start) for hit in hits]
        are_few = len({row.first_line for row in rows if row}) <= _FEW_LINES
        for hit, row in zip(hits, rows, strict=True):
            if row:
                yield self._view_in_row(hit, context or 0, row, is_whole=are_few)
            else:
                yield self._view(hit, context or _default_context(self._matching_lines))

    def _view(self, hit: GrepMatch, context: int) -> HitView:
        line = short_line(self._spill, hit)
        if line is None:
            return HitView(RowPlace(hit.line, hit.start), _window_row(self._spill, hit, context), {})
        nearby = range(max(hit.line - context, 1), min(hit.line + context, self._last_line) + 1)
        rows = {RowPlace(number): self._context_row(number) for number in nearby if number != hit.line}
        text = decode(line).rstrip("\r")
        return HitView(RowPlace(hit.line), f"{hit.line}:{text}", rows)

    def _view_in_row(self, hit: GrepMatch, context: int, row: SnapshotRow, *, is_whole: bool) -> HitView:
        """Context stops at the row's start: above it are the buttons of another row, without that row's name."""
        view = self._view(hit, context)
        shown = {place: text for place, text in view.context.items() if place.line >= row.first_line}
        for number, text in (row.whole if is_whole else row.brief).items():
            # A long line that matches is shown as a window, which may miss the ref.
            if number != hit.line or "[ref=" not in view.match:
                shown[RowPlace(number)] = f"{number}-{text}"
        return view._replace(context=shown)

    def _context_row(self, line: int) -> str:
        if line not in self._context_rows:
            start = self._line_starts.get(line) or self._spill.line_start(line)
            text = _start_of_line(self._spill, start, _CONTEXT_BYTES).rstrip("\r")
            self._context_rows[line] = f"{line}-{clip(text, _CONTEXT_CHARS)}"
            self._line_starts[line + 1] = self._spill.line_end(start)
        return self._context_rows[line]


def _default_context(matching_lines: int) -> int:
    if matching_lines == 1:
        return 2
    if matching_lines <= _FEW_LINES:
        return 1
    return 0


def short_line(spill: Spill, hit: GrepMatch) -> bytes | None:
    """The hit's line, unless it is too long to show."""
    line = _line_before(spill, hit.start, _WHOLE_LINE) + _line_from(spill, hit.start, _WHOLE_LINE)
    return line if len(line) <= _WHOLE_LINE else None


def _window_row(spill: Spill, hit: GrepMatch, context: int) -> str:
    reach = _WINDOW * max(context, 1)
    before = _line_before(spill, hit.start, reach)
    before = before[char_start(before, max(len(before) - reach, 0)) :]
    after = _start_of_line(spill, hit.start, min(hit.end - hit.start, _WHOLE_LINE) + reach)
    return f"{hit.line} char {spill.position(hit.start).char}:…{decode(before)}{after}…"


def _start_of_line(spill: Spill, start: int, size: int) -> str:
    """The whole characters in `size` visible bytes from `start`, within its line."""
    data = _line_from(spill, start, size)
    return decode(data[: char_start(data, size)])


def _line_from(spill: Spill, start: int, size: int) -> bytes:
    """What is visible from `start` to the end of its line; if that is far, well over `size` bytes of it."""
    return without_colour(spill.line_at(start, _STORED_PER_VISIBLE * size).removesuffix(b"\n"))


def _line_before(spill: Spill, end: int, size: int) -> bytes:
    """As `_line_from`, but backwards."""
    start = max(end - _STORED_PER_VISIBLE * size, 0)
    return without_colour(spill.read(start, end - start).rpartition(b"\n")[2])
