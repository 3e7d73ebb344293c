"""One token's upstreams, and which of their tools it may see."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ctxledger.policies.chain import as_values
from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import Policy, UpstreamConfig, matches_glob
from ctxledger.server.serve.audience import Audience
from ctxledger.server.serve.instructions import Instructions, instructions
from ctxledger.server.serve.offers import NamedOffers, Offer
from ctxledger.server.serve.specification import Specification
from ctxledger.server.serve.toolset import are_few
from ctxledger.server.serve.upstream import Surroundings, Upstream
from ctxledger.server.upstream.address import identity
from ctxledger.server.upstream.handover import Handover, shared_handover
from ctxledger.server.wire.apps import has_widget
from ctxledger.tools.catalog.servers import CatalogSnapshot, Server
from ctxledger.tools.text.files import write_atomically
from ctxledger.tools.text.jsonvalues import Json

LIST_WAIT_SECONDS = 3  # hosts list prompts and resources at start-up, so those lists wait only briefly
_FRESH_SECONDS = 3600  # a saved listing that hosts see is fetched again after this
_KEEP_RUNNING = 8  # with more upstreams than this, one that was started only for its listing is stopped again
_STARTS_AT_ONCE = 8
_SLOW_START_SECONDS = 3  # an upstream that takes longer lets the next one start
_CLOSING_SECONDS = 1


class Catalog:
    def __init__(self, home: Path, audience: Audience, specification: Specification, tenant: str) -> None:
        self.policy = Policy()
        self.upstreams: dict[str, Upstream] = {}
        self.hides_tools = False  # upstreams' tools are found by tool_search, and are not in the list
        self.instructions = Instructions("")  # made once for each setting, so that a host's prompt stays as it is
        self.of_same_caller = [self]  # a person has a catalog for each set of grants, and one bound on them all
        self._snapshot = CatalogSnapshot([], {})
        self._home = home
        self._tenant = tenant
        self._audience = audience
        self._surroundings = Surroundings(
            home,
            audience,
            specification,
            lambda: self.policy,
            self._changed,
            self._make_room,
            self._namesakes,
            self.shared_links,
        )
        self._setting = ""  # a hash of the upstreams and of the policy's `catalog`
        self._named: dict[str, NamedOffers] = {}
        self._visits: dict[Upstream, asyncio.Task[None]] = {}
        self._start_slots = asyncio.Semaphore(_STARTS_AT_ONCE)
        self._waits_until: float | None = None

    @property
    def is_replica(self) -> bool:
        """Whether a host's next request may go to another process."""
        return bool(self.policy.storage.url) and not self._audience.is_local

    def shared_links(self) -> Handover | None:
        """Where replicas tell each other which upstream linked to a resource. With one upstream there is no doubt."""
        if self.is_replica and len(self.upstreams) > 1:
            return shared_handover(self.policy.storage.url, self._tenant, "link")
        return None

    def follow(self, policy: Policy, may_use: Callable[[str], bool]) -> None:
        """Take up a policy. `may_use` tells, by an upstream's name, whether it is for this token."""
        self.policy = policy
        wanted = {name: config for name, config in policy.upstreams.items() if not config.disabled and may_use(name)}
        self._replace_upstreams(wanted)
        setting = identity(as_values(wanted), as_values(policy.catalog))
        if self.is_replica:
            setting += "-replica"
        if setting == self._setting:
            return
        if self._setting:
            for kind in ("tools", "prompts", "resources"):
                self._audience.announce(f"notifications/{kind}/list_changed")
        self._setting = setting
        self._waits_until = None
        self._named = {}
        self.hides_tools = bool(wanted) and self._exposure() == "search"
        self.instructions = instructions(self.upstreams.values(), policy.catalog, hides_tools=self.hides_tools)

    def _replace_upstreams(self, wanted: dict[str, UpstreamConfig]) -> None:
        """Those whose config is unchanged keep running."""
        old, self.upstreams = self.upstreams, {}
        for name, config in wanted.items():
            is_unchanged = name in old and old[name].config == config
            self.upstreams[name] = old.pop(name) if is_unchanged else Upstream(name, config, self._surroundings)
        for upstream in old.values():
            upstream.retire()
            self._visits.pop(upstream, None)
            self._audience.background(upstream.close())

    def _namesakes(self, name: str) -> list[Upstream]:
        return [catalog.upstreams[name] for catalog in self.of_same_caller if name in catalog.upstreams]

    def _make_room(self) -> None:
        """Over HTTP, only so many upstreams are in use at once. One that has long been idle gives way."""
        bounds = self.policy.http.per_caller
        in_use = [each for catalog in self.of_same_caller for each in catalog.upstreams.values() if each.is_in_use]
        if self._audience.is_local or len(in_use) < bounds.upstreams:
            return
        idle = [each for each in in_use if not each.is_busy and time.monotonic() - each.last_used >= bounds.idle]
        if not idle:
            raise LedgerError(
                f"Not sent: this caller has {len(in_use):,} upstreams in use (http.per_caller.upstreams). "
                f"One gives way after {bounds.idle.human()} unused."
            )
        oldest = min(idle, key=lambda upstream: upstream.last_used)
        oldest.audience.background(oldest.close())

    def _exposure(self) -> str:
        """`all` or `search`. A choice that flipped as catalogs grew would break the cache, so it is saved."""
        if self.policy.catalog.expose != "auto":
            return self.policy.catalog.expose
        if self.is_replica:  # each would choose by what it had fetched, and they would list different tools
            return "search"
        saved = self._home / "catalog" / f"{self._setting}.choice"
        with suppress(OSError, ValueError):
            return saved.read_text("ascii")
        if any(upstream.listing is None for upstream in self.upstreams.values()):
            return "search"
        tools = [offer.item for offer in self.offers("tools") if not offer.is_app_only]
        choice = "all" if are_few(tools, self.policy.catalog) else "search"
        with suppress(OSError):
            write_atomically(saved, choice.encode())
        return choice

    @property
    def lists_any_tool(self) -> bool:
        return not self.hides_tools or bool(self.policy.catalog.always)

    def _changed(self, kind: str) -> None:
        self._named.pop(kind, None)
        if kind != "tools" or self.lists_any_tool:
            self._audience.announce(f"notifications/{kind}/list_changed")

    def offers(self, field: str) -> Iterator[Offer]:
        for upstream in self.upstreams.values():
            for item in getattr(upstream.listing, field, ()):
                offer = Offer(upstream, item)
                if field != "tools" or (upstream.config.offers(item["name"]) and not self.denies(offer.path)):
                    yield offer

    def denies(self, tool: str) -> bool:
        return any(matches_glob(tool, pattern) for pattern in self.policy.catalog.deny)

    def named(self, field: str) -> NamedOffers:
        """`tools` or `prompts`."""
        if field not in self._named:
            self._named[field] = NamedOffers(self.offers(field))
        return self._named[field]

    def _servers(self) -> list[Server]:
        return [upstream.as_server() for upstream in self.upstreams.values()]

    def snapshot(self) -> CatalogSnapshot:
        """What `tool_search` looks through."""
        tools = self.named("tools").for_model if self.hides_tools else ()
        servers = {server.name: server for server in self._servers()}
        if tools is not self._snapshot.tools or servers != self._snapshot.servers:
            self._snapshot = CatalogSnapshot(tools, servers)
        return self._snapshot

    def listed_tools(self, *, shows_widgets: bool = False) -> list[Json]:
        """A host that shows widgets also gets the app-only tools that the listed tools' widgets may call."""
        if not self.lists_any_tool:
            return []
        named = self.named("tools")
        listed = {name: offer for name, offer in named.by_name.items() if self._is_listed(offer)}
        with_widgets = {offer.upstream for offer in listed.values() if has_widget(offer.item)}
        for name, offer in named.by_name.items():
            if shows_widgets and offer.is_app_only and (offer.upstream in with_widgets or not self.hides_tools):
                listed[named.listed_name(name)] = offer
        return [self._as_listed(offer, name) for name, offer in sorted(listed.items())]

    def _as_listed(self, offer: Offer, name: str) -> Json:
        tool: Json = offer.upstream.guard.listed(offer.item, self.policy) | {"name": name}
        if not offer.is_app_only and not offer.is_recognisable_as(name):
            tool["description"] = f"({offer.path}) {tool.get('description') or ''}".rstrip()
        if offer.task_support == "required":  # `serve` waits for the task if the host does not ask for one
            return tool | {"execution": tool["execution"] | {"taskSupport": "optional"}}
        return tool

    def _is_listed(self, tool: Offer) -> bool:
        if tool.is_app_only:
            return False
        return not self.hides_tools or any(matches_glob(tool.path, pattern) for pattern in self.policy.catalog.always)

    def missing(self) -> str:
        absent = [f"{server.name} ({server.problem})" for server in self._servers() if server.problem]
        return f"Not available: {'; '.join(absent)}." if absent else ""

    # Fetching listings

    def refresh_when_idle(self) -> None:
        self.refresh(_FRESH_SECONDS if self.lists_any_tool else math.inf)

    def refresh(self, max_age: float) -> None:
        """In the background, and once: fetch the listings that are missing or older than this."""
        for upstream in self.upstreams.values():
            visit = self._visits.get(upstream)
            is_untried = visit is None or (visit.done() and upstream.listing is None)
            if is_untried and not upstream.live and upstream.lister.age() >= max_age:
                self._visits[upstream] = self._audience.background(self._visit(upstream))

    async def _visit(self, upstream: Upstream) -> None:
        async with self._start_slots:
            starting = upstream.connecting(self._audience.era)
            await asyncio.wait([starting], timeout=_SLOW_START_SECONDS)
        await asyncio.wait([starting])
        most_running = min(_KEEP_RUNNING, self.policy.http.per_caller.upstreams)
        if len(self.upstreams) > most_running and not upstream.used:
            await upstream.close()

    async def settle(self, most_seconds: float = math.inf) -> None:
        """Wait for the upstreams that have no listing, but only in the first seconds after one is wanted."""
        self.refresh(math.inf)
        if self._waits_until is None:
            self._waits_until = time.monotonic() + self.policy.catalog.wait
        if self.is_replica:  # it must list what the others do
            most_seconds = math.inf
        await self._wait_for_first_listings(min(self._waits_until - time.monotonic(), most_seconds))

    async def _wait_for_first_listings(self, seconds: float) -> None:
        waiting = [
            visit for upstream, visit in self._visits.items() if not visit.done() and not upstream.lister.file.exists()
        ]
        if waiting and seconds > 0:
            await asyncio.wait(waiting, timeout=seconds)

    async def close(self) -> None:
        # A host that only lists and leaves would otherwise never get a catalog.
        await self._wait_for_first_listings(_CLOSING_SECONDS)
        for upstream in self.upstreams.values():
            upstream.retire()
        await asyncio.gather(*(upstream.close() for upstream in self.upstreams.values()))
