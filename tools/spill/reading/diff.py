"""The reply to a diff: how much changed between two spills, the first changes, and the call for more."""

from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.arguments import SpillReadArguments
from ctxledger.tools.spill.beside import kept_note, own_note
from ctxledger.tools.spill.reading.changes import LONGEST_PIECE, MOST_KEPT, Hunk, PieceRun, compare
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.unicode import decode, sendable
from ctxledger.tools.text.wording import call, clip, plural

_LEAST_ROWS = 5  # on each side of a change, before later changes are left for the next call
_MOST_READ = 50_000  # bytes on each side of a change, which is more than a reply holds
_LOOK_BACK = 4096  # bytes in which a change's surroundings are looked for
_SURROUNDINGS_CHARS = 80
_KEPT_SAME = 80  # characters at each end of a long stretch that a row shares with the row that it replaces


class _Side(NamedTuple):
    """The removed or the added pieces of one change."""

    sign: str
    rows: list[str]  # the first ones
    total: int
    place: str


class _Change(NamedTuple):
    heading: str
    sides: list[_Side]


def diff_spills(new: Spill, arguments: SpillReadArguments, limits: Limits, caller: Caller) -> str:
    """What seems to be removed from a part of the data may be in the rest, so the reply says if it is a part."""
    note = kept_note(new, limits, caller) or own_note(new, limits)
    return _changes_since(new, arguments, limits.minus(note), caller) + note


def _changes_since(new: Spill, arguments: SpillReadArguments, limits: Limits, caller: Caller) -> str:
    """`offset` and `limit` count changes."""
    first = max(arguments.offset or 1, 1)
    with caller.open(arguments.diff) as old:
        if old.id == new.id:
            return "[no change: they are the same spill]"
        comparison = compare(old, new, first - 1, caller.cancelled)
        if first > max(comparison.places, 1):
            raise LedgerError(f"offset {first} is past the end: the diff has {plural(comparison.places, 'change')}.")
        changes = [_change(hunk, old, new) for hunk in comparison.hunks[: arguments.limit]]

    def render(count: int, most_rows: int) -> str:
        header = comparison.summary()
        following = first + count
        if following <= comparison.places:
            way_on = call("spill_read", id=new.id, diff=old.id, offset=following, max_chars=arguments.max_chars)
            header += f"; places {first}-{following - 1} shown; next: {way_on}"
        rows = [row for change in changes[:count] for row in _rows(change, most_rows)]
        return sendable("\n".join([f"[{header}]", *rows]))

    if limits.fit(render(len(changes), _LEAST_ROWS)):
        return limits.largest(lambda most_rows: render(len(changes), most_rows), MOST_KEPT, _LEAST_ROWS)
    if limits.fit(render(1, _LEAST_ROWS)):
        return limits.largest(lambda count: render(count, _LEAST_ROWS), len(changes), 1)
    return limits.clip(limits.largest(lambda most_rows: render(1, most_rows), _LEAST_ROWS))


def _rows(change: _Change, most: int) -> list[str]:
    rows = [change.heading]
    for side in change.sides:
        shown = side.rows[:most]
        rows += [side.sign + row for row in shown]
        if len(shown) < side.total:
            rows.append(f"[{side.total - len(shown):,} more {side.sign} not shown; all start at {side.place}]")
    return rows


def _change(hunk: Hunk, old: Spill, new: Spill) -> _Change:
    removed, added = _texts(old, hunk.removed), _texts(new, hunk.added)
    for number, (before, after) in enumerate(zip(removed, added, strict=False)):
        removed[number], added[number] = _shortened(before, after), _shortened(after, before)
    removed, added = ([row.removesuffix("\n") for row in side] for side in (removed, added))
    place = _place(new, hunk.added.start)
    heading = f"@@ {place}{_surroundings(new, hunk.added.start, (added or removed)[0])}"
    old_place = f"{_place(old, hunk.removed.start)} of {old.id}"
    sides = [
        _Side("-", [clip(row, LONGEST_PIECE) for row in removed], hunk.removed.count, old_place),
        _Side("+", [clip(row, LONGEST_PIECE) for row in added], hunk.added.count, place),
    ]
    return _Change(heading, sides)


def _texts(spill: Spill, run: PieceRun) -> list[str]:
    """The run's first pieces, with their line ends."""
    texts = []
    start = run.start
    for size in run.first_sizes:
        texts.append(decode(spill.read(start, size)).replace("\r", "\\r"))
        start += size
        if start - run.start > _MOST_READ:
            break
    return texts


def _shortened(row: str, other: str) -> str:
    """The row without the middle of a long start or end that it shares with the other."""
    if row == other + "\n":  # they would look the same
        return _shortened(other + "\\n", other)
    row, other = row.removesuffix("\n"), other.removesuffix("\n")
    start = row[: Prefix.similarity(row, other)]
    row, other = row[len(start) :], other[len(start) :]
    end = row[len(row) - Postfix.similarity(row, other) :]
    if len(start) > 2 * _KEPT_SAME:
        start = f"{start[:_KEPT_SAME]}…{start[-_KEPT_SAME:]}"
    return start + row.removesuffix(end) + clip(end, _KEPT_SAME)


def _place(spill: Spill, byte: int) -> str:
    """As `spill_read` takes it: a line, or a character if that is within a line."""
    position = spill.position(byte)
    starts_line = byte == 0 or spill.read(byte - 1, 1) == b"\n"
    return f"line {position.line}" if starts_line else f"char {position.char}"


def _surroundings(spill: Spill, byte: int, row: str) -> str:
    """What tells whose row it is: the text before it in its line, or the start of the block that it is indented in."""
    *lines, same_line = spill.text(max(byte - _LOOK_BACK, 0), min(byte, _LOOK_BACK)).split("\n")
    if same_line:
        is_record = row.lstrip().startswith(("{", "["))
        return "" if is_record else f", after …{same_line[-_SURROUNDINGS_CHARS:]}"
    below = ""
    for line in reversed(lines):
        if line.strip() and _indentation(line) < _indentation(row):
            # A bare bracket says nothing, but a record's first member is usually its id.
            name = line if line.strip(" \t\r{[") else below
            return f", in {clip(name.strip(), _SURROUNDINGS_CHARS)}" if name else ""
        below = line
    return ""


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
