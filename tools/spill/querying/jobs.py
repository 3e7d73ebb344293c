"""What the server and a query worker say to each other."""

from pathlib import Path

from msgspec import Struct

from ctxledger.tools.core.limits import Limits
from ctxledger.tools.storage.blocks import Spill


class StoredSpill(Struct, frozen=True):
    """A spill that the server has opened for the caller, as the worker finds it."""

    id: str
    file: str
    index: bytes
    caveat: str  # that is kept beside a joined spill; the server adds that of the queried one itself

    @property
    def pointer(self) -> str:
        return f"spill://{self.id}"

    def open(self) -> Spill:
        return Spill(self.id, Path(self.file), self.index)


class SqlQuestion(Struct, frozen=True, tag=True):
    sql: str
    path: str  # JSONPath that selects the table's rows, or ""
    others: list[StoredSpill]  # whose pointers are in `sql`
    refusals: dict[str, str]  # why each other pointer in it could not be opened
    as_json: bool = False  # the result is a JSON array of objects, and not CSV


class PathQuestion(Struct, frozen=True, tag=True):
    path: str


class PassageQuestion(Struct, frozen=True, tag=True):
    words: str
    limit: int | None


SpillQuestion = SqlQuestion | PathQuestion | PassageQuestion


class QueryJob(Struct, frozen=True, kw_only=True):
    question: SpillQuestion
    spill: StoredSpill
    scratch_file: str  # for a copy of the data that DuckDB can read
    result_file: str  # for a result that is too large for a reply
    reply_limits: Limits
    max_memory: int
    max_result: int  # bytes


class QueryReply(Struct, frozen=True, kw_only=True):
    """A failure if there is an `error`. Otherwise the result is `text`, or else it is in the job's `result_file`."""

    error: str | None = None
    text: str | None = None
    notes: str = ""  # about a result in the file; `text` ends with its own
