"""Copies of OpenAI's and Anthropic's clients that assemble each request, and note the usage of its reply.

The two SDKs have the same inner workings. This file alone overrides their private `_prepare_options` and
`_process_response_data`; check both when an SDK's major version moves.
"""

import inspect
from functools import cache
from typing import Any

from anyio import to_thread

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.adapters.bodies import ENDPOINTS, assemble_body, require_whole_history
from ctxledger.tools.adapters.conversations import Turn
from ctxledger.tools.adapters.options import Options
from ctxledger.tools.assemble.formats.usage import read_usage
from ctxledger.tools.text.jsonvalues import Json


def is_client(candidate: object) -> bool:
    """Whether it is a client of either SDK. Neither is imported, since the user may have only one."""
    packages = {base.__module__.partition(".")[0] for base in type(candidate).__mro__}
    return bool(packages & {"openai", "anthropic"}) and hasattr(candidate, "_prepare_options")


def assembling(client: Any, options: Options) -> Any:
    """A copy of `client` for one model call. It shares the original's connections."""
    # The SDK's `copy` builds a client of the same class from this one's settings.
    template: Any = object.__new__(_assembling_class(client.__class__))
    vars(template).update(vars(client), ledger_options=options)
    return template.copy()


def unsupported(model: object) -> LedgerError:
    return LedgerError(
        f"ctxledger cannot fit the requests of {type(model).__name__}. "
        "Use a model that sends them over HTTP with OpenAI's or Anthropic's client."
    )


class _Assembling:
    """Stands before a client's own class, so `super()` is the SDK."""

    ledger_options: Options
    ledger_turn: Turn | None = None

    def copy(self, **changes: Any) -> Any:
        sdk: Any = super()
        copied = sdk.copy(**changes)
        copied.ledger_options = self.ledger_options
        return copied

    with_options = copy

    def _assemble(self, request: Any) -> None:
        """`request` is the SDK's own copy for this attempt, so a retry starts from the whole history again."""
        format = ENDPOINTS.get(request.url.partition("?")[0])
        if format and request.method.lower() == "post":
            require_whole_history({**request.json_data, **(request.extra_json or {})})
            request.json_data, self.ledger_turn = assemble_body(request.json_data, format, self.ledger_options)

    def _process_response_data(self, *, data: object, **rest: Any) -> Any:
        """The SDK calls this with a whole reply, or with each event of a stream."""
        if self.ledger_turn and isinstance(data, dict) and (usage := _input_usage(data)):
            self.ledger_turn.usage = usage
        sdk: Any = super()
        return sdk._process_response_data(data=data, **rest)


class _Sync(_Assembling):
    def _prepare_options(self, request: Any) -> Any:
        self._assemble(request)
        sdk: Any = super()
        return sdk._prepare_options(request)


class _Async(_Assembling):
    async def _prepare_options(self, request: Any) -> Any:
        await to_thread.run_sync(self._assemble, request)  # it counts tokens, writes spills and calls `summarise`
        sdk: Any = super()
        return await sdk._prepare_options(request)


@cache
def _assembling_class(original: Any) -> type:
    """It keeps the original's name, which the SDK sends as its user agent."""
    if issubclass(original, _Assembling):
        raise LedgerError("This agent has two ctxledger adapters. Remove one.")
    mixin = _Async if inspect.iscoroutinefunction(original._prepare_options) else _Sync
    return type(original.__name__, (mixin, original), {})


def _input_usage(data: Json) -> Json | None:
    """The usage that counts the input. In a stream, Responses has it in `response` and Anthropic in `message`.

    Anthropic's closing `message_delta` is passed over, because it adds up the iterations of server tools.
    """
    if data.get("type") == "message_delta":
        return None
    holder = data.get("response") or data.get("message") or data
    usage = holder.get("usage") if isinstance(holder, dict) else None
    if isinstance(usage, dict) and read_usage(usage).input > 0:  # some local servers send only zeros
        return usage
    return None
