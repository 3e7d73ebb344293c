"""The server's side of a query or a search."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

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
)
from ctxledger.tools.spill.spiller import DERIVED, Spiller
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.storage.files import read_chunks
from ctxledger.tools.text.wording import clip

_LONGEST_SEARCH = 2000  # characters; only the first terms are used anyway
_NOTES_SHARE = 0.25  # of a reply; the rest is for the notice
_workers = WorkerPool("ctxledger.tools.spill.querying.worker", QueryReply, "queries")


def query_spill(spill: Spill, sql: str, path: str, caller: Caller) -> str:
    question = SqlQuestion(sql, path) if sql else PathQuestion(path)
    return _ask(spill, question, caller.reply_limits(), caller)


def search_spill(spill: Spill, words: str, limit: int | None, limits: Limits, caller: Caller) -> str:
    return _ask(spill, PassageQuestion(words[:_LONGEST_SEARCH], limit), limits, caller)


def _ask(spill: Spill, question: SpillQuestion, limits: Limits, caller: Caller) -> str:
    policy = caller.policy.query
    caveat = kept_note(spill, limits, caller)
    limits = limits.minus(caveat)
    with caller.store.draft() as scratch_file, caller.store.draft() as result_file:
        job = QueryJob(
            question=question,
            spill_id=spill.id,
            spill_file=str(spill.path),
            spill_index=spill.index,
            scratch_file=str(scratch_file),
            result_file=str(result_file),
            reply_limits=Limits(*map(int, limits)),  # msgspec does not take the policy's subclasses of int
            max_memory=int(policy.max_memory),
        )
        job_limits = JobLimits(timeout=policy.timeout, max_memory=policy.max_memory)
        reply = _workers.run(job, caller, job_limits, subject=job.spill_file)
        if reply.error is not None:
            raise LedgerError(reply.error)
        if reply.text is not None:
            return reply.text + caveat
        notes = clip(reply.notes, int(min(limits) * _NOTES_SHARE))
        return _spill_result(result_file, spill, limits.minus(notes), caller, reply.notes + caveat) + notes + caveat


def _spill_result(result_file: Path, source: Spill, limits: Limits, caller: Caller, notes: str) -> str:
    """The notice of a large result. It is stored as coming from its source's upstream, so it may go where that may."""

    def chunks() -> Iterator[bytes]:
        with result_file.open("rb") as file:
            yield from read_chunks(file)

    server, upstream = "ctxledger", ""
    if origins := caller.store.origins(source.id):
        server = origins[0].tool.rpartition("/")[0]
        upstream = origins[0].upstream
    return Spiller(caller, server + DERIVED, upstream, limits).spill(
        chunks, on_stored=partial(inherit_caveats, notes, caller)
    )
