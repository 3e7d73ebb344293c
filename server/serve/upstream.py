"""An upstream over time: started on first use, restarted with backoff, its listing kept current."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import mcp_types
from mcp import MCPError
from msgspec.structs import asdict, replace

from ctxledger.policies import model
from ctxledger.policies.errors import LedgerError, warn
from ctxledger.server.sdk.session import LEVELS
from ctxledger.server.serve.audience import Audience
from ctxledger.server.upstream.guard import identity
from ctxledger.server.upstream.launch import launch
from ctxledger.server.upstream.link import Exchange, Link
from ctxledger.server.wire.messages import error_reply, id_of
from ctxledger.tools.catalog.listing import Listing, load_listing, save_listing
from ctxledger.tools.text.jsonvalues import Json, dig, to_json
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import clip

START_SECONDS = 120  # npx may have to download it first
_MOST_BACKOFF = 60
_STEADY_AFTER = 30
_LISTS: dict[str, tuple[str, str, Any]] = {
    "tools": ("tools", "tools/list", mcp_types.Tool),
    "prompts": ("prompts", "prompts/list", mcp_types.Prompt),
    "resources": ("resources", "resources/list", mcp_types.Resource),
    "resourceTemplates": ("resources", "resources/templates/list", mcp_types.ResourceTemplate),
}


class Upstream:
    def __init__(
        self,
        name: str,
        entry: model.UpstreamConfig,
        home: Path,
        hosts: Audience,
        max_message: int,
        on_change: Callable[[str], None],
    ) -> None:
        self.name, self.entry, self.hosts = name, entry, hosts
        self.identity = identity(name)
        self.file = (
            home / "catalog" / f"{identity(name, entry.command, entry.args, entry.env, entry.url, entry.headers)}.json"
        )
        self.problem = ""
        self.used = False
        self.watched: Counter[str] = Counter()
        self._max_message, self._on_change = max_message, on_change
        self._links: dict[bool, asyncio.Task[Link]] = {}  # by whether the host is modern
        self._all: set[Link] = set()
        self._listening: dict[Link, Exchange] = {}
        self._asking: dict[tuple[Link, Any], asyncio.Task[None]] = {}
        self._stale: set[str] = set()
        self._failures, self._started, self._retry_at = 0, 0.0, 0.0
        self._lock = asyncio.Lock()

    @cached_property
    def listing(self) -> Listing | None:
        return load_listing(self.file)

    @property
    def live(self) -> list[Link]:
        done = (
            task.result()
            for task in self._links.values()
            if task.done() and not task.cancelled() and not task.exception()
        )
        return list(dict.fromkeys(link for link in done if not link.closed))

    @property
    def awaits_user(self) -> bool:
        return bool(self._asking)

    def connecting(self, modern: bool) -> asyncio.Task[Link]:
        task = self._links.get(modern)
        if task is None or (task.done() and (task.cancelled() or task.exception() or task.result().closed)):
            task = self._links[modern] = self.hosts.background(self._connect(modern))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # it is kept in `problem`
        return task

    async def link(self, modern: bool, wait: float) -> Link:
        self.used = True
        task = self.connecting(modern)
        if not task.done() and not (await asyncio.wait([task], timeout=wait))[0]:
            raise LedgerError(f"{self.name} is still starting; the call was not sent. Try again shortly.")
        if task.cancelled():
            raise LedgerError(f"{self.name} was stopped while it started; the call was not sent. Try again.")
        return task.result()

    async def _connect(self, modern: bool) -> Link:
        async with self._lock:
            # An upstream that lacks one era serves both kinds of host on one connection.
            if fitting := [link for link in self.live if link.modern == modern]:
                return fitting[0]
            if (pause := self._retry_at - time.monotonic()) > 1:
                raise LedgerError(
                    f"{self.name} is down ({self.problem or 'it keeps exiting'}). It is tried again in {pause:.0f} s."
                )
            await asyncio.sleep(max(pause, 0))
            self._failures = (
                0 if time.monotonic() - self._started > _STEADY_AFTER + 2**self._failures else self._failures
            )
            self._started = time.monotonic()
            try:
                link = await asyncio.wait_for(self._start(modern), START_SECONDS)
            except Exception as error:
                self.problem = clip(str(error) or f"no answer in {START_SECONDS} s", 300).rstrip(".")
                warn(f"{self.name} did not start: {self.problem}.")
                raise LedgerError(f"{self.name} did not start: {self.problem}.") from None
            finally:
                self._retry_at = time.monotonic() + min(0.25 * (2**self._failures - 1), _MOST_BACKOFF)
                self._failures = min(self._failures + 1, 8)
            self.problem = ""
            if shared := next((each for each in self.live if each.modern == link.modern), None):
                await self._close(link)
            return shared or link

    async def _start(self, modern_first: bool) -> Link:
        self._all = {link for link in self._all if not link.closed}
        self._all.add(link := Link(self.name, launch(self.name, self.entry), self._max_message, self._heard))
        try:
            await link.greet(self.hosts.capabilities(), modern_first=modern_first)
            await self.refresh(link, "tools")
        except BaseException as error:
            crashed = link.closed and link.modern and modern_first and isinstance(error, LedgerError)
            self.hosts.background(self._close(link))
            if crashed:  # some servers exit on any request before `initialize`
                return await self._start(False)
            raise
        self._listen(link)
        self.set_level(link)
        for uri in self.watched:
            self._tell(link, "resources/subscribe", {"uri": uri})
        with suppress(TimeoutError):
            await asyncio.wait_for(
                asyncio.shield(self.hosts.background(self.refresh_quietly(link, "prompts", "resources"))), 2
            )
        return link

    def _tell(self, link: Link, method: str, params: Json) -> None:
        """A handshake-era request whose answer does not matter."""
        if not link.modern:
            link.begin(method, params)

    async def refresh(self, link: Link, *kinds: str) -> None:
        fetched = {}
        for field, (kind, method, shape) in _LISTS.items():
            if kind in kinds:
                fetched[field] = await self._fetch(link, field, method, shape) if kind in link.capabilities else []
        old = self.listing or Listing()
        self.listing = new = replace(old, capabilities=link.capabilities, **fetched)
        for kind in {_LISTS[field][0] for field in fetched if asdict(old)[field] != fetched[field]}:
            self._on_change(kind)
        if new != old or "tools" in kinds:
            save_listing(self.file, new)

    async def refresh_quietly(self, link: Link, *kinds: str) -> None:
        self._stale -= set(kinds)
        try:
            await asyncio.wait_for(self.refresh(link, *kinds), min(self.entry.timeout, START_SECONDS))
        except (MCPError, LedgerError, TimeoutError) as error:
            warn(f"{self.name} did not list its {' or '.join(kinds)}: {error}")

    async def _fetch(self, link: Link, field: str, method: str, shape: Any) -> list[Json]:
        items: dict[str, Json] = {}
        for item in await link.list_all(method, field):
            if _is_valid(item, shape):
                items.setdefault(item.get("uri") or item.get("uriTemplate") or item["name"], item)
            else:  # one would make a host reject the whole list
                warn(f"{self.name} lists a malformed item, which is left out: {clip(to_json(item), 100)}")
        return list(items.values())

    async def watch(self, link: Link, uri: str) -> None:
        if not link.modern:
            try:
                await asyncio.wait_for(link.request("resources/subscribe", {"uri": uri}), self.entry.timeout)
            except TimeoutError:
                raise LedgerError(f"{self.name} was silent for {self.entry.timeout.human()}.") from None
        self.watched[uri] += 1
        self._listen(link)

    def unwatch(self, uri: str) -> None:
        self.watched -= Counter([uri])
        for link in self.live if uri not in self.watched else ():
            self._listen(link)
            self._tell(link, "resources/unsubscribe", {"uri": uri})

    def set_level(self, link: Link) -> None:
        """The most that any host wants; each host's share is filtered here."""
        levels = [level for each in self.hosts.connections if (level := each.state.get("level"))]
        if levels and "logging" in link.capabilities:
            self._tell(link, "logging/setLevel", {"level": min(levels, key=LEVELS.index)})

    def _listen(self, link: Link) -> None:
        """In the stateless era, changes arrive only while a request for them is open."""
        kinds = [kind for kind in ("tools", "prompts", "resources") if dig(link.capabilities, kind, "listChanged")]
        wanted: Json = {f"{kind}ListChanged": True for kind in kinds}
        wanted |= {"resourceSubscriptions": list(self.watched)} if self.watched else {}
        if earlier := self._listening.pop(link, None):
            link.abandon(earlier)
        if link.modern and wanted:
            self._listening[link] = link.begin("subscriptions/listen", {"notifications": wanted})

    def _heard(self, link: Link, message: Json) -> None:
        method, id, params = str(message["method"]), id_of(message), message.get("params")
        if method == "ping" and id is not None:
            link.send({"id": id, "result": {}})
        elif method.endswith("/list_changed"):
            if (kind := method.split("/")[1]) not in self._stale:
                self._stale.add(kind)
                self.hosts.background(self.refresh_quietly(link, kind))
        elif method == "notifications/resources/updated":
            self.hosts.announce(method, {"uri": dig(params, "uri")})
        elif method == "notifications/subscriptions/acknowledged":
            return
        elif id is not None and self.hosts.local and self.hosts.connections:
            # On stdio a request needs no call to travel with, so it cannot end with the wrong one.
            self._asking[link, id] = task = self.hosts.background(self._ask_outside_a_call(link, id, method, params))
            task.add_done_callback(lambda _: self._asking.pop((link, id), None))
        elif (
            method == "notifications/cancelled"
            and (key := (link, id_of({"id": dig(params, "requestId")}))) in self._asking
        ):
            self._asking[key].cancel()
        elif exchange := link.sole_caller():
            exchange.events.put_nowait(message)
        elif id is not None:
            self.hosts.background(self._ask_outside_a_call(link, id, method, params))
        elif method != "notifications/cancelled" and len(self.hosts.connections) == 1:
            self.hosts.announce(method, params)

    async def _ask_outside_a_call(self, link: Link, id: Any, method: str, params: Any) -> None:
        if len(self.hosts.connections) == 1 and (self.hosts.owner or method != "roots/list"):
            await answer(link, id, self.hosts.connections[0].send_raw_request(method, params))
        else:
            link.send(error_reply(id, "ctxledger cannot tell which host this request is for."))

    async def _close(self, link: Link) -> None:
        self._listening.pop(link, None)
        await asyncio.to_thread(link.close)

    async def close(self) -> None:
        for task in self._links.values():
            task.cancel()
        links, self._all, self._links, self._failures, self._retry_at = self._all, set(), {}, 0, 0
        await asyncio.gather(*map(self._close, links))


async def answer(link: Link, id: Any, asking: Any) -> None:
    """Pass a host's answer, or its refusal, to the upstream that asked."""
    try:
        link.send({"id": id, "result": await asking})
    except MCPError as error:
        link.send(error_reply(id, error.message, error.code))


def _is_valid(item: Any, shape: Any) -> bool:
    try:
        shape.model_validate(item, by_name=False)
        text = to_json(item)
    except ValueError:
        return False
    return sendable(text) == text and (shape is not mcp_types.Tool or dig(item, "inputSchema", "type") == "object")
