"""A host's request, read from the SDK's context.

This file alone touches the SDK's private attributes; pyproject.toml pins its minor version.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from mcp import MCPError
from mcp.server.context import ServerRequestContext

from ctxledger.server.serve.request import Ask, Session
from ctxledger.server.wire import revisions
from ctxledger.server.wire.messages import RpcError
from ctxledger.tools.text.jsonvalues import Json, sendable_value

_SESSION = "ctxledger/session"


def is_greeted(context: ServerRequestContext[Any]) -> bool:
    return context.session._connection.initialize_accepted


def writable(context: ServerRequestContext[Any], value: Any) -> Any:
    """The SDK's HTTP writers drop a message with a lone surrogate, so there it is spelled out, as a page spells it."""
    return value if context.request is None else sendable_value(value)


class SdkRequest:
    def __init__(self, context: ServerRequestContext[Any], on_leaving: Callable[[Session], None]) -> None:
        self._context = context
        self._connection = context.session._connection
        self._channel = context.session._request_outbound
        client = self._connection.client_params
        self.method = context.method
        self.params: Json = dict(context.params or {})
        self.era = revisions.era_of_revision(context.protocol_version)
        self.host = client.client_info.name if client else "unknown"
        self.session = _session_of(context, on_leaving) if self.era.has_sessions else None

    @property
    def sender(self) -> object:
        """Without a session, a host's name and address must do."""
        address = getattr(getattr(self._context.request, "client", None), "host", "")
        return self.session or (self.host, address)

    @property
    def capabilities(self) -> Json:
        capabilities = self._connection.client_capabilities
        return capabilities.model_dump(by_alias=True, exclude_none=True) if capabilities else {}

    @property
    def log_level(self) -> str | None:
        return self.session.least_log_level if self.session else revisions.stated_log_level(self.params)

    async def ask(self, method: str, params: Any) -> Json:
        return await _ask(self._channel.send_raw_request, method, writable(self._context, params))

    async def notify(self, method: str, params: Any) -> None:
        await self._channel.notify(method, writable(self._context, params))


def _session_of(context: ServerRequestContext[Any], on_leaving: Callable[[Session], None]) -> Session:
    connection = context.session._connection
    session: Session | None = connection.state.get(_SESSION)
    if session is None:
        ask, notify = partial(_ask, connection.send_raw_request), connection.notify
        session = Session(ask, notify) if context.request is None else Session(_spelling(ask), _spelling(notify))
        connection.state[_SESSION] = session
        connection.exit_stack.callback(on_leaving, session)
    return session


def _spelling(send: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    return lambda method, params: send(method, sendable_value(params))


async def _ask(send: Ask, method: str, params: Any) -> Json:
    try:
        return await send(method, params)
    except MCPError as error:
        raise RpcError(error.code, error.message, error.data) from None
