"""The shape of JSON values in a few tokens, such as `{id:int,name,tags:[0-3 x text]}`."""

from typing import Any, NamedTuple

from ctxledger.tools.spill.formats.column_types import (
    LONGEST_VALUE,
    PLAIN_NUMBER,
    TEXT,
    has_decimal_comma,
    misfit_in,
    sample_reading,
)
from ctxledger.tools.spill.formats.json_tables import step
from ctxledger.tools.spill.formats.json_value import PREVIEW_ITEMS, PREVIEW_KEYS
from ctxledger.tools.spill.notice.shape import DETAIL
from ctxledger.tools.text.wording import clip, some

_TYPE_NAMES = {int: "int", float: "float", bool: "bool", type(None): "null"}
_MOST_ITEMS = 5 * PREVIEW_ITEMS
_LONGEST_KEY = 40


class _Room(NamedTuple):
    depth: float
    keys: int  # of one object
    nested_keys: int  # of an object inside a record
    path: tuple[str, ...] = ()  # the keys that lead to the values


def describe_values(values: list[Any], detail: int) -> str:
    nested_keys = 1 + detail // 4
    if detail < DETAIL // 4:
        return _describe(values, _Room(2, 3 * detail, nested_keys))
    return _describe(values, _Room(1 + detail // 12, PREVIEW_KEYS, nested_keys))


def _describe(values: list[Any], room: _Room) -> str:
    """One description of all the values found at one place."""
    kinds = [
        _objects([value for value in values if isinstance(value, dict)], room),
        _arrays([value for value in values if isinstance(value, list)], room),
        _strings([value for value in values if isinstance(value, str)], room.path),
        *_scalars(values),
    ]
    return "|".join(filter(None, kinds)) or ("null" if values else "")


def _objects(objects: list[dict[str, Any]], room: _Room) -> str:
    if not objects:
        return ""
    keys = list(dict.fromkeys(key for each in objects for key in each))
    # A lone object wraps the data, so its members count for more than the details of a record do.
    inner = room._replace(depth=room.depth - 0.5)
    if len(objects) > 1:
        inner = _Room(room.depth - 1, room.nested_keys, room.nested_keys)
    fields = []
    for key in keys[: room.keys if room.depth > 0 else 0]:
        kind = _describe([each[key] for each in objects if key in each], inner._replace(path=(*room.path, key)))
        name = clip(step(key).strip(".[]"), _LONGEST_KEY)
        fields.append(name if kind == "text" else f"{name}:{kind}")
    return "{" + some(fields + keys[len(fields) :], len(fields), ",").removesuffix(" more") + "}"


def _arrays(arrays: list[list[Any]], room: _Room) -> str:
    items = [item for array in arrays for item in array[:PREVIEW_ITEMS]][:_MOST_ITEMS]
    if not items:
        return "[]" if arrays else ""
    lengths = sorted({getattr(array, "length", len(array)) for array in arrays})
    length = str(lengths[0]) if len(lengths) == 1 else f"{lengths[0]}-{lengths[-1]}"
    if room.depth <= 0:
        return f"[{length} x …]"
    if any(isinstance(item, list) for item in items):
        room = room._replace(depth=room.depth - 1)
    return f"[{length} x {_describe(items, room)}]"


def _strings(strings: list[str], path: tuple[str, ...]) -> str:
    """The type that SQL gives them. Below a record's own keys, it reads only plain numbers."""
    if not strings:
        return ""
    starts = [string[:LONGEST_VALUE] for string in strings if string]
    is_nested_text = len(path) > 1 and misfit_in(starts)(PLAIN_NUMBER) is not None
    reading = TEXT if is_nested_text else sample_reading(path[-1] if path else "", starts)
    return "text" if reading.type == TEXT.type or has_decimal_comma(reading) else reading.type.lower()


def _scalars(values: list[Any]) -> list[str]:
    names = {_TYPE_NAMES[type(value)] for value in values if type(value) in _TYPE_NAMES} - {"null"}
    return sorted(names - {"int"} if "float" in names else names)
