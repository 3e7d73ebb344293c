"""A remote message that is too long for memory crosses the bridge as it was written, on each HTTP transport."""

import json
import random
import re

import httpx2
import pytest
from support.remote_upstream import HELLO, remote_upstream

from ctxledger.server.sdk import spooling

LONG = 'a "quoted" line \\\n' * 20_000
ODD = b"caf\xe9 \\ud83d\\n" * 30_000
POLICY = {"spill": {"rules": [{"match": "*/whole*", "spill": "never"}]}}


def text_result(text):
    return {"result": {"content": [{"type": "text", "text": text}]}}


def messages_for(request):
    def reply(fields, **options):
        return json.dumps({"jsonrpc": "2.0", **fields, "id": request["id"]}, **options).encode()

    match request["params"].get("name", request["method"]):
        case "initialize":
            return [reply({"result": HELLO})]
        case "tools/list":
            return [reply({"result": {"tools": [{"name": "wordy", "description": LONG, "inputSchema": {}}]}})]
        case "whole_indented":
            return [reply(text_result(LONG), indent=2).replace(b"\n", b"\r\n")]
        case "whole_with_raw_breaks":
            return [reply(text_result(LONG), indent=2).replace(b"\\n", b"\n")]
        case "whole_error":
            return [reply({"error": {"code": -32000, "message": "no", "data": LONG}})]
        case "odd":
            return [reply(text_result("$TEXT")).replace(b"$TEXT", ODD)]
        case "cut":
            return [reply(text_result(LONG))[:-100]]
    notification = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": LONG}}
    return [json.dumps(notification).encode(), reply(text_result("done"))]


@pytest.fixture(scope="module", params=["json-gzip", "stream-gzip", "sse"])
def transport(request):
    return request.param


@pytest.fixture(scope="module")
def host(transport, launch_shared):
    with remote_upstream(transport, messages_for, line_end=b"\r\n") as url:
        yield launch_shared("wrap", "--url", url, policy=POLICY)


@pytest.mark.parametrize("tool", ["whole_indented", "whole_with_raw_breaks"])
def test_a_result_on_many_lines_arrives_whole(host, tool):
    assert host.text(tool) == LONG


def test_an_error_arrives_whole(host):
    assert host.reply_to(host.begin_call("whole_error"))["error"] == {"code": -32000, "message": "no", "data": LONG}


def test_a_tool_list_arrives_whole(host):
    assert host.tools()["wordy"]["description"] == LONG


def test_invalid_bytes_and_lone_surrogates_are_stored_exactly(host):
    id = re.search(r"spill://(\w+)", host.text("odd"))[1]
    stored = [path.read_bytes() for path in host.home.rglob(f"{id}*")]
    assert b"caf\xe9 \xed\xa0\xbd\n" * 30_000 in stored


def test_a_notification_arrives_whole(host, transport):
    if transport.startswith("json"):
        pytest.skip("a plain body holds only the reply")
    assert host.text("notify") == "done"
    assert host.wait_for("notifications/message")["params"]["data"] == LONG


def test_a_reply_that_is_cut_short_fails_only_its_call(host):
    assert "error" in host.reply_to(host.begin_call("cut"))
    assert host.text("whole_indented") == LONG


async def events_in(chunks, *, hooked):
    async def body():
        for chunk in chunks:
            yield chunk

    request = httpx2.Request("GET", "http://127.0.0.1/")
    response = httpx2.Response(200, headers={"Content-Type": "text/event-stream"}, content=body(), request=request)
    if hooked:
        await spooling.spool_long_messages(response)
    return [event async for event in httpx2.EventSource(response)]


@pytest.mark.anyio
async def test_short_events_are_read_as_without_the_hook_however_they_are_cut():
    pick = random.Random(1)
    lines = [
        b"",
        b"",
        b"data",
        b"data:",
        b"data:  a",
        b"data:data: b",
        b"database: c",
        b": data: d",
        b"id: 7",
        b"event: e",
    ]
    for _ in range(300):
        stream = b"".join(pick.choice(lines) + pick.choice([b"\n", b"\r", b"\r\n"]) for _ in range(12)) + b": end\n"
        cuts = sorted(pick.sample(range(1, len(stream)), pick.randrange(12)))
        chunks = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert await events_in(chunks, hooked=True) == await events_in(chunks, hooked=False), chunks


@pytest.mark.anyio
async def test_a_message_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(spooling, "MAX_REPLY", 1000)
    with pytest.raises(httpx2.SSEError, match="over the limit of 1,000 bytes"):
        await events_in([b"data: " + b"x" * 1001 + b"\n\n"], hooked=True)
