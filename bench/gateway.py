"""`serve` with upstreams: tool search beside FastMCP's, the list's cost, forwarding, and 50 HTTP clients."""

import http.client
import json
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median

from harness import (
    CTXLEDGER,
    HERE,
    MODEL,
    SCRIPTED,
    Session,
    as_entry,
    definition_tokens,
    options,
    peer,
    prepare,
    proxies,
    serving_http,
    share_found,
    table,
)
from inputs import KINDS
from relay import EMPTY_SERVER

from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.tokens import count_tokens

CLIENTS = 50


def upstreams(servers, folder):
    entries = {}
    for name, tools in servers.items():
        (file := Path(folder, f"{len(os.listdir(folder))}.json")).write_text(json.dumps(tools))
        entries[name.replace("/", "-")] = as_entry([sys.executable, "-S", HERE / "listing_upstream.py", file])
    return entries


def our_search(session, query):
    while re.search("still (loading|starting)|not embedded", reply := session.call("tool_search", query=query)):
        time.sleep(0.5)
    return re.findall(
        r"^(?!No tool |All servers |The server |[\d,]+ more)[^/\s][^/\n]*/(.+?)(?: \(read-only\))?:(?: |$)", reply, re.M
    )


def fastmcp_search(session, query):
    return re.findall(r"^### .+?__(.+)$", session.call("search_tools", query=query), re.M)


def recall(session, search, questions):
    hits, times, sizes = [], [], []
    for question in questions:
        hits.append(search(session, question["query"])[:5])
        times.append(session.took * 1e3)
        sizes.append(count_tokens("".join(block["text"] for block in session.last["content"])))
    return {
        "recall@5": mean(map(share_found, questions, hits)),
        "control: another request's hits": mean(map(share_found, questions, random.Random(1).sample(hits, len(hits)))),
        "search p50, ms": median(times),
        "reply p50, tokens": int(median(sizes)),
    }


def searches(args, folder):
    columns = {}
    for name in ("toole", "livemcpbench"):
        data = json.loads((file := args.data / f"tools/{name}.json").read_text("utf-8"))
        for label, model in (("ctxledger", "none"), ("with the model", MODEL)):
            policy = {"upstreams": upstreams(data["servers"], folder), "memory": {"model": model}}
            with Session([CTXLEDGER, "serve"], policy=policy) as session:
                figures = recall(session, our_search, data["questions"])
            columns.setdefault(label, {}).update({f"{name} {row}": value for row, value in figures.items()})
        if args.peers:
            with Session([peer(args.peers, "fastmcp"), HERE / "fastmcp_search.py", file]) as session:
                figures = recall(session, fastmcp_search, data["questions"])
            columns.setdefault("FastMCP", {}).update({f"{name} {row}": value for row, value in figures.items()})
    table(columns)


def start_up(args, folder):
    servers = {}
    for name in ("livemcpbench", "github"):
        servers |= {
            f"{name[0]}-{key}": tools
            for key, tools in json.loads((args.data / f"tools/{name}.json").read_text("utf-8"))["servers"].items()
        }
    with Session([CTXLEDGER, "serve"], policy={"upstreams": upstreams(servers, folder)}) as first:
        our_search(first, "issues")
        lists, times = {to_json(first.tools)}, {"ctxledger": [], "empty": []}
        first.kill()
        for _ in range(11):
            for name, command in (("ctxledger", [CTXLEDGER, "serve"]), ("empty", [sys.executable, "-c", EMPTY_SERVER])):
                with Session(command, env={"CTXLEDGER_HOME": first.home.name}) as session:
                    times[name].append(session.start_time * 1e3)
                    lists |= {to_json(session.tools)} if session.tools else set()
    everything = [tool for tools in servers.values() for tool in tools]
    figures = {
        "tools behind it": len(everything),
        "the baseline of listing them all, tokens": definition_tokens(everything),
        "the list, tokens": definition_tokens(first.tools),
        "its tools for searching and calling, tokens": definition_tokens(
            tool for tool in first.tools if tool["name"].startswith("tool_")
        ),
        "different lists in 12 starts": len(lists),
        "start, ms": median(times["ctxledger"]),
        "an empty SDK server's start, ms": median(times["empty"]),
    }
    columns = {"ctxledger": figures}
    if args.peers:
        (file := Path(folder, "catalog.json")).write_text(json.dumps({"servers": servers}))
        with Session([peer(args.peers, "fastmcp"), HERE / "fastmcp_search.py", file]) as session:
            columns["FastMCP"] = {"the list, tokens": definition_tokens(session.tools)}
    table(columns)


def forwarded(session, get):
    """`get` gives the seconds of one call of the upstream's tool."""
    small = median(get({}) for _ in range(2000))
    large = get({"name": "large"})
    return {"small call, ms": small * 1e3, "100 MB, ms": large * 1e3, "peak RSS, MB": session.peak_rss() / 1e6}


def forwarding(args, folder):
    command = [sys.executable, "-S", str(HERE / "upstream.py"), folder]
    prepare(folder, "large", KINDS["CSV"](10**8, seed=9))
    policy = {"upstreams": {"u": as_entry(command)}, "memory": {"model": "none"}}
    with Session([CTXLEDGER, "serve"], policy=policy) as ours:
        columns = {"ctxledger": forwarded(ours, lambda given: ours.time("tool_call", name="u/get", arguments=given))}
    if args.peers:
        with Session(proxies(args.peers, command, folder)["FastMCP"]) as theirs:
            columns["FastMCP"] = forwarded(theirs, lambda given: theirs.time("get", **given))
    table(columns)


def client(port, number, seconds):
    """Write and search memory, spill and read back; count calls, errors, and sightings of another client's marker."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    marker, counts = f"owner{number}x", Counter()
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {
        "Authorization": f"Bearer token-{number}",
        "Mcp-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
    }
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

    def call(tool, **arguments):
        body = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": arguments, "_meta": meta},
        }
        connection.request("POST", "/mcp", json.dumps(body), headers | {"Mcp-Name": tool})
        text = connection.getresponse().read().decode()
        counts["calls"] += 1
        counts["errors"] += '"isError":true' in text or '"result"' not in text
        counts["replies with another's data"] += bool(set(re.findall(r"owner\d+x", text)) - {marker})
        return text

    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        call("memory_write", text=f"note {marker} {counts['calls']}")
        found = call("memory_search", query="note", scope="all")
        notice = call(
            "tool_call", name="u/do", arguments={"text": f"{marker} {counts['calls']} is here\n", "times": 4000}
        )
        read = call("spill_read", id="".join(re.findall(r"spill://(\w+)", notice)[:1]), limit=3)
        counts["errors"] += marker not in found or marker not in read
    return counts


def crowd(args, folder):
    tokens = {f"c{n}": {"token": f"token-{n}", "upstreams": ["*"]} for n in range(CLIENTS)}
    policy = {"upstreams": {"u": as_entry(SCRIPTED)}, "http": {"tokens": tokens}, "memory": {"model": "none"}}
    Path(folder, "policy.yaml").write_text(json.dumps(policy))
    totals = Counter()
    with serving_http(folder) as (_, port), ThreadPoolExecutor(CLIENTS) as pool:
        for counts in pool.map(lambda number: client(port, number, args.seconds), range(CLIENTS)):
            totals.update(counts)
    table({f"{CLIENTS} clients, {args.seconds} s": totals})


if __name__ == "__main__":
    args = options(__doc__, only="", seconds=60)
    for part in (searches, start_up, forwarding, crowd):
        if args.only in ("", part.__name__):
            with tempfile.TemporaryDirectory() as folder:
                part(args, folder)
