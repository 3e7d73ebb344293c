"""The worker process: one JSON job in, one JSON reply out."""

import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.unicode import encode, sendable

MAX_RESULT = 1_000_000_000


def answer(job: dict[str, Any]) -> dict[str, Any]:
    limits, (source, result) = Limits(*job["limits"]), map(Path, job["scratch"])
    with Spill(job["spill"], Path(job["file"]), bytes.fromhex(job["index"])) as spill:
        if "search" in job:
            from ctxledger.tools.spill.query.passages import search

            return {"text": search(spill, job["search"], job["limit"], limits)}
        notes: list[str] = []
        if job["sql"]:
            from ctxledger.tools.spill.query.sql import run_sql

            lines = run_sql(
                spill, job["sql"], job["path"], source, job["memory"], notes, min(limits.bytes, limits.chars)
            )
        else:
            from ctxledger.tools.spill.query.paths import run_path

            lines = run_path(spill, job["path"], notes)
        return _deliver(lines, notes, limits, result)


def _deliver(lines: Iterator[str], notes: list[str], limits: Limits, result: Path) -> dict[str, Any]:
    first, size = [], 0
    for line in lines:
        first.append(line)
        if (size := size + len(line)) > limits.bytes:
            break
    remarks = "".join(f"\nNote: {note}" for note in notes[:8])
    if size <= limits.bytes and limits.fit(text := sendable("\n".join(first) + remarks)):
        return {"text": text}
    with open(result, "wb", opener=partial(os.open, mode=0o600)) as file:
        for number, line in enumerate(chain(first, lines)):
            size += file.write(encode("\n" + line if number else line))
            if size > MAX_RESULT:
                raise LedgerError(f"The result is over {MAX_RESULT:,} bytes. Ask for less.")
    return {"notes": remarks}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read() -> None:
        for line in sys.stdin.buffer:
            jobs.put(line)
        os._exit(0)  # the server is gone, perhaps in the middle of a job

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            reply = answer(json.loads(jobs.get()))
        except RecursionError:
            reply = {"error": "The data or the query is nested too deeply. Use spill_read."}
        except Exception as error:
            reply = {"error": str(error) if isinstance(error, LedgerError) else f"The query failed: {error!r}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
