"""The worker process that answers queries and searches."""

import gc
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.worker_loop import answer_jobs
from ctxledger.tools.spill.querying.jobs import PassageQuestion, PathQuestion, QueryJob, QueryReply, SqlQuestion
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.files import private_opener
from ctxledger.tools.text.unicode import encode, sendable
from ctxledger.tools.text.wording import NOTE


def _answer(job: QueryJob) -> QueryReply:
    try:
        with job.spill.open() as spill:
            return _run(job, spill)
    except LedgerError as error:
        return QueryReply(error=str(error))
    except RecursionError:
        return QueryReply(error="The data or the query is nested too deeply. Use spill_read.")
    except Exception as error:
        return QueryReply(error=f"The query failed: {error!r}")


def _run(job: QueryJob, spill: Spill) -> QueryReply:
    # numpy, DuckDB and JSONPath each take longer to import than most jobs take to run, and few jobs need two.
    limits = job.reply_limits
    match job.question:
        case PassageQuestion(words, limit):
            from ctxledger.tools.spill.querying.passages import best_passages

            return QueryReply(text=best_passages(spill, words, limit, limits))
        case SqlQuestion() as question:
            from ctxledger.tools.spill.querying.sql import run_sql

            return run_sql(job, question, partial(_deliver, job=job))
        case PathQuestion(path):
            from ctxledger.tools.spill.querying.paths import run_path

            notes: list[str] = []
            gc.disable()  # JSON has no cycles, and searching its values for them takes longer than making them
            try:
                return _deliver(run_path(spill, path, notes), notes, job)
            finally:
                gc.enable()


def _deliver(lines: Iterator[str], notes: list[str], job: QueryJob) -> QueryReply:
    """The result in the reply if it fits, else in the job's file."""
    limits = job.reply_limits
    first_lines, size = [], 0
    for line in lines:
        first_lines.append(line)
        size += len(line)
        if size > limits.bytes:
            break
    remarks = "".join(NOTE + note for note in notes)
    wants_file = isinstance(job.question, SqlQuestion) and job.question.as_json  # which keeps the notes apart
    if size <= limits.bytes and not wants_file:
        text = sendable("\n".join(first_lines) + remarks)
        if limits.fit(text):
            return QueryReply(text=text)
    _write_result(chain(first_lines, lines), job.result_file, job.max_result)
    return QueryReply(notes=remarks)


def _write_result(lines: Iterable[str], path: str, most: int) -> None:
    size, separator = 0, ""
    with open(path, "wb", opener=private_opener) as file:
        for line in lines:
            size += file.write(encode(separator + line))
            separator = "\n"
            if size > most:
                raise LedgerError(f"The result is over {most:,} bytes. Ask for less.")


if __name__ == "__main__":
    answer_jobs(QueryJob, _answer)
