"""When to compact and where to cut. The past is replayed step by step, so a cut stays where it was first made."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

from ctxledger.policies.model import AssemblePolicy
from ctxledger.tools.assemble.compaction.pins import PINS_OVERHEAD

_TASK_SHARE = 0.6  # of the room; a longer task is shortened
_LONE_TASK_SHARE = 0.9  # while nothing has followed it
_NOTE_FLOOR = 45  # tokens for the shortest note and the turn after it
_NOTE_BASE, _NOTE_GROWTH = 500, 0.06  # a note grows with what it stands for, up to its cap
_LONGEST_NOTE = 4000  # tokens; it is paid for on every call, however large the window
_RECENT_SHARE = 0.25  # of the room; the policy's `keep_steps` are kept while they fit this
_SQUEEZED_SHARE = 0.8  # of what is free; steps that must be shortened leave the rest for those that follow


class Cut(NamedTuple):
    """The last compaction. Messages from the task's end to `start` are compacted; it took place at `point`."""

    start: int
    point: int = 0
    room: int = 0  # the tokens that history had then


class Caps(NamedTuple):
    """The most tokens that each part of a compacted history may take."""

    task: int
    pins: int
    note: int
    recent: int


class Planner:
    def __init__(
        self,
        policy: AssemblePolicy,
        sizes: Sequence[int],
        pinnable: Sequence[int],
        task: range,
        ends: Sequence[int],
        can_squeeze: Callable[[range, int], bool],
    ) -> None:
        """`sizes` and `pinnable` have each message's tokens, to send and to pin; `ends` the index after each step."""
        self._policy = policy
        self._task = task
        self._ends = ends
        self._can_squeeze = can_squeeze
        self._sums = list(accumulate(sizes, initial=0))
        self._pinnable = list(accumulate(pinnable, initial=0))

    def caps(self, cut: Cut) -> Caps:
        """Only caps decide later cuts, never the size that a note turned out to have."""
        task = self._task_cap(cut)
        rest = cut.room - task
        pins = note = 0
        if cut.start > self._task.stop:
            needed = _NOTE_BASE + _NOTE_GROWTH * self._size(self._task.stop, cut.start)
            note = max(int(min(rest * self._policy.digest, needed, _LONGEST_NOTE)), _NOTE_FLOOR)
            words = self._pinnable[cut.start] - self._pinnable[self._task.stop]
            if words:
                pins = max(min(int(rest * self._policy.pins), words + PINS_OVERHEAD, rest - note), 0)
        free = max(rest - pins - note, 0)
        recent = self._size(cut.start, cut.point)
        if recent > free:
            recent = int(free * _SQUEEZED_SHARE)
        return Caps(task, pins, note, recent)

    def advance(self, cut: Cut, after: int, room: int, held: dict[int, int], phases: Collection[int]) -> Cut:
        """Replay the steps that end past `after`. `held` has the tokens of injected text that must stay, by place."""
        # The last step is always replayed, since the room may have shrunk.
        first_step = min(bisect_right(self._ends, after), len(self._ends) - 1)
        by_phase = self._policy.trigger == "phase"
        base = self._base(cut)
        for end in self._ends[first_step:]:
            added = self._size(max(cut.point, self._task.start), end)
            if held:
                added += sum(tokens for place, tokens in held.items() if cut.point <= place < end)
            if by_phase and self._starts_phase(cut, end, phases):
                cut = self._compact_for_phase(cut, end, room)
                base = self._base(cut)
                due = base + added > room
            else:
                due = self._is_due(cut, end, base, added, room)
            if due:
                cut = self._compact(cut, end, room)
                base = self._base(cut)
        return cut

    def _task_cap(self, cut: Cut) -> int:
        share = _TASK_SHARE if cut.point > self._task.stop else _LONE_TASK_SHARE
        cap = min(self._size(self._task.start, self._task.stop), int(cut.room * share))
        if cut.start == self._task.stop:  # there is no note to leave room for
            return cap
        return min(cap, max(cut.room - _NOTE_FLOOR, 0))

    def _size(self, start: int, end: int) -> int:
        return self._sums[end] - self._sums[start]

    def _base(self, cut: Cut) -> int:
        """What history took straight after a compaction."""
        return sum(self.caps(cut)) if cut.point else 0

    def _fits(self, cut: Cut) -> bool:
        """Whether the steps that it keeps need no shortening."""
        return self.caps(cut).recent == self._size(cut.start, cut.point)

    def _is_due(self, cut: Cut, end: int, base: int, added: int, room: int) -> bool:
        policy = self._policy
        if policy.trigger == "incremental" and added > policy.increment:
            return True
        if end > cut.point:
            return base + added > room * policy.threshold
        return base + added > room

    def _step_start(self, end: int) -> int:
        return self._ends[max(bisect_left(self._ends, end) - 1, 0)]

    def _starts_phase(self, cut: Cut, end: int, phases: Collection[int]) -> bool:
        """Whether a phase starts in the step that ends at `end`, and has not been compacted for."""
        start = max(self._step_start(end), cut.start + 1)
        return end > cut.point and any(start <= place < end for place in phases)

    def _compact_for_phase(self, cut: Cut, end: int, room: int) -> Cut:
        """Keep only the step that opens the phase."""
        at_phase = Cut(self._step_start(end), end, room)
        return at_phase if self._fits(at_phase) else self._compact(cut, end, room)

    def _compact(self, cut: Cut, end: int, room: int) -> Cut:
        """Keep as many of the last steps as the policy allows; else the last one, shortened; else none."""
        policy = self._policy
        starts = self._ends[bisect_left(self._ends, cut.start) : bisect_left(self._ends, end)] or [min(cut.start, end)]
        between_compactions = min(room, policy.increment) if policy.trigger == "incremental" else room
        small = policy.keep * between_compactions
        # Sizes fall as the start moves on, so the starts that keep too much are passed over in one search.
        most = max(small, room * _RECENT_SHARE)
        first = bisect_left(starts, -most, key=lambda start: -self._size(start, end))
        for number, start in enumerate(starts[first:], first):
            size = self._size(start, end)
            is_small = size <= small
            is_recent = len(starts) - number <= policy.keep_steps and size <= room * _RECENT_SHARE
            if (is_small or is_recent) and self._fits(Cut(start, end, room)):
                return Cut(start, end, room)
        last = Cut(starts[-1], end, room)
        if self._can_squeeze(range(last.start, end), self.caps(last).recent):
            return last
        return Cut(end, end, room)
