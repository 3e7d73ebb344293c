import json

import pytest
from support.conversations import as_cached, assistant, sent, step, user, work

from ctxledger.tools.assemble import assemble_context


def assembled(history, **more):
    return assemble_context(history=history, window=6000, format="anthropic", system="s", **more)


@pytest.fixture
def thinking_loop():
    """Each result in a tool loop with a changing status. `thought N` answers the result at index N."""
    history, state, results = [user("Go.")], None, []
    for number in range(40):
        results.append(assembled(history, status=f"turn {number}", state=state))
        state = results[-1]["state"]
        history = history + work(1, number, format="anthropic", thinking=True)
    return results


def test_thinking_is_only_sent_after_what_it_was_written_after(thinking_loop):
    prompts = {f"thought {number}": as_cached(result) for number, result in enumerate(thinking_loop)}
    for blocks in prompts.values():
        for place, (_, block) in enumerate(blocks):
            if block["type"] == "thinking":
                assert blocks[:place] == prompts[block["thinking"]]


def test_the_latest_thinking_stays_unless_the_call_compacted(thinking_loop):
    for number, result in enumerate(thinking_loop[1:]):
        if not result["budget_report"]["compacted"]:
            assert f"thought {number}" in str(sent(result))


def test_thinking_that_a_compaction_removes_is_listed(thinking_loop):
    assert "thinking_removed" in {item["action"] for result in thinking_loop for item in result["dropped"]}


def test_text_that_stays_for_the_sake_of_thinking_is_within_the_window(thinking_loop):
    assert max(result["budget_report"]["total"] for result in thinking_loop) <= 6000


def test_a_request_has_one_to_four_breakpoints(thinking_loop):
    assert {json.dumps(result).count("cache_control") for result in thinking_loop} <= {1, 2, 3, 4}


def test_the_last_request_keeps_its_breakpoint_when_many_blocks_follow_it():
    result = assembled([user("Go."), *work(1, format="anthropic"), *step(1, ["ok"] * 12, "anthropic")])
    assert "cache_control" in sent(result)[2]["content"][-1]


def test_a_history_that_opens_with_the_assistant_gets_a_user_turn_first():
    assert [turn["role"] for turn in sent(assembled([assistant("Hello."), user("Go.")]))] == [
        "user",
        "assistant",
        "user",
    ]
