"""What one HTTP caller can hold."""

import json
import socket
import time
from contextlib import ExitStack

import pytest
from support.commands import SCRIPTED, upstream
from support.http_host import serving
from support.replies import text_of
from support.waiting import eventually
from support.web import WEB

LARGE = 20_000_000  # more than the system's socket buffers take
POLICY = {
    "upstreams": {"a": upstream(SCRIPTED), "b": upstream(SCRIPTED, "b")},
    "spill": {"rules": [{"match": "a/do", "spill": "never"}]},
}


@pytest.fixture(scope="module")
def ann(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("bounds"), POLICY, sessions=2, requests=3, unread="1MB") as host:
        yield host


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    bounds = {"sessions": 1, "upstreams": 1, "idle": "2s", "unread": "1MB", "stall": "1s", "bodies": "1MB"}
    with serving(tmp_path_factory.mktemp("hasty"), POLICY, **bounds) as host:
        yield host


def unread_reply(host):
    connection = host.begin("tools/call", name="a/do", arguments={"text": "x", "times": LARGE})
    connection.recv(1, socket.MSG_PEEK)
    return connection


def rest_of(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def test_unread_replies_refuse_that_callers_calls_until_they_are_read_whole(ann, tmp_path):
    log = tmp_path / "log"
    with unread_reply(ann) as connection:
        refused = ann.request("tools/call", name="a/do", arguments={"log": str(log)})
        assert text_of(ann._replace(holder="bo").call("a/do", text="hi")) == "hi"
        reply = json.loads(rest_of(connection).partition(b"\r\n\r\n")[2])
    assert "http.per_caller.unread" in refused["error"]["message"]
    assert not log.exists()
    assert text_of(reply["result"]) == "x" * LARGE
    assert text_of(ann.call("a/do", text="hi")) == "hi"


def test_a_reply_that_nobody_reads_gives_way(hasty):
    with unread_reply(hasty) as connection:
        eventually(lambda: "result" in hasty.request("tools/list"))
        assert len(rest_of(connection)) < LARGE


def test_a_reply_that_is_read_slowly_does_not_give_way(hasty):
    with unread_reply(hasty) as connection, connection.makefile("rb") as stream, ExitStack() as others:
        received = b""
        while piece := stream.read(LARGE // 20):
            received += piece
            others.enter_context(hasty.begin("tools/list"))
            time.sleep(0.1)
    assert text_of(json.loads(received.partition(b"\r\n\r\n")[2])["result"]) == "x" * LARGE


def test_a_large_request_is_refused_while_that_callers_others_fill_the_room(hasty):
    def send(host, size):
        return host.request("tools/list", padding="x" * size)

    with hasty.begin("subscriptions/listen", notifications={"toolsListChanged": True}, padding="x" * 3_000_000) as held:
        assert held.recv(12) == b"HTTP/1.1 200"  # alone, it may pass the bound
        assert "http.per_caller.bodies" in send(hasty, 2_000_000)["error"]["message"]
        assert "result" in send(hasty, 900_000)
        assert "result" in send(hasty._replace(holder="bo"), 2_000_000)
    eventually(lambda: "result" in send(hasty, 2_000_000))


def test_streams_past_the_bound_refuse_requests_but_not_cancellations(ann):
    session = ann.initialize().headers["Mcp-Session-Id"]
    with ExitStack() as streams:
        for _ in range(3):
            streams.enter_context(ann.begin("subscriptions/listen", notifications={"toolsListChanged": True})).recv(1)
        assert "http.per_caller.requests" in ann.request("tools/list")["error"]["message"]
        assert ann.in_session(session, method="notifications/cancelled", params={"requestId": 9}).status_code == 202
        assert "result" in ann._replace(holder="bo").request("tools/list")
        assert WEB.delete(ann.url, headers=ann.headers | {"Mcp-Session-Id": session}).is_success
    assert "result" in ann.request("tools/list")


def test_calls_that_wait_for_answers_are_bounded(ann):
    results = [ann.call("b/do", ask="Well?") for _ in range(4)]
    assert [result.get("resultType") for result in results[:3]] == ["input_required"] * 3
    assert "http.per_caller.requests" in text_of(results[3])


def test_a_session_past_the_bound_is_refused_until_one_has_been_idle(hasty):
    first = hasty.initialize().headers["Mcp-Session-Id"]
    refused = hasty.initialize()
    assert refused.status_code == 429
    assert "http.per_caller.sessions" in refused.json()["error"]["message"]
    assert hasty._replace(holder="bo").initialize().is_success
    eventually(lambda: hasty.initialize().is_success)
    assert hasty.in_session(first, id=2, method="ping").status_code == 404


def test_sse_sessions_are_bounded_too(tmp_path):
    with (
        serving(tmp_path, {}, "sse", sessions=1) as host,
        WEB.stream("GET", host.url, headers=host.headers, timeout=60),
    ):
        assert "http.per_caller.sessions" in WEB.get(host.url, headers=host.headers).text


def test_an_upstream_past_the_bound_is_refused_until_one_has_been_idle(hasty):
    hasty.call("a/do")
    assert "http.per_caller.upstreams" in text_of(hasty.call("b/do"))
    assert text_of(hasty._replace(holder="bo").call("b/do", text="hi")) == "hi"
    eventually(lambda: text_of(hasty.call("b/do", text="hi")) == "hi")
