"""End a list whose cursors go round in a circle, which a host would follow for ever."""

from typing import Any, NamedTuple

from xxhash import xxh3_64

from ctxledger.server.wire.parsing import peek
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import Json


class _Page(NamedTuple):
    number: int
    digest: int


class Pages:
    """Of one list, since its first page was last asked for."""

    def __init__(self) -> None:
        self._by_next_cursor: dict[str, _Page] = {}

    def without_loop(self, cursor: Any, reply: Json) -> Json:
        """The reply to a request with this cursor. Only None means no cursor: an empty one is valid."""
        if cursor is None:
            self._by_next_cursor = {}
        pages, result = self._by_next_cursor, reply.get("result")
        next_cursor, previous = peek(result, "nextCursor"), pages.get(str(cursor))
        if not isinstance(result, Span) or next_cursor is None or (cursor is not None and not previous):
            return reply
        page = _Page(previous.number + 1 if previous else 1, _digest(result))
        earlier = pages.setdefault(str(next_cursor), page)
        if earlier.number >= page.number:
            return reply
        last = {key: value for key, value in result.load().items() if key != "nextCursor"}
        if earlier.digest == page.digest:  # the host has these items already
            last = {key: [] if isinstance(value, list) else value for key, value in last.items()}
        return reply | {"result": last}


def _digest(result: Span) -> int:
    digest = xxh3_64()
    for chunk in result.raw():
        digest.update(chunk)
    return digest.intdigest()
