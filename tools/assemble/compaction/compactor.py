"""Carry out a cut: the task, the pins and the note that stand for what is gone, then the recent messages."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ctxledger.policies.model import Policy
from ctxledger.tools.assemble.archive import Archive, transcripts
from ctxledger.tools.assemble.compaction import pins
from ctxledger.tools.assemble.compaction.effects import ReadOnlyHints
from ctxledger.tools.assemble.compaction.note import write_note
from ctxledger.tools.assemble.compaction.plan import Caps, Cut, Planner
from ctxledger.tools.assemble.compaction.statements import is_answer, is_filler
from ctxledger.tools.assemble.message import FRAMING, Message, history_hash
from ctxledger.tools.assemble.reading import plain_message
from ctxledger.tools.assemble.result import CutAction, Dropped
from ctxledger.tools.assemble.shorten import Kept, ResultLimits, squeezed, with_notices

_GREETINGS = 5  # the task is looked for in so many opening messages
_RESUME = "Continue."  # the user's turn after the note, where the next message is not the user's
_RESUME_TOKENS = 2 * FRAMING + 4  # that turn, and the note's own framing
_RESULT_SHARE = 0.25  # of the budget; a larger tool result is a notice from the start
_LEAST_RESULT_TOKENS = 100  # the shortest notice must fit
_CONVERSATIONS = 16  # whose last compaction is remembered


class Frozen(NamedTuple):
    """What stands for the compacted messages."""

    pins: Sequence[Message] = ()
    note: Sequence[Message] = ()
    dropped: Sequence[Dropped] = ()
    overflow: int = 0  # how many of the user's statements did not fit the pins


class FittedHistory(NamedTuple):
    task: list[Kept]
    frozen: Frozen
    recent: list[Kept]


class Compactor:
    def __init__(
        self,
        messages: list[Message],
        first: int,
        ends: list[int],
        budget: int,
        policy: Policy,
        archive: Archive,
        hints: ReadOnlyHints,
    ) -> None:
        """`first` is the index after the leading system messages, and `ends` has the index after each step."""
        self._messages = messages
        self._archive = archive
        self._hints = hints
        self._image_tokens = int(policy.assemble.image_tokens)
        result_tokens = min(int(budget * _RESULT_SHARE), policy.spill.max_tokens)
        self._limits = ResultLimits(max(result_tokens, _LEAST_RESULT_TOKENS), int(policy.spill.max_chars))
        self.task = _find_task(messages, first)
        pinnable = list(map(pins.room_for, messages))
        self.planner = Planner(policy.assemble, self._sizes(), pinnable, self.task, ends, self._can_squeeze)

    def fit(self, cut: Cut, summary: str) -> FittedHistory:
        caps = self.planner.caps(cut)
        task = self._squeeze(self.task, caps.task) if cut.point else self._keep(self.task)
        # A task that cannot be made to fit is compacted with the rest.
        frozen = self._frozen(self.task.start if task is None else self.task.stop, cut, caps, summary)
        point = max(cut.point, cut.start)
        before_point = self._squeeze(range(cut.start, point), caps.recent) or []
        since_point = self._keep(range(point, len(self._messages)))
        return FittedHistory(task or [], frozen, before_point + since_point)

    def _sizes(self) -> list[int]:
        """Of each message, once its oversized results are notices."""
        most_tokens, most_chars = self._limits
        sizes = []
        for index, message in enumerate(self._messages):
            if message.tokens > most_tokens or len(message.data) > most_chars:
                sizes.append(self._size_with_notices(index))
            else:
                sizes.append(message.size(self._image_tokens))
        return sizes

    def _size_with_notices(self, index: int) -> int:
        """Remembered, so that a result that was compacted long ago costs no look-up in the store."""
        key = ("size", self._limits, self._image_tokens, self._archive.setting)
        return self._messages[index].memo(key, lambda: self._kept(index).message.size(self._image_tokens))

    def _kept(self, index: int) -> Kept:
        message = self._messages[index]
        return with_notices(Kept(index, message, message), self._limits, self._archive)

    def _keep(self, span: range) -> list[Kept]:
        return [self._kept(index) for index in span]

    def _squeeze(self, span: range, room: int) -> list[Kept] | None:
        return squeezed(self._keep(span), room, self._image_tokens, self._archive)

    def _can_squeeze(self, span: range, room: int) -> bool:
        return self._squeeze(span, room) is not None

    def _frozen(self, first: int, cut: Cut, caps: Caps, summary: str) -> Frozen:
        gone = tuple(self._messages[first : cut.start])
        if not gone:
            return Frozen()
        pointer = self._archive.pointer((gone[0].format, first, history_hash(gone)), lambda: transcripts(gone, first))
        task = tuple(self._messages[self.task.start : first])
        recent = tuple(self._messages[cut.start : cut.point])
        return _freeze(task, gone, recent, first, caps, pointer, self._hints, summary)


def _find_task(messages: list[Message], first: int) -> range:
    """The user's opening messages, with any greetings that come before them."""
    end = first
    for index, message in enumerate(messages[first : first + _GREETINGS], first):
        if message.calls:
            break
        if pins.speaks(message):
            end = index
            break
    while end < len(messages) and messages[end].role == "user":
        end += 1
    return range(first, end)


@lru_cache(_CONVERSATIONS)
def _freeze(
    task: Sequence[Message],
    gone: Sequence[Message],
    recent: Sequence[Message],
    first: int,
    caps: Caps,
    pointer: str | None,
    hints: ReadOnlyHints,
    summary: str,
) -> Frozen:
    """`gone` are the compacted messages, from the index `first` on."""
    format = gone[0].format
    pinned = pins.pin(gone, first, pins.requests_out_of_view(task, gone, recent, first), caps.pins, pointer)
    pin_messages = [plain_message("user", pinned.text, format)] if pinned.text else []

    tokens = caps.note - _RESUME_TOKENS
    note = write_note(
        gone, tokens, first=first, task=task, recent=recent, pointer=pointer, hints=hints, summary=summary
    )
    # The note is the assistant's, so that what tools returned never speaks with the user's voice.
    note_messages = [plain_message("assistant", note, format)]
    if not recent or recent[0].role == "assistant":
        note_messages.append(plain_message("user", _RESUME, format))

    dropped = []
    previous_text = ""
    for index, message in enumerate(gone, first):
        action, reason = _fate(index, message, previous_text, pinned)
        dropped.append(Dropped(index=index, action=action, reason=reason, tokens=message.tokens, pointer=pointer))
        previous_text = message.text
    return Frozen(pin_messages, note_messages, dropped, pinned.overflow)


def _fate(index: int, message: Message, previous_text: str, pinned: pins.Pinned) -> tuple[CutAction, str]:
    """What became of a compacted message, and why."""
    only_words = not (message.results or message.images)
    if index in pinned.whole and only_words:
        return "pinned", "moved word for word to the pins"
    if index in pinned.repeats and not message.results:
        return "dropped", "repeated later"
    if only_words and not message.calls and is_filler(message.text):
        if is_answer(message.text, previous_text):
            return "digested", "an approval"
        return "dropped", "a greeting or acknowledgement"
    return "digested", "compacted into the note"
