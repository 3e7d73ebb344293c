"""The reply to a grep: how many matches there are, the first ones in their context, and the call for more."""

from collections.abc import Iterable
from typing import NamedTuple

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.beside import kept_note
from ctxledger.tools.spill.outlines.origins import Origin, Origins
from ctxledger.tools.spill.reading.matches import GrepMatch, find_matches
from ctxledger.tools.spill.reading.nothing_found import nothing_found
from ctxledger.tools.spill.reading.snapshot_rows import SnapshotRow, snapshot_row
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.severity import without_colour
from ctxledger.tools.text.unicode import char_start, decode, sendable
from ctxledger.tools.text.wording import call, clip, plural

MAX_COUNT = 20_000  # counting further would take long and tell the model nothing new
_DEFAULT_LIMIT = 20
_MOST_SHOWN = 2000
_FEW_LINES = 5  # so few matching lines get context without being asked
_WHOLE_LINE = 500  # bytes; a longer line is shown as a window around each match
_WINDOW = 120  # bytes on each side of such a match, for each line of context
_CONTEXT_CHARS = 240  # of a line that does not match
_CONTEXT_BYTES = 480  # read for such a line
_STORED_PER_VISIBLE = 32  # bytes; enough even if each character has a colour of its own
_MOST_ROWS_SOUGHT = 200  # each takes a millisecond; a longer list of hits is not for choosing a button


class _Tally(NamedTuple):
    hits: list[GrepMatch]  # those to show, and one more to go on from; a short line has only its first
    matches: int
    lines: int
    last_line: int


class _Place(NamedTuple):
    """Orders the rows of a reply."""

    line: int
    byte: int = -1  # of a match in a long line, which can have several rows


class _View(NamedTuple):
    """The rows that show one hit."""

    place: _Place
    match: str
    context: dict[_Place, str]


def grep_spill(
    spill: Spill, pattern: str, start: int, limit: int | None, context: int | None, limits: Limits, caller: Caller
) -> str:
    """Matches at or after the byte `start`."""
    limit = min(limit or _DEFAULT_LIMIT, _MOST_SHOWN)
    tally = _tally(spill, find_matches(spill, pattern, start, caller.cancelled), limit)
    if not tally.hits:
        advice = "Case matters unless the pattern starts with (?i)."
        message = f"0 matches in {plural(spill.lines, 'line')}. {advice}"
        caveat = kept_note(spill, limits, caller)
        return nothing_found(spill, message, limits.minus(caveat)) + caveat
    views = _views(spill, tally.hits[:limit], context, tally.lines)
    origins = Origins(spill, max(place.line for view in views for place in [view.place, *view.context]))
    views = [_within_origin(view, origins) for view in views]

    def render(shown: int) -> str:
        way_on = "all shown"
        if shown < len(tally.hits):
            way_on = "next: " + _call_from(spill, pattern, tally.hits[shown])
        return sendable("\n".join([f"[{_totals(tally)}; {way_on}]", *_named(_rows(views[:shown]), origins)]))

    return limits.clip(limits.largest(render, len(views), 1))


def _tally(spill: Spill, found: Iterable[GrepMatch], limit: int) -> _Tally:
    hits: list[GrepMatch] = []
    matches = lines = last_line = 0
    for match in found:
        matches += 1
        is_first_in_line = match.line != last_line
        if is_first_in_line:
            lines += 1
        if len(hits) <= limit and (is_first_in_line or _short_line(spill, match) is None):
            hits.append(match)
        last_line = match.line
        if matches == MAX_COUNT:
            break
    return _Tally(hits, matches, lines, last_line)


def _totals(tally: _Tally) -> str:
    totals = f"{plural(tally.matches, 'match', 'es')} in {plural(tally.lines, 'line')}"
    if tally.matches == MAX_COUNT:
        return f"at least {totals} (counting stopped at line {tally.last_line})"
    return totals


def _default_context(matching_lines: int) -> int:
    if matching_lines == 1:
        return 2
    if matching_lines <= _FEW_LINES:
        return 1
    return 0


def _call_from(spill: Spill, pattern: str, hit: GrepMatch) -> str:
    if _short_line(spill, hit) is None:
        return call("spill_read", id=spill.id, grep=pattern, char_offset=spill.position(hit.start).char)
    return call("spill_read", id=spill.id, grep=pattern, offset=hit.line)


def _within_origin(view: _View, origins: Origins) -> _View:
    """A line of the next file or commit would be taken for part of the hit's own."""
    own = origins.of(view.place.line)
    return view._replace(context={place: row for place, row in view.context.items() if origins.of(place.line) == own})


def _named(rows: dict[_Place, str], origins: Origins) -> list[str]:
    """The rows, with the name of their file, commit or sheet above each run of them."""
    lines = []
    previous: Origin | None = None
    for place, row in rows.items():
        origin = origins.of(place.line)
        names_itself = place.line == origin.first_line and origin.name in row
        if origin != previous and origin.name and not names_itself:
            lines.append(f"[in {clip(origin.name, _CONTEXT_CHARS)}]")
        lines.append(row)
        previous = origin
    return lines


def _rows(views: list[_View]) -> dict[_Place, str]:
    """Each row once, in order. A line that matches is shown as a match, even where it is another's context."""
    rows: dict[_Place, str] = {}
    for view in views:
        rows.update(view.context)
    for view in views:
        rows[view.place] = view.match
    return dict(sorted(rows.items()))


def _views(spill: Spill, hits: list[GrepMatch], context: int | None, matching_lines: int) -> list[_View]:
    """`context` is None if none was asked for."""
    if context == 0 or len(hits) > _MOST_ROWS_SOUGHT:
        return [_view(spill, hit, context or 0) for hit in hits]
    rows = [snapshot_row(spill, hit.line, hit.start) for hit in hits]
    are_few = len({row.first_line for row in rows if row}) <= _FEW_LINES
    views = []
    for hit, row in zip(hits, rows, strict=True):
        if row:
            views.append(_view_in_row(spill, hit, context or 0, row, is_whole=are_few))
        else:
            views.append(_view(spill, hit, context or _default_context(matching_lines)))
    return views


def _view(spill: Spill, hit: GrepMatch, context: int) -> _View:
    line = _short_line(spill, hit)
    if line is None:
        return _View(_Place(hit.line, hit.start), _window_row(spill, hit, context), {})
    nearby = range(max(hit.line - context, 1), min(hit.line + context, spill.lines) + 1)
    rows = {_Place(number): _context_row(spill, number) for number in nearby if number != hit.line}
    text = decode(line).rstrip("\r")
    return _View(_Place(hit.line), f"{hit.line}:{text}", rows)


def _view_in_row(spill: Spill, hit: GrepMatch, context: int, row: SnapshotRow, *, is_whole: bool) -> _View:
    """Context stops at the row's start: above it are the buttons of another row, without that row's name."""
    view = _view(spill, hit, context)
    shown = {place: text for place, text in view.context.items() if place.line >= row.first_line}
    for number, text in (row.whole if is_whole else row.brief).items():
        # A long line that matches is shown as a window, which may miss the ref.
        if number != hit.line or "[ref=" not in view.match:
            shown[_Place(number)] = f"{number}-{text}"
    return view._replace(context=shown)


def _short_line(spill: Spill, hit: GrepMatch) -> bytes | None:
    """The hit's line, unless it is too long to show."""
    line = _line_before(spill, hit.start, _WHOLE_LINE) + _line_from(spill, hit.start, _WHOLE_LINE)
    return line if len(line) <= _WHOLE_LINE else None


def _window_row(spill: Spill, hit: GrepMatch, context: int) -> str:
    reach = _WINDOW * max(context, 1)
    before = _line_before(spill, hit.start, reach)
    before = before[char_start(before, max(len(before) - reach, 0)) :]
    after = _start_of_line(spill, hit.start, min(hit.end - hit.start, _WHOLE_LINE) + reach)
    return f"{hit.line} char {spill.position(hit.start).char}:…{decode(before)}{after}…"


def _context_row(spill: Spill, line: int) -> str:
    text = _start_of_line(spill, spill.line_start(line), _CONTEXT_BYTES).rstrip("\r")
    return f"{line}-{clip(text, _CONTEXT_CHARS)}"


def _start_of_line(spill: Spill, start: int, size: int) -> str:
    """The whole characters in `size` visible bytes from `start`, within its line."""
    data = _line_from(spill, start, size)
    return decode(data[: char_start(data, size)])


def _line_from(spill: Spill, start: int, size: int) -> bytes:
    """What is visible from `start` to the end of its line; if that is far, well over `size` bytes of it."""
    return without_colour(spill.read(start, _STORED_PER_VISIBLE * size).partition(b"\n")[0])


def _line_before(spill: Spill, end: int, size: int) -> bytes:
    """As `_line_from`, but backwards."""
    start = max(end - _STORED_PER_VISIBLE * size, 0)
    return without_colour(spill.read(start, end - start).rpartition(b"\n")[2])
