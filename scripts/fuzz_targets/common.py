"""What several targets need."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.querying.jobs import QueryJob, QueryReply, SqlQuestion, StoredSpill
from ctxledger.tools.spill.querying.sql import run_sql
from ctxledger.tools.storage.blocks import Spill, write_blocks

_QUERY_BYTES = 500_000_000  # of memory, and of a result
NOT_JSON = object()
ROW = r'{"id":1,"s":"a\"\\\u4e2d","in":{"x":[1.5,null,{"y":true}]}}'


def as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def json_or_not(data: bytes | str) -> Any:
    try:
        return json.loads(data.decode() if isinstance(data, bytes) else data)
    except (ValueError, RecursionError):
        return NOT_JSON


def json_lines(*values: Any) -> str:
    return "".join(json.dumps(value) + "\n" for value in values)


def spill_of(data: bytes) -> Spill:
    """Without a store, whose writes would take most of the time. Only one may be open."""
    path = Path("spill").resolve()
    with path.open("wb") as file:
        index = write_blocks([data], file).block_index
    return Spill("0" * 12, path, index)


def ask(spill: StoredSpill, sql: str, *, as_json: bool = False) -> QueryReply:
    """What a worker would reply, as CSV or JSON."""
    question = SqlQuestion(sql, "", [], {}, as_json=as_json)
    job = QueryJob(
        question=question,
        spill=spill,
        scratch_file=str(Path("scratch").resolve()),
        result_file=str(Path("result").resolve()),
        reply_limits=Limits(),
        max_memory=_QUERY_BYTES,
        max_result=_QUERY_BYTES,
    )

    def deliver(lines: Iterator[str], notes: list[str]) -> QueryReply:
        return QueryReply(text="\n".join(line.rstrip("\n") for line in lines), notes=" ".join(notes))

    return run_sql(job, question, deliver)
