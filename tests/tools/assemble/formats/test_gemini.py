from support.conversations import said, sent, step, stored
from support.replies import numbered

from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.history import read_steps
from ctxledger.tools.assemble.reading import read_messages

TASK = said("user", "Go.", "gemini")


def assembled(history, **more):
    return assemble_context(history=history, window=6000, format="gemini", **more)


def test_a_request_shaped_like_gemini_clis_is_sent_as_it_is():
    history = [TASK, *step(0, ["a", "b"], "gemini", thinking=True)]
    tools = [{"functionDeclarations": [{"name": "read", "parametersJsonSchema": {}}]}, {"googleSearch": {}}]
    result = assembled(history, tools=tools, system={"role": "user", "parts": [{"text": "Be brief."}]})
    assert (sent(result), result["tools"], result["system"]) == (history, tools, [{"text": "Be brief."}])


def test_results_with_ids_answer_calls_without_in_order():
    calls, answers = step(0, ["a", "b"], "gemini")
    for part, id in zip(answers["parts"], "zy", strict=True):
        part["functionResponse"]["id"] = id
    _, asked, answered = read_steps(read_messages([TASK, calls, answers], FORMATS["gemini"], "h"), 0, "h").messages
    assert [result.id for result in answered.results] == [call.id for call in asked.calls] == ["read#1", "read#2"]


def test_an_oversized_result_becomes_a_notice():
    result = assembled([TASK, *step(0, [numbered(4000)], "gemini")])
    assert sent(result)[-1]["parts"][0]["functionResponse"]["response"]["output"].startswith("[spill://")
    assert stored(result["dropped"][0]["pointer"]) == numbered(4000)


def test_an_image_counts_as_its_allowance():
    image = {"role": "user", "parts": [{"inlineData": {"mimeType": "image/png", "data": "A" * 400_000}}]}
    assert 1600 <= assembled([image])["budget_report"]["history"] < 2000
