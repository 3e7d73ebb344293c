"""One token's upstreams, and which of their tools it may see."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from ctxledger.policies.model import Policy, matches
from ctxledger.server.serve.audience import Audience
from ctxledger.server.serve.toolset import TOOLS
from ctxledger.server.serve.upstream import Upstream
from ctxledger.server.upstream.guard import identity, without_output_schema
from ctxledger.tools.catalog.listing import exposed_name
from ctxledger.tools.text.files import write_atomically
from ctxledger.tools.text.jsonvalues import Json, dig, to_json
from ctxledger.tools.tokens.estimate import estimate_tokens

FRESH_SECONDS = 3600
MOST_TOOLS = 100  # hosts refuse longer lists
_KEEP_RUNNING = 8  # with more upstreams than this, one that was started only for its listing is stopped again
_AT_ONCE = 8


class Offer(NamedTuple):
    upstream: Upstream
    item: Json

    @property
    def name(self) -> str:
        return f"{self.upstream.name}/{self.item['name']}"


class Catalog:
    def __init__(self, home: Path, hosts: Audience) -> None:
        self._home, self._hosts = home, hosts
        self.upstreams: dict[str, Upstream] = {}
        self.version = 0
        self.hidden = False
        self.policy = Policy()
        self._setting = ""
        self._named: dict[str, dict[str, Offer]] = {}
        self._refreshing: dict[Upstream, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._deadline: float | None = None

    def follow(self, policy: Policy, allowed: Iterable[str]) -> None:
        """Take up a policy, keeping the upstreams whose entries it leaves alone."""
        wanted = {
            name: entry
            for name, entry in policy.upstreams.items()
            if not entry.disabled and any(fnmatchcase(name, glob) for glob in allowed)
        }
        old, self.policy = self.upstreams, policy
        self.upstreams = {
            name: old.pop(name)
            if name in old and old[name].entry == entry
            else Upstream(name, entry, self._home, self._hosts, policy.spill.max_message, self._changed)
            for name, entry in wanted.items()
        }
        for upstream in old.values():
            self._hosts.background(upstream.close())
        setting, first = identity(repr(wanted), repr(policy.catalog)), not self._setting
        if setting != self._setting:
            self._setting, self._deadline, self._named = setting, None, {}
            self.version += 1
            self.hidden = bool(wanted) and self._choose() == "search"
            for kind in () if first else ("tools", "prompts", "resources"):
                self._hosts.announce(f"notifications/{kind}/list_changed")

    def _choose(self) -> str:
        """A choice that flipped as catalogs grew would break the cache, so it is saved."""
        if self.policy.catalog.expose != "auto":
            return self.policy.catalog.expose
        saved = self._home / "catalog" / f"{self._setting}.choice"
        with suppress(OSError, ValueError):
            return saved.read_text("ascii")
        if any(upstream.listing is None for upstream in self.upstreams.values()):
            return "search"
        tools = [entry.item for entry in self.named("tools").values()]
        small = (
            len(tools) + len(TOOLS) <= MOST_TOOLS and estimate_tokens(to_json(tools)) <= self.policy.catalog.list_up_to
        )
        with suppress(OSError):
            write_atomically(saved, b"all" if small else b"search")
        return "all" if small else "search"

    def _changed(self, kind: str) -> None:
        self._named = {}
        self.version += kind == "tools"
        if kind != "tools" or not self.hidden or self.policy.catalog.always:
            self._hosts.announce(f"notifications/{kind}/list_changed")

    def entries(self, field: str) -> Iterator[Offer]:
        for upstream in self.upstreams.values():
            for item in getattr(upstream.listing, field, ()):
                if field != "tools" or not self.denies(f"{upstream.name}/{item['name']}"):
                    yield Offer(upstream, item)

    def denies(self, tool: str) -> bool:
        return any(matches(tool, pattern) for pattern in self.policy.catalog.deny)

    def named(self, field: str) -> dict[str, Offer]:
        """Tools or prompts, by the names that hosts see."""
        if field not in self._named:
            named, own = {}, {tool.name for tool in TOOLS}
            for entry in self.entries(field):
                name = exposed_name(entry.upstream.name, entry.item["name"], entry.upstream.entry.prefix)
                taken = name in named or name in own
                named[exposed_name(f"{entry.upstream.name}_", entry.item["name"], None) if taken else name] = entry
            self._named[field] = named
        return self._named[field]

    def find(self, field: str, name: str) -> Offer | None:
        """By the name that hosts see, by `server/name`, or by its own name if only one upstream has it."""
        if entry := self.named(field).get(name):
            return entry
        if (key := f"{field} by path") not in self._named:
            self._named[key] = {entry.name: entry for entry in self.entries(field)}
        if entry := self._named[key].get(name):
            return entry
        found = [entry for entry in self.named(field).values() if entry.item["name"] == name]
        return found[0] if len(found) == 1 else None

    def listed_tools(self) -> list[Json]:
        always = self.policy.catalog.always
        if self.hidden and not always:
            return []
        return [
            (
                entry.item
                if self.policy.spill.rule_for(entry.name).spill == "never"
                else without_output_schema(entry.item)
            )
            | {"name": name}
            for name, entry in sorted(self.named("tools").items())
            if not self.hidden or any(matches(entry.name, pattern) for pattern in always)
            if dig(entry.item, "execution", "taskSupport") != "required"
        ]

    def refresh(self, max_age: float) -> None:
        """In the background, and once: fetch the listings that are missing or older than this."""
        for upstream in self.upstreams.values():
            task = self._refreshing.get(upstream)
            if (
                (task is None or (task.done() and upstream.listing is None))
                and not upstream.live
                and _age(upstream.file) >= max_age
            ):
                self._refreshing[upstream] = self._hosts.background(self._visit(upstream))

    async def _visit(self, upstream: Upstream) -> None:
        async with self._slots:
            task = upstream.connecting(self._hosts.modern)
            await asyncio.wait([task], timeout=3)  # a slow one gives up its slot
        await asyncio.wait([task])
        if len(self.upstreams) > _KEEP_RUNNING and not upstream.used:
            await upstream.close()

    async def settle(self, most: float | None = None) -> None:
        """Wait for the upstreams that have no listing, but only in the first seconds after one is wanted."""
        self.refresh(float("inf"))
        self._deadline = self._deadline or time.monotonic() + self.policy.catalog.wait
        await self.finish(min(self._deadline - time.monotonic(), most or float("inf")))

    async def finish(self, seconds: float) -> None:
        waiting = [
            task for upstream, task in self._refreshing.items() if not task.done() and not upstream.file.exists()
        ]
        if waiting and seconds > 0:
            await asyncio.wait(waiting, timeout=seconds)

    def missing(self) -> str:
        absent = [
            f"{name} ({each.problem or 'still starting'})" for name, each in self.upstreams.items() if not each.listing
        ]
        return f"Not available: {'; '.join(absent)}." if absent else ""

    async def close(self) -> None:
        await self.finish(1)  # a host that only lists and leaves would otherwise never get a catalog
        await asyncio.gather(*(upstream.close() for upstream in self.upstreams.values()))


def _age(file: Path) -> float:
    try:
        return max(time.time() - file.stat().st_mtime, 0)
    except OSError:
        return float("inf")
