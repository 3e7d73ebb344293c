"""An upstream's process ends with its door."""

import json
import subprocess

import pytest
from support.commands import CTXLEDGER, SCRIPTED, WRAP, posix_only, upstream
from support.waiting import descendants, eventually, survivors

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
