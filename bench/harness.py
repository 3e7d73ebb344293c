"""What the benchmarks share: a minimal MCP client, the peers' commands, and table output."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.tokens import count_tokens

HERE = Path(__file__).resolve().parent
CTXLEDGER = str(Path(sys.executable).with_name("ctxledger"))
FIXTURES = HERE.parent / "tests/fixtures"
SCRIPTED = [sys.executable, "-S", str(FIXTURES / "scripted_upstream.py")]  # it replies as each call's arguments say
MODEL = "Xenova/all-MiniLM-L6-v2"
SHOWN_TO_A_MODEL = ("name", "description", "inputSchema")


def options(description, **extra):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--peers", type=Path, help="the folder that bench/peers.py filled; without it, no peers run")
    parser.add_argument("--data", type=Path, help="the folder of evaluation data")
    for name, default in extra.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    print(f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    return parser.parse_args()


class Session:
    """A server in a scratch HOME. A call that takes longer than `patience` kills it and raises EOFError."""

    def __init__(self, command, env=None, policy=None, patience=120, client="bench"):
        self.home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        scratch = {"HOME": self.home.name, "CTXLEDGER_HOME": self.home.name, "FASTMCP_CHECK_FOR_UPDATES": "off"}
        scratch["HF_HOME"] = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
        if policy:
            Path(self.home.name, "policy.yaml").write_text(json.dumps(policy))
        self.patience, self.busy_since, self.id = patience, None, 0
        began = time.perf_counter()
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | scratch | (env or {}),
            cwd=self.home.name,
        )
        threading.Thread(target=self._watch, daemon=True).start()
        info = {"name": client, "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info})
        self.send({"method": "notifications/initialized"})
        self.tools = self.request("tools/list", {})["tools"]
        self.start_time = time.perf_counter() - began

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.process.wait()
        self.home.cleanup()

    def kill(self):
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):  # it may have ended with another
                    child.kill()
        self.process.kill()

    def _watch(self):
        while self.process.poll() is None:
            time.sleep(0.5)
            if (since := self.busy_since) and time.perf_counter() - since > self.patience:
                self.kill()

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, params):
        self.id += 1
        self.busy_since = time.perf_counter()
        self.send({"id": self.id, "method": method, "params": params})
        for line in self.process.stdout:
            if line.startswith(b"{") and (reply := json.loads(line)).get("id") == self.id and "method" not in reply:
                self.took, self.busy_since = time.perf_counter() - self.busy_since, None
                return reply.get("result") or {"content": [{"text": json.dumps(reply.get("error"))}], "isError": True}
        raise EOFError

    def call(self, tool, /, **arguments):
        self.last = self.request("tools/call", {"name": tool, "arguments": arguments})
        return "\n".join(block.get("text", "") for block in self.last["content"])

    def time(self, tool, /, **arguments):
        text = self.call(tool, **arguments)
        assert not self.last.get("isError"), text
        return self.took

    def rss(self):
        return psutil.Process(self.process.pid).memory_info().rss

    def peak_rss(self):
        if sys.platform != "linux":
            return getattr(psutil.Process(self.process.pid).memory_info(), "peak_wset", None)
        return 1024 * int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])


def peer(peers, name, program="python"):
    return peers / name / ("Scripts" if os.name == "nt" else "bin") / program


def proxies(peers, upstream, scratch):
    """Commands that put each spill proxy in front of an upstream."""
    upstream = list(map(str, upstream))
    commands = {"ctxledger": [CTXLEDGER, "wrap", "--", *upstream]}
    if peers:
        config = Path(scratch, "jmunch.json")
        config.write_text(json.dumps({"upstream": {"command": upstream[0], "args": upstream[1:]}}))
        commands["jmunch"] = [peer(peers, "jmunch", "jmunch-mcp"), "--config", config]
        commands["ctxtual"] = [peer(peers, "ctxtual", "ctxtual"), "wrap", "--", *upstream]
        commands["FastMCP"] = [peer(peers, "fastmcp"), HERE / "fastmcp_proxy.py", *upstream]
    return commands


def as_entry(command, **fields):
    """An upstream, as a policy or a host's config lists it."""
    return {"command": str(command[0]), "args": list(map(str, command[1:])), **fields}


@contextmanager
def serving_http(home, command=(CTXLEDGER,), **variables):
    """Gives the process of a `serve` on a free loopback port, and the port."""
    arguments = [*command, "serve", "--transport", "http", "--port", "0"]
    environment = os.environ | {"CTXLEDGER_HOME": str(home), **variables}
    with psutil.Popen(arguments, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server, int(re.search(r":(\d+)/mcp", server.stderr.readline())[1])
        finally:
            server.terminate()


def pointer_in(notice):
    return re.search(r"spill://\w+", notice)[0]


def share_found(question, hits):
    """Of the question's right answers, in percent."""
    gold = set(question["gold"])
    return 100 * len(gold & set(hits)) / len(gold)


def definition_tokens(tools):
    """Of what a model is sent. Output schemas, annotations and icons are for the host, so no server pays for them."""
    return count_tokens(to_json([{key: tool.get(key, "") for key in SHOWN_TO_A_MODEL} for tool in tools]))


def prepare(folder, name, pieces):
    """Save a tool result for upstream.py to send, so that making it is not timed."""
    with open(Path(folder, name), "w") as file:
        file.write('{"content":[{"type":"text","text":"')
        for piece in pieces:
            file.write(json.dumps(piece)[1:-1])
        file.write('"}]}')


def table(columns):
    """Print {column: {row: value}} as Markdown."""
    rows = dict.fromkeys(row for column in columns.values() for row in column)
    print("| | " + " | ".join(columns) + " |\n|" + "---|" * (len(columns) + 1))
    for row in rows:
        cells = (column.get(row, "") for column in columns.values())
        print(f"| {row} | " + " | ".join(map(_cell, cells)) + " |")
    print(flush=True)


def _cell(value):
    if isinstance(value, float):
        if value >= 100:
            return f"{value:,.0f}"
        return f"{value:.1f}" if value >= 2 else f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
