"""Input past a limit is refused with the limit's name, and the next request works."""

import json

import pytest
from support.commands import SCRIPTED, cli, upstream
from support.replies import numbered, pointer

EXCESSES = {
    "a long pattern": ("spill_read", {"grep": "a" * 2001}, "2,000"),
    "many matches": ("spill_read", {"grep": "entry"}, "at least 20,000"),
    "long SQL": ("spill_query", {"sql": "SELECT " + "1," * 50_000}, "100,000"),
    "deep SQL": ("spill_query", {"sql": "SELECT " + "(" * 5000 + "1" + ")" * 5000}, "depth"),
    "a long memory": ("memory_write", {"text": "a" * 1_000_001}, "1,000,000"),
    "a long key": ("memory_write", {"text": "a", "key": "k" * 301}, "300"),
    "many snippets": (
        "assemble_context",
        {"history": [], "window": 999, "snippets": [{"text": "a"}] * 10_001},
        "10000",
    ),
    "a large request": ("current_time", {"at": "x" * 3_000_000}, "2,000,000 bytes"),
}


@pytest.fixture(scope="module")
def host(launch_shared):
    policy = {"http": {"max_request": "2MB"}, "memory": {"model": "none"}, "upstreams": {"a": upstream(SCRIPTED)}}
    return launch_shared("serve", policy=policy)


@pytest.fixture(scope="module")
def spill_id(host):
    return pointer(host.text("tool_call", name="a/do", arguments={"text": numbered(21_000)}))


@pytest.mark.parametrize(("tool", "arguments", "limit"), EXCESSES.values(), ids=EXCESSES)
def test_input_past_a_limit_is_refused_by_name(host, spill_id, tool, arguments, limit):
    if tool.startswith("spill_"):
        arguments = arguments | {"id": spill_id}
    assert limit in json.dumps(host.reply_to(host.begin_call(tool, **arguments)))
    assert host.text("current_time") != ""


def test_a_huge_policy_is_refused(policy):
    policy("# x\n" * 300_000)
    assert "1,000,000 bytes" in cli("policy", "check", status=1)


def test_a_policy_that_multiplies_itself_by_aliases_is_refused(policy):
    anchor = "  a: &a {command: x, args: [" + "1," * 999 + "]}\n"
    aliases = "".join(f"  a{n}: *a\n" for n in range(200))
    policy("upstreams:\n" + anchor + aliases)
    assert "100,000 values" in cli("policy", "check", status=1)
