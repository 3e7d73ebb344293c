"""Find the `state` that belongs to a history.

A conversation is known by its messages, since frameworks have no id that every run carries: a request continues the
longest earlier request that its history starts with. That also holds for retries, for branches of one conversation,
and for an agent that is built anew for each run.
"""

import threading
from collections.abc import Sequence
from hashlib import sha256

from cachetools import LRUCache
from msgspec import Struct

from ctxledger.tools.assemble.message import MARK_FIELDS
from ctxledger.tools.assemble.values import canonical_json
from ctxledger.tools.text.jsonvalues import Json

_REMEMBERED_BYTES = 32_000_000  # some ten thousand requests, for all the adapters of a process
_ENTRY_BYTES = 1000  # what a turn takes beside its state


class Turn(Struct):
    """What one request leaves for the next."""

    state: str
    warnings: list[str]
    length: int  # of its history
    usage: Json | None = None  # set when the reply comes


class Conversations:
    """The latest turns of all conversations. It may be used from several threads."""

    def __init__(self) -> None:
        self._turns: LRUCache[tuple[bytes, bytes | None], Turn] = LRUCache(_REMEMBERED_BYTES, getsizeof=_size)
        self._lock = threading.Lock()

    def last_turn(self, prefixes: Sequence[bytes], static: bytes) -> Turn | None:
        """Of two conversations with the same messages, prefer the one that had this system prompt and these tools."""
        with self._lock:
            for prefix in reversed(prefixes):
                if turn := self._turns.get((prefix, static)) or self._turns.get((prefix, None)):
                    return turn
        return None

    def remember(self, prefixes: Sequence[bytes], static: bytes, turn: Turn) -> None:
        if not prefixes or _size(turn) > self._turns.maxsize:
            return
        with self._lock:
            self._turns[prefixes[-1], static] = turn
            self._turns[prefixes[-1], None] = turn


def digest(value: object) -> bytes:
    return sha256(canonical_json(value)).digest()


def prefix_digests(seed: object, messages: Sequence[Json]) -> list[bytes]:
    """One digest for each message, of `seed` and the history up to that message."""
    running = sha256(digest(seed))
    digests = []
    for message in messages:
        running.update(canonical_json(_without_markers(message)))
        digests.append(running.digest())
    return digests


def _without_markers(message: Json) -> Json:
    """A framework moves its own cache marker to the newest message, whose text it makes a block to hold it."""
    content = message.get("content")
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    if not isinstance(content, list):
        return message
    return message | {"content": [_without_marker(block) for block in content]}


def _without_marker(block: object) -> object:
    if not isinstance(block, dict):  # an SDK's object
        return block
    return {key: value for key, value in block.items() if key not in MARK_FIELDS}


def _size(turn: Turn) -> int:
    return _ENTRY_BYTES + len(turn.state)
