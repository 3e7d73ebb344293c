"""The memory of `serve` while one caller makes calls and never reads the replies: stalled_readers.py [CTXLEDGER].

Each call is for a 10 MB result that the policy passes whole. The calls come one by one, and then all at once.
"""

import json
import socket
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from harness import SCRIPTED, as_entry, serving_http

CALLS = 100
REPLY_BYTES = 10_000_000
SETTLE_SECONDS = 15
POLICY = {
    "upstreams": {"a": as_entry(SCRIPTED)},
    "spill": {"rules": [{"match": "a/do", "spill": "never"}]},
    "memory": {"model": "none"},
}
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def call(port, size):
    """A connection on which a call has been sent."""
    params = {"name": "a/do", "arguments": {"text": "x", "times": size}, "_meta": META}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    connection = socket.create_connection(("127.0.0.1", port))
    connection.sendall(
        f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer bench\r\n"
        "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"
        "Mcp-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: a/do\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    return connection


def measure(command, pause):
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        Path(home, "policy.yaml").write_text(json.dumps(POLICY))
        server, port = stack.enter_context(serving_http(home, command, CTXLEDGER_TOKEN="bench"))
        with call(port, 100_000) as first:
            first.recv(1)
        time.sleep(SETTLE_SECONDS)
        sizes = [server.memory_info().rss]
        connections = []
        for _ in range(CALLS):
            connections.append(stack.enter_context(call(port, REPLY_BYTES)))
            time.sleep(pause)
            sizes.append(server.memory_info().rss)
        for _ in range(SETTLE_SECONDS * 50):
            time.sleep(0.02)
            sizes.append(server.memory_info().rss)
        refused = sum(b" 429 " in connection.recv(20) for connection in connections)
    return f"before {sizes[0] / 1e6:.0f} MB, peak {max(sizes) / 1e6:.0f}, held {sizes[-1] / 1e6:.0f}; {refused} refused"


if __name__ == "__main__":
    ctxledger = sys.argv[1:] or [sys.executable, "-m", "ctxledger.server"]
    print("one by one:", measure(ctxledger, 0.1))
    print("all at once:", measure(ctxledger, 0))
