"""Upstreams' resources: listed together, and read or watched wherever they are."""

import asyncio
from collections.abc import Callable

from ctxledger.policies.errors import LedgerError
from ctxledger.server.serve.catalog import LIST_WAIT_SECONDS, Catalog
from ctxledger.server.serve.forward import forward
from ctxledger.server.serve.lister import key_of
from ctxledger.server.serve.request import HostRequest
from ctxledger.server.serve.specification import Specification
from ctxledger.server.serve.upstream import Upstream
from ctxledger.server.wire.messages import INVALID_PARAMS, RpcError
from ctxledger.server.wire.revisions import HANDSHAKE
from ctxledger.tools.text.jsonvalues import Json


class Resources:
    def __init__(self, catalog: Catalog, specification: Specification) -> None:
        self._catalog = catalog
        self._specification = specification

    async def list_resources(self, _request: HostRequest) -> Json:
        return await self._list("resources")

    async def list_templates(self, _request: HostRequest) -> Json:
        return await self._list("resourceTemplates")

    async def _list(self, field: str) -> Json:
        await self._catalog.settle(LIST_WAIT_SECONDS)
        # Resources come and go, often unannounced, so the upstreams that are running are asked again.
        running = [upstream for upstream in self._catalog.upstreams.values() if upstream.live]
        if running:
            refreshes = [upstream.refresh_soon(upstream.live[0], "resources") for upstream in running]
            await asyncio.wait(refreshes, timeout=LIST_WAIT_SECONDS)
        items: dict[str, Json] = {}
        for offer in self._catalog.offers(field):
            items.setdefault(key_of(offer.item), offer.item)  # the first upstream is the one that a read reaches
        return {field: list(items.values())}

    async def read(self, request: HostRequest) -> Json:
        uri, not_found = request.params["uri"], request.era.resource_not_found
        failure: Exception = RpcError(not_found, "Resource not found", {"uri": uri})
        for upstream in await self.owners(uri):
            try:
                return await forward(upstream, request, request.params)
            except RpcError as error:
                failure = error
                if error.code == HANDSHAKE.resource_not_found:
                    failure = RpcError(not_found, error.message, error.data or {"uri": uri})
            except LedgerError as error:
                failure = error
        raise failure

    async def subscribe(self, request: HostRequest) -> Json:
        assert request.session
        subscriptions, uri = request.session.subscriptions, request.params["uri"]
        if uri not in subscriptions:
            subscriptions[uri] = await self.watch(request, uri)
        return {}

    async def unsubscribe(self, request: HostRequest) -> Json:
        assert request.session
        if end := request.session.subscriptions.pop(request.params["uri"], None):
            end()
        return {}

    async def watch(self, request: HostRequest, uri: str) -> Callable[[], None]:
        """Start a resource's updates, and give the function that ends them."""
        failure: Exception = RpcError(INVALID_PARAMS, "Resource not found", {"uri": uri})
        for upstream in await self.owners(uri):
            try:
                return await upstream.subscribe(request.era, uri)
            except (RpcError, LedgerError) as error:
                failure = error
        raise failure

    async def owners(self, uri: str) -> list[Upstream]:
        """The upstreams to try for a resource or a template, the likeliest first."""
        if not self._listing(uri):
            await self._catalog.settle()
        if listing := self._listing(uri):
            return list(dict.fromkeys(listing))
        # A tool may link to a resource that no list has.
        with_resources = [
            upstream
            for upstream in self._catalog.upstreams.values()
            if upstream.listing and "resources" in upstream.listing.capabilities
        ]
        return sorted(with_resources, key=lambda upstream: not upstream.used)

    def _listing(self, uri: str) -> list[Upstream]:
        if exact := [offer.upstream for offer in self._catalog.offers("resources") if offer.item["uri"] == uri]:
            return exact
        return [
            offer.upstream
            for offer in self._catalog.offers("resourceTemplates")
            if uri == offer.item["uriTemplate"] or self._specification.matches_template(offer.item["uriTemplate"], uri)
        ]
