"""The one guard: what `wrap` and `serve` both do to an upstream's tool list, arguments and replies."""

from collections.abc import Collection
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ctxledger.policies.model import Policy
from ctxledger.server.upstream.reader import Editor
from ctxledger.server.wire import apps, tasks
from ctxledger.server.wire.messages import error_reply
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import Json, dig

if TYPE_CHECKING:
    from ctxledger.tools.spill.spiller import Spiller

READ_RESOURCE = "resources/read"
_RESOURCE_TOOL = "read_resource"  # stands for a tool's name in policy rules, reports and the list of spills
_LOWEST_LIMIT = 100  # no policy can set one below this, in characters, bytes or tokens


class Asked(NamedTuple):
    """What a reply answers. The messages about a task have its call's, with their own method."""

    tool: str
    arguments: Json | None = None  # None if they are not known
    method: str = "tools/call"
    has_widget: bool = False
    is_for_widget: bool = False  # the model never sees it, and a widget cannot read a spill
    script_room: int | None = None  # for a script's call: the bytes that it can take, which it gets unguarded


def resource_read(uri: str) -> Asked:
    return Asked(_RESOURCE_TOOL, {"uri": uri}, READ_RESOURCE, is_for_widget=apps.is_widget_resource(uri))


class Guard(NamedTuple):
    server: str  # the upstream's name in policy rules
    identity: str

    def listed(self, tool: Json, policy: Policy) -> Json:
        """A tool as hosts see it. They would reject a notice from one that promised structured output."""
        if apps.is_app_only(tool) or policy.spill.rule_for(self.path(str(tool.get("name")))).spill == "never":
            return tool
        return {key: value for key, value in tool.items() if key != "outputSchema"}

    def with_pointers_expanded(
        self, params: Json, caller: Caller, approved: Collection[str], open_spills: ExitStack
    ) -> Json:
        """A call's params. The spills that they read from stay open in `open_spills` until they are sent."""
        from ctxledger.tools.spill.pointers import Target, expand_pointers  # as in `_edited`

        target = Target(self.path(params["name"]), self.identity, approved)
        return params | {"arguments": expand_pointers(params["arguments"], caller, target, open_spills)}

    def editor(self, asked: Asked, caller: Caller, size: int) -> Editor | None:
        """What spills or repacks a message of `size` bytes; None if it is too small for either."""
        if asked.script_room is not None:
            return partial(_too_large_for_script, asked.script_room) if size > asked.script_room else None
        if asked.is_for_widget or size <= _LOWEST_LIMIT:
            return None
        tool = self.path(asked.tool)
        if size > min(caller.limits(tool)) or (size >= caller.policy.spill.min_chars and caller.gets_pointers(tool)):
            return partial(self._edited, asked, caller)
        return None

    def path(self, tool: str) -> str:
        return f"{self.server}/{tool}"

    def _edited(self, asked: Asked, caller: Caller, message: Json) -> Json:
        from ctxledger.tools.spill.spiller import Spiller  # `wrap` answers its first request before this is loaded

        changes = _guarded_fields(message, asked, Spiller(caller, self.path(asked.tool), self.identity))
        return message | changes if changes else message


def _too_large_for_script(room: int, message: Json) -> Json:
    reason = f"The call ran, but its result is over the {room:,} bytes that a script can take. Call it directly."
    return message | {"params": {}} if "method" in message else error_reply(message.get("id"), reason)


def _guarded_fields(holder: Json, asked: Asked, spiller: "Spiller") -> Json:
    """The fields that change in a message, or in a task's state, which holds a result or an error as a reply does."""
    from ctxledger.tools.spill import result

    changes = {}
    for name in ("result", "params", "error"):
        value = holder.get(name)
        if not isinstance(value, Span) or value.kind != b"{":
            continue
        if name == "error":
            changes[name] = result.guard_texts(value, ("message", "data"), spiller)
        elif asked.method in tasks.GIVE_STATE:
            state = result.guard_texts(value, ("statusMessage",), spiller)
            outcome = _guarded_fields(value.fields(), asked._replace(method="tools/call"), spiller)
            changes[name] = (state or value.fields()) | outcome if outcome else state
        elif asked.method == READ_RESOURCE:
            changes[name] = result.guard_resource(value, spiller, dig(asked.arguments, "uri"))
        else:
            changes[name] = result.guard_result(value, spiller, asked.arguments, widget=asked.has_widget)
    return {name: value for name, value in changes.items() if value}


def arguments_of(params: Any) -> Json:
    """Of a call. One that leaves them out is the same call as one that gives none."""
    arguments = dig(params, "arguments")
    return arguments if isinstance(arguments, dict) else {}
