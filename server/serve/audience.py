"""The hosts behind one token, as listeners for what upstreams announce."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from ctxledger.server.serve.request import LOG_LEVELS, HostRequest, Notify, Session, wants_log
from ctxledger.server.wire import tasks
from ctxledger.server.wire.messages import LOG_MESSAGE, RESOURCE_UPDATED
from ctxledger.server.wire.revisions import HANDSHAKE
from ctxledger.tools.text.jsonvalues import Json, dig

T = TypeVar("T")
_MOST_TASKS = 10_000  # past this a host has stopped reading, and announcements are dropped


class Audience:
    def __init__(self, *, is_local: bool, is_owner: bool, publish: Notify) -> None:
        """`publish` reaches the hosts that have no session, through the requests on which they listen."""
        self.is_local = is_local
        self.is_owner = is_owner
        self.sessions: list[Session] = []
        self.era = HANDSHAKE  # of the latest request
        self._publish = publish
        # Over HTTP the hosts differ, so upstreams are told all that one of them might do.
        self._capabilities: Json = {"sampling": {}, "elicitation": {"form": {}, "url": {}}}
        self._tasks: set[asyncio.Task[Any]] = set()

    def saw(self, request: HostRequest) -> None:
        self.era = request.era
        if request.session in self.sessions:
            return
        if self.is_local:
            self._capabilities = request.capabilities
        if request.session:
            self.sessions.append(request.session)

    def leave(self, session: Session) -> None:
        if session in self.sessions:
            self.sessions.remove(session)
        for end in session.subscriptions.values():
            end()
        session.subscriptions.clear()

    def capabilities(self, request: HostRequest | None = None) -> Json:
        """What upstreams may ask for. Roots can widen a server's reach, so a guest's are withheld."""
        withheld = ("tasks",) if self.is_owner else ("tasks", "roots")
        given = request.capabilities if request else self._capabilities
        if request is None or request.era is HANDSHAKE:  # such a host could not follow the extension's tasks
            given = tasks.without_extension(given)
        return {name: value for name, value in given.items() if name not in withheld}

    def log_level(self) -> str | None:
        """The most detail that any host has asked for."""
        levels = [session.log_level for session in self.sessions if session.log_level]
        return min(levels, key=LOG_LEVELS.index, default=None)

    def background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that is cancelled when the server closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def announce(self, method: str, params: Json | None = None) -> None:
        if len(self._tasks) < _MOST_TASKS:
            self.background(self._announce(method, params))

    def tell(self, notify: Notify, method: str, params: Json) -> None:
        """As `announce`, for one host."""
        if len(self._tasks) < _MOST_TASKS:
            self.background(_tell(notify, method, params))

    async def _announce(self, method: str, params: Json | None) -> None:
        await self._publish(method, params)
        for session in list(self.sessions):
            if _is_wanted(session, method, params):
                await _tell(session.notify, method, params)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()


async def _tell(notify: Notify, method: str, params: Json | None) -> None:
    with suppress(Exception):  # the host has just left
        await notify(method, params)


def _is_wanted(session: Session, method: str, params: Json | None) -> bool:
    if method == RESOURCE_UPDATED:  # it may name a part of what was subscribed to
        return str(dig(params, "uri")).startswith(tuple(session.subscriptions))
    if method == LOG_MESSAGE:
        return wants_log(session.least_log_level, params)
    return True
