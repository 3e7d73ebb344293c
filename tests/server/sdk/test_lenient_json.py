"""What strict JSON libraries reject crosses the bridge, on each HTTP transport."""

import json
import math
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "m", "version": "1"}}
REPLIES = {
    "cut": rb'"result": {"content": [{"type": "text", "text": "cut \ud83d"}], "structuredContent": {"\udc00": 1}}',
    "nan": b'"result": {"content": [], "structuredContent": {"n": NaN, "i": -Infinity}}',
    "latin": b'"result": {"content": [{"type": "text", "text": "caf\xe9"}]}',
    "error": rb'"error": {"code": -32000, "message": "cut \ud83d"}',
}


def reply_to(request):
    params = request.get("params", {})
    echo = {"content": [{"type": "text", "text": ascii(params.get("arguments"))}]}
    result = HELLO if request["method"] == "initialize" else echo
    body = REPLIES.get(params.get("name"), b'"result": ' + json.dumps(result).encode())
    return b'{"jsonrpc": "2.0", "id": %b, %b}' % (json.dumps(request["id"]).encode(), body)


class Handler(BaseHTTPRequestHandler):
    """The path chooses the transport: /json and /stream are streamable HTTP, and /sse is the legacy one."""

    def log_message(self, *args):
        pass

    def answer(self, status, kind="text/event-stream", body=b""):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        if self.path != "/sse":
            return self.answer(405)
        self.answer(200, body=b"event: endpoint\ndata: /messages\n\n")
        while event := self.server.events.get():
            self.wfile.write(event)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Content-Type"] != "application/json":
            return self.answer(415)
        if "id" not in request:
            return self.answer(202)
        event = b"event: message\ndata: %b\n\n" % reply_to(request)
        if self.path == "/json":
            self.answer(200, "application/json", reply_to(request))
        elif self.path == "/stream":
            self.answer(200, body=event)
        else:
            self.answer(202)
            self.server.events.put(event)


@pytest.fixture(scope="module", params=["json", "stream", "sse"])
def host(request, launch_shared):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.events = queue.Queue()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield launch_shared("wrap", "--url", f"http://127.0.0.1:{server.server_port}/{request.param}")
        server.events.put(None)
        server.shutdown()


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
