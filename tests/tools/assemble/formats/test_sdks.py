"""The providers' SDKs: their objects go in, and what comes out fits their types."""

import json

import pytest
from jsonschema import ValidationError
from support.conversations import FORMATS, MCP_TOOLS, said, sent, step, user, work
from support.replies import numbered
from support.sdk_types import check_against_sdk

from ctxledger.tools.assemble import assemble_context

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the SDKs' own, on import


@pytest.mark.parametrize("format", FORMATS)
def test_a_compacted_request_fits_the_sdks_types(format, policy):
    policy("assemble: {breakpoints: always}")
    history = [
        said("user", "Go.", format),
        *work(30, format=format, thinking=True),
        *step(99, [numbered(2000)], format),
    ]
    result = assemble_context(
        history=history, window=6000, format=format, system="s", tools=MCP_TOOLS, pins=["Be kind."], status="noon"
    )
    assert {"digested", "spilled"} <= {item["action"] for item in result["dropped"]}
    check_against_sdk(result, format)


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_the_check_rejects_a_field_that_the_sdk_lacks(format):
    result = assemble_context(history=[user("Go.") | {"mood": "calm"}], window=6000, format=format)
    with pytest.raises(ValidationError):
        check_against_sdk(result, format)


def scale_after(usage_of, format):
    arguments = {"history": [said("user", numbered(300), format)], "window": 90_000, "format": format}
    first = assemble_context(**arguments)
    report = first["budget_report"]
    usage = usage_of(round(2 * report["input"] / report["scale"]))
    return assemble_context(**arguments, state=first["state"], last_usage=usage)["budget_report"]["scale"]


def test_openais_objects_are_taken():
    from openai.types import CompletionUsage
    from openai.types.chat import ChatCompletionMessage

    call, answer = step(0, ["ok"])
    result = assemble_context(history=[user("Go."), ChatCompletionMessage(**call), answer], window=9000)
    assert sent(result) == [user("Go."), call, answer]
    usage = lambda n: CompletionUsage(prompt_tokens=n, completion_tokens=1, total_tokens=n + 1)  # noqa: E731
    assert scale_after(usage, "openai") == pytest.approx(2, abs=0.01)


def test_the_objects_of_responses_are_taken():
    from openai.types.responses import ResponseFunctionToolCall, ResponseReasoningItem, ResponseUsage

    reasoning, call, answer = step(0, ["ok"], "responses", thinking=True)
    history = [user("Go."), ResponseReasoningItem(**reasoning), ResponseFunctionToolCall(**call), answer]
    assert sent(assemble_context(history=history, window=9000, format="responses"))[1:] == [reasoning, call, answer]
    assert scale_after(lambda n: ResponseUsage.construct(input_tokens=n), "responses") == pytest.approx(2, abs=0.01)


def test_geminis_turns_keep_the_role_that_their_class_gives_them():
    from google.genai.types import ModelContent, UserContent

    history = [UserContent("Hello."), ModelContent("Yes?"), UserContent("Go.")]
    result = assemble_context(history=history, window=9000, format="gemini")
    assert [turn["role"] for turn in sent(result)] == ["user", "model", "user"]


def test_anthropics_blocks_and_whole_replies_are_taken():
    from anthropic.types import Message, Usage

    call, answer = step(0, ["ok"], "anthropic", thinking=True)
    reply = Message(**call, id="m", type="message", model="m", usage=Usage(input_tokens=1, output_tokens=1))
    results = [
        assemble_context(history=[user("Go."), turn, answer], window=9000, format="anthropic")
        for turn in (call, reply, {"role": "assistant", "content": reply.content})
    ]
    assert results[0] == results[1] == results[2]
    usage = lambda n: Usage(input_tokens=9, cache_read_input_tokens=n - 9, output_tokens=1)  # noqa: E731
    assert scale_after(usage, "anthropic") == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("given", [lambda model: model, lambda model: model.model_dump()], ids=["objects", "dumps"])
def test_geminis_objects_are_taken(given):
    from google.genai import types

    history = [
        types.Content.model_validate(turn) for turn in [said("user", "Go.", "gemini"), *step(0, ["ok"], "gemini", True)]
    ]
    tool = types.Tool(function_declarations=[types.FunctionDeclaration(name="read", parameters={"type": "OBJECT"})])
    system = types.Content(parts=[types.Part(text="Be brief.")])
    result = assemble_context(
        history=[given(turn) for turn in history],
        tools=[given(tool)],
        system=given(system),
        window=9000,
        format="gemini",
    )
    result = json.loads(json.dumps(result))
    assert [types.Content.model_validate(turn) for turn in sent(result)] == history
    assert [types.Tool.model_validate(each) for each in result["tools"]] == [tool]
    assert result["system"] == [{"text": "Be brief."}]
    usage = lambda n: given(types.GenerateContentResponseUsageMetadata(prompt_token_count=n))  # noqa: E731
    assert scale_after(usage, "gemini") == pytest.approx(2, abs=0.01)
