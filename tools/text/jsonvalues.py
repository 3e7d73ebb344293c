"""JSON as plain Python values."""

import json
from typing import Any

Json = dict[str, Any]


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def dig(value: Any, *keys: str) -> Any:
    """The value at a path of keys, or None where a peer sent something else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
