"""Limits on messages, and on the store that large ones go to."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from limit_rig import UPSTREAM_ENTRY, Failure, expect, pointer

from .common import GB, MB, MIB, near, padded_call, trial

_LINE = "x" * 98 + "\\n"  # 100 bytes of JSON


def _long_reply(rig, size):
    """The upstream writes it a megabyte at a time, so that its own memory stays small."""
    opening = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"'
    lines = [[_LINE, MB // 100]] * (size // MB) + [[_LINE, size % MB // 100]]
    return rig.call("do", raw=[[opening, 1], *lines, ['THE END"}]}}\n', 1]])


@trial()
def message(rig, over):
    rig.wrap()
    reply = _long_reply(rig, near(4 * GB, over))
    if over:
        expect("4,000,000,000 bytes (spill.max_message)", reply)
    else:
        expect("39999991; end]\nTHE END", rig.call("spill_read", id=pointer(reply), offset=-1))


@trial()
def endless_line(rig, over):
    """The upstream writes to a log after the line, unless it has been stopped. `serve` then starts it again."""
    rig.serve(upstreams={"a": UPSTREAM_ENTRY})
    log = rig.folder / "ended.log"
    megabytes = 8 * GB // MB + (50 if over else -1)  # the reader allows 16 MiB more
    raw = [['{"jsonrpc":"2.0","id":$ID,"result":{"text":"', 1], *[["x" * 100, MB // 100]] * megabytes, ['"}}\n', 1]]
    expect("spill.max_message", rig.call("tool_call", name="a/do", arguments={"raw": raw, "log": str(log)}))
    rig.call("tool_call", name="a/do")  # this waits behind the line, and shares its fate
    expect("It answers.", rig.call("tool_call", name="a/do", arguments={"text": "It answers."}))
    if log.exists() == over:
        raise Failure("the upstream was not stopped" if over else "the upstream was stopped")


@trial()
def message_without_disk(rig, over):
    rig.home.write_text("A file stands where the folder should be.")
    rig.wrap()
    expect("536,870,912 bytes" if over else "THE END", _long_reply(rig, near(512 * MIB, over)))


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
    reply = rig.call("do", size=near(4 * GB, over))
    if over:
        expect("4,000,000,000 bytes for a remote upstream", reply)
    else:
        expect("THE END", rig.call("spill_read", id=pointer(reply), offset=-1))


@trial()
def remote_event(rig, over):
    _remote_reply(rig, over, "/event")


@trial()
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
    reply = rig.request("tools/call", padded_call(near(64 * MB, over)))
    expect("64,000,000 bytes (http.max_request)" if over else "Hello.", json.dumps(reply))


@trial()
def wrap_request(rig, over):
    rig.wrap()
    size = near(64 * MB, over)
    expect("64,000,000 bytes (http.max_request)" if over else f"{size:,} chars", rig.call("do", text="x" * size))


def _prune(rig):
    rig.spill("A new process prunes.\n" * 5000)


@trial()
def store(rig, over):
    """Fresh spills stay on both sides of the cap."""
    rig.wrap()
    first = pointer(_long_reply(rig, MB))
    _long_reply(rig, 2 * GB + (MB if over else -30 * MB))
    _prune(rig)
    expect("THE END", rig.call("spill_read", id=first, offset=-1))


def _age_spills(rig, hours):
    (index,) = rig.home.rglob("index.db")
    with closing(sqlite3.connect(index)) as db, db:
        db.execute("UPDATE leases SET used = used - ?", (hours * 3600,))


@trial()
def eviction(rig, over):
    """All are idle for over six hours. Only the least recently used goes, which is not the first that was made."""
    rig.wrap()
    first, second = (pointer(_long_reply(rig, size)) for size in (MB, 5 * MB))
    rig.call("spill_read", id=first, offset=-1)
    rest = 2 * GB - 6 * MB + (MB if over else -MB)
    last = pointer(_long_reply(rig, rest * 100 // 99))  # a line of 100 bytes of JSON is stored as 99
    _age_spills(rig, hours=6.1)
    _prune(rig)
    expect("expired" if over else "THE END", rig.call("spill_read", id=second, offset=-1))
    for kept in (first, last):
        expect("THE END", rig.call("spill_read", id=kept, offset=-1))


@trial()
def notice(rig, over):
    rig.wrap(spill={"sample_chars": 2000 if over else 1000})
    reply = rig.call("do", text="abcdefghijklmnopqrstuvwxyz" * 4, times=1000)
    expect("104,000 chars", reply)
    if len(reply) > 3000:
        raise Failure(f"the notice has {len(reply):,} characters")
