import json

from support.conversations import sent, step, stored, user
from support.replies import numbered

from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.tokens import count_tokens


def test_a_large_result_becomes_a_notice_that_points_to_all_of_it():
    result = assemble_context(history=[user("Go."), *step(0, [numbered(4000)])], window=6000)
    assert count_tokens(sent(result)[-1]["content"]) < 1000
    assert stored(result["dropped"][-1]["pointer"]) == numbered(4000)


def test_long_arguments_lose_their_middle_and_keep_their_short_fields():
    history = [user("Go."), *step(0, ["ok"], arguments={"body": numbered(4000), "mode": 644})]
    call = sent(assemble_context(history=history, window=6000))[1]["tool_calls"][0]
    arguments = json.loads(call["function"]["arguments"])
    assert "chars cut: spill://" in arguments["body"]
    assert arguments["mode"] == 644
