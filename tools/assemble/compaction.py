"""Carry out a cut: the task, the pins and the note that stand for what is gone, then the recent messages."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from ctxledger.tools.assemble import pins
from ctxledger.tools.assemble.archive import Archive, transcripts
from ctxledger.tools.assemble.message import FRAMING, Message, read
from ctxledger.tools.assemble.note import write_note
from ctxledger.tools.assemble.plan import Caps, Cut, Planner
from ctxledger.tools.assemble.shorten import Kept, guarded, is_oversized, squeezed
from ctxledger.tools.assemble.state import history_hash
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonvalues import Json

_RESUME = {"role": "user", "content": "Continue."}
_GREETINGS = 5
_RESUME_TOKENS = 2 * FRAMING + 4


class Frozen(NamedTuple):
    pins: list[Message]
    note: list[Message]
    dropped: list[Json]
    overflow: int = 0


class Compactor:
    def __init__(self, messages: list[Message], first: int, ends: list[int], budget: int, caller: Caller) -> None:
        """`first` is the index after the leading system messages."""
        policy, spill = caller.policy.assemble, caller.policy.spill
        self.messages, self.archive, self._images = messages, Archive(caller), int(policy.image_tokens)
        self._result_limits = max(min(budget // 4, spill.max_tokens), 100), int(spill.max_chars)
        self.task = _task(messages, first)
        sizes = [self._guarded_size(index, message) for index, message in enumerate(messages)]
        pinnable = list(map(pins.room_for, messages))
        self.planner = Planner(policy, sizes, pinnable, self.task, ends, lambda *span: self.keep(*span) is not None)

    def _guarded_size(self, index: int, message: Message) -> int:
        if message.tokens <= self._result_limits[0] and len(message.data) <= self._result_limits[1]:
            return message.tokens + message.images * self._images
        # Remembered, so that a result that was compacted long ago costs no look-up in the store.
        key = ("size", self._result_limits, self._images)
        return message.memo(key, lambda: self._kept(index).message.size(self._images))

    def _kept(self, index: int) -> Kept:
        kept = Kept(index, self.messages[index], self.messages[index])
        return (
            guarded(kept, *self._result_limits, self.archive)
            if is_oversized(kept.message, *self._result_limits)
            else kept
        )

    def keep(self, span: range, room: int | None = None) -> list[Kept] | None:
        group = [self._kept(index) for index in span]
        return group if room is None else squeezed(group, room, self._images, self.archive)

    def frozen(self, cut: Cut, caps: Caps, task_kept: bool) -> Frozen:
        first = self.task.stop if task_kept else self.task.start
        gone = self.messages[first : cut.start]
        if not gone:
            return Frozen([], [], [])
        pointer = self.archive.pointer((first, history_hash(gone)), lambda: transcripts(gone, first))
        task = self.messages[self.task.start : first]
        return _freeze(tuple(task), tuple(gone), tuple(self.messages[cut.start : cut.point]), first, caps, pointer)


def _task(messages: list[Message], first: int) -> range:
    """The user's opening messages, with any greetings that come before them."""
    opening = takewhile(lambda n: not messages[n].calls, range(first, min(first + _GREETINGS, len(messages))))
    start = next((n for n in opening if pins.speaks(messages[n])), first)
    return range(first, next((n for n in range(start, len(messages)) if messages[n].role != "user"), len(messages)))


@lru_cache(16)
def _freeze(
    task: Sequence[Message],
    gone: Sequence[Message],
    recent: Sequence[Message],
    first: int,
    caps: Caps,
    pointer: str | None,
) -> Frozen:
    spoken = [index for index, message in enumerate(gone, first) if pins.speaks(message) and message.role == "user"]
    requests = set() if any(map(pins.speaks, task)) else set(spoken[:1])
    requests |= set() if any(map(pins.speaks, recent)) else set(spoken[-1:])
    pinned = pins.pin(gone, first, requests, caps.pins, pointer)
    # Cut results are not in view, so their names still need citing.
    visible = [message for message in (*task, *recent) if message.tokens <= caps.task + caps.recent]
    note = write_note(gone, first, visible, caps.digest - _RESUME_TOKENS, pointer)
    # The note is the assistant's, so that what tools returned never speaks with the user's voice.
    turns = [{"role": "assistant", "content": note}] + [_RESUME] * (not recent or recent[0].role == "assistant")
    dropped = []
    for index, message in enumerate(gone, first):
        action, reason = "digested", "compacted into the note"
        if index in pinned.whole and not (message.results or message.images):
            action, reason = "pinned", "moved word for word to the pins"
        elif index in pinned.repeats and not message.results:
            action, reason = "dropped", "repeated later"
        elif not (message.calls or message.results or message.images) and pins.is_filler(message.text):
            approves = index > first and pins.is_answer(message.text, gone[index - first - 1].text)
            action, reason = ("digested", "an approval") if approves else ("dropped", "a greeting or acknowledgement")
        dropped.append(
            {"index": index, "action": action, "reason": reason, "tokens": message.tokens, "pointer": pointer}
        )
    rules = [read({"role": "user", "content": pinned.text})] if pinned.text else []
    return Frozen(rules, [read(turn) for turn in turns], dropped, pinned.overflow)
