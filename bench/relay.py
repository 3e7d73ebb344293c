"""`wrap` beside the other spill proxies, and `serve` beside an empty SDK server.

`--beside PATH` adds the `ctxledger` command of another build, such as the last release. `--runs` is the number of
rounds, in each of which every proxy has one turn. `--gigabyte 1` also sends ctxledger a 1,000 MB log.
"""

import sys
import tempfile
import time
from collections import defaultdict
from statistics import median

from harness import CTXLEDGER, HERE, Session, options, pointer_in, prepare, proxies, table
from inputs import KINDS

SIZES = [(kind, megabytes) for megabytes in (10, 100) for kind in KINDS]
GIGABYTE = ("log", 1000)
PAUSE = 1  # a model never calls a tool the moment that its server starts
PATIENCE = 20  # seconds
LONGEST_REPLY = 100_000  # characters; a longer one was passed on, not shortened
EMPTY_SERVER = """
import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp_types import ListToolsResult
async def tools(context, params): return ListToolsResult(tools=[])
async def main():
    server = Server("empty", on_list_tools=tools)
    async with stdio_server() as streams: await server.run(*streams, server.create_initialization_options())
anyio.run(main)
"""


def small(command, note):
    with Session(command) as session:
        note("start to tool list, ms", session.start_time * 1e3)
        time.sleep(PAUSE)
        note("idle RSS, MB", session.rss() / 1e6)
        note("small call, ms", median(session.time("get") for _ in range(300)) * 1e3)
        session.call("get", name="mid")
        note("RSS after a 45 KB result, MB", session.rss() / 1e6)


def large(command, note, kind, megabytes, ours):
    with Session(command, patience=PATIENCE) as session:
        session.call("get")
        time.sleep(PAUSE)
        try:
            notice = session.call("get", name=f"{kind}{megabytes}")
        except EOFError:
            note(f"{megabytes} MB {kind}, ms", None)
            return
        assert not session.last.get("isError"), notice
        assert len(notice) < LONGEST_REPLY
        note(f"{megabytes} MB {kind}, ms", session.took * 1e3)
        if megabytes >= 100:
            note(f"peak RSS on {megabytes} MB {kind}, MB", (session.peak_rss() or 0) / 1e6)
        if ours and megabytes == 100:
            id = pointer_in(notice)
            pages = [{"char_offset": n * 9_999_991} for n in range(10)]
            pages += [{"offset": n * 99_991} for n in range(1, 10) if kind != "JSON"]
            note(
                f"slowest page of 100 MB {kind}, ms", max(session.time("spill_read", id=id, **at) for at in pages) * 1e3
            )
            note(f"grep through 100 MB {kind}, ms", session.time("spill_read", id=id, grep=r"\b\d+77777\b") * 1e3)


def measure(name, command, sizes, samples):
    def note(row, value):
        samples[row].append(value)

    is_ours = name in ("ctxledger", "the other build")
    small(command, note)
    for kind, megabytes in sizes:
        # One wait shows that a proxy cannot take a size. It is not sent that size again, in any format.
        has_hung = any(None in values for row, values in samples.items() if row.startswith(f"{megabytes} MB"))
        if not has_hung and (is_ours or (kind, megabytes) != GIGABYTE):
            large(command, note, kind, megabytes, is_ours)


def relays(args):
    samples = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        prepare(folder, "mid", ["".join(KINDS["log"](45_000))[:45_000]])
        sizes = [*SIZES, GIGABYTE] if args.gigabyte else SIZES
        for kind, megabytes in sizes:
            prepare(folder, f"{kind}{megabytes}", KINDS[kind](megabytes * 10**6))
        commands = proxies(args.peers, [sys.executable, "-S", HERE / "upstream.py", folder], folder)
        if args.beside:
            commands["the other build"] = [args.beside, *commands["ctxledger"][1:]]
        for run in range(args.runs):
            # Whoever goes first meets a busier disk, so the order turns.
            for name in list(commands)[:: -1 if run % 2 else 1]:
                measure(name, commands[name], sizes, samples[name])
    table({name: {row: summary(values) for row, values in rows.items()} for name, rows in samples.items()})


def summary(values):
    return f"no reply in {PATIENCE} s" if None in values else median(values)


def starts(args):
    commands = {"ctxledger serve": [CTXLEDGER, "serve"], "empty SDK server": [sys.executable, "-c", EMPTY_SERVER]}
    if args.beside:
        commands["the other build"] = [args.beside, "serve"]
    times = defaultdict(list)
    for _ in range(3 * args.runs):
        for name, command in commands.items():
            with Session(command) as session:
                times[name].append(session.start_time * 1e3)
    table({name: {"start to tool list, ms": median(values)} for name, values in times.items()})


def main():
    args = options(__doc__, runs=3, gigabyte=0, beside="")
    relays(args)
    starts(args)


if __name__ == "__main__":
    main()
