"""A trial for each size limit, at its default value. Its input is just past the limit if `over`, else within."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from limit_rig import UPSTREAM, Failure, expect, pointer

MB = 10**6
GB = 10**9
MIB = 2**20
_ENVELOPE = 1000  # bytes; more than the JSON-RPC around a text takes
_LINE = "x" * 98 + "\\n"  # 100 bytes of JSON


class Trial(NamedTuple):
    run: Callable
    cap: int  # bytes


TRIALS = {}


def trial(cap=GB):
    def register(run):
        TRIALS[run.__name__] = Trial(run, cap)
        return run

    return register


def _near(limit, over):
    """The size of a text whose message is on one side of the limit."""
    return limit + _ENVELOPE if over else limit - _ENVELOPE


def _long_reply(rig, size):
    """The upstream writes it a megabyte at a time, so that its own memory stays small."""
    opening = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"'
    lines = [[_LINE, MB // 100]] * (size // MB) + [[_LINE, size % MB // 100]]
    return rig.call("do", raw=[[opening, 1], *lines, ['THE END"}]}}\n', 1]])


def _words(count):
    """Distinct, and each one term."""
    letters = "bcdfghjklm"
    return ["zq" + "".join(letters[int(digit)] for digit in f"{number:03}") for number in range(count)]


@trial()
def message(rig, over):
    rig.wrap()
    reply = _long_reply(rig, _near(4 * GB, over))
    if over:
        expect("4,000,000,000 bytes (spill.max_message)", reply)
    else:
        expect("39999991; end]\nTHE END", rig.call("spill_read", id=pointer(reply), offset=-1))


@trial()
def message_without_disk(rig, over):
    rig.home.write_text("A file stands where the folder should be.")
    rig.wrap()
    expect("536,870,912 bytes" if over else "THE END", _long_reply(rig, _near(512 * MIB, over)))


class _RemoteUpstream(BaseHTTPRequestHandler):
    """Answers a call with a text of `size` bytes: as an event at /event, and elsewhere as a plain body."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if "id" in request else 202)
        is_event = self.path == "/event"
        self.send_header("Content-Type", "text/event-stream" if is_event else "application/json")
        self.end_headers()
        if "id" not in request:
            return
        result = {"tools": [], "content": [{"type": "text", "text": "$TEXT"}]}
        if request["method"] == "initialize":
            info = {"name": "remote", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
        before, _, after = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).partition("$TEXT")
        lines = request.get("params", {}).get("arguments", {}).get("size", 0) // 100
        self.wfile.write((f"data: {before}" if is_event else before).encode())
        for start in range(0, lines, 10_000):
            self.wfile.write(_LINE.encode() * min(10_000, lines - start))
        self.wfile.write(f"{'THE END' if after else ''}{after}\n\n".encode())

    def log_message(self, *_):
        pass


def _remote_reply(rig, over, path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), _RemoteUpstream)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rig.wrap("--url", f"http://127.0.0.1:{server.server_port}{path}")
    reply = rig.call("do", size=_near(512 * MIB, over))
    if over:
        expect("536870912", reply.replace(",", ""))
    else:
        expect("THE END", rig.call("spill_read", id=pointer(reply), offset=-1))


@trial(cap=5 * GB)
def remote_event(rig, over):
    _remote_reply(rig, over, "/event")


@trial(cap=5 * GB)
def remote_body(rig, over):
    _remote_reply(rig, over, "/body")


@trial()
def nesting(rig, over):
    rig.wrap()
    depth = 150 + over - 2  # the reply and its result are levels too
    opening = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"whole"}],"deep":'
    reply = rig.call("do", raw=[[opening, 1], ["[", depth], ["]", depth], ["}}\n", 1]])
    expect("over 150 levels" if over else "whole", reply)


@trial()
def serve_request(rig, over):
    rig.serve()
    history = [{"role": "user", "content": "Hello."}]
    arguments = {"history": history, "window": 8000}
    padding = {"padding": "x" * _near(64 * MB, over)}
    reply = rig.request("tools/call", {"name": "assemble_context", "arguments": arguments, "_meta": padding})
    expect("64,000,000 bytes (http.max_request)" if over else "Hello.", json.dumps(reply))


@trial()
def wrap_request(rig, over):
    rig.wrap()
    size = _near(64 * MB, over)
    expect("64,000,000 bytes (http.max_request)" if over else f"{size:,} chars", rig.call("do", text="x" * size))


@trial()
def store(rig, over):
    """Fresh spills stay on both sides of the cap."""
    rig.wrap()
    first = pointer(_long_reply(rig, MB))
    _long_reply(rig, 2 * GB + (MB if over else -30 * MB))
    rig.spill("A new process prunes.\n" * 5000)
    expect("THE END", rig.call("spill_read", id=first, offset=-1))


@trial()
def notice(rig, over):
    rig.wrap(spill={"sample_chars": 2000 if over else 1000})
    reply = rig.call("do", text="abcdefghijklmnopqrstuvwxyz" * 4, times=1000)
    expect("104,000 chars", reply)
    if len(reply) > 3000:
        raise Failure(f"the notice has {len(reply):,} characters")


@trial()
def reply_size(rig, over):
    rig.serve()
    text = "a line of twenty b.\n" * (401 if over else 390)
    spill = rig.spill(text + "x\n" * 30_000)
    reply = rig.call("spill_read", id=spill, limit=text.count("\n"))
    expect("next: " if over else text, reply)
    if len(reply.encode()) > 8000:
        raise Failure(f"the reply has {len(reply.encode()):,} bytes")


@trial()
def pattern(rig, over):
    rig.serve()
    spill = rig.spill("b\n" * 30_000 + "a" * 2000)
    expect("2,000" if over else "[1 match in 1 line", rig.call("spill_read", id=spill, grep="a" * (2000 + over)))


@trial()
def matches(rig, over):
    rig.serve()
    spill = rig.spill("entry\n" * (20_000 + over))
    expect("[at least 20,000 matches" if over else "[20,000 matches", rig.call("spill_read", id=spill, grep="entry"))


@trial()
def context(rig, over):
    rig.serve()
    spill = rig.spill("b\n" * 30_000 + "hit\n")
    expect("<= 50" if over else "\n29951-b\n", rig.call("spill_read", id=spill, grep="hit", context=50 + over))


@trial()
def question_length(rig, over):
    rig.serve()
    spill = rig.spill("Nothing here.\n\n" * 5000 + "The walrus sleeps.\n")
    reply = rig.call("spill_read", id=spill, search="walrus".rjust(2000 + over, "."))
    expect("2,000 characters" if over else "The walrus sleeps.", reply)


@trial()
def question_terms(rig, over):
    rig.serve()
    spill = rig.spill("Nothing here.\n\n" * 5000 + "The walrus sleeps.\n")
    reply = rig.call("spill_read", id=spill, search=" ".join([*_words(63 + over), "walrus"]))
    expect("first 64 terms" if over else "The walrus sleeps.", reply)


@trial()
def memory_question(rig, over):
    rig.serve()
    rig.call("memory_write", text="The walrus sleeps.")
    reply = rig.call("memory_search", query=" ".join([*_words(99 + over), "walrus"]))
    expect("first 100 terms" if over else "The walrus sleeps.", reply)


@trial()
def query_length(rig, over):
    rig.serve(upstreams={"a": {"command": UPSTREAM[0], "args": UPSTREAM[1:]}}, catalog={"expose": "search"})
    rig.call("memory_write", text="The widget is blue.")
    query = "widget".rjust(4000 + over, ".")
    expect("first 4,000 characters" if over else "widget is blue", rig.call("memory_search", query=query))
    expect("first 4,000 characters" if over else "a/widget", rig.call("tool_search", query=query))


def _last_section(rig, over, unit, last, limit):
    """`unit` is repeated up to the limit, and `last` holds the section that is asked for."""
    rig.serve()
    size = len(unit.format(number=0))
    count = limit // size + (2 if over else -2)
    spill = rig.spill("".join(unit.format(number=number) for number in range(count)) + last)
    expect("stops at line" if over else "the answer", rig.call("spill_read", id=spill, section="wanted"))


@trial()
def code_sections(rig, over):
    unit = "def step_{number:06}(items):\n" + "    items = [item + 1 for item in items if item]\n" * 10 + "\n\n"
    _last_section(rig, over, unit, "def wanted():\n    return 'the answer'\n", 8 * MIB)


@trial()
def markdown_sections(rig, over):
    unit = "## Step {number:06}\n\n" + "Some *plain* words about this step.\n\n" * 10
    _last_section(rig, over, unit, "## wanted\n\nthe answer\n", 8 * MIB)


@trial()
def other_sections(rig, over):
    unit = "diff --git a/{number:06} b/{number:06}\n--- a/{number:06}\n+++ b/{number:06}\n@@ -0,0 +1,20 @@\n"
    last = "diff --git a/wanted b/wanted\n--- a/wanted\n+++ b/wanted\n@@ -0,0 +1 @@\n+the answer\n"
    _last_section(rig, over, unit + "+a line that this commit adds to the file\n" * 20, last, 32 * MIB)


@trial()
def changes(rig, over):
    rig.serve()
    old = [f"{number}\n" for number in range(20_000)]
    new = [line for number, line in enumerate(old) if number % 10 or number >= 10 * (200 + over)]
    reply = rig.call("spill_read", id=rig.spill("".join(new)), diff=rig.spill("".join(old)))
    expect("places 1-200 shown; next: " if over else "200 places, 19,800 unchanged]", reply)


@trial()
def repeated_call(rig, over):
    rig.wrap()
    file = rig.folder / "result.txt"
    for last in ("old\n", "newer\n"):
        file.write_text(("x" * 99 + "\n") * (MB // 100 + (1 if over else -1)) + last, newline="")
        reply = rig.call("do", file=str(file))
    expect("2 chars" if over else "1 line added and 1 removed", reply.partition("Since this call")[2])


@trial()
def sql_text(rig, over):
    rig.serve()
    spill = rig.spill("b\n" * 30_000)
    sql = "SELECT count(*) FROM lines WHERE text <> '".ljust(100_000 + over - 1, "x") + "'"
    expect("100,000" if over else "30000", rig.call("spill_query", id=spill, sql=sql))


@trial(cap=3 * GB)
def query_memory(rig, over):
    """The text alone takes 3 GB or 0.25 GB. While DuckDB builds it, it needs about four times that."""
    rig.serve()
    size = 3 * GB if over else 250 * MB
    sql = f"SELECT strlen(string_agg(repeat('x', 1000), '')) FROM range({size // 1000})"
    expect("memory" if over else str(size), rig.call("spill_query", id=rig.spill("b\n" * 30_000), sql=sql))


@trial(cap=3 * GB)
def query_result(rig, over):
    rig.serve()
    rows = GB // 10_000 + (1 if over else -1)
    sql = f"SELECT repeat('x', 9999) AS x FROM range({rows})"
    reply = rig.call("spill_query", id=rig.spill("b\n" * 30_000), sql=sql)
    expect("1,000,000,000 bytes" if over else f"{rows + 1:,} lines", reply)


@trial()
def columns(rig, over):
    rig.serve()
    numbers = range(2000 + over)
    row = ",".join(map(str, numbers))
    spill = rig.spill("\n".join([",".join(f"n{number}" for number in numbers), *[row] * 10]))
    reply = rig.call("spill_query", id=spill, sql="SELECT * FROM t LIMIT 1")
    if over:
        expect("2,000 columns", reply)
    else:
        expect(row, rig.call("spill_read", id=pointer(reply), offset=2, max_chars=20_000))


@trial()
def memory_text(rig, over):
    rig.serve()
    reply = rig.call("memory_write", key="long", text="walrus".rjust(1_000_000 + over))
    expect("1,000,000" if over else "walrus", reply if over else rig.call("memory_search", query="walrus"))


@trial()
def memory_names(rig, over):
    rig.serve()
    name = "k" * (300 + over)
    for word, field in {"walrus": {"key": name}, "otter": {"thread": name}, "heron": {"tags": [name]}}.items():
        reply = rig.call("memory_write", text=f"The {word} sleeps.", **field)
        expect("300" if over else f"{word} sleeps", reply if over else rig.call("memory_search", query=word))


@trial()
def memory_tags(rig, over):
    rig.serve()
    tags = _words(50 + over)
    reply = rig.call("memory_write", text="The walrus sleeps.", tags=tags)
    expect("50" if over else "walrus", reply if over else rig.call("memory_search", query="", tags=tags[-1:]))


@trial()
def project_file(rig, over):
    file = rig.folder / "notes.md"
    filler = "".join(f"Paragraph {number} says little.\n\n" for number in range(400_000))
    file.write_text((filler + "The walrus sleeps.")[-(10 * MB + over) :], newline="")
    rig.serve(memory={"folders": [str(file)]})
    expect("over 10 MB" if over else "walrus sleeps", rig.call("memory_search", query="walrus"))


@trial()
def project_files(rig, over):
    folder = rig.folder / "notes"
    folder.mkdir()
    for number in range(20_000 + over - 1):  # the folder itself is one
        (folder / f"{number:05}.md").write_text("Little is said." if number else "The walrus sleeps.")
    rig.serve(memory={"folders": [str(folder)]})
    expect("20,000 files" if over else "walrus sleeps", rig.call("memory_search", query="walrus"))


@trial()
def skill_file(rig, over):
    skill = rig.folder / "skills/tides"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tides\ndescription: Tide tables\n---\nSee data.txt.")
    (skill / "data.txt").write_text("x" * (10 * MB + over))
    rig.serve(catalog={"skills": [str(skill.parent)]})
    reply = rig.call("skill_read", name="tides", file="data.txt")
    expect("10,000,000 bytes" if over else "10,000,000 chars", reply)


@trial()
def snippets(rig, over):
    rig.serve()
    texts = [{"text": f"Order {number} has shipped."} for number in range(10_000 + over)]
    history = [{"role": "user", "content": "Which orders have shipped?"}]
    reply = rig.call("assemble_context", history=history, window=4_000_000, snippets=texts)
    expect("10000" if over else "Order 9999 has shipped.", reply)


def _check_policy(rig, text):
    file = rig.folder / "large.yaml"
    file.write_text(text, newline="")
    return rig.command("policy", "check", str(file))


@trial()
def policy_bytes(rig, over):
    expect("1,000,000 bytes" if over else ": ok", _check_policy(rig, "# x\n" * (MB // 4) + "\n" * over))


@trial()
def policy_values(rig, over):
    globs = "a," * (100_000 + (1 if over else -5))
    expect("100,000 values" if over else ": ok", _check_policy(rig, f"catalog: {{deny: [{globs}]}}"))
