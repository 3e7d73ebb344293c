"""The one guard: what `wrap` and `serve` both do to an upstream's tool list, arguments and replies."""

import json
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from ctxledger.policies.model import Policy
from ctxledger.server.upstream.reader import Editor
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill.pointers import expand_pointers
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import Json, dig

IDLE_AFTER = 0.3  # seconds from start-up until `warm_up` no longer competes with the host's first requests
_ALWAYS_SMALL = 100  # bytes; no policy can set a limit below this


class Guard(NamedTuple):
    server: str  # the upstream's name in policy rules
    identity: str

    def listed(self, tool: Json, policy: Policy) -> Json:
        """A tool as hosts see it. They would reject a notice from one that promised structured output."""
        if policy.spill.rule_for(self.path(str(tool.get("name")))).spill == "never":
            return tool
        return {key: value for key, value in tool.items() if key != "outputSchema"}

    def with_pointers_expanded(self, params: Json, caller: Caller, open_spills: ExitStack) -> Json:
        """A call's params. The spills that they read from stay open in `open_spills` until they are sent."""
        arguments = expand_pointers(params["arguments"], caller, self.path(params["name"]), self.identity, open_spills)
        return params | {"arguments": arguments}

    def editor(self, tool: str, arguments: Json | None, caller: Caller, size: int, *, widget: bool) -> Editor | None:
        """What keeps a reply of `size` bytes within its limits; None if it cannot be over them."""
        if size <= _ALWAYS_SMALL or size <= min(caller.limits(self.path(tool))):
            return None
        return partial(self._within_limits, tool=tool, arguments=arguments, caller=caller, widget=widget)

    def path(self, tool: str) -> str:
        return f"{self.server}/{tool}"

    def _within_limits(self, reply: Json, *, tool: str, arguments: Json | None, caller: Caller, widget: bool) -> Json:
        # Not at the top: `wrap` answers its first request before any of this is loaded.
        from ctxledger.tools.spill.result import guard_error, guard_result
        from ctxledger.tools.spill.spiller import Spiller

        spiller = Spiller(caller, self.path(tool), self.identity)
        result, error = reply.get("result"), reply.get("error")
        if isinstance(result, Span) and (guarded := guard_result(result, spiller, arguments, widget=widget)):
            return reply | {"result": guarded}
        if isinstance(error, Span) and (guarded := guard_error(error, spiller)):
            return reply | {"error": guarded}
        return reply


def arguments_of(params: Any) -> Json:
    """Of a call. One that leaves them out is the same call as one that gives none."""
    arguments = dig(params, "arguments")
    return arguments if isinstance(arguments, dict) else {}


def identity(*address: Any) -> str:
    """Names an upstream by how it is reached. The name it gives itself could be another's."""
    return xxh3_64_hexdigest(json.dumps(address).encode())


def has_widget(tool: Any) -> bool:
    return bool(dig(tool, "_meta", "ui") or dig(tool, "_meta", "ui/resourceUri"))


def warm_up(caller: Caller) -> None:
    """For an idle moment after start-up: delete expired spills, and load what the first large result will need."""
    for module in ("tempfile", "ctxledger.tools.spill.result"):
        import_module(module)
    caller.store.prune(caller.policy.spill)
