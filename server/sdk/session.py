"""A host's request. This file alone reaches past the SDK's public context; pyproject.toml pins its minor version."""

from collections.abc import Mapping
from typing import Any, get_args

from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp_types import LOG_LEVEL_META_KEY, LoggingLevel
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ctxledger.tools.text.jsonvalues import Json, dig

LEVELS = get_args(LoggingLevel)


class Request:
    def __init__(self, context: ServerRequestContext[Any]) -> None:
        self.context = context
        self.method = context.method
        self.params: Json = dict(context.params or {})
        self.modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        self.connection: Connection = context.session._connection
        client = self.connection.client_params
        self.host = client.client_info.name if client else "unknown"

    @property
    def session(self) -> object:
        """Equal for the requests of one host. The stateless era has no sessions, so its address must do."""
        return (
            (self.host, getattr(getattr(self.context.request, "client", None), "host", ""))
            if self.modern
            else self.connection
        )

    @property
    def capabilities(self) -> Json:
        capabilities = self.connection.client_capabilities
        return capabilities.model_dump(by_alias=True, exclude_none=True) if capabilities else {}

    @property
    def log_level(self) -> str | None:
        return dig(self.params, "_meta", LOG_LEVEL_META_KEY) if self.modern else log_level(self.connection)

    async def ask(self, method: str, params: Mapping[str, Any] | None) -> Json:
        return await self.context.session._request_outbound.send_raw_request(method, params)

    async def notify(self, method: str, params: Mapping[str, Any] | None) -> None:
        await self.context.session._request_outbound.notify(method, params)


def log_level(connection: Connection) -> str:
    return str(connection.state.get("level", "debug"))


def wants_log(level: str | None, params: Any) -> bool:
    return level in LEVELS and dig(params, "level") in LEVELS[LEVELS.index(level) :]
