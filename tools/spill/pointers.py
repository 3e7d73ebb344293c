"""Pointers as arguments: `{{spill://ID}}` stands for a spill's whole content in a call to an upstream."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.unicode import decode

if TYPE_CHECKING:
    from ctxledger.tools.storage.blocks import Spill

_POINTER = re.compile(r"\s*\{\{\s*(spill://[^\s{}]*)\s*\}\}\s*", re.I)


def has_pointers(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(has_pointers, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_POINTER.fullmatch(value))


def expand_pointers(value: Any, caller: Caller, tool: str, upstream: str, open_spills: ExitStack) -> Any:
    """The arguments for `server/tool`, with each pointer as a stream of JSON. Raises before any of it is sent."""
    if isinstance(value, dict):
        return {key: expand_pointers(item, caller, tool, upstream, open_spills) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_pointers(item, caller, tool, upstream, open_spills) for item in value]
    if not isinstance(value, str) or not (match := _POINTER.fullmatch(value)):
        return value
    spill = open_spills.enter_context(caller.open(match[1]))
    origins = caller.store.origins(spill.id)
    if not any(origin.upstream == upstream or caller.policy.spill.routes_to(origin.tool, tool) for origin in origins):
        source = origins[0].tool if origins else "*/*"
        raise LedgerError(
            f"spill://{spill.id} came from another server ({source}), so it was not sent to {tool}. "
            f"The user can allow that in the policy: spill.routes: [{json.dumps({'from': source, 'to': tool})}]"
        )
    for _ in spill.blocks():  # damage must show now, not halfway through the message
        pass
    return _as_json(spill)


def _as_json(spill: "Spill") -> Iterator[bytes]:
    yield b'"'
    for chunk in spill.chunks():
        yield json.dumps(decode(chunk), ensure_ascii=False)[1:-1].encode("utf-8", "backslashreplace")
    yield b'"'
