"""A remote upstream with no SDK, which sends exactly the bytes that a test gives it."""

import json
import queue
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "m", "version": "1"}}


@contextmanager
def remote_upstream(transport, messages_for, line_end=b"\n"):
    """Gives its URL. `messages_for` gives the messages that answer a request, as bytes, with the reply last.

    The transports `json` and `stream` are Streamable HTTP, and may end in `-gzip`. `sse` is the legacy one.
    `line_end` is that of events.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.messages_for, server.line_end, server.events = messages_for, line_end, queue.Queue()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{transport}"
        finally:
            server.events.put(None)
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, kind="text/event-stream", body=b""):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        if self.path.endswith("gzip"):
            self.send_header("Content-Encoding", "gzip")
            body = zlib.compress(body, wbits=31)
        self.end_headers()
        self.wfile.write(body)

    def as_event(self, message):
        lines = [b"event: message", b"data: " + message.replace(b"\n", b"\ndata: "), b""]
        return b"".join(line + self.server.line_end for line in lines)

    def do_GET(self):
        if self.path != "/sse":
            return self.answer(405)
        self.answer(200, body=b"event: endpoint\ndata: /messages\n\n")
        events = self.server.events = queue.Queue()
        while event := events.get():
            self.wfile.write(event)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Content-Type"] != "application/json":
            return self.answer(415)
        if "id" not in request:
            return self.answer(202)
        messages = self.server.messages_for({"params": {}} | request)
        events = b"".join(map(self.as_event, messages))
        if self.path.startswith("/json"):
            self.answer(200, "application/json", messages[-1])
        elif self.path.startswith("/stream"):
            self.answer(200, body=events)
        else:
            self.answer(202)
            self.server.events.put(events)
