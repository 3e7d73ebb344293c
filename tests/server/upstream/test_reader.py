"""Whatever an upstream writes, each request gets an answer and the next one works, alike in both doors."""

import json
from typing import NamedTuple

import pytest
from support.doors import DOORS, wrap_only
from support.replies import text_of

# A reply is OPEN, a text, and CLOSE. A script's `raw` lists the pieces to write, each with a number of repeats.
OPEN = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"'
CLOSE = '"}]}}\n'
FINE = OPEN + "fine" + CLOSE


class Case(NamedTuple):
    raw: list
    expected: str


def nested(field, depth):
    """A reply with arrays this deep in one field of its result."""
    return [[f'{OPEN}x"}}],"{field}":{{"a":', 1], ["[", depth], ["]", depth], ["}}}\n", 1]]


MESSY = {
    "junk": Case([["Starting up...\n\n[1, 2]\n{}\n42\n", 1], [FINE, 1]], "fine"),
    "debug prints": Case([['{"id": $ID, "name": "a debug print"}\n{"cfg": {re: /\\}/}}\n', 1], [FINE, 1]], "fine"),
    "JavaScript": Case([[OPEN, 1], ["[{re: /\\\\}/, n: 1},\\n", 5000], [CLOSE, 1]], "5,000 lines"),
    "glued junk": Case([["no newline here", 1], [FINE, 1]], "fine"),
    "huge junk": Case([["junk ", 200_000], ["\n" + FINE, 1]], "fine"),
    "invalid UTF-8": Case([[OPEN + "caf\xe9" + CLOSE, 1]], "caf\ufffd"),
    "raw control characters": Case([[OPEN + "a\tb\x1b[0m" + CLOSE, 1]], "a\tb\x1b[0m"),
    "huge invalid UTF-8": Case([[OPEN, 1], ["caf\xe9 ", 100_000], [CLOSE, 1]], "500,000 chars"),
    "deep nesting that is spilled": Case([[OPEN + 'x"}],"structuredContent":', 1], ["[", 100_000], ["]", 100_000], ["}}\n", 1]], "200,000 chars"),
    "nested 100 deep": Case(nested("_meta", 100), "x"),
}  # fmt: skip
FAULTS = {
    "cut short": Case([[OPEN + "cut short\n", 1]], "cannot be read"),
    "huge and cut short": Case([[OPEN, 1], ["x", 900_000], ["\n", 1]], "cannot be read"),
    "not JSON": Case([['{"jsonrpc":"2.0","id":$ID,"result":oops}\n', 1]], "cannot be read"),
    "nested 200 deep": Case(nested("_meta", 200), "nested too deeply"),
    "nested 100,000 deep": Case(nested("_meta", 100_000), "nested too deeply"),
    "too large": Case([[OPEN, 1], ["x", 3_000_000], [CLOSE, 1]], "over the limit"),
}
SPILL = {"max_message": "2MB"}
ENDLESS_LINE = [[OPEN, 1], ["x", 3_000_000]]
HALF_A_REPLY = [[OPEN, 1], ["x", 900_000]]


@pytest.fixture(autouse=True)
def low_limit(doors):
    for door in doors.values():
        door.set_spill_policy(SPILL)


@pytest.fixture(params=DOORS)
def door(request, doors):
    return doors[request.param]


def get_prompt(door, **script):
    return door.request("prompts/get", {"name": "do", "arguments": {"script": json.dumps(script)}})


@pytest.mark.parametrize("case", MESSY.values(), ids=MESSY)
def test_a_messy_reply_still_arrives(door, case):
    assert case.expected in door.text("do", raw=case.raw)
    assert door.text("do", text="next") == "next"


@pytest.mark.parametrize("case", FAULTS.values(), ids=FAULTS)
def test_a_faulty_reply_fails_its_call_alone_in_the_same_words_in_both_doors(doors, case):
    wrapped, served = (doors[kind].error("do", raw=case.raw) for kind in DOORS)
    assert case.expected in wrapped
    assert served == wrapped
    assert [door.text("do", text="next") for door in doors.values()] == ["next", "next"]


@pytest.mark.parametrize("case", FAULTS.values(), ids=FAULTS)
def test_a_faulty_reply_to_another_method_is_a_protocol_error(door, case):
    assert case.expected in get_prompt(door, raw=case.raw)["error"]["message"]
    assert door.text("do", text="next") == "next"


def test_a_line_that_never_ends_fails_its_call_at_the_limit(door):
    assert "over the limit" in door.error("do", raw=ENDLESS_LINE)
    assert door.text("do", text="next") == "next"


@wrap_only
def test_both_doors_fail_a_call_whose_upstream_exits_in_the_same_words(open_door, doors):
    wrapped = open_door().error("do", exit=7)  # `wrap` ends with its upstream, so it is not the shared one
    served = doors["serve"].error("do", exit=7)
    assert "exited with status 7" in wrapped
    assert served == wrapped
    assert doors["serve"].text("do", text="next") == "next"


@wrap_only
def test_an_exit_during_another_method_is_a_protocol_error(open_door):
    assert "exited with status 7" in get_prompt(open_door(), exit=7)["error"]["message"]


@wrap_only
def test_an_upstream_that_dies_in_the_middle_of_a_reply_fails_the_call(open_door):
    assert "cannot be read" in open_door().error("do", raw=HALF_A_REPLY, exit=1)


def test_an_edit_of_max_message_applies_to_a_running_upstream(door):
    megabyte = {"text": "word ", "times": 200_000}
    assert "spill://" in door.text("do", **megabyte)
    door.set_spill_policy({"max_message": "500KB"})
    assert "over the limit" in door.error("do", **megabyte)
    door.set_spill_policy({"max_message": "2MB"})
    assert "spill://" in door.text("do", **megabyte)


def test_many_large_replies_at_once_each_reach_their_own_call(door):
    lines = [f"this is reply {n}.\n" for n in range(16)]
    calls = {line: door.begin_call("do", text=line, times=16_000) for line in lines}
    for line, call in calls.items():
        notice = text_of(door.reply_to(call)["result"])
        assert "16,000 lines" in notice
        assert line.strip() in notice


def test_a_flood_on_stderr_does_not_block(door):
    assert door.text("do", text="ok", stderr=500_000) == "ok"
