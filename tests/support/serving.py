"""`serve` over HTTP, and clients for it."""

import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from support.commands import CTXLEDGER, scratch_environment
from support.sdk_client import MODES
from support.waiting import descendants, listener
from support.web import WEB, async_client

PATHS = {"http": "/mcp", "sse": "/sse"}


class Server(NamedTuple):
    transport: str
    origin: str
    home: Path
    process: subprocess.Popen

    @property
    def url(self):
        return self.origin + PATHS[self.transport]

    @property
    def owner(self):
        """The headers of the owner, whose token was generated."""
        return bearer((self.home / "token").read_text())

    def upstreams(self):
        """The processes of the upstreams that it runs."""
        found = []
        for process in descendants(self.process):
            with suppress(psutil.Error):  # an earlier test's may be ending
                if any(word.endswith("_upstream.py") for word in process.cmdline()):
                    found.append(process)
        return found


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@contextmanager
def serving(transport, folder, policy=None, port=None, stderr=None, **variables):
    environment = scratch_environment(folder, policy) | variables
    command = [*CTXLEDGER, "serve", "--transport", transport, "--port"]
    with listener(*command, port=port, env=environment, stderr=stderr) as (port, process):
        server = Server(transport, f"http://127.0.0.1:{port}", folder / "home", process)
        WEB.get(f"{server.origin}/health", timeout=60)  # the port opens before the server is ready
        yield server


@asynccontextmanager
async def connect(server, token, era="handshake", **options):
    async with async_client(headers=bearer(token), timeout=60) as http:
        if server.transport == "sse":
            transport = sse_client(server.url, bearer(token))
        else:
            transport = streamable_http_client(server.url, http_client=http)
        async with Client(transport, mode=MODES[era], **options) as client:
            yield client


@contextmanager
def open_stream(server, token):
    headers = bearer(token) | {"Accept": "application/json, text/event-stream"}
    if server.transport == "http":
        params = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "h", "version": "1"}}
        greeting = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
        headers["Mcp-Session-Id"] = WEB.post(server.url, headers=headers, json=greeting).headers["mcp-session-id"]
    with WEB.stream("GET", server.url, headers=headers, timeout=10) as stream:
        assert stream.status_code == 200
        yield stream
