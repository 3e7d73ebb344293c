"""What the server and a query worker say to each other."""

from msgspec import Struct

from ctxledger.tools.core.limits import Limits

MOST_NOTES = 8  # about the data, in one reply


class SqlQuestion(Struct, frozen=True, tag=True):
    sql: str
    path: str  # JSONPath that selects the table's rows, or ""


class PathQuestion(Struct, frozen=True, tag=True):
    path: str


class PassageQuestion(Struct, frozen=True, tag=True):
    words: str
    limit: int | None


SpillQuestion = SqlQuestion | PathQuestion | PassageQuestion


class QueryJob(Struct, frozen=True, kw_only=True):
    question: SpillQuestion
    spill_id: str
    spill_file: str
    spill_index: bytes
    scratch_file: str  # for a copy of the data that DuckDB can read
    result_file: str  # for a result that is too large for a reply
    reply_limits: Limits
    max_memory: int


class QueryReply(Struct, frozen=True, kw_only=True):
    """A failure if there is an `error`. Otherwise the result is `text`, or else it is in the job's `result_file`."""

    error: str | None = None
    text: str | None = None
    notes: str = ""  # about a result in the file; `text` ends with its own
