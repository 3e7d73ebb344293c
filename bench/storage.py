"""Time pages, memory and a large spill through MCP, on local storage and on a PostgreSQL that syncs every commit."""

import random
import sys
import tempfile
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from statistics import median

import inputs
from harness import CTXLEDGER, HERE, Session, options, pointer_in, prepare, table

from ctxledger.tools.memory.copying import take_in
from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.storage.interface import Stored
from ctxledger.tools.memory.store import memory_in

sys.path.append(str(HERE.parent / "tests"))
from support.postgres import Cluster

CALLS = 100
LARGE_RUNS = 3
VOCABULARY = [f"w{number}" for number in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))  # as in prose, a few words are everywhere


def sentence(pick, words):
    return " ".join(pick.choices(VOCABULARY, cum_weights=ZIPF, k=words))


def median_ms(times):
    return median(times) * 1e3


def wrap(policy, folder):
    return Session([CTXLEDGER, "wrap", "--", sys.executable, HERE / "upstream.py", folder], policy=policy)


def page_time(session, notice, megabytes):
    pick, pointer = random.Random(1), pointer_in(notice)
    lines = megabytes * 10**6 // 120  # no line of the log is longer
    return median_ms(session.time("spill_read", id=pointer, offset=pick.randrange(1, lines)) for _ in range(CALLS))


def spills(policy, folder, megabytes):
    """Each run stores other content, in a new process."""
    seconds, peaks = [], []
    for run in range(LARGE_RUNS):
        with wrap(policy, folder) as session:
            notice = session.call("get", name=str(run))
            assert "spill://" in notice, notice
            seconds.append(session.took)
            peaks.append((session.peak_rss() or 0) / 1e6)
            page = page_time(session, notice, megabytes)
    rows = {f"storing {megabytes} MB, s": median(seconds), "its peak memory, MB": max(peaks), "a page, ms": page}
    if policy["storage"]["url"]:
        with wrap(policy, folder) as other_replica:
            rows["a page on another replica, ms"] = page_time(other_replica, notice, megabytes)
    else:
        rows["a page on another replica, ms"] = ""
    return rows


def memory(policy, entries):
    pick = random.Random(2)
    records = (Stored(row, row, Entry(text=sentence(pick, 20))) for row in range(1, entries + 1))
    with Session([CTXLEDGER, "serve"], policy=policy, patience=600) as session:
        take_in(memory_in(policy["storage"]["url"], Path(session.home.name), ""), records)  # as `storage copy` does

        def search():
            return session.time("memory_search", query=sentence(pick, 6))

        def write():
            return session.time("memory_write", text=sentence(pick, 20), scope="global")

        first = search()
        searches = [search() for _ in range(CALLS)]
        writes, next_searches = zip(*((write(), search()) for _ in range(CALLS)), strict=True)
    return {
        f"a memory write at {entries:,} entries, ms": median_ms(writes),
        "a memory search, ms": median_ms(searches),
        "a search right after a write, ms": median_ms(next_searches),
        "a process's first search, ms": first * 1e3,
    }


def measure(url, folder, args):
    policy = {"storage": {"url": url}, "memory": {"model": "none", "max_store": "100GB"}}
    return spills(policy, folder, args.megabytes) | memory(policy, args.entries)


def main():
    args = options(__doc__, entries=100_000, megabytes=100)
    with tempfile.TemporaryDirectory() as folder, closing(Cluster("fsync=on", "synchronous_commit=on")) as cluster:
        for run in range(LARGE_RUNS):
            prepare(folder, str(run), inputs.log(args.megabytes * 10**6, seed=run))
        local, shared = measure("", folder, args), measure(cluster.new_database(), folder, args)
    ratios = {row: shared[row] / local[row] for row in local if local[row]}
    table({"local": local, "PostgreSQL": shared, "ratio": ratios})


if __name__ == "__main__":
    main()
