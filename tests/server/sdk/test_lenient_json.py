"""What strict JSON libraries reject crosses the bridge, on each HTTP transport."""

import json
import math

import pytest
from support.remote_upstream import HELLO, remote_upstream

REPLIES = {
    "cut": rb'"result": {"content": [{"type": "text", "text": "cut \ud83d"}], "structuredContent": {"\udc00": 1}}',
    "nan": b'"result": {"content": [], "structuredContent": {"n": NaN, "i": -Infinity}}',
    "latin": b'"result": {"content": [{"type": "text", "text": "caf\xe9"}]}',
    "error": rb'"error": {"code": -32000, "message": "cut \ud83d"}',
}


def messages_for(request):
    params = request["params"]
    echo = {"content": [{"type": "text", "text": ascii(params.get("arguments"))}]}
    result = HELLO if request["method"] == "initialize" else echo
    body = REPLIES.get(params.get("name"), b'"result": ' + json.dumps(result).encode())
    return [b'{"jsonrpc": "2.0", "id": %b, %b}' % (json.dumps(request["id"]).encode(), body)]


@pytest.fixture(scope="module", params=["json", "stream", "sse"])
def host(request, launch_shared):
    with remote_upstream(request.param, messages_for) as url:
        yield launch_shared("wrap", "--url", url)


def test_a_result_with_a_cut_emoji_arrives_spelled_out(host):
    assert host.text("cut") == r"cut \ud83d"


def test_an_error_with_a_cut_emoji_arrives(host):
    assert host.reply_to(host.begin_call("error"))["error"]["message"] == r"cut \ud83d"


def test_nan_and_infinity_arrive(host):
    numbers = host.call("nan")["structuredContent"]
    assert math.isnan(numbers["n"])
    assert numbers["i"] == -math.inf


def test_invalid_utf8_arrives_as_a_host_would_read_it(host):
    assert host.text("latin") == "caf\ufffd"


def test_a_cut_emoji_and_nan_in_the_arguments_are_sent(host):
    arguments = {"text": "cut \ud83d", "nested": {"\udc00": math.nan}}
    assert host.text("echo", **arguments) == ascii(arguments)
