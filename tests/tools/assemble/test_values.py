"""The order of keys: kept where the model reads it, and never a reason to lose the cache."""

import json

import pytest
from support.conversations import FORMATS, said, sent, step

from ctxledger.tools.assemble import assemble_context


def with_fields(names, format, **more):
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
    history = [said("user", "Go.", format), *step(0, ["ok"], format, arguments=dict.fromkeys(names, "x"))]
    tools = [{"name": "read", "inputSchema": schema}]
    return assemble_context(history=history, window=9000, tools=tools, format=format, **more)


@pytest.mark.parametrize("format", FORMATS)
def test_schemas_and_arguments_keep_their_order(format):
    result = with_fields(["reasoning", "answer"], format)
    for text in (json.dumps(result["tools"]), json.dumps(sent(result))):
        assert text.index("reasoning") < text.index("answer")


@pytest.mark.parametrize("format", ["anthropic", "gemini"])
def test_a_conversation_keeps_the_order_that_it_began_with(format):
    first = with_fields(["why", "how"], format)
    second = with_fields(["how", "why"], format, state=first["state"])
    assert json.dumps([second["tools"], sent(second)]) == json.dumps([first["tools"], sent(first)])
    assert not second["warnings"]


def test_another_conversation_has_its_own_order_of_a_schema():
    with_fields(["why", "how"], "openai")
    (tool,) = with_fields(["how", "why"], "openai")["tools"]
    assert list(tool["function"]["parameters"]["properties"]) == ["how", "why"]


def test_a_schema_with_both_a_lone_surrogate_and_infinity_is_made_sendable():
    tool = {"name": "read", "inputSchema": {"description": "\ud800", "maximum": float("inf")}}
    request = assemble_context(history=[{"role": "user", "content": "Hi"}], tools=[tool], window=8000)
    assert request["tools"][0]["function"]["parameters"] == {"description": "\ufffd", "maximum": None}
