"""Keep a whole tool result, with all its blocks, within the limits."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.repeats import repeats
from ctxledger.tools.spill.spiller import Chunks, Spiller
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import decode, encode
from ctxledger.tools.text.wording import clip

_CROWD = 200  # more blocks than this, such as one for each row, are streamed as one payload
_MOST_NOTICES = 6
_NOTICE_ROOM = 250  # of characters, bytes or tokens: the shortest notice and its label


class _Part(NamedTuple):
    """Text that the model would read. `place` is its block's index; `structuredContent` comes last."""

    place: int
    label: str
    value: Span
    crowd: bool = False  # the value is the whole list of blocks

    def chunks(self) -> Iterator[bytes]:
        if self.crowd:
            return _crowd_text(self.value, "\n")
        if self.value.kind == b'"':
            return self.value.text()
        return (chunk if chunk.isascii() else encode(chunk.decode("utf-8", "replace")) for chunk in self.value.raw())


def guard_result(result: Span, spiller: Spiller, *, widget: bool = False) -> dict[str, Any] | None:
    """The result to send in place of this one, holding spans of what is kept; None if it may pass."""
    limits = spiller.limits
    if result.kind != b"{" or result.size <= min(limits):
        return None
    fields: dict[str, Any] = result.fields()
    content: Span | None = fields.get("content")
    blocks, parts = _contents(content) if content and content.kind == b"[" else ([], [])
    structured: Span | None = fields.get("structuredContent")
    if structured and (structured.kind == b"n" or widget):
        structured = None
    extra = [_Part(len(blocks), "structuredContent", structured)] if structured else []
    if _text_within(parts + extra, limits) is not None:
        return None
    if structured:
        # Several hosts show it instead of the text, where it would hide the notice.
        del fields["structuredContent"]
        crowd = content if content and content.length > _CROWD else None
        if repeats(
            structured, [partial(_crowd_as_array, crowd)] if crowd else [part.chunks for part in parts], content
        ):
            if _text_within(parts, limits) is not None:
                return fields
            extra = []
    placed: dict[int, Any] = dict(enumerate(blocks))
    for index, text in _shrink(parts, extra, spiller):
        if text is None:
            del placed[index]
        else:
            placed[index] = _text_block(blocks[index] if index < len(blocks) else None, text)
    if parts and parts[0].crowd and placed[0] is None:  # the blocks fit; only structuredContent did not
        return fields | {"content": [*content.items(), *list(placed.values())[len(blocks) :]]}  # type: ignore[union-attr]
    return fields | {"content": list(placed.values())}


def guard_error(error: Span, spiller: Spiller) -> dict[str, Any] | None:
    """A JSON-RPC error with the same code, whose oversized message or data is a notice."""
    if error.kind != b"{":
        return None
    fields: dict[str, Any] = error.fields()
    parts = [_Part(0, name, fields[name]) for name in ("message", "data") if name in fields]
    if _text_within(parts, spiller.limits) is not None:
        return None
    room = spiller.limits.share(1 / len(parts))
    large = [part for part in parts if _text_within([part], room) is None]
    return fields | {part.label: spiller.spill(part.chunks, room, 1 / len(large)) for part in large}


def _contents(content: Span) -> tuple[list[Any], list[_Part]]:
    if content.length > _CROWD:
        media = [block for block in content.values() if _text_of(block) is None]
        return [None, *media], [_Part(0, "", content, crowd=True)]
    blocks = list(content.items())
    return blocks, [part for index, block in enumerate(blocks) if (part := _part(index, block))]


def _text_of(block: Any) -> str | None:
    """What a model would read of one block in a crowd."""
    if isinstance(block, dict) and isinstance(block.get("text"), str):
        return str(block["text"])
    resource = block.get("resource") if isinstance(block, dict) else None
    readable = isinstance(block, dict) and (
        block.get("type") == "resource_link" or (isinstance(resource, dict) and "text" in resource)
    )
    return to_json(block) if readable else None


def _crowd_text(content: Span, separator: str) -> Iterator[bytes]:
    texts = (text for text in map(_text_of, content.values()) if text is not None)
    for number, batch in enumerate(iter(lambda: list(islice(texts, 100)), [])):
        yield encode(separator * (number > 0) + separator.join(batch))


def _crowd_as_array(content: Span) -> Iterator[bytes]:
    return chain([b"["], _crowd_text(content, ","), [b"]"])


def _part(index: int, block: Span) -> _Part | None:
    fields = block.fields() if block.kind == b"{" else {}
    label = ""
    if (resource := fields.get("resource")) and resource.kind == b"{":
        fields = resource.fields()
        label = f"resource {clip(str(fields['uri'].load()), 100)}" if "uri" in fields else "resource"
    text = fields.get("text")
    return _Part(index, label, text) if text and text.kind == b'"' else None


def _text_within(parts: Sequence[_Part], limits: Limits) -> str | None:
    """The parts' text if it fits. Reading stops as soon as it cannot."""
    pieces, size = [], 0
    for part in parts:
        if not part.crowd and part.value.size > 12 * limits.chars + 2:  # no character takes more than 12 bytes of JSON
            return None
        for chunk in part.chunks():
            pieces.append(decode(chunk))
            if (size := size + len(pieces[-1])) > limits.chars:
                return None
    text = "".join(pieces)
    return text if limits.fit(text) else None


def _shrink(parts: list[_Part], extra: list[_Part], spiller: Spiller) -> Iterator[tuple[int, str | None]]:
    """The new text of each block that changes; None for one that is folded into an earlier block's spill."""
    limits = spiller.limits
    most = max(1, min(_MOST_NOTICES, min(limits) // _NOTICE_ROOM))
    aside = limits.lower(16_000).share(0.25)
    # A few large blocks are separate payloads; more are one.
    large = [part for part in parts if part.value.size > aside.chars and not part.crowd]
    if len(large) + len(extra) >= most:
        large = []
    small = [part for part in parts if all(part is not each for each in large)]
    groups = [[part] for part in large]
    for group in filter(None, (small, extra)):
        text = _text_within(group, aside) if most > 1 else None
        if text is None:
            groups.append(group)
            continue
        limits, aside = limits.minus(text), aside.minus(text)
        if group is extra:
            yield extra[0].place, text
    if len(groups) > max(1, min(limits) // 130):
        groups = [[part for group in groups for part in group]]
    for first, *rest in groups:
        label = f"{first.label}: " if first.label and not rest else ""
        room = limits.share(1 / len(groups))
        label = label if min(room.minus(label)) >= 130 else ""
        chunks = _joined([first, *rest]) if rest else first.chunks
        yield first.place, label + spiller.spill(chunks, room.minus(label), 1 / len(groups) - len(label) / 3000)
        yield from ((part.place, None) for part in rest if part not in extra)


def _joined(parts: list[_Part]) -> Chunks:
    def chunks() -> Iterator[bytes]:
        for number, part in enumerate(parts):
            yield encode("\n" * (number > 0) + (f"[{part.label}]\n" if part.label else ""))
            yield from part.chunks()

    return chunks


def _text_block(block: Span | None, text: str) -> dict[str, Any]:
    kept = {name: value for name, value in (block.fields() if block else {}).items() if name != "resource"}
    return kept | {"type": "text", "text": text}
