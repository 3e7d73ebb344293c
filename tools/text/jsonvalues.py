"""JSON as plain Python values."""

import json
import re
from typing import Any

from ctxledger.tools.text.unicode import sendable

Json = dict[str, Any]


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def dig(value: Any, *keys: str) -> Any:
    """The value at a path of keys, or None where a peer sent something else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def list_at(value: Any, *keys: str) -> list[Any]:
    """As `dig`, but empty unless a list is there."""
    found = dig(value, *keys)
    return found if isinstance(found, list) else []


def object_at(value: Any, *keys: str) -> Json:
    """As `dig`, but empty unless an object is there."""
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def sendable_value(value: Any) -> Any:
    """With the lone surrogates in its strings spelled out, since many hosts reject a whole message for one."""
    text = to_json(value)
    if sendable(text) == text:
        return value
    return json.loads(re.sub("[\ud800-\udfff]", lambda match: "\\" + sendable(match[0]), text))
