"""Every request gets an answer, the next one works, and nothing wrong is served or left behind."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import CTXLEDGER, FIXTURES, SCRIPTED, WRAP, cli, posix_only, upstream
from support.replies import numbered, pointer, text_of
from support.waiting import eventually, is_gone

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import guard

OPEN = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"'
CLOSE = '"}]}}\n'


@pytest.fixture(params=["wrap", "serve"])
def door(request, launch, policy):
    """Starts the scripted upstream behind either front door."""

    def start(spill=None, **options):
        upstreams = {"scripted": upstream(SCRIPTED, prefix="")}
        policy(
            {"spill": spill or {}, "upstreams": upstreams, "catalog": {"expose": "all"}, "memory": {"model": "none"}}
        )
        return launch(*(WRAP if request.param == "wrap" else ["serve"]), **options)

    return start


def failure(reply):
    return reply["error"]["message"] if "error" in reply else reply["result"]["isError"] and text_of(reply["result"])


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ([["Starting up...\n\n[1, 2]\n{}\n42\n", 1], [OPEN + "fine" + CLOSE, 1]], "fine"),
        ([['{"id": $ID, "name": "a debug print"}\n{"cfg": {re: /\\}/}}\n', 1], [OPEN + "fine" + CLOSE, 1]], "fine"),
        ([[OPEN, 1], ["[{re: /\\\\}/, n: 1},\\n", 5000], [CLOSE, 1]], "5,000 lines"),
        ([["no newline here", 1], [OPEN + "fine" + CLOSE, 1]], "fine"),
        ([["junk ", 200_000], ["\n" + OPEN + "fine" + CLOSE, 1]], "fine"),
        ([[OPEN + "caf\xe9" + CLOSE, 1]], "caf\ufffd"),
        ([[OPEN, 1], ["caf\xe9 ", 100_000], [CLOSE, 1]], "500,000 chars"),
        ([[OPEN + 'x"}],"structuredContent":', 1], ["[", 100_000], ["]", 100_000], ["}}\n", 1]], "200,000 chars"),
    ],
    ids=[
        "junk",
        "debug prints",
        "JavaScript",
        "glued junk",
        "huge junk",
        "invalid UTF-8",
        "huge invalid UTF-8",
        "deep nesting",
    ],
)
def test_a_messy_reply_still_arrives(door, raw, expected):
    host = door()
    assert expected in host.text("do", raw=raw) and host.text("do", text="next") == "next"


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ([[OPEN + "cut short\n", 1]], "cannot be read"),
        ([[OPEN, 1], ["x", 900_000], ["\n", 1]], "cannot be read"),
        ([[OPEN + 'x"}],"_meta":', 1], ["[", 100_000], ["]", 100_000], ["}}\n", 1]], "nested too deeply"),
        ([[OPEN, 1], ["x", 3_000_000]], "over the limit"),
    ],
    ids=["cut short", "huge and cut short", "deep nesting", "endless line"],
)
def test_an_unreadable_reply_fails_its_call_alone(door, raw, expected):
    host = door({"max_message": "2MB"})
    assert expected in failure(host.reply_to(host.begin_call("do", raw=raw)))
    assert host.text("do", text="next") == "next"


def test_an_upstream_that_dies_mid_message_fails_the_call(door):
    host = door()
    assert failure(host.reply_to(host.begin_call("do", raw=[[OPEN, 1], ["x", 900_000]], exit=1)))


def test_a_flood_on_stderr_does_not_block(door):
    assert door().text("do", text="ok", stderr=500_000) == "ok"


@posix_only
def test_a_full_disk_gives_a_head_and_tail(door, home):
    import resource

    host = door(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    text = host.text("do", text=numbered(40_000))
    assert "chars cut here" in text and text.startswith("entry number 1 ") and text.endswith("40000 of the list\n")
    assert not list(home.glob("spills/drafts/*")) and host.text("do", text="next") == "next"


@posix_only
@pytest.mark.parametrize("command", [WRAP, ["serve"]], ids=["wrap", "serve"])
def test_a_host_that_stops_reading_and_leaves_strands_nothing(command, policy):
    policy({"upstreams": {"a": upstream(SCRIPTED)}, "memory": {"model": "none"}})
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    call = "tools/call", {"name": "do", "arguments": {"text": "word ", "times": 5000}}
    with subprocess.Popen([*CTXLEDGER, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for id, (method, params) in enumerate([("initialize", hello), *[call] * 200]):
            process.stdin.write(
                json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode() + b"\n"
            )
        process.stdin.flush()
        family = eventually(psutil.Process(process.pid).children)
        process.stdin.close()
        process.wait(30)
    eventually(lambda: all(map(is_gone, family)))


def test_relayed_small_messages_are_byte_identical(launch):
    host, leaves = launch(*WRAP), st.none() | st.integers() | st.floats() | st.text(max_size=9)
    values = st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=4), inner), max_leaves=9
    )

    @given(values, st.booleans(), st.sampled_from([(",", ":"), (" , ", " : ")]))
    def check(value, ascii, separators):
        line = (
            json.dumps({"method": "x/mirror", "params": value}, ensure_ascii=ascii, separators=separators).encode()
            + b"\n"
        )
        host.write(line)
        assert host.lines.get(timeout=20) == line

    check()


def test_a_damaged_spill_is_never_served_and_heals(home):
    id = pointer(guard(numbered(4000)))
    (file := home / f"spills/{id}.txt").chmod(0o600)
    file.write_bytes(numbered(4000).replace("7", "1").encode())
    for arguments in (["read", id], ["read", id, "--raw"], ["query", id, "--sql", "SELECT count(*) FROM t"]):
        assert "damaged" in cli(*arguments, status=1)
    guard(numbered(4000))
    assert cli("read", id, "--raw") == numbered(4000)


def test_a_corrupt_index_is_rebuilt_and_corrupt_memory_is_named(home):
    id = pointer(cli("spill", stdin=b"kept"))
    cli("memory", "add", "x")
    for name in ("spills/index.db", "memory.db", "ledger.db"):
        (home / f"{name}-wal").unlink(missing_ok=True)
        (home / name).write_bytes(b"not a database" * 500)
    assert cli("read", id).endswith("kept\n") and "memory.db is corrupt" in cli("memory", "add", "y", status=1)
    assert (home / "memory.db").read_bytes() == b"not a database" * 500 and cli("report")


def test_a_store_from_a_newer_version_is_left_alone(launch, home):
    cli("spill", stdin=b"kept")
    cli("memory", "add", "x")
    for name in ("spills/index.db", "memory.db"):
        with closing(sqlite3.connect(home / name)) as db:
            db.execute("PRAGMA user_version=99")
    assert "chars cut here" in launch(*WRAP).text("do", text=numbered(4000))
    assert "newer ctxledger" in cli("memory", "list", status=1) and len(list(home.glob("spills/*.txt"))) == 1


def test_the_first_formats_still_open(home, policy):
    shutil.copytree(FIXTURES / "format-1", home)
    policy("spill: {keep_for: 9999w}\nmemory: {model: none}")
    (file,) = home.glob("spills/*.txt")
    assert (
        cli("read", file.stem, "--raw") == "kept 保留"
        and json.loads(cli("report", "--json", "--days", 99999))["total"]["spills"] == 1
    )
    assert "Friday" in cli("memory", "search", "部署 deploys") and "1 other value" in cli("memory", "read", "day")
    assert "2 of 2" in cli("memory", "import", home / "export.jsonl", "--home", home / "other")


@posix_only
def test_a_spill_that_is_pruned_during_a_read_is_read_whole():
    id = pointer(guard(numbered(40_000)))
    with Caller().open(id) as spill:
        cli("purge", id)
        assert spill.text(0, spill.size) == numbered(40_000)
    with pytest.raises(LedgerError, match="expired"):
        Caller().open(id)


def test_twenty_processes_share_a_store_while_it_prunes_and_some_are_killed(launch, policy, home):
    policy("spill: {max_store: 3MB}")

    def work(number):
        host = launch(*WRAP)
        for turn in range(4):
            line = f"{number % 5} {turn} is a line\n"
            page = text_of(host.call("spill_read", id=pointer(host.text("do", text=line, times=20_000)), limit=1))
            assert page.endswith(line) or "expired" in page
        host.begin_call("do", text=f"{number} is killed\n", times=200_000)
        time.sleep(number / 100)
        host.process.kill()
        host.process.wait()

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(work, range(20)))
    for draft in home.glob("spills/drafts/*"):
        os.utime(draft, (0, 0))
    guard(numbered(4000))
    assert sum(file.stat().st_size for file in home.glob("spills/*.txt")) <= 3_000_000
    cli("purge", "--all")
    assert not list(home.glob("spills/*.txt")) and not list(home.glob("spills/drafts/*"))


@pytest.mark.parametrize("survives", range(3))
def test_an_install_killed_at_any_write_leaves_a_whole_config_and_can_be_finished(tmp_path, survives):
    (config := tmp_path / "mcp.json").write_text(original := '{"mcpServers": {"a": {"command": "a"}}}')
    dying = f"""import os, sys
from ctxledger.server.cli import main
real, left = os.fsync, iter(range({survives}))
os.fsync = lambda fd: real(fd) if next(left, None) is not None else os._exit(9)
main(sys.argv[1:])"""
    assert (
        subprocess.run(
            [sys.executable, "-c", dying, "install", "cursor", "--config", config], capture_output=True
        ).returncode
        == 9
    )
    assert config.read_text() == original
    cli("install", "cursor", "--config", config)
    cli("uninstall", "cursor", "--config", config)
    assert config.read_text() == original and not list(tmp_path.rglob("*.ctxledger"))


@pytest.mark.parametrize(
    ("tool", "arguments", "limit"),
    [
        ("spill_read", {"grep": "a" * 2001}, "2,000"),
        ("spill_read", {"grep": "entry"}, "at least 20,000"),
        ("spill_query", {"sql": "SELECT " + "1," * 50_000}, "100,000"),
        ("spill_query", {"sql": "SELECT " + "(" * 5000 + "1" + ")" * 5000}, "depth"),
        ("memory_write", {"text": "a" * 1_000_001}, "1,000,000"),
        ("memory_write", {"text": "a", "key": "k" * 301}, "300"),
        ("assemble_context", {"history": [], "window": 999, "snippets": [{"text": "a"}] * 10_001}, "10000"),
        ("current_time", {"at": "x" * 3_000_000}, "2,000,000 bytes"),
    ],
    ids=range(8),
)
def test_input_past_a_limit_is_refused_by_name(launch, policy, tool, arguments, limit):
    policy("http: {max_request: 2MB}\nmemory: {model: none}")
    host, id = launch("serve"), {"id": pointer(guard(numbered(21_000)))} if "spill" in tool else {}
    assert limit in json.dumps(host.reply_to(host.begin_call(tool, **id, **arguments))) and host.text("current_time")


def test_policy_bombs_are_refused(policy):
    policy("# x\n" * 300_000)
    assert "1,000,000 bytes" in cli("policy", "check", status=1)
    policy(
        "upstreams:\n  a: &a {command: x, args: [" + "1," * 999 + "]}\n" + "".join(f"  a{n}: *a\n" for n in range(200))
    )
    assert "100,000 values" in cli("policy", "check", status=1)
