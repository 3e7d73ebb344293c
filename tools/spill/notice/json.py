"""JSON and JSON Lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import stringzilla

from ctxledger.tools.spill.formats.column_types import choose, misfit_in
from ctxledger.tools.spill.formats.detection import JsonLayout
from ctxledger.tools.spill.notice.shape import DETAIL, Shape, one_line, some
from ctxledger.tools.spill.notice.table import sql_call
from ctxledger.tools.storage.blocks import BLOCK, Spill, count
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import decode
from ctxledger.tools.text.wording import call, clip

WALK_UP_TO = 4_000_000
_LOAD_UP_TO = 32 * 1024
_ITEMS = 20
_KEYS = 150
_COUNT_UP_TO = 1_000_000
_NAMES = {int: "int", float: "float", bool: "bool", type(None): "null"}


class _Sampled(list[Any]):
    """The first items of an array of `length`."""

    length = 0


def json_shape(spill: Spill, layout: JsonLayout, width: int) -> Shape:
    if layout.sequence:
        values = [_sample(span, 1) for span in islice(_sequence(layout), _ITEMS)]
        kind, calls = f"JSON Lines, {_sequence_length(spill, layout)} rows", [sql_call(spill)]
        tail = spill.read(max(layout.end - BLOCK, 0), min(BLOCK, layout.end))
        last = tail.rfind(b"\n" + layout.root.kind) + 1
        examples = [("First", to_json(values[0]))] + [("Last", decode(tail[last : last + 2048]))] * (last > 0)
    elif not layout.walked:
        items = list(islice(layout.root.items(), _ITEMS))
        values = [_sample(span, 1) for span in items]
        kind, calls = f"JSON array, about {_likely_length(spill, items):,} rows", [sql_call(spill)]
        examples = [("$[0]", to_json(values[0]))]
    else:
        values, kind = [_sample(layout.root)], "JSON"
        path, array = main_array(layout.root) or ("$", layout.root)
        first = next(array.items(), None) if array.kind == b"[" else None
        calls = [call("spill_query", id=spill.id, path=_first_key(values[0]))]
        if first:
            calls = [sql_call(spill, None if path == "$" else f"{path}[*]")]
        examples = [
            (
                f"{path}[0]" if first else "Start",
                decode(spill.read((first or array).start, min((first or array).size, 2048))),
            )
        ]

    def body(detail: int) -> list[str]:
        depth, keys = (1 + detail // 12, _KEYS) if detail >= DETAIL // 4 else (2, 3 * detail)
        return [
            f"Shape (from a sample; unmarked keys are text): {_outline(values, depth, keys, 1 + detail // 4)}",
            *(f"{label}: {one_line(text, min(width, 40 + 3 * detail))}" for label, text in examples),
        ]

    return Shape(kind, body, calls, 450)


def main_array(value: Span, path: str = "$", depth: int = 0) -> tuple[str, Span] | None:
    """The largest array that object keys lead to, and its JSONPath."""
    if value.kind == b"[":
        return path, value
    if value.kind != b"{" or depth > 6:
        return None
    largest = sorted(islice(value.members(), _KEYS), key=lambda member: -member[1].size)[:3]
    found = [each for key, child in largest if (each := main_array(child, path + step(key), depth + 1))]
    best = max(found, key=lambda each: each[1].size, default=None)
    return best if best and 4 * best[1].size >= value.size else None


def step(key: str) -> str:
    return f".{key}" if re.fullmatch(r"[^\W\d]\w*", key) else f"[{to_json(key)}]"


def _first_key(value: Any) -> str:
    return "$" + (step(next(iter(value))) if isinstance(value, dict) and value else "")


def _sequence(layout: JsonLayout) -> Iterator[Span]:
    span = layout.root
    with suppress(ValueError):
        while span.start < layout.end:
            end = span.end
            yield span
            span = span.source.value(end)


def _sequence_length(spill: Spill, layout: JsonLayout) -> str:
    start = layout.root.start
    opening, starts, newlines, indented = b"\n" + layout.root.kind, 1, 0, False
    previous = b""
    for chunk in spill.chunks(start, layout.end):
        starts += count(chunk, opening) + (previous + chunk[:1] == opening)
        newlines += count(chunk, b"\n")
        indented = indented or stringzilla.contains(chunk, b"\n ")
        previous = chunk[-1:]
    if not indented and starts == newlines + (previous != b"\n") > 1:
        return f"{starts:,}"
    if layout.end - start <= _COUNT_UP_TO:
        return f"{sum(1 for _ in _sequence(layout)):,}"
    first = list(islice(_sequence(layout), 200))
    return f"about {starts if starts > 1 else len(first) * (layout.end - start) // (first[-1].end - start):,}"


def _likely_length(spill: Spill, items: list[Span]) -> int:
    """Count how often the text between two items occurs, or else go by the items' size."""
    if len(items) < _ITEMS:
        return len(items)
    joint = spill.read(items[0].end - 1, items[1].start - items[0].end + 40)
    joint = joint[: joint.find(b":") + 1 or None]
    sample = spill.read(items[0].start, min(items[-1].end - items[0].start, WALK_UP_TO))
    if sample.count(joint) != _ITEMS - 1:
        return spill.size * _ITEMS // (items[-1].end - items[0].start)
    edges = (spill.read(max(mark.bytes - len(joint) + 1, 0), 2 * len(joint) - 2) for mark in spill.marks[1:-1])
    return 1 + sum(count(chunk, joint) + next(edges, b"").count(joint) for chunk in spill.chunks())


def _sample(span: Span, depth: int = 0) -> Any:
    if span.size <= _LOAD_UP_TO >> depth:
        return span.load()
    if span.kind == b"{":
        members = islice(span.members(), (_KEYS >> depth) + 1 if depth < 6 else 0)
        return {key: _sample(child, depth + 1) for key, child in members}
    if span.kind == b"[":
        items = _Sampled(_sample(item, depth + 1) for item in islice(span.items(), _ITEMS >> depth))
        items.length = span.length
        return items
    return decode(next(span.text()))[:200] if span.kind == b'"' else 0


def _outline(values: list[Any], depth: float, keys: int, nested_keys: int) -> str:
    """One description of all the values found at one place."""
    kinds = []
    if objects := [value for value in values if isinstance(value, dict)]:
        names = list(dict.fromkeys(key for each in objects for key in each))
        fields = []
        for name in names[: keys if depth > 0 else 0]:
            inner = [each[name] for each in objects if name in each]
            wide = len(objects) == 1  # a lone object wraps the data; an item's children are detail
            kind = _outline(inner, depth - (0.5 if wide else 1), keys if wide else nested_keys, nested_keys)
            fields.append(clip(step(name).strip(".[]"), 40) + ("" if kind == "text" else f":{kind}"))
        kinds.append("{" + some(fields + names[len(fields) :], len(fields), ",").removesuffix(" more") + "}")
    if arrays := [value for value in values if isinstance(value, list)]:
        lengths = sorted({getattr(each, "length", len(each)) for each in arrays})
        items = [item for each in arrays for item in each[:_ITEMS]][: 5 * _ITEMS]
        size = f"{lengths[0]}" if len(lengths) == 1 else f"{lengths[0]}-{lengths[-1]}"
        nested = depth - any(isinstance(item, list) for item in items)
        kinds.append(
            f"[{size} x {_outline(items, nested, keys, nested_keys) if depth > 0 else '…'}]" if items else "[]"
        )
    if strings := [value[:60] for value in values if isinstance(value, str)]:
        kind = choose(strings, misfit_in(strings), numbers=False).type
        kinds.append("text" if kind == "VARCHAR" else kind.lower())
    kinds += sorted({_NAMES[type(value)] for value in values if type(value) in _NAMES})
    if "float" in kinds and "int" in kinds:
        kinds.remove("int")
    return "|".join([kind for kind in kinds if kind != "null"] or kinds)
