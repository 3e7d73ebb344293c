"""The server's side of a query or a search."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.core.worker_pool import JobLimits, WorkerPool
from ctxledger.tools.spill.beside import inherit_caveats, kept_note
from ctxledger.tools.spill.querying.jobs import (
    PassageQuestion,
    PathQuestion,
    QueryJob,
    QueryReply,
    SpillQuestion,
    SqlQuestion,
    StoredSpill,
)
from ctxledger.tools.spill.spiller import DERIVED, Spiller
from ctxledger.tools.storage.blocks import Spill, read_chunks
from ctxledger.tools.text.jsonvalues import Json
from ctxledger.tools.text.unicode import decode, sendable
from ctxledger.tools.text.wording import NOTE, clip

_MAX_RESULT = 1_000_000_000  # bytes; a careless join must not fill the disk
_NOTES_SHARE = 0.25  # of a reply; the rest is for the notice
_QUOTED_POINTER = re.compile(r"""(?<=['"])spill://\w+(?=['"])""")
_workers = WorkerPool("ctxledger.tools.spill.querying.worker", QueryReply, "queries")


class QueryRows(NamedTuple):
    rows: list[Json]
    text: str  # the same, as JSON
    notes: list[str]


def query_spill(spill: Spill, sql: str, path: str, caller: Caller) -> str:
    if not sql:
        return _ask(spill, PathQuestion(path), caller.reply_limits(), caller)
    with sql_question(sql, path, caller) as question:
        return _ask(spill, question, caller.reply_limits(), caller)


def query_rows(spill: Spill, question: SqlQuestion, most_bytes: int, caller: Caller) -> QueryRows:
    """The whole result as values, or an error if it is too large."""
    question = replace(question, as_json=True)
    with _answered(spill, question, caller.reply_limits(), caller, most_bytes) as (reply, result_file):
        text = decode(result_file.read_bytes())
    return QueryRows(json.loads(text, parse_float=_number), text, reply.notes.split(NOTE))


def _number(text: str) -> float | Decimal:
    """A float, unless that would lose digits."""
    number = float(text)
    return number if repr(number) == text or Decimal(repr(number)) == Decimal(text) else Decimal(text)


def search_spill(spill: Spill, words: str, limit: int | None, limits: Limits, caller: Caller) -> str:
    return _ask(spill, PassageQuestion(words, limit), limits, caller)


@contextmanager
def sql_question(sql: str, path: str, caller: Caller) -> Iterator[SqlQuestion]:
    """Only the worker parses SQL, so only it can tell whether a pointer is a table or a mere string."""
    others, refusals = [], {}
    with ExitStack() as open_spills:  # a local copy is kept while its spill is open
        for pointer in dict.fromkeys(_QUOTED_POINTER.findall(sql.lower())):
            try:
                other = open_spills.enter_context(caller.open(pointer))
                others.append(_stored(other, caller.store.caveat(other.id)))
            except LedgerError as error:
                refusals[pointer] = str(error)
        yield SqlQuestion(sql, path, others, refusals)


def _stored(spill: Spill, caveat: str = "") -> StoredSpill:
    return StoredSpill(spill.id, str(spill.local_file()), spill.index, sendable(caveat))


def _ask(spill: Spill, question: SpillQuestion, limits: Limits, caller: Caller) -> str:
    caveat = kept_note(spill, limits, caller)
    limits = limits.minus(caveat)
    with _answered(spill, question, limits, caller) as (reply, result_file):
        if reply.text is not None:
            return reply.text + caveat
        notes = clip(reply.notes, int(min(limits) * _NOTES_SHARE))
        others = question.others if isinstance(question, SqlQuestion) else []
        notice = _spill_result(
            result_file, [_stored(spill), *others], limits.minus(notes), caller, reply.notes + caveat
        )
        return notice + notes + caveat


@contextmanager
def _answered(
    spill: Spill, question: SpillQuestion, limits: Limits, caller: Caller, max_result: int = _MAX_RESULT
) -> Iterator[tuple[QueryReply, Path]]:
    """The worker's reply, and the file that holds a result which is not in it."""
    policy = caller.policy.query
    with caller.store.draft() as scratch_file, caller.store.draft() as result_file:
        job = QueryJob(
            question=question,
            spill=_stored(spill),
            scratch_file=str(scratch_file),
            result_file=str(result_file),
            reply_limits=Limits(*map(int, limits)),  # msgspec does not take the policy's subclasses of int
            max_memory=int(policy.max_memory),
            max_result=int(max_result),
        )
        job_limits = JobLimits(timeout=policy.timeout, max_memory=policy.max_memory)
        reply = _workers.run(job, caller, job_limits, subject=job.spill.file)
        if reply.error is not None:
            raise LedgerError(reply.error)
        yield reply, result_file


def _spill_result(result_file: Path, sources: list[StoredSpill], limits: Limits, caller: Caller, notes: str) -> str:
    """The notice of a large result. It is stored as coming from its sources' upstream, so it may go where they may.

    If they have none in common it comes from none, or a join would let one upstream's data be passed to another.
    """

    def chunks() -> Iterator[bytes]:
        with result_file.open("rb") as file:
            yield from read_chunks(file)

    server, upstream = "ctxledger", ""
    first, *others = (_makers(source, caller) for source in sources)
    if common := [maker for maker in first if all(maker in makers for makers in others)]:
        server, upstream = common[0]
    return Spiller(caller, server + DERIVED, upstream, limits).spill(
        chunks, on_stored=partial(inherit_caveats, notes, caller)
    )


def _makers(spill: StoredSpill, caller: Caller) -> list[tuple[str, str]]:
    """The name and the identity of each upstream that has sent this content, the latest first."""
    return [(origin.tool.rpartition("/")[0], origin.upstream) for origin in caller.store.origins(spill.id)]
