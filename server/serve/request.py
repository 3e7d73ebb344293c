"""A host's request and session, as the application sees them. server/sdk makes both."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from ctxledger.server.wire.revisions import Era
from ctxledger.tools.text.jsonvalues import Json, dig

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

Ask = Callable[[str, Any], Awaitable[Json]]  # raises RpcError if the host refuses
Notify = Callable[[str, Any], Awaitable[None]]


class Session:
    """The connection of a host whose era has sessions, and what that host has set on it."""

    def __init__(self, ask: Ask, notify: Notify) -> None:
        self.ask = ask
        self.notify = notify
        self.log_level: str | None = None  # until it sets one, it gets every message
        self.roots: Json | None = None  # its last answer to roots/list
        self.subscriptions: dict[str, Callable[[], None]] = {}  # for each resource, what ends its updates

    @property
    def least_log_level(self) -> str:
        return self.log_level or LOG_LEVELS[0]


class HostRequest(Protocol):
    method: str
    params: Json
    era: Era
    host: str  # the name that the client gives itself
    session: Session | None

    @property
    def sender(self) -> object:
        """Equal for the requests of one host."""

    @property
    def capabilities(self) -> Json: ...

    @property
    def log_level(self) -> str | None: ...

    async def ask(self, method: str, params: Any) -> Json:
        """Send the host a request as part of this one. Raises RpcError if it refuses."""

    async def notify(self, method: str, params: Any) -> None: ...


Handler = Callable[[HostRequest], Awaitable[Json]]


def wants_log(least_level: str | None, params: Any) -> bool:
    return least_level in LOG_LEVELS and dig(params, "level") in LOG_LEVELS[LOG_LEVELS.index(least_level) :]
