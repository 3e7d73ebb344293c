"""Make single messages smaller: spill a large result, cut the middle of a long text, remove stale thinking."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from ctxledger.tools.assemble.archive import Archive, transcript
from ctxledger.tools.assemble.message import THINKING, Message, blocks_of, holders, read, set_text
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.tokens import count_tokens

_LEAST = 20  # tokens left of a text


class Edit(NamedTuple):
    action: str
    reason: str
    tokens: int
    pointer: str | None


class Kept(NamedTuple):
    """What is sent for the message at `place` in the history."""

    place: int
    original: Message
    message: Message
    edits: tuple[Edit, ...] = ()

    def edited(self, message: Message, action: str, reason: str, pointer: str | None) -> "Kept":
        edit = Edit(action, reason, self.message.tokens - message.tokens, pointer)
        return self if message is self.message else self._replace(message=message, edits=(*self.edits, edit))

    def pointer(self, archive: Archive) -> str | None:
        return archive.pointer(self.original.digest, lambda: transcript(self.original))


def is_oversized(message: Message, tokens: int, chars: int) -> bool:
    return any(
        size > tokens or len(result.text) > chars
        for result, size in zip(message.results, message.result_tokens, strict=True)
    )


def guarded(kept: Kept, tokens: int, chars: int, archive: Archive) -> Kept:
    """Each result over the limits becomes its notice."""
    for number, (result, size) in enumerate(zip(kept.original.results, kept.original.result_tokens, strict=True)):
        if size > tokens or len(result.text) > chars:
            pointer = archive.pointer((kept.original.digest, number), partial(str, result.text))
            message = _with_notice(kept.message, number, pointer, min(tokens, chars // 3), archive)
            kept = kept.edited(
                message, "spilled", "a tool result over the spill limit or a quarter of the budget", pointer
            )
    return kept


def _with_notice(message: Message, number: int, pointer: str | None, tokens: int, archive: Archive) -> Message:
    def replace() -> Message:
        value, text = message.value(), message.results[number].text
        notice = (
            archive.notice(pointer, tokens)
            if pointer
            else _middle_cut(text, message.result_tokens[number], min(tokens, 900) // 2, None)
        )
        set_text(list(holders(value))[number], notice)
        return read(value)

    return message.memo(("notice", number, pointer, tokens), replace)


def without_thinking(kept: Kept, reason: str, archive: Archive) -> Kept:
    if not kept.message.thinking:
        return kept
    value = kept.message.value()
    value["content"] = [block for block in value["content"] if block.get("type") not in THINKING]
    return kept.edited(read(value), "thinking_removed", reason, kept.pointer(archive))


def squeezed(group: Sequence[Kept], room: int, image_tokens: int, archive: Archive) -> list[Kept] | None:
    """The group with its longest texts cut until it fits; None if even that is not enough."""

    def at(most: int) -> list[Kept]:
        return [_shortened(kept, most, archive) for kept in group]

    def fits(most: int) -> bool:
        return sum(kept.message.size(image_tokens) for kept in at(most)) <= room

    def search() -> int:
        low, high = _LEAST, room
        while high - low > low // 20:
            middle = (low + high) // 2
            low, high = (middle, high) if fits(middle) else (low, middle)
        return low if fits(low) else 0

    if sum(kept.message.size(image_tokens) for kept in group) <= room:
        return list(group)
    key = ("squeeze", room, image_tokens, bool(archive.problem), *(kept.message.digest for kept in group))
    most = group[0].message.memo(key, search) if group else 0
    return at(most) if most else None


def _shortened(kept: Kept, most: int, archive: Archive) -> Kept:
    message = kept.message
    if message.tokens <= most + 2 * _LEAST:
        return kept
    # The marker's pointer is only worth storing if some text is long enough to be cut.
    longest = max(message.text_tokens, *message.result_tokens, *(len(call.arguments) // 2 for call in message.calls), 0)
    if longest <= most + _LEAST:
        return kept
    pointer = kept.pointer(archive)
    shorter = message.memo(("short", most, pointer), lambda: _cut_texts(message, most, pointer))
    return (
        kept.edited(shorter, "shortened", "too long for the budget", pointer)
        if shorter.tokens < message.tokens
        else kept
    )


def _cut_texts(message: Message, most: int, pointer: str | None) -> Message:
    value = message.value()
    for holder, result, size in zip(holders(value), message.results, message.result_tokens, strict=False):
        if size > most + _LEAST:
            set_text(holder, _middle_cut(result.text, size, most, pointer))
    if message.text_tokens > most + _LEAST:
        set_text(value, _middle_cut(message.text, message.text_tokens, most, pointer))
    for block in blocks_of(value.get("content")):
        if block.get("type") == "tool_use":
            block["input"] = _cut_arguments(to_json(block.get("input", {})), most, pointer) or block.get("input", {})
    for call, parsed in zip(value.get("tool_calls") or (), message.calls, strict=False):
        if "function" in call and (shorter := _cut_arguments(parsed.arguments, most, pointer)):
            call["function"]["arguments"] = to_json(shorter)
    return read(value)


def _cut_arguments(text: str, most: int, pointer: str | None) -> Any:
    """A smaller JSON object, or None if the arguments are small already."""
    if (size := count_tokens(text)) <= most + _LEAST:
        return None
    try:
        fields = {
            key: item if isinstance(item, str) else (item, to_json(item)) for key, item in json.loads(text).items()
        }
    except (ValueError, AttributeError, RecursionError):
        fields = {}
    if not 0 < len(fields) <= max(most // _LEAST, 4):
        return {"shortened": _middle_cut(text, size, most, pointer)}
    shorter, share = {}, most // len(fields)
    for key, field in fields.items():
        item, written = (field, field) if isinstance(field, str) else field
        shorter[key] = (
            item if (size := count_tokens(written)) <= share + _LEAST else _middle_cut(written, size, share, pointer)
        )
    return shorter


def _middle_cut(text: str, size: int, most: int, pointer: str | None) -> str:
    keep = min(len(text) * most // size, len(text) // 2 if size <= most else len(text))
    head, tail = text[: keep * 6 // 10], text[len(text) - keep * 4 // 10 :]
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} chars cut{f': {pointer}' if pointer else ''}]\n{tail}"
