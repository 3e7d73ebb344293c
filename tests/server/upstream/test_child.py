"""An upstream's process ends with its door."""

import json
import subprocess
import sys
import time

import psutil
import pytest
from support.commands import CTXLEDGER, SCRIPTED, WRAP, posix_only, upstream
from support.waiting import descendants, eventually, survivors

from ctxledger.server.upstream import child

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
CALL = {"name": "do", "arguments": {"text": "word ", "times": 5000}}


def request_line(id, method, params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode() + b"\n"


@posix_only
@pytest.mark.parametrize("command", [WRAP, ["serve"]], ids=["wrap", "serve"])
def test_a_host_that_stops_reading_and_leaves_strands_nothing(command, policy):
    policy({"upstreams": {"a": upstream(SCRIPTED)}, "memory": {"model": "none"}})
    with subprocess.Popen([*CTXLEDGER, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(request_line("hello", "initialize", HELLO))
        for id in range(200):
            process.stdin.write(request_line(id, "tools/call", CALL))
        process.stdin.flush()
        family = eventually(lambda: descendants(process))
        process.stdin.close()
        process.wait(30)
    assert survivors(family) == []


def test_a_grandchild_that_starts_at_once_ends_with_the_upstream(monkeypatch):
    tie = child._tie

    def tie_late(process):
        time.sleep(1)  # as on a busy machine
        return tie(process)

    monkeypatch.setattr(child, "_tie", tie_late)
    sleeper = [sys.executable, "-c", "import time; time.sleep(60)"]
    started = child.Child([sys.executable, "-c", f"import subprocess; print(subprocess.Popen({sleeper}).pid)"])
    with started.stdout:
        grandchild = psutil.Process(int(started.stdout.readline()))
        started.close()
    assert survivors([grandchild]) == []
