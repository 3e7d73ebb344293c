import json

import pytest
from support.conversations import as_cached, assistant, sent, step, user, work
from support.replies import numbered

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


HOUR = {"type": "ephemeral", "ttl": "1h"}
SYSTEM_TURN = {"role": "system", "content": "The folder is /app.", "output_config": {"effort": "medium"}}
DEFERRED = {"name": "zip", "description": "word " * 500, "input_schema": {"type": "object"}, "defer_loading": True}


def with_mark(history):
    """As Claude Code does: on the last block, which it makes of the text if need be."""
    *earlier, last = history
    *blocks, block = (
        last["content"] if isinstance(last["content"], list) else [{"type": "text", "text": last["content"]}]
    )
    return [*earlier, last | {"content": [*blocks, block | {"cache_control": HOUR}]}]


def test_moving_a_mark_changes_nothing_even_across_compactions():
    history, states = [user("Go.")], (None, None)
    for number in range(20):
        plain, marked = assembled(history, state=states[0]), assembled(with_mark(history), state=states[1])
        assert (as_cached(marked), marked["warnings"]) == (as_cached(plain), [])
        history, states = (
            history + work(1, number, format="anthropic", thinking=True),
            (plain["state"], marked["state"]),
        )
    assert marked["dropped"]


def test_the_callers_lifetime_is_on_each_breakpoint():
    request = json.dumps(assembled(with_mark([user("Go."), *work(1, format="anthropic")])))
    assert request.count("cache_control") == request.count(json.dumps(HOUR)) == 3


def test_a_lifetime_for_the_system_prompt_is_not_paid_for_the_messages():
    system = [{"type": "text", "text": "s", "cache_control": HOUR}]
    result = assemble_context(history=[user("Go.")], window=6000, format="anthropic", system=system)
    assert result["system"] == system
    assert "ttl" not in json.dumps(sent(result))


def test_a_system_turn_always_stands_between_a_user_turn_and_the_reply():
    history, state = [user("Go."), SYSTEM_TURN], None
    for number in range(25):
        result = assembled(history, status=f"turn {number}", state=state)
        roles = "".join(turn["role"][0] for turn in sent(result))
        assert roles.endswith("us")
        assert "as" not in roles
        assert "su" not in roles
        assert "The folder is /app." in str(sent(result))
        assert "medium" in str(sent(result))
        history = [*history, *work(1, number, format="anthropic"), {"role": "system", "content": "Keep going."}]
        state = result["state"]
    assert result["dropped"]


def test_a_deferred_tool_gets_no_breakpoint():
    tools = [{"name": "find", "input_schema": {}}, DEFERRED]
    result = assemble_context(history=[user("Go.")], window=6000, format="anthropic", tools=tools)
    assert ["cache_control" in tool for tool in result["tools"]] == [True, False]


def test_a_deferred_tool_counts_only_once_it_is_loaded():
    found = step(0, [[{"type": "tool_reference", "tool_name": "zip"}]], "anthropic")
    assert assembled([user("Go.")], tools=[DEFERRED])["budget_report"]["tools"] == 0
    assert assembled([user("Go."), *found], tools=[DEFERRED])["budget_report"]["tools"] > 500


def test_adding_a_deferred_tool_keeps_the_cache():
    assert not assembled([user("Go.")], tools=[DEFERRED], state=assembled([user("Go.")])["state"])["warnings"]


@pytest.fixture
def slow_call():
    """A call, its `running` result and its last one."""
    call, answer = step(99, ["built at last"], "anthropic")
    return call, user([answer["content"][0] | {"status": "running", "content": "started"}]), answer


def test_a_running_call_takes_a_later_result(slow_call):
    call, running, final = slow_call
    blocks = as_cached(assembled([user("Go."), call, running, assistant("Waiting."), final]))
    assert blocks[-1] == ("user", final["content"][0])


def test_the_last_result_of_a_compacted_call_is_sent_as_text(slow_call):
    call, running, final = slow_call
    blocks = as_cached(assembled([user("Go."), call, running, *work(30, format="anthropic"), assistant("Hm."), final]))
    assert blocks[-1] == ("user", {"type": "text", "text": "Tool call c99_0:\nbuilt at last"})


def program(calls, output):
    """The model's code makes so many calls, and has not ended."""
    turns = [turn for number in range(calls) for turn in step(500 + number, [output], "anthropic")]
    for turn in turns[::2]:
        turn["content"][0]["caller"] = {"type": "code_execution_20260120", "tool_id": "srv"}
    turns[0]["content"].insert(0, {"type": "server_tool_use", "id": "srv", "name": "code_execution", "input": {}})
    return turns


def test_a_result_that_goes_to_code_is_whole_free_and_alone_in_its_turn():
    history = [user("Go."), *program(1, numbered(4000))]
    result = assembled(history, status="noon")
    assert as_cached(result)[-1] == ("user", history[-1]["content"][0])
    assert result["budget_report"]["history"] < 200


def test_a_program_is_never_parted_from_its_calls():
    ended = assistant([{"type": "code_execution_tool_result", "tool_use_id": "srv", "content": {"stdout": "3"}}])
    for steps in range(8, 14):
        request = str(sent(assembled([user("Go."), *work(steps, format="anthropic"), *program(20, "ok"), ended])))
        assert "server_tool_use" in request
        assert "code_execution_tool_result" in request


def search_result(lines):
    content = [{"type": "text", "text": line} for line in numbered(lines).splitlines()]
    return {"type": "search_result", "source": "kb://a", "title": "Manual", "content": content}


def test_an_oversized_search_result_of_a_tool_becomes_a_notice():
    (block,) = sent(assembled([user("Go."), *step(0, [[search_result(4000)]], "anthropic")]))[-1]["content"]
    assert block["content"][0]["text"].startswith("[spill://")


@pytest.mark.parametrize(
    "block",
    [
        search_result(4000),
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": numbered(4000)}},
    ],
)
def test_an_oversized_attachment_is_shortened_and_its_turn_stays(block):
    question = {"type": "text", "text": "What is last?"}
    blocks = as_cached(assembled([user("Go."), assistant("Yes?"), user([block, question])]))
    assert (blocks[-2][1]["type"], blocks[-1][1]) == (block["type"], question)
    assert "chars cut: spill://" in str(blocks[-2])
