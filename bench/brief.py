"""How often a brief holds the text that answers its query, and how long it takes, through `serve`."""

import json
import random
import sys
import tempfile
from statistics import mean, median

from harness import CTXLEDGER, HERE, Session, as_entry, options, pointer_in, prepare, table
from memory import import_entries

from ctxledger.tools.tokens import count_tokens

TIMED_QUESTIONS = 10  # at ten times the size


def as_memories(session, entries, _folder):
    import_entries(session, entries)
    return []


def as_spill(session, entries, folder):
    prepare(folder, "text", [entry["text"] + "\n\n" for entry in entries])
    return [pointer_in(session.call("tool_call", name="data/get", arguments={"name": "text"}))]


def briefs(load, entries, questions):
    """Each question's brief, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder:
        upstream = as_entry([sys.executable, HERE / "upstream.py", folder])
        policy = {"upstreams": {"data": upstream}, "catalog": {"expose": "search"}, "memory": {"model": "none"}}
        with Session([CTXLEDGER, "serve"], policy=policy) as session:
            sources = load(session, entries, folder)
            texts, times = [], []
            for question in questions:
                texts.append(session.call("assemble_context", query=question["query"], sources=sources))
                assert not session.last.get("isError"), texts[-1]
                times.append(session.took)
            return texts, times


def holds_gold(text, question, store):
    """Whether all of the gold entries are there in full, apart from their spacing."""
    entries = {entry["key"]: entry["text"] for entry in store["entries"]}
    squeezed = "".join(text.split())
    return all(key in entries and "".join(entries[key].split()) in squeezed for key in question["gold"])


def ten_times(entries):
    """Each copy has its own keys, threads and ending, so that none is a mere repeat."""
    return [
        entry | {name: f"{entry[name]} {copy}" for name in ("key", "thread", "text") if entry.get(name)}
        for copy in range(10)
        for entry in entries
    ]


def measure(load, stores, count):
    hits, controls, tokens, times = [], [], [], []
    for store in stores:
        questions = random.Random(1).sample(store["questions"], min(count // len(stores), len(store["questions"])))
        texts, took = briefs(load, store["entries"], questions)
        for number, question in enumerate(questions):
            hits.append(holds_gold(texts[number], question, store))
            controls.append(holds_gold(texts[number - 1], question, store))
        tokens += map(count_tokens, texts)
        times += took
    _, larger = briefs(load, ten_times(stores[0]["entries"]), stores[0]["questions"][:TIMED_QUESTIONS])
    return {
        "questions": len(hits),
        "all gold text in the brief, %": 100.0 * mean(hits),
        "control: in another question's brief, %": 100.0 * mean(controls),
        "median tokens": round(median(tokens)),
        "most tokens": max(tokens),
        "p50, ms": median(times) * 1e3,
        "p50 at ten times the size, ms": median(larger) * 1e3,
    }


def main():
    args = options(__doc__, questions=100)
    columns = {}
    for name in ("LoCoMo", "CMRC"):
        stores = json.loads((args.data / f"memory/{name.lower()}.json").read_text("utf-8"))
        columns[f"{name} as memories"] = measure(as_memories, stores, args.questions)
        columns[f"{name} as a spill"] = measure(as_spill, stores, args.questions)
    table(columns)


if __name__ == "__main__":
    main()
