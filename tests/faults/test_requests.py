"""A host's message that is too large is refused, and the door goes on."""

import json
import os
import sys

import psutil
import pytest
from support.commands import WRAP

LIMIT = 1_000_000


@pytest.fixture(scope="module", params=[WRAP, ["serve"]], ids=["wrap", "serve"])
def host(request, launch_shared):
    return launch_shared(*request.param, policy={"http": {"max_request": LIMIT}, "memory": {"model": "none"}})


def ping_of_size(size, id):
    """Its id comes last, as the TypeScript SDK writes it."""
    line = json.dumps({"method": "ping", "params": {"pad": "PAD"}, "jsonrpc": "2.0", "id": id}).encode() + b"\n"
    return line.replace(b"PAD", b"a" * (size - len(line) + len("PAD")))


def test_a_request_at_the_limit_is_answered(host):
    host.write(ping_of_size(LIMIT, "fits"))
    assert host.reply_to("fits")["result"] == {}


def test_a_request_past_the_limit_is_refused_by_its_id_and_the_next_works(host):
    host.write(ping_of_size(LIMIT + 1, "large"))
    assert "1,000,000 bytes (http.max_request)" in host.reply_to("large")["error"]["message"]
    assert host.request("ping")["result"] == {}


def test_an_answer_past_the_limit_becomes_an_error_for_the_upstream_that_asked(launch, policy):
    policy({"http": {"max_request": LIMIT}})
    echo_in_capitals = "print(input().replace('limit', 'LIMIT'))"
    host = launch("wrap", "--", sys.executable, "-c", echo_in_capitals, handshake=False)
    host.send({"id": 7, "result": {"text": "a" * LIMIT}})
    assert "over the LIMIT" in host.reply_to(7)["error"]["message"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap a running process's memory")
@pytest.mark.parametrize(
    ("piece", "millions", "cause"),
    [(b"1,", 100, "over the limit"), (b"{},", 5, "does not fit in memory")],
    ids=["past the limit", "large once parsed"],
)
def test_wrap_outlasts_a_request_larger_than_its_memory_and_exits_with_the_host(launch, piece, millions, cause):
    # The cap is on addresses, and glibc would reserve 64 MB of them for each thread that starts after it is set.
    host = launch(*WRAP, env=os.environ | {"MALLOC_ARENA_MAX": "1"})
    process = psutil.Process(host.process.pid)
    cap = process.memory_info().vms + 150_000_000
    process.rlimit(psutil.RLIMIT_AS, (cap, cap))
    host.write(b'{"jsonrpc":"2.0","id":"huge","method":"ping","params":{"pad":[')
    for _ in range(millions):
        host.write(piece * 1_000_000)
    host.write(b"1]}}\n")
    assert cause in host.reply_to("huge")["error"]["message"]
    assert host.request("ping")["result"] == {}
    assert host.close() == 0
