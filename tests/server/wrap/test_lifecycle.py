"""`wrap` as a process: what it inherits, what it loads and how it ends."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest
from support.commands import CTXLEDGER, WRAP, cli, posix_only
from support.replies import numbered, pointer, text_of
from support.waiting import descendants, eventually, survivors


def test_the_upstream_inherits_the_environment(launch):
    assert launch(*WRAP, env=os.environ | {"SOME_KEY": "value"}).text("do", env="SOME_KEY") == "value"


def test_the_upstreams_stderr_reaches_the_host(launch):
    host = launch(*WRAP)
    host.text("do", stderr=1)
    assert "noise" in host.stderr()


def test_wrap_exits_with_the_upstreams_status(launch):
    host = launch(*WRAP)
    host.reply_to(host.begin_call("do", exit=7))
    assert host.close() == 7


def test_a_missing_command_is_named():
    assert "no-such-program" in cli("wrap", "--", "no-such-program", status=1)


def test_replies_still_arrive_after_the_hosts_eof(launch):
    host = launch(*WRAP)
    call = host.begin_call("do", text=numbered(40_000), sleep=1.2)
    host.close()
    assert "spill://" in text_of(host.reply_to(call)["result"])


@pytest.mark.skipif(sys.platform != "linux", reason="relies on the sizes of Linux's pipes")
def test_a_host_that_reads_late_gets_each_reply_once_though_the_upstream_has_exited(tmp_path):
    exited = tmp_path / "exited"
    # More than the host's pipe holds, but not so much more that the upstream cannot finish writing.
    scripts = [{"text": "word ", "times": 400}] * 40 + [{"log": str(exited), "exit": 0}]
    with subprocess.Popen([*CTXLEDGER, *WRAP], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for id, script in enumerate(scripts):
            call = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "do", "arguments": script}}
            process.stdin.write(json.dumps(call).encode() + b"\n")
        process.stdin.flush()
        eventually(exited.exists)
        time.sleep(1.5)  # longer than the reader waits for an upstream's last output
        replies = [json.loads(line) for line in process.stdout]
    assert [reply["id"] for reply in replies] == list(range(41))


def test_no_child_is_left_behind_after_the_hosts_eof(launch):
    host = launch(*WRAP, "--stubborn")
    family = descendants(host.process)
    assert len(family) >= 2
    assert host.close() == 0
    assert survivors(family) == []


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_no_child_is_left_behind_after_a_signal(launch, name):
    host = launch(*WRAP, "--stubborn")
    family = descendants(host.process)
    assert len(family) >= 2
    host.process.send_signal(getattr(signal, name))
    assert survivors(family) == []


def test_wrap_loads_no_sdk_or_numpy_even_to_spill_and_read_back(launch):
    host = launch(*WRAP, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    host.tools()
    notice = host.text("do", text=numbered(40_000))
    host.text("spill_read", id=pointer(notice))
    packages = set(re.findall(r"^import time:.*\| +(\w+)", host.stderr(), re.MULTILINE))
    assert "ctxledger" in packages  # or the imports were not logged at all
    assert packages & {"mcp", "mcp_types", "pydantic", "pydantic_core", "numpy"} == set()
