"""Recall and speed of memory through MCP, beside server-memory (`mcp-server-memory` on PATH) and basic-memory.

`--only NAME` keeps one server, and `--part recall` or `--part times` one of the two tables.
"""

import json
import random
import subprocess
from statistics import mean, median
from typing import NamedTuple

from harness import CTXLEDGER, definition_tokens, options, peer, share_found, table
from memory_servers import MODELS, BasicMemory, Ours, ServerMemory

CMRC_PART = 400  # sentences; basic-memory would take too long to write them all


class Outcome(NamedTuple):
    recalls: list[float]  # for each question
    controls: list[float]  # the same, from the hits of another question
    writes: list[float]  # seconds
    searches: list[float]
    tools: list[dict]


def recall_at_10(server, session, question):
    return share_found(question, server.search(session, question["query"]))


def run(server, store):
    questions = store["questions"]
    with server.start() as session:
        writes = [server.write(session, entry) for entry in store["entries"]]
        hits, searches = [], []
        for question in questions:
            hits.append(server.search(session, question["query"]))
            searches.append(session.took)
    controls = map(share_found, questions, random.Random(1).sample(hits, len(hits)))
    return Outcome(list(map(share_found, questions, hits)), list(controls), writes, searches, session.tools)


def as_plain_text(store):
    """What every server can be given alike: no `thread` or `at`, and the date at the end of the text."""
    entries = [{"key": each["key"], "text": f"{each['text']} {each['at'][:10]}"} for each in store["entries"]]
    return store | {"entries": entries}


def mixed(stores, size):
    """A store of any size: the real turns, then turns spliced from two real ones."""
    pick, turns = random.Random(1), [entry for store in stores for entry in store["entries"]]
    entries = []
    for number in range(size):
        turn, other = turns[number % len(turns)], pick.choice(turns)["text"].split()
        words = turn["text"].split()
        text = " ".join(words[: len(words) // 2 + 1] + other[len(other) // 2 :] if number >= len(turns) else words)
        entries.append(turn | {"key": f"D{number}:0", "text": text, "thread": f"talk-{number // 25}"})
    return {"entries": entries, "questions": pick.sample([q for store in stores for q in store["questions"]], 100)}


def import_entries(session, entries):
    lines = "".join(json.dumps(entry | {"scope": "global"}) + "\n" for entry in entries)
    home = {"CTXLEDGER_HOME": session.home.name}
    subprocess.run(
        [CTXLEDGER, "memory", "import", "-"], input=lines.encode(), env=home, check=True, capture_output=True
    )


def at_scale(server, store):
    with server.start() as session:
        import_entries(session, store["entries"])
        return median(session.time("memory_search", query=question["query"]) for question in store["questions"])


def recall(server, locomo, cmrc):
    entries = cmrc["entries"][:CMRC_PART]
    keys = {entry["key"] for entry in entries}
    cmrc_part = {"entries": entries, "questions": [each for each in cmrc["questions"] if set(each["gold"]) <= keys]}
    first = run(server, as_plain_text(locomo[0]))
    column = {
        "all tool definitions, tokens": definition_tokens(first.tools),
        "those that write and search": definition_tokens(tool for tool in first.tools if tool["name"] in server.tools),
        "recall@10, first LoCoMo conversation, fed alike": mean(first.recalls),
        "control: another question's hits": mean(first.controls),
        f"recall@10, first {CMRC_PART} CMRC sentences": mean(run(server, cmrc_part).recalls),
    }
    if isinstance(server, Ours):
        with_fields = [run(server, store).recalls for store in locomo]
        column["recall@10, first LoCoMo conversation"] = mean(with_fields[0])
        column["recall@10, all LoCoMo"] = mean(recall for recalls in with_fields for recall in recalls)
        column["recall@10, all CMRC"] = mean(run(server, cmrc).recalls)
    return column


def times(server, locomo, _cmrc):
    """Every server gets plain text, so ctxledger's writes include its search for like entries."""
    stores = [locomo[0]]
    if not isinstance(server, BasicMemory):  # its writes would take half an hour
        stores.append(mixed(locomo, 5000))
    column = {}
    for store in stores:
        outcome, size = run(server, as_plain_text(store)), len(store["entries"])
        column[f"write p50 at {size:,} entries, ms"] = median(outcome.writes[-500:]) * 1e3
        column[f"search p50 at {size:,} entries, ms"] = median(outcome.searches) * 1e3
    if isinstance(server, Ours) and server.policy["memory"]["model"] == "none":
        column["search p50 at 100,000 entries, ms"] = at_scale(server, mixed(locomo, 100_000)) * 1e3
    return column


def main():
    args = options(__doc__, only="", part="")
    locomo, (cmrc,) = (
        json.loads((args.data / f"memory/{name}.json").read_text("utf-8")) for name in ("locomo", "cmrc")
    )
    servers = {name: Ours(model) for name, model in MODELS.items()}
    if args.peers:
        program = peer(args.peers, "basic-memory", "basic-memory")
        servers["server-memory"] = ServerMemory()
        servers["basic-memory"] = BasicMemory(program, by_words=True)
        servers["basic-memory with the model"] = BasicMemory(program, by_words=False)
    chosen = {name: server for name, server in servers.items() if args.only in ("", name)}
    for part in (recall, times):
        if args.part in ("", part.__name__):
            table({name: part(server, locomo, cmrc) for name, server in chosen.items()})


if __name__ == "__main__":
    main()
