"""Rebuild the requests that send only what is new, and name the rest by `previous_response_id` or `conversation`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache

from ctxledger.tools.report.segments import LoggedReply, LoggedRequest, Segment

_REMEMBERED = 1000  # each link holds its whole conversation


@dataclass
class _Link:
    request: LoggedRequest
    id: str | None = None  # of its response, once the log gives it or a later request is taken to name it
    output: Sequence[Segment] = ()  # empty unless the log gives it


class Joined(NamedTuple):
    request: LoggedRequest  # with all that the log has of its conversation
    parent: LoggedRequest | None = None
    lacks_reply: bool = False


class Chains:
    def __init__(self) -> None:
        self._by_id: LRUCache[str, _Link] = LRUCache(_REMEMBERED)
        self._latest: list[_Link] = []
        self._has_replies = False

    def join(self, request: LoggedRequest) -> Joined:
        joined = self._joined(request)
        if request.format == "responses":
            self._latest = [*self._latest[-_REMEMBERED:], _Link(joined.request)]
        return joined

    def answer(self, reply: LoggedReply) -> None:
        """A response belongs to the latest request that has none. A stream gives the same one more than once."""
        self._has_replies = True
        link = self._by_id.get(reply.id) or next((each for each in reversed(self._latest) if each.id is None), None)
        if link:
            self._name(link, reply.id)
            link.output = reply.output

    def _joined(self, request: LoggedRequest) -> Joined:
        if request.previous_id:
            link = self._by_id.get(request.previous_id) or self._guess(request, request.previous_id)
            if link is None:
                return Joined(request._replace(lacks_start=True))
        else:
            link = self._last_in_conversation(request)
            if link is None:
                return Joined(request)
        parent = link.request
        added = request.messages
        lacks_reply = bool(parent.messages) and not link.output  # Codex opens with a request that is empty
        if lacks_reply and added:
            added = [added[0]._replace(follows_gap=True), *added[1:]]
        # Tools and instructions are not inherited: each request sends its own.
        segments = [*request.head, *parent.messages, *link.output, *added]
        whole = request._replace(segments=segments, lacks_start=parent.lacks_start)
        return Joined(whole, parent, lacks_reply)

    def _last_in_conversation(self, request: LoggedRequest) -> _Link | None:
        if not request.conversation:
            return None
        return next(
            (each for each in reversed(self._latest) if each.request.conversation == request.conversation), None
        )

    def _guess(self, request: LoggedRequest, previous_id: str) -> _Link | None:
        """A log of requests alone has no ids. Take the latest with this cache key that nothing has continued."""
        if self._has_replies:
            return None
        ends = [each for each in self._latest if each.id is None and each.request.cache_key == request.cache_key]
        if not ends:
            return None
        link = max(reversed(ends), key=lambda each: each.request.head == request.head)
        self._name(link, previous_id)
        return link

    def _name(self, link: _Link, id: str) -> None:
        link.id = id
        self._by_id[id] = link


def with_gaps_filled(old: LoggedRequest, new: LoggedRequest) -> LoggedRequest:
    """`old`, with the model's unlogged output taken from `new`, as when a host reconnects and sends everything."""
    filled: list[Segment] = []
    for index, segment in enumerate(old.segments):
        while segment.follows_gap and len(filled) < len(new.segments) and new.segments[len(filled)].role == "assistant":
            filled.append(new.segments[len(filled)])
        if len(filled) == len(new.segments) or segment.text != new.segments[len(filled)].text:
            return old._replace(segments=[*filled, *old.segments[index:]])
        filled.append(segment)
    return old._replace(segments=filled)
