import pytest
from support.audits import LONG, audited, causes
from support.conversations import user


def call(n):
    return {"type": "function_call", "call_id": f"c{n}", "name": "read", "arguments": "{}"}


def output(n):
    return {"type": "function_call_output", "call_id": f"c{n}", "output": f"Result {n}"}


def start(*items, **fields):
    return {"model": "gpt-5.6", "instructions": "Be brief.", "input": [user(LONG), *items], **fields}


def delta(n, **fields):
    return start(previous_response_id=f"r{n}", input=[output(n)]) | fields


def response(n):
    return {"object": "response", "id": f"r{n}", "output": [call(n) | {"id": f"fc{n}", "status": "completed"}]}


def test_each_delta_reads_the_whole_conversation_so_far():
    result = audited(start(), delta(1), delta(2))
    first, second, third = result.requests
    assert (second.cached, third.cached, result.breaks) == (first.tokens, second.tokens, [])
    assert "without the model's earlier output" in result.notes[0]


@pytest.mark.parametrize(
    "log",
    [
        [{"request": start(), "response": response(1)}, delta(1)],
        [start(), {"type": "response.completed", "response": response(1)}, delta(1)],
    ],
    ids=["beside its request", "as an event"],
)
def test_a_logged_response_counts_as_input_of_the_next_request(log):
    result = audited(*log)
    assert result.requests[1].tokens == audited(start(call(1), output(1))).tokens
    assert result.notes == []


@pytest.mark.parametrize("before", [[], [start(), response(1)]], ids=["first in the log", "after another chain"])
def test_a_chain_that_starts_outside_the_log_is_named_and_is_no_break(before):
    result = audited(*before, delta(7))
    assert result.breaks == []
    assert result.notes[0].endswith(f"not in the log: 1 record, at line {len(before) + 1}.")


def test_interleaved_chains_are_told_apart_by_their_cache_keys():
    other = start(user("And more."), prompt_cache_key="b")
    result = audited(start(prompt_cache_key="a"), other, delta(1, prompt_cache_key="a"), delta(2, prompt_cache_key="b"))
    assert [each.cached for each in result.requests[2:]] == [each.tokens for each in result.requests[:2]]


def test_a_retry_is_not_appended_to_itself():
    _, once, again = audited(start(), delta(1), delta(1)).requests
    assert again.tokens == once.tokens


def test_instructions_that_change_within_a_chain_are_a_break():
    assert causes(audited(start(), delta(1, instructions="Be kind."))) == ["changed system prompt"]


@pytest.mark.parametrize("responses", [[], [response(1)]], ids=["requests alone", "with responses"])
def test_sending_everything_again_after_a_chain_is_no_break(responses):
    result = audited(start(), *responses, delta(1), start(call(1), output(1), call(2), output(2)))
    assert result.breaks == []
    assert result.requests[2].cached >= result.requests[1].tokens


def test_a_result_that_is_rewritten_after_a_chain_is_a_break():
    result = audited(start(), delta(1), delta(2), start(call(1), output(1) | {"output": "Cut."}, call(2), output(2)))
    assert [(each.place, each.cause) for each in result.breaks] == [("input[2]", "rewritten history")]


def test_requests_of_a_stored_conversation_are_chained():
    first, second = audited(start(conversation="c"), start(conversation={"id": "c"}, input="More.")).requests
    assert (second.cached, second.broke) == (first.tokens, None)


def test_the_events_of_a_stream_are_not_taken_for_requests():
    item = {"type": "custom_tool_call", "call_id": "c1", "name": "exec", "input": "ls"}
    events = [
        {"type": "response.created", "response": response(1) | {"output": []}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response(1) | {"output": [item]}},
    ]
    result = audited(start(type="response.create"), *events, delta(1, type="response.create"))
    assert ([each.log_line for each in result.requests], result.breaks, result.notes) == ([1, 5], [], [])
