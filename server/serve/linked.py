"""The resources that an upstream's results have pointed to, which tells whose they are when a host reads them."""

from typing import Any

from ctxledger.tools.text.jsonvalues import Json, dig

_MOST_URIS = 10_000  # for each upstream; the oldest are forgotten


class LinkedResources:
    def __init__(self) -> None:
        self._uris: dict[str, None] = {}  # a set in order of age

    def __contains__(self, uri: str) -> bool:
        return uri in self._uris

    def note(self, result: Json) -> None:
        """Remember the links and embedded resources in a tool's or a prompt's result."""
        prompt_blocks = [dig(message, "content") for message in _list_in(result, "messages")]
        for block in _list_in(result, "content") + prompt_blocks:
            uri = dig(block, "uri") or dig(block, "resource", "uri")
            if isinstance(uri, str):
                self._uris.pop(uri, None)
                self._uris[uri] = None
            if len(self._uris) > _MOST_URIS:
                del self._uris[next(iter(self._uris))]


def _list_in(result: Json, field: str) -> list[Any]:
    value = result.get(field)
    return value if isinstance(value, list) else []
