import pytest
from support.conversations import FORMATS, said, step

from ctxledger.tools.assemble.request import format_of, read_request

SYSTEMS = {
    "openai": {},
    "anthropic": {"system": [{"type": "text", "text": "s"}]},
    "responses": {"instructions": "s"},
    "gemini": {"system_instruction": {"parts": [{"text": "s"}]}},
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_body_is_read_in_its_own_format(name):
    key = {"responses": "input", "gemini": "contents"}.get(name, "messages")
    body = {key: [said("user", "Go.", name), *step(0, ["ok"], name)], **SYSTEMS[name]}
    request = read_request(body, format_of(body))
    assert request.format.name == name
    assert [message.text for message in request.system] == ["s"] * len(SYSTEMS[name])
    assert request.messages[-1].results[0].text == "ok"
