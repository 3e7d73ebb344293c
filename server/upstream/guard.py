"""What `wrap` and `serve` both do to an upstream's tools and replies."""

import json
from importlib import import_module
from typing import Any

from xxhash import xxh3_64_hexdigest

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import Json, dig

IDLE_AFTER = 0.3


def identity(*address: Any) -> str:
    """Names an upstream by how it is reached. The name it gives itself could be another's."""
    return xxh3_64_hexdigest(json.dumps(address).encode())


def has_widget(tool: Any) -> bool:
    return bool(dig(tool, "_meta", "ui") or dig(tool, "_meta", "ui/resourceUri"))


def without_output_schema(tool: Json) -> Json:
    """Clients reject a notice from a tool that promised structured output."""
    return {key: value for key, value in tool.items() if key != "outputSchema"}


def guard_reply(reply: Json, caller: Caller, tool: str, upstream: str, *, widget: bool) -> Json:
    """The reply, or a new one within the limits of `server/tool`."""
    from ctxledger.tools.spill.result import guard_error, guard_result
    from ctxledger.tools.spill.spiller import Spiller

    spiller = Spiller(caller, tool, upstream)
    if isinstance(result := reply.get("result"), Span) and (guarded := guard_result(result, spiller, widget=widget)):
        return reply | {"result": guarded}
    if isinstance(error := reply.get("error"), Span) and (guarded := guard_error(error, spiller)):
        return reply | {"error": guarded}
    return reply


def prepare(caller: Caller) -> None:
    """For an idle moment after start-up: delete expired spills, and load what the first large result will need."""
    for module in ("tempfile", "ctxledger.tools.spill.result"):
        import_module(module)
    caller.store.prune(caller.policy.spill)
