"""Which changes one upstream is asked to report, in whichever way its era does that."""

import asyncio
from collections import Counter
from collections.abc import Iterable

from ctxledger.server.upstream.link import Link, OpenRequest
from ctxledger.server.wire import revisions


class Subscriptions:
    def __init__(self) -> None:
        self._resources: Counter[str] = Counter()  # how many hosts watch each
        self._listening: dict[Link, OpenRequest] = {}

    def __bool__(self) -> bool:
        return bool(self._resources)

    def start_on(self, link: Link) -> None:
        """Ask a new process for all that the last one was reporting."""
        if link.era.has_sessions:
            for uri in self._resources:
                link.begin("resources/subscribe", {"uri": uri})
        else:
            self._listen(link)

    def end_on(self, link: Link) -> None:
        self._listening.pop(link, None)

    async def add(self, link: Link, uri: str, seconds: float) -> None:
        if link.era.has_sessions:
            await asyncio.wait_for(link.request("resources/subscribe", {"uri": uri}), seconds)
        self._resources[uri] += 1
        if not link.era.has_sessions:
            self._listen(link)

    def remove(self, links: Iterable[Link], uri: str) -> None:
        self._resources -= Counter([uri])
        if uri in self._resources:
            return
        for link in links:
            if link.era.has_sessions:
                link.begin("resources/unsubscribe", {"uri": uri})
            else:
                self._listen(link)

    def _listen(self, link: Link) -> None:
        if earlier := self._listening.pop(link, None):
            link.abandon(earlier)
        if params := revisions.listen_params(link.capabilities, list(self._resources)):
            self._listening[link] = link.begin(revisions.LISTEN, params)
