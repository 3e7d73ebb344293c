"""Upstreams' prompts, resources, completions and log levels."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial

from mcp import MCPError
from mcp.server.subscriptions import ListenHandler
from mcp_types import INVALID_PARAMS, SubscriptionsListenRequestParams

from ctxledger.policies.errors import LedgerError
from ctxledger.server.sdk.session import Request
from ctxledger.server.serve.audience import Audience
from ctxledger.server.serve.catalog import Catalog, Offer
from ctxledger.server.serve.forward import Forwarder
from ctxledger.server.serve.upstream import Upstream
from ctxledger.tools.text.jsonvalues import Json, dig

Route = Callable[[Request], Awaitable[Json]]
_LIST_WAIT = 3
_NOT_FOUND = -32002  # the stateless era uses INVALID_PARAMS for this


class Offerings:
    def __init__(self, catalog: Catalog, hosts: Audience) -> None:
        self._catalog, self._hosts = catalog, hosts
        self.listener = ListenHandler(hosts.bus)
        self.routes: dict[str, Route] = {
            "prompts/list": self._list_prompts,
            "prompts/get": self._get_prompt,
            "resources/list": lambda _: self._list("resources"),
            "resources/templates/list": lambda _: self._list("resourceTemplates"),
            "resources/read": self._read,
            "resources/subscribe": self._subscribe,
            "resources/unsubscribe": self._unsubscribe,
            "subscriptions/listen": self._listen,
            "completion/complete": self._complete,
            "logging/setLevel": self._set_level,
        }

    async def _forward(self, upstream: Upstream, request: Request, params: Json) -> Json:
        link = await upstream.link(request.modern, self._catalog.policy.catalog.wait)
        return await Forwarder(upstream, link, request).send(params)

    async def _list_prompts(self, _request: Request) -> Json:
        await self._catalog.settle(_LIST_WAIT)
        return {"prompts": [entry.item | {"name": name} for name, entry in self._catalog.named("prompts").items()]}

    async def _prompt(self, name: str) -> Offer:
        if not self._catalog.find("prompts", name):
            await self._catalog.settle()
        if entry := self._catalog.find("prompts", name):
            return entry
        raise MCPError(code=INVALID_PARAMS, message=f"Unknown prompt {name[:80]}. {self._catalog.missing()}".strip())

    async def _get_prompt(self, request: Request) -> Json:
        entry = await self._prompt(request.params["name"])
        return await self._forward(entry.upstream, request, request.params | {"name": entry.item["name"]})

    async def _list(self, field: str) -> Json:
        await self._catalog.settle(_LIST_WAIT)
        # Resources come and go, often unannounced.
        running = [
            each.refresh_quietly(link, "resources")
            for each in self._catalog.upstreams.values()
            for link in each.live[:1]
        ]
        if running:
            await asyncio.wait(map(self._hosts.background, running), timeout=_LIST_WAIT)
        items = (entry.item for entry in self._catalog.entries(field))
        return {
            field: list({item.get("uri") or item.get("uriTemplate"): item for item in reversed([*items])}.values())[
                ::-1
            ]
        }

    def _known_owners(self, uri: str) -> list[Upstream]:
        listed = [entry.upstream for entry in self._catalog.entries("resources") if entry.item["uri"] == uri]
        templates = self._catalog.entries("resourceTemplates")
        return listed or [
            each.upstream for each in templates if uri.startswith(each.item["uriTemplate"].partition("{")[0])
        ]

    async def _owners(self, uri: str) -> list[Upstream]:
        """A tool may link to a resource that no list has; then each upstream with resources is a candidate."""
        if not self._known_owners(uri):
            await self._catalog.settle()
        offering = [
            each
            for each in self._catalog.upstreams.values()
            if each.listing and "resources" in each.listing.capabilities
        ]
        return list(dict.fromkeys(self._known_owners(uri))) or sorted(offering, key=lambda each: not each.used)

    async def _read(self, request: Request) -> Json:
        uri = request.params["uri"]
        code = INVALID_PARAMS if request.modern else _NOT_FOUND
        failure: Exception = MCPError(code=code, message="Resource not found", data={"uri": uri})
        for upstream in await self._owners(uri):
            try:
                return await self._forward(upstream, request, request.params)
            except MCPError as error:
                failure = (
                    MCPError(code=code, message=error.message, data=error.data or {"uri": uri})
                    if error.code == _NOT_FOUND
                    else error
                )
            except LedgerError as error:
                failure = error
        raise failure

    async def _watch(self, request: Request, uri: str) -> Callable[[], None]:
        """Start a resource's updates, and give the function that ends them."""
        failure: Exception = MCPError(code=INVALID_PARAMS, message="Resource not found", data={"uri": uri})
        for upstream in await self._owners(uri):
            try:
                await upstream.watch(await upstream.link(request.modern, self._catalog.policy.catalog.wait), uri)
            except (MCPError, LedgerError) as error:
                failure = error
            else:
                return partial(upstream.unwatch, uri)
        raise failure

    async def _subscribe(self, request: Request) -> Json:
        watched, uri = request.connection.state.setdefault("watched", {}), request.params["uri"]
        if uri not in watched:
            watched[uri] = await self._watch(request, uri)
            request.connection.exit_stack.callback(lambda: uri in watched and watched.pop(uri)())
        return {}

    async def _unsubscribe(self, request: Request) -> Json:
        if end := request.connection.state.get("watched", {}).pop(request.params["uri"], None):
            end()
        return {}

    async def _listen(self, request: Request) -> Json:
        params = SubscriptionsListenRequestParams.model_validate(request.params, by_name=False)
        with ExitStack() as watching:
            for uri in params.notifications.resource_subscriptions or ():
                with suppress(MCPError, LedgerError):
                    watching.callback(await self._watch(request, uri))
            return (await self.listener(request.context, params)).model_dump(by_alias=True, exclude_none=True)

    async def _complete(self, request: Request) -> Json:
        params, ref = request.params, request.params["ref"]
        if ref["type"] == "ref/prompt":
            entry = await self._prompt(ref["name"])
            owners, params = [entry.upstream], params | {"ref": ref | {"name": entry.item["name"]}}
        else:
            owners = await self._owners(ref["uri"])
        if owners and owners[0].listing and dig(owners[0].listing.capabilities, "completions") is not None:
            return await self._forward(owners[0], request, params)
        return {"completion": {"values": []}}

    async def _set_level(self, request: Request) -> Json:
        request.connection.state["level"] = request.params["level"]
        for upstream in self._catalog.upstreams.values():
            for link in upstream.live:
                upstream.set_level(link)
        return {}
