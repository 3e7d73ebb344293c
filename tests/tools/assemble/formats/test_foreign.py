import pytest
from support.conversations import FORMATS, assistant, step, user

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble import assemble_context

FOREIGN = [
    ("Bedrock Converse", user([{"text": "Go."}])),
    ("Bedrock Converse", assistant([{"toolUse": {"toolUseId": "t", "name": "read", "input": {}}}])),
    ("Vercel AI SDK", assistant([{"type": "tool-call", "toolCallId": "t", "toolName": "read", "input": {}}])),
    ("Vercel AI SDK", {"role": "user", "parts": [{"type": "text", "text": "Go."}]}),
    ("LangChain", {"type": "human", "data": {"content": "Go."}}),
    ("LangChain", assistant("") | {"tool_calls": [{"id": "t", "name": "read", "args": {}}]}),
    ("Pydantic AI", {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Go."}]}),
    ("A2A", {"role": "user", "parts": [{"kind": "text", "text": "Go."}]}),
    ("Ollama", user("Look.") | {"images": ["aGk="]}),
    ("Cohere", {"role": "USER", "message": "Go."}),
    ("pi", assistant([{"type": "toolCall", "id": "t", "name": "read", "arguments": {}}])),
    ("OpenAI legacy function calling", {"role": "function", "name": "read", "content": "ok"}),
]


@pytest.mark.parametrize(("name", "message"), FOREIGN)
def test_another_format_is_refused_by_name(name, message):
    for format in FORMATS:
        with pytest.raises(LedgerError, match=rf"history\[0\] is in the {name} format"):
            assemble_context(history=[message], window=9000, format=format)


@pytest.mark.parametrize("real", FORMATS)
def test_a_history_in_the_wrong_one_of_our_formats_is_told_which_to_pass(real):
    for format in set(FORMATS) - {real}:
        with pytest.raises(LedgerError, match=f'Pass format="{real}"'):
            assemble_context(history=step(0, ["ok"], real), window=9000, format=format)


def test_bedrocks_tools_are_refused_by_name():
    with pytest.raises(LedgerError, match=r"tools\[0\] is in the Bedrock Converse format"):
        assemble_context(history=[user("Go.")], tools=[{"toolSpec": {"name": "read"}}], window=9000)
