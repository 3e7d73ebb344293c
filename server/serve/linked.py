"""The resources that an upstream's results have pointed to, which tells whose they are when a host reads them."""

import asyncio
from collections.abc import Callable
from typing import Any

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.units import DAY
from ctxledger.server.upstream.address import identity
from ctxledger.server.upstream.handover import Handover
from ctxledger.tools.text.jsonvalues import Json, dig

_MOST_URIS = 10_000  # for each upstream; the oldest are forgotten
_SHARED_SECONDS = 7 * DAY


class LinkedResources:
    def __init__(self, upstream: str, shared: Callable[[], Handover | None]) -> None:
        self._upstream = upstream
        self._shared = shared
        self._uris: dict[str, None] = {}  # a set in order of age

    def __contains__(self, uri: str) -> bool:
        return uri in self._uris

    def shared_key(self, uri: str) -> str:
        return identity(self._upstream, uri)

    async def note(self, result: Json) -> None:
        """Remember the links and embedded resources in a tool's or a prompt's result."""
        prompt_blocks = [dig(message, "content") for message in _list_in(result, "messages")]
        uris = []
        for block in _list_in(result, "content") + prompt_blocks:
            uri = dig(block, "uri") or dig(block, "resource", "uri")
            if isinstance(uri, str):
                self._uris.pop(uri, None)
                self._uris[uri] = None
                uris.append(uri)
            if len(self._uris) > _MOST_URIS:
                del self._uris[next(iter(self._uris))]
        if uris and (shared := self._shared()):
            facts: dict[str, Json] = {self.shared_key(uri): {} for uri in uris[-_MOST_URIS:]}
            try:
                await asyncio.to_thread(shared.put, facts, _SHARED_SECONDS)
            except LedgerError as error:  # the call has run, so its result must not be lost
                warn(f"other replicas were not told of {self._upstream}'s links: {error}")


def _list_in(result: Json, field: str) -> list[Any]:
    value = result.get(field)
    return value if isinstance(value, list) else []
