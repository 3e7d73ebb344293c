"""The reply to a grep: how many matches there are, the first ones in their context, and the call for more."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.beside import kept_note
from ctxledger.tools.spill.outlines.origins import LineOrigin, Origins
from ctxledger.tools.spill.reading.hit_views import HitView, HitViewer, RowPlace, short_line
from ctxledger.tools.spill.reading.matches import GrepMatch, find_matches
from ctxledger.tools.spill.reading.nothing_found import nothing_found
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import call, clip, plural

MAX_COUNT = 20_000  # counting further would take long and tell the model nothing new
_MOST_SECONDS = 5  # of counting; a pattern such as a(.*b)? reads the rest of a long line again for each match
_DEFAULT_LIMIT = 20
_MOST_SHOWN = 2000
_LONGEST_ORIGIN = 240  # characters


class _Tally(NamedTuple):
    hits: list[GrepMatch]  # those to show, and one more to go on from; a short line has only its first
    matches: int
    lines: int
    uncounted: GrepMatch | None  # the match at which counting stopped


def grep_spill(
    spill: Spill, pattern: str, start: int, limit: int | None, context: int | None, limits: Limits, caller: Caller
) -> str:
    """Matches at or after the byte `start`."""
    limit = min(limit or _DEFAULT_LIMIT, _MOST_SHOWN)
    tally = _tally(spill, find_matches(spill, pattern, start, caller.cancelled), limit)
    if not tally.hits:
        advice = "Case matters unless the pattern starts with (?i)."
        message = f"0 matches {_searched(spill, start)}. {advice}"
        caveat = kept_note(spill, limits, caller)
        return nothing_found(spill, message, limits.minus(caveat)) + caveat
    viewer = HitViewer(spill, tally.lines)
    while True:
        reply = _reply(spill, pattern, tally, viewer.views(tally.hits[:limit], context), limits)
        if context == 0 or limits.fit(reply):
            return limits.clip(reply)
        context = (context or 0) // 2  # cutting the reply short could lose the hit itself


def _searched(spill: Spill, start: int) -> str:
    """There may be matches before `start`, so the reply must not speak for the whole spill."""
    lines = plural(spill.lines, "line")
    return f"from the offset on; leave it out to search all {lines}" if start else f"in {lines}"


def _reply(spill: Spill, pattern: str, tally: _Tally, every_view: Iterable[HitView], limits: Limits) -> str:
    """With as many of the views as fit, and at least one."""
    views = _enough_to_fill(every_view, limits)
    origins = Origins(spill, max(place.line for view in views for place in [view.place, *view.context]))
    views = [_within_origin(view, origins) for view in views]

    def render(shown: int) -> str:
        following = tally.hits[shown] if shown < len(tally.hits) else tally.uncounted
        way_on = "next: " + _call_from(spill, pattern, following) if following else "all shown"
        return sendable("\n".join([f"[{_totals(tally)}; {way_on}]", *_named(_rows(views[:shown]), origins)]))

    return limits.largest(render, len(views), 1)


def _enough_to_fill(views: Iterable[HitView], limits: Limits) -> list[HitView]:
    """Those that a reply has no room for are never made."""
    taken: list[HitView] = []
    places: set[RowPlace] = set()
    room = min(limits.bytes, limits.chars)
    for view in views:
        rows = view.context | {view.place: view.match}
        room -= sum(len(row) for place, row in rows.items() if place not in places)
        places.update(rows)
        taken.append(view)
        if room < 0:
            break
    return taken


def _tally(spill: Spill, found: Iterable[GrepMatch], limit: int) -> _Tally:
    hits: list[GrepMatch] = []
    matches = lines = last_line = 0
    deadline = time.monotonic() + _MOST_SECONDS
    for match in found:
        is_first_in_line = match.line != last_line
        has_own_row = is_first_in_line or (len(hits) <= limit and short_line(spill, match) is None)
        can_go_on_from_here = has_own_row or len(hits) > limit
        is_enough = matches >= MAX_COUNT or time.monotonic() > deadline
        if hits and is_enough and can_go_on_from_here:
            return _Tally(hits, matches, lines, match)
        matches += 1
        if is_first_in_line:
            lines += 1
        if has_own_row and len(hits) <= limit:
            hits.append(match)
        last_line = match.line
    return _Tally(hits, matches, lines, None)


def _totals(tally: _Tally) -> str:
    totals = f"{plural(tally.matches, 'match', 'es')} in {plural(tally.lines, 'line')}"
    if tally.uncounted:
        return f"at least {totals} (counting stopped at line {tally.uncounted.line})"
    return totals


def _call_from(spill: Spill, pattern: str, hit: GrepMatch) -> str:
    if short_line(spill, hit) is None:
        return call("spill_read", id=spill.id, grep=pattern, char_offset=spill.position(hit.start).char)
    return call("spill_read", id=spill.id, grep=pattern, offset=hit.line)


def _within_origin(view: HitView, origins: Origins) -> HitView:
    """A line of the next file or commit would be taken for part of the hit's own."""
    own = origins.of(view.place.line)
    return view._replace(context={place: row for place, row in view.context.items() if origins.of(place.line) == own})


def _named(rows: dict[RowPlace, str], origins: Origins) -> list[str]:
    """The rows, with the name of their file, commit or sheet above each run of them."""
    lines = []
    previous: LineOrigin | None = None
    for place, row in rows.items():
        origin = origins.of(place.line)
        names_itself = place.line == origin.first_line and origin.name in row
        if origin != previous and origin.name and not names_itself:
            lines.append(f"[in {clip(origin.name, _LONGEST_ORIGIN)}]")
        lines.append(row)
        previous = origin
    return lines


def _rows(views: list[HitView]) -> dict[RowPlace, str]:
    """Each row once, in order. A line that matches is shown as a match, even where it is another's context."""
    rows: dict[RowPlace, str] = {}
    for view in views:
        rows.update(view.context)
    for view in views:
        rows[view.place] = view.match
    return dict(sorted(rows.items()))
