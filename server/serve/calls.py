"""`tools/list` and `tools/call`: our own tools, and upstreams' behind the guard."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

import anyio
from mcp import MCPError
from mcp_types import INVALID_PARAMS
from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.server.sdk.session import Request
from ctxledger.server.serve.catalog import FRESH_SECONDS, Catalog, Offer
from ctxledger.server.serve.forward import Forwarder
from ctxledger.server.serve.roots import ASK_FOR_ROOTS, RootsNeededError, project_for
from ctxledger.server.serve.toolset import own_tools
from ctxledger.server.upstream.guard import guard_reply, has_widget
from ctxledger.server.upstream.link import Guard
from ctxledger.server.wire.messages import failure_result, run_tool, text_result
from ctxledger.tools.catalog.tools import TOOL_CALL, TOOL_CALL_READONLY, TOOL_SEARCH
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.memory.tools import MEMORY_TOOLS
from ctxledger.tools.spill.pointers import expand_pointers, has_pointers
from ctxledger.tools.text.jsonvalues import Json, dig
from ctxledger.tools.text.wording import clip

T = TypeVar("T")
_THREADS = 64


class Calls:
    def __init__(self, catalog: Catalog, caller: Callable[[Request], Caller]) -> None:
        self._catalog, self._caller = catalog, caller
        self._threads = anyio.CapacityLimiter(_THREADS)
        self._index: tuple[object, Any] = None, None

    def _own(self) -> dict[str, Tool]:
        tools = own_tools(hidden=self._catalog.hidden, skills=bool(self._catalog.policy.catalog.skills))
        return {tool.name: tool for tool in tools}

    async def _in_thread(self, function: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=self._threads)

    async def list(self, _request: Request) -> Json:
        return {"tools": [tool.listing() for tool in self._own().values()] + self._catalog.listed_tools()}

    def idle(self) -> None:
        catalog = self._catalog
        catalog.refresh(float("inf") if catalog.hidden and not catalog.policy.catalog.always else FRESH_SECONDS)

    def input_schema(self, name: str) -> Json | None:
        entry = None if name in self._own() else self._catalog.find("tools", name)
        return entry and entry.item["inputSchema"]

    async def call(self, request: Request) -> Json:
        name, arguments = request.params["name"], request.params.get("arguments")
        caller, tool = self._caller(request), self._own().get(name)
        try:
            if tool is None:
                return await self._call_listed(request, caller, name)
            if tool is TOOL_SEARCH:
                return text_result(await self._search(TOOL_SEARCH.parse(arguments), caller))
            if tool is TOOL_CALL or tool is TOOL_CALL_READONLY:
                return await self._call_found(request, caller, tool)
            if tool in MEMORY_TOOLS or dig(arguments, "memory_query"):
                caller = replace(caller, project=await project_for(request, caller))
            return await self._in_thread(partial(run_tool, tool, arguments, caller))
        except RootsNeededError:
            return dict(ASK_FOR_ROOTS)
        except MCPError:
            raise
        except Exception as error:
            return failure_result(name, error, caller)
        finally:
            caller.cancelled.set()

    async def _search(self, arguments: Any, caller: Caller) -> str:
        catalog = self._catalog
        catalog.refresh(0)
        await catalog.settle()
        version, missing = catalog.version, clip(catalog.missing(), 600)
        tools = catalog.named("tools") if catalog.hidden else {}

        def search() -> str:
            from ctxledger.tools.catalog.index import CatalogIndex, Item
            from ctxledger.tools.catalog.show import show_hits
            from ctxledger.tools.catalog.skills import find_skills
            from ctxledger.tools.search.embedder import embedder

            skills = list(find_skills(caller.policy.catalog.skills, caller.project.folder).values())
            key, index = self._index
            if key != (version, skills):
                index = CatalogIndex(
                    [
                        *(Item(each.name, each.item) for each in tools.values()),
                        *(Item(each.name, each) for each in skills),
                    ]
                )
                self._index = (version, skills), index
            hits, note = index.search(arguments.query[:4000], arguments.limit, embedder(caller.policy.memory.model))
            limits = caller.reply_limits().lower(tokens=caller.policy.catalog.reply_tokens if len(hits) > 1 else None)
            found = (
                show_hits(hits, limits.minus(f"\n{missing}\n{note}"))
                or "No tool or skill matches. Try other words, or English."
            )
            return "\n".join(filter(None, (found, missing, note)))

        return await self._in_thread(search)

    async def _entry(self, request: Request, name: str) -> Offer | None:
        """The tool as its running upstream now lists it, since a saved listing may be out of date."""
        catalog = self._catalog
        if catalog.denies(name):
            return None
        if not (entry := catalog.find("tools", name)) and name.partition("/")[0] not in catalog.upstreams:
            await catalog.settle()
            entry = catalog.find("tools", name)
        if not (upstream := entry.upstream if entry else catalog.upstreams.get(name.partition("/")[0])):
            return None
        await upstream.link(request.modern, catalog.policy.catalog.wait)
        return catalog.find("tools", name)

    async def _call_listed(self, request: Request, caller: Caller, name: str) -> Json:
        if entry := await self._entry(request, name):
            return await self._forward(request, caller, entry, request.params)
        hint = nearest(name, [*self._own(), *(tool["name"] for tool in self._catalog.listed_tools())])
        raise MCPError(
            code=INVALID_PARAMS, message=f"Unknown tool {name[:80]}. {hint} {self._catalog.missing()}".strip()
        )

    async def _call_found(self, request: Request, caller: Caller, tool: Tool) -> Json:
        from ctxledger.tools.catalog.show import check_arguments, is_read_only, show_schema

        given = tool.parse(request.params.get("arguments"))
        if not (entry := await self._entry(request, given.name)):
            hint = nearest(given.name, [each.name for each in self._catalog.entries("tools")]) or "Use tool_search."
            raise LedgerError(f"There is no tool {given.name[:80]!r}. {hint} {self._catalog.missing()}".strip())
        if tool is TOOL_CALL_READONLY and not is_read_only(entry.item):
            raise LedgerError(f"{entry.name} is not marked read-only, so it was not called. Use tool_call.")
        if not has_pointers(given.arguments):
            check_arguments(entry.name, entry.item, given.arguments)
        try:
            return await self._forward(request, caller, entry, request.params | {"arguments": given.arguments})
        except MCPError as error:
            if error.code == INVALID_PARAMS:
                raise LedgerError(f"{entry.name}: {error.message} Schema: {show_schema(entry.item)}") from None
            raise

    async def _forward(self, request: Request, caller: Caller, entry: Offer, params: Json) -> Json:
        upstream, name = entry.upstream, entry.name

        def guard(reply: Json) -> Json:
            return guard_reply(reply, caller, name, upstream.identity, widget=has_widget(entry.item))

        async def prepare(params: Json, spills: ExitStack) -> Json:
            job = partial(expand_pointers, params["arguments"], caller, name, upstream.identity, spills)
            return params | {"arguments": await self._in_thread(job)}

        link = await upstream.link(request.modern, caller.policy.catalog.wait)
        forwarder = Forwarder(upstream, link, request, Guard(min(caller.limits(name)), guard))
        params = {key: value for key, value in params.items() if key != "task"} | {"name": entry.item["name"]}
        return await forwarder.send(params, prepare if has_pointers(params.get("arguments")) else None)
