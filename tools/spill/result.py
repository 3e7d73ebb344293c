"""Keep a whole tool result, with all its blocks, within the limits."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.beside import keep_caveat
from ctxledger.tools.spill.calls import note_call
from ctxledger.tools.spill.midsize import MidSizedResult
from ctxledger.tools.spill.notice.compose import MAX_CHARS
from ctxledger.tools.spill.paging import group_pages
from ctxledger.tools.spill.parts import (
    ResultContent,
    ResultPart,
    joined_chunks,
    new_blocks,
    read_content,
    text_block,
    text_within,
)
from ctxledger.tools.spill.repeats import repeats_text
from ctxledger.tools.spill.spiller import OnStored, Spiller
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import Json

_MOST_NOTICES = 6
# Room for one notice, in characters, bytes or tokens.
_LABELLED_NOTICE_ROOM = 250
_BARE_NOTICE_ROOM = 130
# Short parts stay beside the notices if together they take at most this share of the limits, and this many characters.
_KEPT_SHARE = 0.25
_MOST_KEPT_CHARS = 4000


class _Plan(NamedTuple):
    groups: list[list[ResultPart]]  # each becomes one spill; parts in no group stay
    room: Limits  # for all the notices together
    structured_text: str | None  # `structuredContent`, if it is short enough to become a text block


class _NewTexts(NamedTuple):
    by_place: dict[int, str | None]  # of each place that changes; None for a part that is folded into another's spill
    changes: list[str]  # for each spill that differs from the one that the same call made last, how much


def guard_result(
    result: Span, spiller: Spiller, arguments: Json | None, *, widget: bool = False, only_to_save: bool = False
) -> dict[str, Any] | None:
    """The result to send in place of this one, holding spans of what is kept; None if it may pass.

    `arguments` are the call's, or None if they are not known.
    For a tool with a `widget`, `structuredContent` goes to the widget and not to the model, so it is left alone.
    With `only_to_save`, mid-sized blocks that cannot be repacked pass without a pointer.
    """
    limits = spiller.limits
    if result.kind != b"{":
        return None
    fields: dict[str, Any] = result.fields()
    content = read_content(fields.get("content"))
    structured = None if widget else _structured_part(fields, content)
    if _fit([*content.parts, structured] if structured else content.parts, limits):
        if widget or not spiller.caller.gets_pointers(spiller.origin.tool):
            return None
        return MidSizedResult(spiller, arguments, only_to_save=only_to_save).with_pointers(fields, content, structured)
    if structured:
        # Several hosts show it instead of the text, where it would hide the notice.
        del fields["structuredContent"]
        if repeats_text(structured.value, content.texts(), content.span):
            if _fit(content.parts, limits):
                return fields
            structured = None
    texts = _new_texts(content.parts, structured, spiller, arguments)
    changes = [text_block(change, None) for change in texts.changes]
    return fields | {"content": new_blocks(content, texts.by_place, text_block) + changes}


def guard_resource(result: Span, spiller: Spiller, uri: str) -> dict[str, Any] | None:
    """As `guard_result`, for the contents of a resource."""
    fields: dict[str, Any] = result.fields()
    content = read_content(fields.get("contents"))
    if _fit(content.parts, spiller.limits):
        return None
    texts = _new_texts(content.parts, None, spiller, {"uri": uri})
    return fields | {"contents": new_blocks(content, texts.by_place, partial(_resource_text, uri))}


def guard_texts(holder: Span, names: Iterable[str], spiller: Spiller) -> dict[str, Any] | None:
    """An object, such as a JSON-RPC error, in which each of these fields that is oversized is a notice."""
    fields: dict[str, Any] = holder.fields()
    parts = [ResultPart(0, name, fields[name]) for name in names if name in fields]
    if _fit(parts, spiller.limits):
        return None
    room = spiller.limits.share(1 / len(parts))
    large = [part for part in parts if not _fit([part], room)]
    return fields | {part.label: spiller.spill(part.chunks, room, 1 / len(large)) for part in large}


def _fit(parts: list[ResultPart], limits: Limits) -> bool:
    return text_within(parts, limits) is not None


def _structured_part(fields: dict[str, Span], content: ResultContent) -> ResultPart | None:
    value = fields.get("structuredContent")
    if value is None or value.kind == b"n":  # null
        return None
    return ResultPart(len(content.blocks), "structuredContent", value)


def _new_texts(
    parts: list[ResultPart], structured: ResultPart | None, spiller: Spiller, arguments: Json | None
) -> _NewTexts:
    plan = _plan(parts, structured, spiller)
    every_part = [*parts, structured] if structured else parts
    texts: dict[int, str | None] = {}
    changes: list[str] = []

    def on_stored(group: list[ResultPart], spill: Spill) -> None:
        places = {part.place for part in group}
        beside = [part for part in every_part if part.place not in places and not part.is_link]
        keep_caveat(spill, beside, spiller.caller)
        if arguments is not None:
            changes.append(note_call(spill, spiller, arguments, plan.groups.index(group)))

    if structured and plan.structured_text is not None:
        texts[structured.place] = plan.structured_text
    for group in plan.groups:
        texts[group[0].place] = _spill_group(group, spiller, plan.room, 1 / len(plan.groups), partial(on_stored, group))
        for part in group[1:]:
            texts[part.place] = None
    room_left = plan.room.minus("".join(texts[group[0].place] or "" for group in plan.groups))
    if not room_left.fit("".join(changes)):
        changes.clear()
    return _NewTexts(texts, [change for change in changes if change])


def _plan(parts: list[ResultPart], structured: ResultPart | None, spiller: Spiller) -> _Plan:
    """A few large blocks each get a spill, which pages of one table share.

    The other blocks, and then `structuredContent`, stay or get one.
    """
    limits = spiller.limits
    most_notices = min(_MOST_NOTICES, min(limits) // _LABELLED_NOTICE_ROOM)
    may_keep = most_notices > 1  # otherwise the one notice needs all the room
    kept_room = limits.share(_KEPT_SHARE).lower(_MOST_KEPT_CHARS)
    most_large = most_notices - 1  # one notice is for the other blocks
    if structured:
        most_large -= 1
    large, others = _split_off_large(parts, kept_room.chars, most_large)

    groups = group_pages(large, others, spiller.caller.scratch_folder)
    grouped = {part.place for group in groups for part in group}
    others = [part for part in others if part.place not in grouped]
    room = limits
    others_text = text_within(others, kept_room) if may_keep else None
    if others_text is not None:
        room, kept_room = room.minus(others_text), kept_room.minus(others_text)
    elif others:
        groups.append(others)

    structured_text = text_within([structured], kept_room) if structured and may_keep else None
    if structured_text is not None:
        room = room.minus(structured_text)
    elif structured:
        groups.append([structured])
    return _Plan(_merged_if_cramped(groups, room), room, structured_text)


def _split_off_large(parts: list[ResultPart], size: int, most: int) -> tuple[list[ResultPart], list[ResultPart]]:
    """The parts over `size`, and the others. More than `most` large ones are taken for pieces of one text."""
    large, others = [], []
    for part in parts:
        if part.value.size > size and not part.is_crowd:
            large.append(part)
        else:
            others.append(part)
    if len(large) > most:
        return [], parts
    return large, others


def _merged_if_cramped(groups: list[list[ResultPart]], room: Limits) -> list[list[ResultPart]]:
    if len(groups) > max(1, min(room) // _BARE_NOTICE_ROOM):
        return [[part for group in groups for part in group]]
    return groups


def _spill_group(group: list[ResultPart], spiller: Spiller, room: Limits, share: float, on_stored: OnStored) -> str:
    """The notice of one group, in its share of the room. A lone part's label goes before it if there is space."""
    room = room.share(share)
    if len(group) > 1:
        return spiller.spill(partial(joined_chunks, group), room, share, on_stored)
    (part,) = group
    label = f"{part.label}: "
    if not part.label or min(room.minus(label)) < _BARE_NOTICE_ROOM:
        label = ""
    return label + spiller.spill(part.chunks, room.minus(label), share - len(label) / MAX_CHARS, on_stored)


def _resource_text(uri: str, text: str, replaced: Span | None) -> dict[str, Any]:
    kept = replaced.fields() if replaced else {}
    kept.pop("blob", None)
    return {"uri": uri, **kept, "mimeType": "text/plain", "text": text}
