"""The record of talk: what the agent last said, what the user answered, and decisions that still hold."""

import re
from collections.abc import Iterator, Sequence

from ctxledger.tools.assemble.compaction.edits import Edit
from ctxledger.tools.assemble.compaction.sections import NoteEntry, NoteSection, quote, quote_ends
from ctxledger.tools.assemble.compaction.statements import RETRACTION, is_answer, subjects
from ctxledger.tools.assemble.message import Message
from ctxledger.tools.text.jsonvalues import to_json

_DECISION = re.compile(
    r"\b(?:(?:I|we)(?:'ve| have)? (?:decided|chose)|decision:|root cause is|going with"
    r"|(?:I|we)(?: will|'ll) (?:go with|keep|switch|stick)|(?:I|we)(?: will|'ll) use .{1,80} (?:instead|rather))"
    r"|决定|采用|改用|根因是",
    re.I,
)
_SENTENCES = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_TERSE_CHARS, _BRIEF_CHARS, _FULL_CHARS = 160, 240, 900
_ANSWER_CHARS = 100
_REMARKS = 3  # of the latest that the agent made while it worked
_LEAST_REMARK_CHARS = 100  # a shorter one only announces its call


def said_section(messages: Sequence[Message], first: int, end: int) -> NoteSection:
    spoken = [(place, each) for place, each in enumerate(messages, first) if each.role == "assistant" and each.text]
    compacted = [(place, each) for place, each in spoken if place < end]
    last_reply = max((place for place, each in spoken if not each.calls), default=-1)
    since = max((place for place, each in compacted if not each.calls), default=-1)
    telling = [(place, each) for place, each in compacted if place > since and len(each.text) >= _LEAST_REMARK_CHARS]
    # The last words count however short they are, and whatever is still in view.
    essential = dict(compacted[-1:] + [(place, each) for place, each in compacted if place == last_reply])
    chosen = essential | dict(reversed(telling[-_REMARKS:]))
    entries = [_said(place, each, last_reply)._replace(essential=place in essential) for place, each in chosen.items()]
    return NoteSection("What I said then (my view at the time):", "remarks", 2, entries, leads=True)


def _said(place: int, message: Message, last_reply: int) -> NoteEntry:
    when = "while working" if message.calls else "last to the user" if place == last_reply else "to the user"
    widths = (_TERSE_CHARS, _BRIEF_CHARS, _FULL_CHARS)
    terse, brief, full = (f"- [{place}] {when}: {quote_ends(message.text, width)}" for width in widths)
    return NoteEntry(place, brief, full, terse=terse)


def decisions_section(messages: Sequence[Message], first: int, end: int, edits: Sequence[Edit]) -> NoteSection:
    """Without a model, a decision is taken to hold only if nothing later might have undone it."""
    undone_before = max((edit.place for edit in edits if edit.verb == "reverted"), default=-1)
    raised_later: set[str] = set()
    retracted = False
    entries = []
    for number in reversed(range(len(messages))):
        place, message = first + number, messages[number]
        if message.role == "assistant":
            for sentence in _decisions(message):
                about = subjects(_DECISION.sub("", sentence))
                if undone_before < place < end and not retracted and raised_later.isdisjoint(about):
                    entries.append(NoteEntry(place, f"- [{place}] I said {quote(sentence, _BRIEF_CHARS)}"))
                raised_later |= about
        elif message.text:
            before = messages[number - 1]
            if number and place <= end and before.role == "assistant" and is_answer(message.text, before.text):
                entries.append(_answer(place, message.text, before.text, retracted=retracted))
            retracted = retracted or _retracts(message)
            raised_later |= _subjects(message)
    return NoteSection("Decisions and answers:", "decisions", 1.5, entries)


def _answer(place: int, answer: str, question: str, *, retracted: bool) -> NoteEntry:
    question = " ".join(question.split())
    if len(question) > _BRIEF_CHARS:
        question = f"…{question[-_BRIEF_CHARS:]}"
    caution = " (the user's later words may change this)" if retracted else ""
    return NoteEntry(
        place, f"- [{place}] The user said {quote(answer, _ANSWER_CHARS)} to: {to_json(question)}{caution}"
    )


def _decisions(message: Message) -> Iterator[str]:
    """The last first."""

    def find() -> list[str]:
        sentences = _SENTENCES.split(message.text) if _DECISION.search(message.text) else []
        return [each for each in sentences if _DECISION.search(each) and not each.endswith(("?", "？"))]

    return reversed(message.memo("decisions", find))


def _retracts(message: Message) -> bool:
    return message.memo("retracts", lambda: bool(RETRACTION.search(message.text)))


def _subjects(message: Message) -> frozenset[str]:
    return message.memo("subjects", lambda: subjects(message.text))
