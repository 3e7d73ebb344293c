"""Show how a config changes: only the values that do and nothing around them, since any neighbour could be a secret."""

import difflib
import json
from pathlib import Path
from typing import Any

from ctxledger.tools.text.masking import masked

_CONTEXT_LINES = 100  # enough to show the keys that lead to each change


def config_diff(path: Path, old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    before, after = _lines(_only_changed(old, new)), _lines(_only_changed(new, old))
    return list(difflib.unified_diff(before, after, str(path), str(path), n=_CONTEXT_LINES, lineterm=""))


def _lines(value: Any) -> list[str]:
    return json.dumps(masked(value), indent=2, ensure_ascii=False, default=str).splitlines()


def _only_changed(side: Any, other: Any) -> Any:
    """What `side` has that `other` does not."""
    if isinstance(side, dict) and isinstance(other, dict):
        changed = (key for key in side if key not in other or side[key] != other[key])
        return {key: _only_changed(side[key], other.get(key)) for key in changed}
    if isinstance(side, list) and isinstance(other, list):
        return _changed_items(side, other)
    return side


def _changed_items(side: list[Any], other: list[Any]) -> list[Any]:
    if all(isinstance(item, dict) for item in side):
        return [item for item in side if item not in other]
    # The server's own arguments come last and do not change, and no pattern can tell every secret among them.
    shared = 0
    for ours, theirs in zip(reversed(side), reversed(other), strict=False):
        if ours != theirs:
            break
        shared += 1
    if shared == 0:
        return side
    return [*side[:-shared], f"… {shared} unchanged"]
