"""What is known about a spill, besides its content."""

from typing import NamedTuple

from ctxledger.tools.storage.retention import Terms


class Origin(NamedTuple):
    """Who made a spill. `upstream` identifies the server, which cannot choose it; `tool` is `server/tool`."""

    host: str
    project: str
    upstream: str
    tool: str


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
