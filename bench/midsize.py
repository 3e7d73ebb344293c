"""The time that storing and repacking add to a result, in each door. No result is sent twice."""

import json
import random
import sys
import tempfile
from statistics import median

from harness import CTXLEDGER, HERE, Session, as_entry, options, prepare, table

WORDS = "order invoice customer shipped pending 订单 客户 refund warehouse delivery".split()  # noqa: SIM905


def records(pick, count):
    return [
        {"id": pick.randrange(10**6), "note": " ".join(pick.sample(WORDS, 3)), "total": pick.random(), "unit": "EUR"}
        for _ in range(count)
    ]


def snapshot(pick, count):
    return "".join(
        f'  - link "{pick.choice(WORDS)} {pick.random()}" [ref=e{n}] [cursor=pointer]\n' for n in range(count)
    )


KINDS = {
    "1.5 KB of JSON": lambda pick: json.dumps(records(pick, 11), indent=2),
    "20 KB of indented JSON": lambda pick: json.dumps(records(pick, 155), indent=2),
    "20 KB of Python repr": lambda pick: repr(records(pick, 215)),
    "20 KB of page snapshot": lambda pick: snapshot(pick, 300),
    "20 KB of prose": lambda pick: " ".join(pick.choices(WORDS, k=2700)),
}


def sessions(door, folder, client):
    upstream = [sys.executable, str(HERE / "upstream.py"), folder]
    if door == "wrap":
        return Session([CTXLEDGER, "wrap", "--", *upstream], client=client)
    entry = as_entry(upstream, prefix="")
    return Session([CTXLEDGER, "serve"], policy={"upstreams": {"up": entry}}, client=client)


def added_times(door, runs):
    """Beside an unknown client, which gets each result as it came."""
    pick, added = random.Random(0), {}
    with (
        tempfile.TemporaryDirectory() as folder,
        sessions(door, folder, "claude-code") as known,
        sessions(door, folder, "program") as unknown,
    ):
        for kind, make in KINDS.items():
            differences = []
            for _ in range(runs):
                prepare(folder, "next", [make(pick)])
                differences.append(known.time("get", name="next") - unknown.time("get", name="next"))
            added[f"added to {kind}, ms"] = median(differences) * 1e3
    return added


if __name__ == "__main__":
    args = options(__doc__, runs=200)
    table({door: added_times(door, args.runs) for door in ("wrap", "serve")})
