import json
from itertools import pairwise

import pytest
from support.conversations import assistant, sent, user, work

from ctxledger.tools.assemble import assemble_context

WRITES = {"prompt_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 1500}}
pytestmark = pytest.mark.parametrize("format", ["openai", "responses"])


def conversation(format, details, task="Go."):
    """Tool loops and the user's turns, with a status that changes at each call."""
    history, state, usage, results = [user(task), *work(6, format=format)], None, None, []
    for number in range(6, 12):
        result = assemble_context(
            history=history,
            window=90_000,
            format=format,
            system="s",
            status=f"t{number}",
            state=state,
            last_usage=usage,
        )
        results.append(result)
        state = result["state"]
        usage = None if details is None else {"prompt_tokens": result["budget_report"]["input"], **details}
        history = history + (work(1, number, format=format) if number % 3 else [assistant("Done."), user("More.")])
    return results


def marked(result):
    return [index for index, item in enumerate(sent(result)) if "prompt_cache_breakpoint" in json.dumps(item)]


def test_each_request_has_the_last_ones_final_breakpoint_once_usage_shows_cache_writes(format):
    for before, after in pairwise(conversation(format, WRITES)[1:]):
        assert len(before["stable_prefix"]) - 2 <= marked(before)[-1] < len(before["stable_prefix"])
        assert marked(before)[-1] in marked(after)
        assert len(marked(after)) <= 3


def test_a_model_that_bills_no_writes_gets_no_breakpoints(format):
    last = conversation(format, {})[-1]
    assert not marked(last)
    assert last["budget_report"]["cost_ratio"] < 0.2


def test_the_report_counts_on_no_cache_while_the_kind_of_model_is_unknown(format):
    last = conversation(format, None)[-1]
    assert last["budget_report"]["cost_ratio"] == 1
    assert "GPT-5.6" in last["warnings"][0]


def test_the_callers_breakpoint_turns_ours_on_with_its_lifetime(format):
    mark = {"mode": "explicit", "ttl": "12h"}
    task = [{"type": "text" if format == "openai" else "input_text", "text": "Go.", "prompt_cache_breakpoint": mark}]
    assert json.dumps(mark) in json.dumps(conversation(format, None, task)[0]["stable_prefix"][-1])
