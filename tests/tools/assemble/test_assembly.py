"""Properties of whole conversations, replayed call by call."""

import json
import random
from collections import Counter
from itertools import pairwise, product
from typing import NamedTuple

import pytest
from support.conversations import MCP_TOOLS, as_cached, said, sent, step, stored

from ctxledger.tools.assemble import assemble_context

WINDOWS = (400, 1500, 6000, 12_000, 24_000, 60_000)  # the smallest compact at nearly every call
CALLS = 12


class Turn(NamedTuple):
    arguments: dict
    result: dict


def replay(format, window, carries_state, home):
    pick = random.Random(f"{format} {window} {carries_state}")

    def text():
        words = pick.choice(["some words ", "中文内容。", "a_b.py\n"])
        return f"{pick.random()} " + words * pick.choice([1, 10, 60, 60, 60, 900])

    history, state, turns = [said("user", text(), format)], None, []
    for number in range(CALLS):
        arguments = {
            "history": history,
            "window": window,
            "format": format,
            "system": "Be brief.",
            "tools": MCP_TOOLS,
            "home": home,
        }
        turns.append(Turn(arguments, assemble_context(**arguments, state=state)))
        if carries_state:
            state = turns[-1].result["state"]
        if pick.random() < 0.7:
            outputs = [text() for _ in range(pick.choice([1, 1, 1, 3, 12]))]
            history = history + step(number, outputs, format, pick.random() < 0.5, {"body": text(), "n": 1})
        else:
            history = [*history, said("assistant", text(), format), said("user", text(), format)]
    return turns


@pytest.fixture(scope="module")
def conversations(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CTXLEDGER_POLICY", raising=False)
        cases = [*product(["openai"], WINDOWS[::2], [True]), *product(["openai"], WINDOWS[1::2], [False])]
        cases += [*product(["anthropic"], WINDOWS[::2], [False]), *product(["anthropic"], WINDOWS[1::2], [True])]
        cases += product(["responses", "gemini"], WINDOWS[1::2], [True])
        return [replay(*case, home) for case in cases]


@pytest.fixture
def turns(conversations):
    return [turn for conversation in conversations for turn in conversation]


def requests_in(format, turns):
    return [sent(turn.result) for turn in turns if turn.arguments["format"] == format]


def test_every_request_fits_its_window(turns):
    for arguments, result in turns:
        assert result["budget_report"]["input"] <= result["budget_report"]["budget"]
        assert result["budget_report"]["total"] <= arguments["window"]


def test_the_request_depends_on_neither_state_nor_the_order_of_keys_and_tools(turns):
    for arguments, result in turns:
        history = [dict(reversed(message.items())) for message in arguments["history"]]
        shuffled = assemble_context(**arguments | {"history": history, "tools": MCP_TOOLS[::-1]})
        assert json.dumps(sent(shuffled)) == json.dumps(sent(result))


def test_a_call_that_does_not_compact_only_appends(conversations):
    pairs = [pair for turns in conversations for pair in pairwise(turn.result for turn in turns)]
    appending = [(before, after) for before, after in pairs if not after["budget_report"]["compacted"]]
    for before, after in appending:
        assert as_cached(after)[: len(as_cached(before))] == as_cached(before)
    assert len(appending) >= len(pairs) / 2
    assert sum(bool(before["dropped"]) for before, _ in appending) >= len(pairs) / 10


def test_all_that_is_cut_can_be_read_back(turns):
    pointers = {item["pointer"] for turn in turns for item in turn.result["dropped"]}
    assert pointers
    for pointer in pointers:
        assert stored(pointer, home=turns[0].arguments["home"])


def test_each_openai_call_has_an_object_as_arguments_and_is_answered_at_once(turns):
    for request in requests_in("openai", turns):
        waiting = set()
        for message in request:
            if message["role"] == "tool":
                waiting.remove(message["tool_call_id"])
                continue
            assert not waiting
            for call in message.get("tool_calls", ()):
                assert isinstance(json.loads(call["function"]["arguments"]), dict)
                waiting.add(call["id"])
        assert not waiting


def test_each_responses_call_keeps_its_reasoning_and_its_result(turns):
    for arguments, result in turns:
        if arguments["format"] == "responses":
            items, history = sent(result), arguments["history"]
            calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
            assert calls == [item["call_id"] for item in items if item.get("type") == "function_call_output"]
            for item, following in pairwise(history):
                if item.get("type") == "reasoning":
                    assert (item in items) == (following["call_id"] in calls)


def test_each_gemini_call_follows_a_user_turn_and_is_answered_at_once(turns):
    for request in requests_in("gemini", turns):
        assert request[0]["role"] == "user"
        for turn, following in pairwise(request):
            calls = sum("functionCall" in part for part in turn["parts"])
            assert calls == sum("functionResponse" in part for part in following["parts"])
            assert turn["role"] == "user" or "functionCall" not in following["parts"][0]


def test_anthropic_turns_alternate_and_open_with_the_results_of_the_last(turns):
    for request in requests_in("anthropic", turns):
        waiting = Counter()
        for number, message in enumerate(request):
            blocks = message["content"]
            answers = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            assert message["role"] == ("user", "assistant")[number % 2]
            assert blocks
            assert Counter(answers) == waiting
            assert all(block["type"] == "tool_result" for block in blocks[: len(answers)])
            waiting = Counter(block["id"] for block in blocks if block["type"] == "tool_use")
        assert not waiting
