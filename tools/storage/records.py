"""What is known about a spill, besides its content."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ctxledger.tools.storage.retention import SAME_USE_WITHIN, Terms


class Origin(NamedTuple):
    """Who made a spill. `upstream` identifies the server, which cannot choose it; `tool` is `server/tool`."""

    host: str
    project: str
    upstream: str
    tool: str

    @property
    def maker(self) -> tuple[str, str, str]:
        """A store keeps one origin of a spill for each of these."""
        return self.host, self.project, self.upstream


class CallRecord(NamedTuple):
    """What is kept of the call that made a spill. Its arguments are not, since they may hold secrets."""

    fingerprint: str  # the same for a call that is repeated
    subject: str  # the path or URL that it asked for, or ""


class RecentSpill(NamedTuple):
    id: str
    tool: str
    subject: str
    chars: int
    made_at: float


class StoreUsage(NamedTuple):
    spills: int
    bytes: int


class Label(NamedTuple):
    """What a spill's content cannot tell. A copy lies beside the file, in case the index is lost."""

    terms: Terms
    origins: list[tuple[Origin, float]]  # each with the time at which it made the spill
    caveat: str = ""


class WholeSpill(NamedTuple):
    """All that a store has of one spill, for another store to take in."""

    id: str
    digest: str
    idle: float  # seconds since it was last used, or since it expired; two stores have two clocks
    label: Label
    calls: list[tuple[Origin, CallRecord]]  # the oldest first
    size: int
    chunks: Callable[[], Iterable[bytes]] | None  # None if it has expired

    def lacking_in(self, known: "WholeSpill") -> "WholeSpill":
        """What is left to add to a store that has `known`: the wider terms, the later use and the other records."""
        made_at = {origin.maker: at for origin, at in known.label.origins}
        origins = [(origin, at) for origin, at in self.label.origins if at > made_at.get(origin.maker, 0)]
        called = {(origin.maker, call.fingerprint) for origin, call in known.calls}
        calls = [(origin, call) for origin, call in self.calls if (origin.maker, call.fingerprint) not in called]
        if known.chunks is None:
            return self._replace(label=self.label._replace(origins=origins), calls=calls)
        label = Label(self.label.terms.widened(known.label.terms), origins, known.label.caveat or self.label.caveat)
        idle = self.idle if self.idle < known.idle - SAME_USE_WITHIN else known.idle
        return self._replace(idle=idle, label=label, calls=calls)
