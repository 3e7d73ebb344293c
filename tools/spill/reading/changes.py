"""Compare two texts in linear time and flat memory, by aligning a window of each at a time.

The unit is a piece: a line or, where lines are very long, a JSON record or a clause.
"""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from rapidfuzz.distance import Indel

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.reading.list_ends import ListEnds, shared_ends
from ctxledger.tools.storage.blocks import BLOCK, Text
from ctxledger.tools.text.wording import plural

LONGEST_PIECE = 1000  # bytes; a longer line or record is divided if it can be
MOST_KEPT = 200  # changes in a comparison, and pieces on each side of a change; the others are only counted
_WINDOW = 8192  # pieces; aligning takes time and memory by the square of this
_SETTLED = _WINDOW // 2  # an alignment past here may change once what follows the window is seen
_LINE_END = re.compile(rb"\n")
_RECORD_END = re.compile(rb'\n|\}, ?(?=\{|"[^"]{0,80}": ?\{)|\], ?(?=\[)')  # a comma between two objects or lists
_CLAUSE_END = re.compile(rb"[,;>]|\. |\\n|" + "。|，".encode())
# Playwright and Chrome DevTools number a page's nodes afresh, so that one new node would change every later line.
_REF = re.compile(rb" \[ref=\w+\]|\buid=\d+_\d+ ")
_REFS_WITHIN = 4096  # bytes from the start of a page snapshot


@dataclass
class PieceRun:
    """Pieces that follow each other in one text."""

    start: int
    end: int
    count: int
    first_sizes: list[int]

    def extend(self, following: "PieceRun") -> None:
        self.end = following.end
        self.count += following.count
        self.first_sizes = (self.first_sizes + following.first_sizes)[:MOST_KEPT]


@dataclass
class Hunk:
    removed: PieceRun
    added: PieceRun


@dataclass
class Comparison:
    ignores_refs: bool
    is_by_line: bool = True
    same: int = 0
    removed: int = 0
    added: int = 0
    places: int = 0
    hunks: list[Hunk] = field(default_factory=list)

    @property
    def unit(self) -> str:
        return "line" if self.is_by_line else "piece"

    @property
    def is_rough(self) -> bool:
        """Whether the windows may have slid past pieces that match. Those would be both removed and added."""
        fits_one_window = self.same + max(self.removed, self.added) < _WINDOW
        return not fits_one_window and min(self.removed, self.added) > 0 and self.removed + self.added >= _SETTLED

    def summary(self) -> str:
        counts = "no change"
        if self.places:
            counts = f"{plural(self.added, self.unit)} added and {self.removed:,} removed"
            counts += f" in {plural(self.places, 'place')}, {self.same:,} unchanged"
        if self.is_rough:
            counts += f"; so large a change is aligned roughly, and unchanged {self.unit}s may be among both"
        return counts + ("; refs are not compared and may be new" if self.ignores_refs else "")


def compare(old: Text, new: Text, skip: int = 0, cancelled: threading.Event | None = None) -> Comparison:
    """Count every change, and keep the first ones after `skip` of them."""
    ignores_refs = all(_REF.search(text.read(0, _REFS_WITHIN)) for text in (old, new))
    piece_end = _RECORD_END if old.long_lines or new.long_lines else _LINE_END
    ends = shared_ends(old, new)
    before, after = (_Window(text, piece_end, ends, ignores_refs=ignores_refs) for text in (old, new))
    comparison = Comparison(ignores_refs)
    for hunk in _joined(_hunks(before, after, cancelled)):
        comparison.places += 1
        comparison.removed += hunk.removed.count
        comparison.added += hunk.added.count
        if skip < comparison.places <= skip + MOST_KEPT:
            comparison.hunks.append(hunk)
    comparison.same = after.taken - comparison.added
    comparison.is_by_line = before.taken == old.lines and after.taken == new.lines
    return comparison


class _Window:
    """The next pieces of a text, as hashes."""

    def __init__(self, text: Text, piece_end: re.Pattern[bytes], ends: ListEnds, *, ignores_refs: bool) -> None:
        self.hashes: list[int] = []
        self.taken = 0
        self._sizes: list[int] = []
        self._position = 0
        self._size = text.size
        self._pieces = _pieces(text, piece_end)
        self._bytes_hashed = 0
        self._ends = ends
        self._ignores_refs = ignores_refs

    @property
    def bytes_left(self) -> int:
        return self._size - self._position

    def fill(self) -> None:
        for piece in islice(self._pieces, _WINDOW - len(self.hashes)):
            inner = self._ends.as_inner(piece, self._bytes_hashed, self._size)
            self._bytes_hashed += len(piece)
            compared = _REF.sub(b"", inner) if self._ignores_refs else inner
            self.hashes.append(hash(compared))
            self._sizes.append(len(piece))

    def run(self, first: int, last: int) -> PieceRun:
        """The pieces from `first` up to `last`, which must follow those of the run before."""
        sizes = self._sizes[first:last]
        start = self._position
        self._position += sum(sizes)
        return PieceRun(start, self._position, len(sizes), sizes[:MOST_KEPT])

    def drop(self, count: int) -> None:
        self.taken += len(self.hashes[:count])
        del self.hashes[:count], self._sizes[:count]


def _hunks(old: _Window, new: _Window, cancelled: threading.Event | None) -> Iterator[Hunk]:
    while old.bytes_left or new.bytes_left:
        if cancelled and cancelled.is_set():
            raise LedgerError("Cancelled.")
        old.fill()
        new.fill()
        yield from _settle(old, new)


def _settle(old: _Window, new: _Window) -> Iterator[Hunk]:
    """Align the windows, and move at least one of them on by half."""
    is_last = len(old.hashes) < _WINDOW and len(new.hashes) < _WINDOW
    *matches, _ = Indel.editops(old.hashes, new.hashes).as_matching_blocks()
    old_at = new_at = 0
    for match in matches:
        yield Hunk(old.run(old_at, match.a), new.run(new_at, match.b))
        old_at, new_at = match.a, match.b
        if not is_last and max(old_at, new_at) >= _SETTLED:
            break
        old.run(old_at, old_at + match.size)
        new.run(new_at, new_at + match.size)
        old_at, new_at = old_at + match.size, new_at + match.size

    old_end, new_end = old_at, new_at
    if is_last:
        old_end = new_end = _WINDOW
    elif max(old_at, new_at) < _SETTLED:
        # Nothing more matches within sight. The text with more left is the likelier to hold a long insertion.
        if old.bytes_left > new.bytes_left:
            old_end += _SETTLED
        else:
            new_end += _SETTLED
    yield Hunk(old.run(old_at, old_end), new.run(new_at, new_end))
    old.drop(old_end)
    new.drop(new_end)


def _joined(hunks: Iterator[Hunk]) -> Iterator[Hunk]:
    """Without the empty ones, and with those that a window's edge divided made whole."""
    last = None
    for hunk in hunks:
        if not hunk.removed.count and not hunk.added.count:
            continue
        if last and last.added.end == hunk.added.start:
            last.removed.extend(hunk.removed)
            last.added.extend(hunk.added)
            continue
        if last:
            yield last
        last = hunk
    if last:
        yield last


def _pieces(text: Text, piece_end: re.Pattern[bytes]) -> Iterator[bytes]:
    """Cuts depend on the content alone, so that an insertion moves no later one."""
    rest = b""
    for chunk in text.chunks():
        *whole, rest = _cut_after(piece_end, rest + chunk)
        for piece in whole:
            if len(piece) <= LONGEST_PIECE:
                yield piece
            else:
                yield from _clauses(piece)
        if len(rest) > BLOCK:
            *clauses, rest = _cut_after(_CLAUSE_END, rest)
            yield from clauses
        if len(rest) > BLOCK:  # nothing divides it
            yield rest
            rest = b""
    if len(rest) > LONGEST_PIECE:
        yield from _clauses(rest)
    elif rest:
        yield rest


def _clauses(piece: bytes) -> Iterator[bytes]:
    return filter(None, _cut_after(_CLAUSE_END, piece))


def _cut_after(pattern: re.Pattern[bytes], data: bytes) -> list[bytes]:
    """The last item is what follows the last match, and may be empty."""
    ends = [match.end() for match in pattern.finditer(data)]
    return [data[start:end] for start, end in zip([0, *ends], [*ends, len(data)], strict=True)]
