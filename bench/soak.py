"""Whether ctxledger stays small and quick: over many calls, with a full store, and while it stores a huge result."""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import inputs
import psutil
from harness import CTXLEDGER, HERE, SCRIPTED, Session, as_entry, options, pointer_in, prepare, table

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.report.savings import savings
from ctxledger.tools.spill.spiller import Spiller


def mixed_calls(args, _folder):
    policy = {
        "upstreams": {"u": as_entry(SCRIPTED, prefix="")},
        "memory": {"model": "none"},
    }
    policy |= {"catalog": {"expose": "all"}, "spill": {"max_store": "50MB"}}
    columns = {}
    for name, command in (("wrap", ["wrap", "--", *SCRIPTED]), ("serve", ["serve"])):
        with Session([CTXLEDGER, *command], policy=policy) as session:
            process, id = psutil.Process(session.process.pid), None
            for number in range(args.calls):
                if number % 50 == 0:
                    id = pointer_in(session.call("do", text=f"{number},a b c\n", times=9000))
                elif number % 10 == 1:
                    session.time("spill_read", id=id, offset=number % 8000 + 1, limit=5)
                elif number % 500 == 2:
                    session.time("spill_query", id=id, sql="SELECT count(*) FROM t")
                elif name == "serve" and number % 10 == 3:
                    session.time("memory_write", text=f"note {number}", key=f"k{number % 700}")
                elif name == "serve" and number % 50 == 4:
                    session.time("memory_search", query=f"note {number - 1}")
                else:
                    session.time("do", text=str(number))
                if number + 1 in (args.calls // 5, args.calls // 2, args.calls):
                    files = process.num_handles() if os.name == "nt" else process.num_fds()
                    columns[f"{name} after {number + 1:,} calls"] = {
                        "RSS, MB": session.rss() / 1e6,
                        "open files": files,
                    }
    table(columns)


def full_store(args, folder):
    os.environ["CTXLEDGER_HOME"] = str(folder / str(args.calls))
    for number in range(args.calls):
        with Spiller(Caller(), "a/b").put([b"%d" % number]):
            pass
    times = {count: ([], []) for count in (0, args.calls)}
    for run in range(15):  # in turns, since the disk is still busy with those files
        for count, (starts, spills) in times.items():
            with Session(
                [CTXLEDGER, "wrap", "--", *SCRIPTED], env={"CTXLEDGER_HOME": str(folder / str(count))}
            ) as session:
                starts.append(session.start_time * 1e3)
                spills += [session.time("do", text=f"{run} {n} words\n", times=9000) * 1e3 for n in range(9)]
    table(
        {
            f"{count:,} spills": {"wrap's start, ms": median(a), "a spill, ms": median(b)}
            for count, (a, b) in times.items()
        }
    )


def delays(_args, folder):
    """Whether a huge result holds up small calls, and how soon another process sees a spill in the ledger."""
    prepare(folder, "large", inputs.log(10**8, seed=23))
    with Session([CTXLEDGER, "wrap", "--", sys.executable, HERE / "upstream.py", folder]) as session:
        session.send({"id": "large", "method": "tools/call", "params": {"name": "get", "arguments": {"name": "large"}}})
        session.time("get")  # answered once the upstream has written the large one
        during = [session.time("get") * 1e3 for _ in range(50)]
    with Session([CTXLEDGER, "wrap", "--", *SCRIPTED]) as session:
        waits = []
        for number in range(1, 21):
            session.time("do", text=f"{number} words\n", times=9000)
            began = time.perf_counter()
            while savings(Path(session.home.name), 2, Caller().policy).total.spills < number:
                time.sleep(0.002)
            waits.append((time.perf_counter() - began) * 1e3)
    table(
        {
            "slowest, ms": {
                "a small call while 100 MB is being stored": max(during),
                "a spill reaching the ledger": max(waits),
            }
        }
    )


if __name__ == "__main__":
    args = options(__doc__, only="", calls=100_000)
    for part in (mixed_calls, full_store, delays):
        if args.only in ("", part.__name__):
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                part(args, Path(folder))
