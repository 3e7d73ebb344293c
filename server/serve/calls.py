"""`tools/list` and `tools/call`: our own tools, and upstreams' behind the guard."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import anyio
from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.server.serve.catalog import Catalog
from ctxledger.server.serve.forward import check_resumable
from ctxledger.server.serve.offers import Offer
from ctxledger.server.serve.pointer_call import PointerCall
from ctxledger.server.serve.request import HostRequest
from ctxledger.server.serve.roots import RootsNeededError, ask_for_roots, project_for
from ctxledger.server.serve.scripts import ScriptHost, Scripts
from ctxledger.server.serve.tool_call import ServedCall
from ctxledger.server.serve.toolset import own_tools
from ctxledger.server.upstream.consent import Consents, QuestionError
from ctxledger.server.upstream.handover import shared_handover
from ctxledger.server.wire import apps, tasks
from ctxledger.server.wire.messages import INVALID_PARAMS, RpcError
from ctxledger.server.wire.results import as_result, failure_result
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Arguments, Tool
from ctxledger.tools.core.upstreams import ArgumentsRefusedError, ToolSnapshot, UpstreamResult, Upstreams, UpstreamTool
from ctxledger.tools.memory.tools import as_listed_for
from ctxledger.tools.script.tools import SCRIPT_RUN, SCRIPT_RUN_WRITE
from ctxledger.tools.spill.pointers import has_pointers
from ctxledger.tools.text.jsonvalues import Json
from ctxledger.tools.text.wording import clip

T = TypeVar("T")
MOST_THREADS = 64  # for each caller


class Calls:
    def __init__(self, catalog: Catalog, scripts: Scripts, caller_of: Callable[[HostRequest], Caller]) -> None:
        self._catalog = catalog
        self._scripts = scripts
        self._caller_of = caller_of
        self.threads = anyio.CapacityLimiter(MOST_THREADS)
        self._consents = Consents()

    def _own_tools(self) -> dict[str, Tool]:
        catalog = self._catalog
        tools = own_tools(
            has_upstreams=bool(catalog.upstreams),
            hides_tools=catalog.hides_tools,
            has_skills=bool(catalog.policy.catalog.skills),
            has_more_to_tell=catalog.instructions.is_cut,
        )
        return {tool.name: tool for tool in tools}

    async def list(self, request: HostRequest) -> Json:
        if self._catalog.is_replica and self._catalog.lists_any_tool:  # the host may never hear that it has grown
            await self._catalog.settle()
        theirs = self._catalog.listed_tools(shows_widgets=apps.shows_widgets(request.capabilities))
        caller = self._caller_of(request)
        return {"tools": [as_listed_for(tool, caller).listing() for tool in self._own_tools().values()] + theirs}

    def input_schema(self, name: str) -> Json | None:
        """Of an upstream's tool, which may want some of its arguments repeated in HTTP headers."""
        offer = None if name in self._own_tools() else self._catalog.named("tools").find(name)
        return offer.item["inputSchema"] if offer else None

    async def call(self, request: HostRequest) -> Json:
        name, caller = request.params["name"], self._caller_of(request)
        upstreams = _RequestUpstreams(self._catalog, request, caller, self.threads, self._consents)
        check_resumable(request.params)
        try:
            if tool := self._own_tools().get(name):
                return await self._call_own(tool, request, caller, upstreams)
            if offer := await upstreams.current_offer(name):
                return await upstreams.forward(offer, request.params)
            raise self._unknown(name)
        except RootsNeededError:
            return ask_for_roots()
        except QuestionError as question:
            return question.result
        except RpcError:
            raise
        except Exception as error:
            return failure_result(name, error, caller)
        finally:
            caller.cancelled.set()  # if the request was cancelled, this stops its thread's work

    async def _call_own(self, tool: Tool, request: HostRequest, caller: Caller, upstreams: Upstreams) -> Json:
        arguments = tool.parse(request.params.get("arguments"))
        if tool.needs_project(arguments, caller.policy):
            caller = replace(caller, project=await project_for(request, caller))
        if tool in (SCRIPT_RUN, SCRIPT_RUN_WRITE):
            return as_result(await self._scripts.reply(request, partial(self._run_script, tool, arguments, caller)))
        if tool.needs_upstreams:
            return as_result(await tool.function(arguments, replace(caller, upstreams=upstreams)))
        return await _in_thread(lambda: as_result(tool.function(arguments, caller)), self.threads)

    async def _run_script(self, tool: Tool, arguments: Arguments, caller: Caller, host: ScriptHost) -> str:
        upstreams = _ScriptUpstreams(self._catalog, host, caller, self.threads, self._consents)
        return str(await tool.function(arguments, replace(caller, upstreams=upstreams)))

    def _unknown(self, name: str) -> RpcError:
        listed = [*self._own_tools(), *(tool["name"] for tool in self._catalog.listed_tools())]
        message = f"Unknown tool {clip(name, 80)}. {nearest(name, listed)} {self._catalog.missing()}"
        return RpcError(INVALID_PARAMS, message.strip())


class _RequestUpstreams(Upstreams):
    """A token's upstreams, as one of its requests reaches them."""

    def __init__(
        self, catalog: Catalog, request: HostRequest, caller: Caller, threads: anyio.CapacityLimiter, consents: Consents
    ) -> None:
        self._catalog = catalog
        self._request = request
        self._caller = caller
        self._threads = threads
        self._consents = consents

    async def unlisted_tools(self) -> ToolSnapshot:
        self._catalog.refresh(max_age=0)
        await self._catalog.settle()
        return self._catalog.snapshot()

    async def find(self, name: str) -> UpstreamTool | None:
        offer = await self.current_offer(name)
        if not offer or offer.is_app_only:
            return None
        return UpstreamTool(offer.path, offer.item, offer.upstream.guard.identity)

    def _callable(self, name: str) -> Offer:
        offer = self._catalog.named("tools").find(name)
        if not offer or offer.is_app_only:
            raise LedgerError(f"There is no tool {name}.")
        return offer

    async def call(self, name: str, arguments: Json) -> UpstreamResult:
        offer = self._callable(name)
        params = tasks.not_as_task(self._request.params) | {"arguments": arguments}  # our own tools take none
        try:
            return UpstreamResult(await self.forward(offer, params))
        except RpcError as error:
            if error.code == INVALID_PARAMS:
                raise ArgumentsRefusedError(error.message) from None
            raise

    def tool_names(self) -> list[str]:
        return [tool.name for tool in self._catalog.named("tools").for_model]

    def missing(self) -> str:
        return self._catalog.missing()

    async def current_offer(self, name: str) -> Offer | None:
        """The tool as its running upstream now lists it, since a saved listing may be out of date."""
        catalog = self._catalog
        if catalog.denies(name):
            return None
        named_upstream = catalog.upstreams.get(name.partition("/")[0])
        # On a new replica, an upstream that has not listed its tools yet may have the better claim to the name.
        if not named_upstream and (catalog.is_replica or not catalog.named("tools").find(name)):
            await catalog.settle()
        offer = catalog.named("tools").find(name)
        upstream = offer.upstream if offer else named_upstream
        if not upstream:
            return None
        await upstream.link(self._request.era)
        return catalog.named("tools").find(name)

    def _consents_in_force(self) -> Consents:
        if not self._catalog.is_replica:
            return self._consents
        return Consents(shared_handover(self._catalog.policy.storage.url, self._caller.tenant, "consent"))

    async def forward(self, offer: Offer, params: Json) -> Json:
        request, caller, expand = self._request, self._caller, None
        if has_pointers(params.get("arguments")):
            in_thread = partial(_in_thread, threads=self._threads)
            pointers = PointerCall(offer.upstream.guard, request, caller, self._consents_in_force(), in_thread)
            params = await pointers.without_our_answer(params | {"name": offer.item["name"]})
            expand = pointers.expand
        return await ServedCall(offer, request, caller, params).result(expand)


class _ScriptUpstreams(_RequestUpstreams):
    def __init__(
        self, catalog: Catalog, host: ScriptHost, caller: Caller, threads: anyio.CapacityLimiter, consents: Consents
    ) -> None:
        super().__init__(catalog, host.request, caller, threads, consents)
        self._host = host

    async def fetch(self, name: str, arguments: Json, most_bytes: int) -> Json:
        return await self._host.fetch(partial(self._callable, name), arguments, self._caller, most_bytes)

    async def user_allows(self, sources: list[str], tool: str) -> bool | None:
        return await self._host.user_allows(sources, tool)


async def _in_thread(function: Callable[[], T], threads: anyio.CapacityLimiter) -> T:
    return await anyio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=threads)
