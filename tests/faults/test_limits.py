"""Input past a limit is refused with the limit's name, and the next request works."""

import json
from itertools import product

import pytest
from support.commands import SCRIPTED, cli, cli_here, upstream
from support.replies import numbered, pointer

MANY_WORDS = " ".join(map("".join, product("bcdfg", repeat=3)))
EXCESSES = {
    "a long pattern": ("spill_read", {"grep": "a" * 2001}, "2,000"),
    "many matches": ("spill_read", {"grep": "entry"}, "at least 20,000"),
    "a long question": ("spill_read", {"search": "entry " * 400}, "first 2,000 characters"),
    "a question of many terms": ("spill_read", {"search": MANY_WORDS}, "first 64 terms"),
    "a long memory query": ("memory_search", {"query": "entry " * 700}, "first 4,000 characters"),
    "a memory query of many terms": ("memory_search", {"query": MANY_WORDS}, "first 100 terms"),
    "a long tool query": ("tool_search", {"query": "entry " * 700}, "first 4,000 characters"),
    "long SQL": ("spill_query", {"sql": "SELECT " + "1," * 50_000}, "100,000"),
    "deep SQL": ("spill_query", {"sql": "SELECT " + "(" * 5000 + "1" + ")" * 5000}, "depth"),
    "a long memory": ("memory_write", {"text": "a" * 1_000_001}, "1,000,000"),
    "a long key": ("memory_write", {"text": "a", "key": "k" * 301}, "300"),
    "many snippets": (
        "assemble_context",
        {"history": [], "window": 999, "snippets": [{"text": "a"}] * 10_001},
        "10000",
    ),
    "a long memory query in an assembly": (
        "assemble_context",
        {"history": [{"role": "user", "content": "Hello."}], "window": 8000, "memory_query": MANY_WORDS},
        "first 100 terms",
    ),
    "a large request": ("current_time", {"at": "x" * 3_000_000}, "2,000,000 bytes"),
}


@pytest.fixture(scope="module")
def host(launch_shared):
    policy = {"http": {"max_request": "2MB"}, "memory": {"model": "none"}, "upstreams": {"a": upstream(SCRIPTED)}}
    return launch_shared("serve", policy=policy)


@pytest.fixture(scope="module")
def spill_id(host):
    return spilled(host, numbered(21_000))


@pytest.mark.parametrize(("tool", "arguments", "limit"), EXCESSES.values(), ids=EXCESSES)
def test_input_past_a_limit_is_refused_by_name(host, spill_id, tool, arguments, limit):
    if tool.startswith("spill_"):
        arguments = arguments | {"id": spill_id}
    assert limit in json.dumps(host.reply_to(host.begin_call(tool, **arguments)))
    assert host.text("current_time") != ""


def spilled(host, text):
    return pointer(host.text("tool_call", name="a/do", arguments={"text": text}))


@pytest.mark.parametrize(("moved", "is_rough"), [(100, False), (9000, True)])
def test_a_diff_says_when_a_move_is_too_large_to_align(host, moved, is_rough):
    lines = [f"line {number}\n" for number in range(20_000)]
    old, new = spilled(host, "".join(lines)), spilled(host, "".join(lines[moved:] + lines[:moved]))
    assert ("aligned roughly" in host.text("spill_read", id=new, diff=old)) == is_rough


@pytest.mark.parametrize(("sentences", "rows", "is_skipped"), [(100, "4000", False), (60_000, "2000", True)])
def test_a_query_says_when_rows_may_lie_deep_in_prose(host, sentences, rows, is_skipped):
    page = json.dumps([{"id": number, "status": "open"} for number in range(2000)])
    spill = spilled(host, page + "\n" + "Nothing of note happened.\n" * sentences + page)
    reply = host.text("spill_query", id=spill, sql="SELECT count(*) AS n FROM t")
    assert reply.splitlines()[1] == rows
    assert ("not all searched" in reply) == is_skipped


def test_a_huge_policy_is_refused(policy):
    policy("# x\n" * 300_000)
    assert "1,000,000 bytes" in cli("policy", "check", status=1)


def test_a_policy_that_multiplies_itself_by_aliases_is_refused(policy):
    anchor = "  a: &a {command: x, args: [" + "1," * 999 + "]}\n"
    aliases = "".join(f"  a{n}: *a\n" for n in range(200))
    policy("upstreams:\n" + anchor + aliases)
    assert "100,000 values" in cli_here("policy", "check", status=1)
