"""What limits.py tries a limit with: a scratch home, real ctxledger processes, and a cap on their memory."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

CTXLEDGER = [sys.executable, "-m", "ctxledger.server"]
FIXTURES = Path(__file__).resolve().parent.parent / "tests/fixtures"
UPSTREAM = [sys.executable, "-S", str(FIXTURES / "scripted_upstream.py")]
UPSTREAM_ENTRY = {"command": UPSTREAM[0], "args": UPSTREAM[1:]}  # for a policy
GREETING = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "limits", "version": "1"}}
_LONGEST_REPLY = 8000  # bytes
_WATCH_SECONDS = 0.02
_PATIENCE_SECONDS = 300  # for one side of one limit


class Failure(Exception):
    pass


def expect(wanted, reply):
    if wanted not in reply:
        raise Failure(f"wanted {wanted!r} in {reply[:300]!r} ... {reply[300:][-200:]!r}")


def expect_reply_size(reply):
    if len(reply.encode()) > _LONGEST_REPLY:
        raise Failure(f"the reply has {len(reply.encode()):,} bytes")


def pointer(notice):
    expect("spill://", notice)
    return re.search(r"spill://\w+", notice)[0]


class Rig:
    """Kills all its processes once their resident memory together passes `cap` bytes."""

    def __init__(self, folder, cap):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.peak = 0
        self.killed_for = ""
        self.seconds = 0.0  # of the slowest request or command
        self._cap = cap
        self._processes = []
        self._door = None
        self._last_id = 0
        self._done = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def serve(self, **policy):
        self._open(["serve"], policy)

    def wrap(self, *upstream, **policy):
        self._open(["wrap", *(upstream or ["--", *UPSTREAM])], policy)

    def listen(self, transport, **policy):
        """The URL of a new `serve` on a free port."""
        arguments = ["serve", "--transport", transport, "--port", "0"]
        for line in self._start(arguments, self._policy_variables(policy), stderr=subprocess.STDOUT).stdout:
            if url := re.search(r"serving (http://[^;]+);", line.decode()):
                return url[1]
        raise Failure("ctxledger ended without listening")

    def http_headers(self):
        """For the `serve` that `listen` started."""
        token = (self.home / "token").read_text()
        return {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}

    @contextmanager
    def timed(self):
        began = time.perf_counter()
        yield
        self.seconds = max(self.seconds, time.perf_counter() - began)

    def command(self, *arguments):
        """What it prints, on either stream."""
        with self.timed():
            output, _ = self._start(arguments, stderr=subprocess.STDOUT).communicate()
        return output.decode()

    def spill(self, text):
        file = self.folder / "input.txt"
        file.write_text(text, encoding="utf-8", newline="")
        output, _ = self._start(["spill", str(file)]).communicate()
        return pointer(output.decode())

    def call(self, tool, /, **arguments):
        """The text of the result, or the error as JSON."""
        reply = self.request("tools/call", {"name": tool, "arguments": arguments})
        if "error" in reply:
            return json.dumps(reply["error"])
        return "\n".join(block.get("text", "") for block in reply["result"]["content"])

    def request(self, method, params):
        self._last_id += 1
        with self.timed():
            self._send({"id": self._last_id, "method": method, "params": params})
            for line in self._door.stdout:
                reply = json.loads(line)
                if reply.get("id") == self._last_id and "method" not in reply:
                    return reply
        raise Failure("ctxledger ended without an answer")

    def check_that_it_answers(self):
        if self._door and "result" not in self.request("tools/list", {}):
            raise Failure("the next request failed")

    def close(self):
        self._done.set()
        self._kill()
        for process in self._processes:
            process.wait()

    def _policy_variables(self, policy):
        file = self.folder / "policy.yaml"
        file.write_text(json.dumps(policy | {"memory": {"model": "none", **policy.get("memory", {})}}))
        return {"CTXLEDGER_POLICY": str(file)}

    def _open(self, arguments, policy):
        self._door = self._start(arguments, self._policy_variables(policy))
        self.request("initialize", GREETING)
        self._send({"method": "notifications/initialized"})
        self.seconds = 0.0

    def _start(self, arguments, variables=None, stderr=subprocess.DEVNULL):
        env = {name: value for name, value in os.environ.items() if not name.startswith("CTXLEDGER_")}
        env |= {"CTXLEDGER_HOME": str(self.home), **(variables or {})}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        self._processes.append(subprocess.Popen([*CTXLEDGER, *arguments], env=env, cwd=self.folder, **pipes))
        return self._processes[-1]

    def _send(self, message):
        self._door.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._door.stdin.flush()

    def _watch(self):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._done.wait(_WATCH_SECONDS):
            with suppress(psutil.Error):  # one has just exited
                self.peak = max(self.peak, sum(process.memory_info().rss for process in self._tree()))
            if self.peak > self._cap or time.monotonic() > deadline:
                self.killed_for = "memory" if self.peak > self._cap else "time"
                self._kill()

    def _tree(self):
        tree = []
        for started in self._processes:
            if started.poll() is None:
                with suppress(psutil.Error):
                    root = psutil.Process(started.pid)
                    tree += [root, *root.children(recursive=True)]
        return tree

    def _kill(self):
        for process in self._tree():
            with suppress(psutil.Error):
                process.kill()
