"""The tools, prompts and resources of several upstreams, and the names under which hosts see them."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from ctxledger.server.serve.toolset import TOOL_NAMES
from ctxledger.server.serve.upstream import Upstream
from ctxledger.server.wire import apps
from ctxledger.tools.catalog.names import exposed_name
from ctxledger.tools.core.upstreams import UpstreamTool
from ctxledger.tools.text.jsonvalues import Json, dig


class Offer(NamedTuple):
    """One item in one upstream's list."""

    upstream: Upstream
    item: Json

    @property
    def path(self) -> str:
        return f"{self.upstream.name}/{self.item['name']}"

    def is_recognisable_as(self, name: str) -> bool:
        """Whether a name still has all of the tool's and the server's, or of the prefix that stands for that."""
        prefix = self.upstream.config.prefix
        return self.item["name"] in name and (prefix is not None or self.upstream.name in name)

    @property
    def task_support(self) -> str:
        return str(dig(self.item, "execution", "taskSupport") or "forbidden")

    @property
    def is_app_only(self) -> bool:
        return apps.is_app_only(self.item)


class NamedOffers:
    """All tools, or all prompts, at one moment."""

    def __init__(self, offers: Iterable[Offer]) -> None:
        self.by_name: dict[str, Offer] = {}
        self.by_path: dict[str, Offer] = {}
        for offer in offers:
            upstream, own_name = offer.upstream, offer.item["name"]
            name = exposed_name(upstream.name, own_name, upstream.config.prefix)
            if name in self.by_name or name in TOOL_NAMES:
                name = exposed_name(f"{upstream.name}_", own_name, None)  # the underscore calls for a hash
            self.by_name[name] = self.by_path[offer.path] = offer

    def find(self, name: str) -> Offer | None:
        """By the name that hosts see, by `server/name`, or by its own name if only one upstream has it."""
        if offer := self.by_name.get(name) or self.by_path.get(name):
            return offer
        namesakes = [offer for offer in self.by_name.values() if offer.item["name"] == name]
        return namesakes[0] if len(namesakes) == 1 else None

    def listed_name(self, name: str) -> str:
        """A widget calls a tool by its own name, and a host lets it call only what is listed."""
        offer = self.by_name[name]
        own_name: str = offer.item["name"]
        return own_name if offer.is_app_only and own_name not in TOOL_NAMES and self.find(own_name) is offer else name

    @cached_property
    def for_model(self) -> list[UpstreamTool]:
        """The tools that the model may find and call."""
        offers = [offer for offer in self.by_name.values() if not offer.is_app_only]
        return [UpstreamTool(offer.path, offer.item) for offer in offers]
