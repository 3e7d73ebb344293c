"""A script with one call, beside FastMCP's CodeMode. Both call the same upstream over stdio."""

import sys
from contextlib import ExitStack
from statistics import median

from harness import CTXLEDGER, FIXTURES, HERE, Session, as_entry, options, peer, table

UPSTREAM = [sys.executable, "-S", str(FIXTURES / "echo_upstream.py")]
STREAK = 25  # scripts in a row; a process that has been idle is slower
OURS = 'call("u/look", {"text": "hello"}).upper()'
THEIRS = 'return (await call_tool("look", {"text": "hello"})).upper()'


def milliseconds(session, tool, code):
    reply = session.call(tool, code=code)
    assert reply == "HELLO", reply
    return session.took * 1e3


def main(args):
    policy = {"upstreams": {"u": as_entry(UPSTREAM)}, "memory": {"model": "none"}}
    with ExitStack() as stack:
        runs = {"ctxledger": (stack.enter_context(Session([CTXLEDGER, "serve"], policy=policy)), "script_run", OURS)}
        if args.peers:
            command = [peer(args.peers, "fastmcp"), HERE / "fastmcp_code_mode.py", *UPSTREAM]
            runs["FastMCP"] = (stack.enter_context(Session(command)), "execute", THEIRS)
        figures = {name: {"the first script, ms": milliseconds(*run)} for name, run in runs.items()}
        for row, streak in (("back to back, p50, ms", STREAK), ("taking turns, p50, ms", 1)):
            times = {name: [] for name in runs}
            for _ in range(args.rounds // streak):
                for name, run in runs.items():
                    times[name] += [milliseconds(*run) for _ in range(streak)]
            for name in runs:
                figures[name][row] = median(times[name])
    table(figures)


if __name__ == "__main__":
    main(options(__doc__, rounds=200))
