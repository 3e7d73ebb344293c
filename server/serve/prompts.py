"""Upstreams' prompts, and the completion of a prompt's or a resource template's arguments."""

from ctxledger.server.serve.catalog import LIST_WAIT_SECONDS, Catalog
from ctxledger.server.serve.forward import forward
from ctxledger.server.serve.offers import Offer
from ctxledger.server.serve.request import HostRequest
from ctxledger.server.serve.resources import Resources
from ctxledger.server.wire.messages import INVALID_PARAMS, RpcError
from ctxledger.tools.text.jsonvalues import Json
from ctxledger.tools.text.wording import clip


class Prompts:
    def __init__(self, catalog: Catalog, resources: Resources) -> None:
        self._catalog = catalog
        self._resources = resources

    async def list(self, _request: HostRequest) -> Json:
        await self._catalog.settle(LIST_WAIT_SECONDS)
        prompts = self._catalog.named("prompts").by_name
        return {"prompts": [offer.item | {"name": name} for name, offer in prompts.items()]}

    async def get(self, request: HostRequest) -> Json:
        offer = await self._find(request.params["name"])
        return await forward(offer.upstream, request, request.params | {"name": offer.item["name"]})

    async def complete(self, request: HostRequest) -> Json:
        reference = request.params["ref"]
        if reference["type"] == "ref/prompt":
            offer = await self._find(reference["name"])
            owners = [offer.upstream]
            reference = reference | {"name": offer.item["name"]}
        else:
            owners = await self._resources.owners(reference["uri"])
        if owners and owners[0].listing and owners[0].listing.capabilities.get("completions") is not None:
            return await forward(owners[0], request, request.params | {"ref": reference})
        return {"completion": {"values": []}}

    async def _find(self, name: str) -> Offer:
        if not self._catalog.named("prompts").find(name):
            await self._catalog.settle()
        if offer := self._catalog.named("prompts").find(name):
            return offer
        raise RpcError(INVALID_PARAMS, f"Unknown prompt {clip(name, 80)}. {self._catalog.missing()}".strip())
