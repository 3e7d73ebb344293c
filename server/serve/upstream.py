"""An upstream over time: started on first use, and again, with backoff, after it dies."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, NamedTuple

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.model import Policy, UpstreamConfig
from ctxledger.server.serve.audience import Audience
from ctxledger.server.serve.known_tasks import KnownTasks
from ctxledger.server.serve.linked import LinkedResources
from ctxledger.server.serve.lister import Lister
from ctxledger.server.serve.questions import OpenQuestions
from ctxledger.server.serve.specification import Specification
from ctxledger.server.serve.subscriptions import Subscriptions
from ctxledger.server.upstream.address import identity, upstream_identity
from ctxledger.server.upstream.guard import Guard
from ctxledger.server.upstream.handover import Handover
from ctxledger.server.upstream.launch import launch
from ctxledger.server.upstream.link import Link, OpenRequest, UpstreamExitedError
from ctxledger.server.wire import revisions, tasks
from ctxledger.server.wire.messages import CANCELLED, RESOURCE_UPDATED, id_of, result_reply
from ctxledger.server.wire.revisions import HANDSHAKE, Era
from ctxledger.tools.catalog.listing import Listing
from ctxledger.tools.catalog.servers import Server
from ctxledger.tools.text.jsonvalues import Json, dig
from ctxledger.tools.text.wording import clip

_START_SECONDS = 120  # npx may have to download it first
_OTHER_LISTS_SECONDS = 2  # how long a start waits for prompts and resources, which a tool call does not need
_LONGEST_SILENT_PAUSE = 1  # seconds that a call waits for a restart; past this it is told when to try again
_LONGEST_PROBLEM = 300


class Surroundings(NamedTuple):
    """What all the upstreams of one token share."""

    home: Path
    audience: Audience
    specification: Specification
    policy: Callable[[], Policy]  # the one in force
    on_change: Callable[[str], None]
    make_room: Callable[[], None]  # for one more upstream in use; raises if there is none
    namesakes: Callable[[str], list["Upstream"]]  # the caller's upstream of this name, once for each set of grants
    shared_links: Callable[[], Handover | None]


class Backoff:
    """The pause before a start, which grows while starts follow each other closely."""

    FIRST_SECONDS = 0.25
    MOST_SECONDS = 60
    MOST_DOUBLINGS = 8
    STEADY_AFTER = 30  # seconds of running, after which earlier failures no longer count

    def __init__(self) -> None:
        self._recent_starts = 0
        self._last_start = 0.0
        self._next_start = 0.0

    def pause(self) -> float:
        return max(self._next_start - time.monotonic(), 0)

    def starting(self) -> None:
        if time.monotonic() - self._last_start > self.STEADY_AFTER + 2**self._recent_starts:
            self._recent_starts = 0
        self._last_start = time.monotonic()

    def start_ended(self) -> None:
        pause = min(self.FIRST_SECONDS * (2**self._recent_starts - 1), self.MOST_SECONDS)
        self._next_start = time.monotonic() + pause
        self._recent_starts = min(self._recent_starts + 1, self.MOST_DOUBLINGS)


class Upstream:
    def __init__(self, name: str, config: UpstreamConfig, surroundings: Surroundings) -> None:
        self.name = name
        self.config = config
        self.audience = surroundings.audience
        self.guard = Guard(name, upstream_identity(name, config))
        address = identity(name, config.command, config.args, config.env, config.url, config.headers)
        file = surroundings.home / "catalog" / f"{address}.json"
        self.lister = Lister(file, surroundings.specification, surroundings.on_change)
        self.questions = OpenQuestions(self.audience)
        self.linked = LinkedResources(name, surroundings.shared_links)
        self.tasks = KnownTasks(self.guard, self._task_bytes_elsewhere)
        self.problem = ""  # why the last start failed
        self.used = False  # by a host, and not only for its listing
        self.last_used = 0.0  # by the monotonic clock
        self._policy = surroundings.policy
        self._make_room = surroundings.make_room
        self._namesakes = surroundings.namesakes
        self._subscriptions = Subscriptions()
        self._connecting: dict[Era, asyncio.Task[Link]] = {}  # by the era of the hosts that it serves
        self._processes: set[Link] = set()  # including any that is still being greeted
        self._refreshing: set[str] = set()
        self._backoff = Backoff()
        self._starting = asyncio.Lock()
        self._is_retired = False

    @property
    def listing(self) -> Listing | None:
        return self.lister.listing

    def as_server(self) -> Server:
        if self.listing is None:
            return Server(self.name, self.config.description, problem=self.problem or "still starting")
        return Server(self.name, self.config.description, self.listing.instructions)

    @property
    def live(self) -> list[Link]:
        links = (_running_link(task) for task in self._connecting.values())
        return list(dict.fromkeys(link for link in links if link))

    @property
    def is_in_use(self) -> bool:
        """Whether it runs, or is starting, for a host."""
        return self.used and (bool(self.live) or any(not task.done() for task in self._connecting.values()))

    @property
    def is_busy(self) -> bool:
        return bool(self._subscriptions) or any(link.calls for link in self.live)

    def check_waiting_calls(self) -> None:
        """A call that waits for a stateless host's answer has no open request, so it is counted here."""
        most = self._policy().http.per_caller.requests
        links = [link for upstream in self._namesakes(self.name) for link in upstream.live]
        waiting = sum(call.parked for link in links for call in link.calls)
        if not self.audience.is_local and waiting >= most:
            raise LedgerError(
                f"Not sent: {most:,} calls to {self.name} are waiting for answers (http.per_caller.requests)."
            )

    def _task_bytes_elsewhere(self) -> int:
        return sum(upstream.tasks.argument_bytes for upstream in self._namesakes(self.name) if upstream is not self)

    async def link(self, era: Era) -> Link:
        """A running process for a host of this era."""
        if not self.is_in_use:
            self._make_room()
        self.used = True
        self.last_used = time.monotonic()
        task = self.connecting(era)
        if not task.done():
            await asyncio.wait([task], timeout=self._policy().catalog.wait)
        if not task.done():
            raise LedgerError(f"{self.name} is still starting; the call was not sent. Try again shortly.")
        if task.cancelled():
            raise LedgerError(f"{self.name} was stopped while it started; the call was not sent. Try again.")
        return task.result()

    def connecting(self, era: Era) -> asyncio.Task[Link]:
        task = self._connecting.get(era)
        if task is None or (task.done() and not _running_link(task)):
            task = self._connecting[era] = self.audience.background(self._connect(era))
            task.add_done_callback(_running_link)  # marks a failure as seen; it is kept in `problem`
        return task

    async def _connect(self, era: Era) -> Link:
        if self._is_retired:
            raise LedgerError(f"{self.name} was changed or removed in the policy; the call was not sent.")
        async with self._starting:
            if running := self._live_in(era):
                return running
            link = await self._start_after_pause(era)
            # An upstream that lacks one era serves both kinds of host on one process.
            if running := self._live_in(link.era):
                await self._close(link)
            return running or link

    def _live_in(self, era: Era) -> Link | None:
        return next((link for link in self.live if link.era is era), None)

    async def _start_after_pause(self, era: Era) -> Link:
        pause = self._backoff.pause()
        if pause > _LONGEST_SILENT_PAUSE:
            why = self.problem or "it keeps exiting"
            raise LedgerError(f"{self.name} is down ({why}). It is tried again in {pause:.0f} s.")
        await asyncio.sleep(pause)
        self._backoff.starting()
        try:
            link = await asyncio.wait_for(self._start(era), _START_SECONDS)
        except Exception as error:
            self.problem = clip(str(error) or f"no answer in {_START_SECONDS} s", _LONGEST_PROBLEM).rstrip(".")
            if isinstance(error, UpstreamExitedError):
                self.problem += "; see its stderr, in the host's log for ctxledger"
            warn(f"{self.name} did not start: {self.problem}.")
            raise LedgerError(f"{self.name} did not start: {self.problem}.") from None
        finally:
            self._backoff.start_ended()
        self.problem = ""
        return link

    async def _start(self, era: Era) -> Link:
        """The host's own era is tried first, since it needs no translation."""
        child = launch(self.name, self.config, storage_url=self._policy().storage.url)
        link = Link(self.name, child, lambda: self._policy().spill.max_message, self._heard)
        self._processes = {each for each in self._processes if not each.closed} | {link}
        try:
            await link.greet(self.audience.capabilities(), era)
            self.lister.greeted(link.instructions)
            await self.lister.refresh(link, "tools")
        except BaseException as error:
            crashed = link.closed and link.era is era and isinstance(error, LedgerError)
            self.audience.background(self._close(link))
            if crashed and era is not HANDSHAKE:  # some servers exit on any request before `initialize`
                return await self._start(HANDSHAKE)
            raise
        self._subscriptions.start_on(link)
        self.set_log_level(link)
        await asyncio.wait([self.refresh_soon(link, "prompts", "resources")], timeout=_OTHER_LISTS_SECONDS)
        return link

    def refresh_soon(self, link: Link, *kinds: str) -> asyncio.Task[None]:
        async def refresh() -> None:
            self._refreshing -= set(kinds)  # a change from now on needs another fetch
            await self.lister.refresh_or_warn(link, min(self.config.timeout, _START_SECONDS), *kinds)

        self._refreshing |= set(kinds)
        return self.audience.background(refresh())

    async def subscribe(self, era: Era, uri: str) -> Callable[[], None]:
        """Start a resource's updates, and give the function that ends them."""
        try:
            await self._subscriptions.add(await self.link(era), uri, self.config.timeout)
        except TimeoutError:
            raise LedgerError(f"{self.name} was silent for {self.config.timeout.human()}.") from None
        return lambda: self._subscriptions.remove(self.live, uri)

    def set_log_level(self, link: Link) -> None:
        """Ask for the most that any host wants; each host's share is filtered on the way back."""
        level = self.audience.log_level()
        if level and link.era.has_sessions and "logging" in link.capabilities:
            link.begin("logging/setLevel", {"level": level})

    def _heard(self, link: Link, message: Json, call: OpenRequest | None) -> None:
        if id_of(message) is None:
            self._heard_notification(link, message, call)
        else:
            self._heard_request(link, message, call)

    def _heard_request(self, link: Link, message: Json, call: OpenRequest | None) -> None:
        # On stdio a question needs no call to travel with, so it cannot end with the wrong one.
        travels_alone = self.audience.is_local and self.audience.sessions
        if message["method"] == "ping":
            link.send(result_reply(message["id"], {}))
        elif call and not travels_alone:
            call.events.put_nowait(message)
        else:
            self.questions.ask_outside_a_call(link, message["id"], str(message["method"]), message.get("params"))

    def _heard_notification(self, link: Link, message: Json, call: OpenRequest | None) -> None:
        method, params = str(message["method"]), message.get("params")
        if method.endswith("/list_changed"):
            kind = method.split("/")[1]
            if kind not in self._refreshing:
                self.refresh_soon(link, kind)
        elif method == RESOURCE_UPDATED:
            self.audience.announce(method, {"uri": dig(params, "uri")})
        elif method in (tasks.STATUS, tasks.CHANGED):
            self._task_changed(method, params)
        elif method == CANCELLED:
            self.questions.cancel(link, id_of(params, "requestId"))
        elif method == revisions.LISTEN_ACKNOWLEDGED:
            pass  # the request that it answers was our own
        elif call:
            call.events.put_nowait(message)
        elif len(self.audience.sessions) == 1:
            self.audience.announce(method, params)

    def _task_changed(self, method: str, params: Any) -> None:
        task = self.tasks.get(dig(params, "taskId"))
        for notify in task.listeners if task else ():
            self.audience.tell(notify, method, params)

    async def _close(self, link: Link) -> None:
        self._subscriptions.end_on(link)
        await link.close()

    def retire(self) -> None:
        """Never start it again, since work that still holds it would start a process that nobody stops."""
        self._is_retired = True

    def close(self) -> Coroutine[Any, Any, None]:
        """From this call on its processes get no request. Awaiting the result stops them."""
        for task in self._connecting.values():
            task.cancel()
        self._connecting = {}
        self._backoff = Backoff()
        processes, self._processes = self._processes, set()
        return self._close_all(processes)

    async def _close_all(self, processes: set[Link]) -> None:
        await asyncio.gather(*map(self._close, processes))


def _running_link(task: asyncio.Task[Link]) -> Link | None:
    if not task.done() or task.cancelled() or task.exception() or task.result().closed:
        return None
    return task.result()
