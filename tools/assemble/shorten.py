"""Make single messages smaller: spill a large result, cut the middle of a long text, remove stale thinking."""

import json
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ctxledger.tools.assemble.archive import Archive
from ctxledger.tools.assemble.message import Message, total_size
from ctxledger.tools.assemble.reading import read_message
from ctxledger.tools.assemble.result import CutAction, Dropped
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens import count_tokens

_LEAST = 20  # tokens left of a text; also about what the mark of a cut takes, so a smaller saving is none
_CHARS_PER_NOTICE_TOKEN = 3  # few enough that a notice within its tokens is within the characters too
_NOTICE_TOKENS = 900  # about the longest notice; a result that has no pointer keeps half as much
_CHARS_PER_ARGUMENT_TOKEN = 2  # a cautious guess, which saves counting the arguments
_FEW_FIELDS = 4  # so many arguments keep their names, however little room there is
_HEAD_TENTHS, _TAIL_TENTHS = 6, 4  # of what is left of a cut text
_SEARCH_PRECISION = 20  # the search for a fitting length stops within a twentieth of it


class ResultLimits(NamedTuple):
    """A tool result over either becomes a notice."""

    tokens: int
    chars: int


class Kept(NamedTuple):
    """What is sent for the message at `place` in the history."""

    place: int
    original: Message
    message: Message
    edits: tuple[Dropped, ...] = ()

    def edited(self, message: Message, action: CutAction, reason: str, pointer: str | None) -> "Kept":
        if message.digest == self.message.digest:
            return self
        saved = self.message.tokens - message.tokens
        edit = Dropped(index=self.place, action=action, reason=reason, tokens=saved, pointer=pointer)
        return self._replace(message=message, edits=(*self.edits, edit))


def with_notices(kept: Kept, limits: ResultLimits, archive: Archive) -> Kept:
    """Each result over the limits becomes its notice."""
    original = kept.original
    if original.goes_to_code:  # the program needs them whole
        return kept
    for number, result in enumerate(original.results):
        if original.result_tokens[number] > limits.tokens or len(result.text) > limits.chars:
            pointer = archive.pointer((original.digest, number), partial(str, result.text))
            tokens = min(limits.tokens, limits.chars // _CHARS_PER_NOTICE_TOKEN)
            replace = partial(_with_notice, kept.message, number, pointer, tokens, archive)
            message = kept.message.memo(("notice", number, pointer, tokens, archive.setting), replace)
            reason = "a tool result over the spill limit or a quarter of the budget"
            kept = kept.edited(message, "spilled", reason, pointer)
    return kept


def _with_notice(message: Message, number: int, pointer: str | None, tokens: int, archive: Archive) -> Message:
    if pointer:
        notice = archive.notice(pointer, tokens)
    else:
        most = min(tokens, _NOTICE_TOKENS) // 2
        notice = _cut_middle(message.results[number].text, message.result_tokens[number], most, None)
    value = message.value()
    message.format.set_result(value, number, notice)
    return read_message(value, message.format)


def without_thinking(kept: Kept, archive: Archive) -> Kept:
    if not kept.message.thinking_tokens:
        return kept
    value, format = kept.message.value(), kept.message.format
    format.remove_thinking(value)
    pointer = archive.message_pointer(kept.original)
    return kept.edited(read_message(value, format), "thinking_removed", "what came before it changed", pointer)


def with_result_as_text(kept: Kept, number: int) -> Kept:
    """For a late result whose call was compacted, since providers reject a result that has no call."""
    value, format = kept.message.value(), kept.message.format
    result = kept.message.results[number]
    format.detach_result(value, number, f"{'Failed' if result.failed else 'Tool'} call {result.id}:\n{result.text}")
    return kept._replace(message=read_message(value, format))


def squeezed(group: Sequence[Kept], room: int, image_tokens: int, archive: Archive) -> list[Kept] | None:
    """The group with its longest texts cut until it fits; None if even that is not enough."""
    if total_size((kept.message for kept in group), image_tokens) <= room:
        return list(group)
    if not group:
        return None
    contents = tuple((kept.original.digest, kept.message.digest) for kept in group)
    search = partial(_longest_that_fits, group, room, image_tokens, archive)
    most = group[0].message.memo(("squeeze", contents, room, image_tokens, archive.setting), search)
    if not most:
        return None
    return [_shortened(kept, most, archive) for kept in group]


def _longest_that_fits(group: Sequence[Kept], room: int, image_tokens: int, archive: Archive) -> int:
    """The most tokens that each text may keep; 0 if no length fits."""

    def fits(most: int) -> bool:
        return total_size((_shortened(kept, most, archive).message for kept in group), image_tokens) <= room

    low, high = _LEAST, room
    while high - low > low // _SEARCH_PRECISION:
        middle = (low + high) // 2
        if fits(middle):
            low = middle
        else:
            high = middle
    return low if fits(low) else 0


def _shortened(kept: Kept, most: int, archive: Archive) -> Kept:
    message = kept.message
    if message.tokens <= most + 2 * _LEAST or message.goes_to_code:
        return kept
    # The pointer is only worth storing if some text is long enough to be cut.
    argument_tokens = [len(call.arguments) // _CHARS_PER_ARGUMENT_TOKEN for call in message.calls]
    attached = message.other_tokens + message.thinking_tokens
    if max([message.text_tokens, attached, *message.result_tokens, *argument_tokens]) <= most + _LEAST:
        return kept
    pointer = archive.message_pointer(kept.original)
    shorter = message.memo(("short", most, pointer), lambda: _cut_texts(message, most, pointer))
    if shorter.tokens >= message.tokens:
        return kept
    return kept.edited(shorter, "shortened", "too long for the budget", pointer)


def _cut_texts(message: Message, most: int, pointer: str | None) -> Message:
    value, format = message.value(), message.format
    for number, size in enumerate(message.result_tokens):
        if size > most + _LEAST:
            format.set_result(value, number, _cut_middle(message.results[number].text, size, most, pointer))
    if message.text_tokens > most + _LEAST:
        format.set_text(value, _cut_middle(message.text, message.text_tokens, most, pointer))
    format.cut_arguments(value, lambda arguments: _cut_arguments(arguments, most, pointer))
    format.cut_attachments(value, lambda text: _cut_if_long(text, most, pointer))
    return read_message(value, format)


def _cut_if_long(text: str, most: int, pointer: str | None) -> str:
    size = count_tokens(text)
    return _cut_middle(text, size, most, pointer) if size > most + _LEAST else text


def _cut_arguments(arguments: str, most: int, pointer: str | None) -> Json | None:
    """A smaller JSON object, or None if the arguments are small already."""
    size = count_tokens(arguments)
    if size <= most + _LEAST:
        return None
    try:
        fields = json.loads(arguments)
        texts = {name: item if isinstance(item, str) else to_json(item) for name, item in fields.items()}
    except (ValueError, AttributeError, RecursionError):  # not a JSON object
        fields, texts = {}, {}
    if not fields or len(fields) > max(most // _LEAST, _FEW_FIELDS):
        return {"shortened": _cut_middle(arguments, size, most, pointer)}
    share = most // len(fields)
    shorter: Json = dict(fields)
    for name, text in texts.items():
        size = count_tokens(text)
        if size > share + _LEAST:
            shorter[name] = _cut_middle(text, size, share, pointer)
    return shorter


def _cut_middle(text: str, size: int, most: int, pointer: str | None) -> str:
    """About `most` of the text's `size` tokens. A text with few tokens and too many characters is halved."""
    keep = len(text) * most // size if size > most else len(text) // 2
    head = text[: keep * _HEAD_TENTHS // 10]
    tail = text[len(text) - keep * _TAIL_TENTHS // 10 :]
    mark = f"… {len(text) - len(head) - len(tail):,} chars cut"
    if pointer:
        mark += f": {pointer}"
    return f"{head}\n[{mark}]\n{tail}"
