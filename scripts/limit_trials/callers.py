"""The bounds on what one HTTP caller can hold."""

import json
import sys
from contextlib import ExitStack

import httpx2
from limit_rig import FIXTURES, GREETING, UPSTREAM_ENTRY, expect

from .common import MB, trial

_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
}
_SOCKET_BUFFERS = 12 * MB  # more than the system takes of a reply that is not read


class _Caller:
    def __init__(self, rig, **policy):
        self._rig = rig
        self._url = rig.listen("http", **policy)
        limits = httpx2.Limits(max_connections=None)
        self._client = httpx2.Client(headers=rig.http_headers(), timeout=None, trust_env=False, limits=limits)

    def open_session(self):
        with self._rig.timed():
            message = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": GREETING}
            return self._client.post(self._url, json=message).text

    def begin(self, method, /, **params):
        """A context that gives a stateless request's response, of which only the headers have been read."""
        headers = {"Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": method}
        if name := params.get("name") or params.get("taskId"):
            headers["Mcp-Name"] = name
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": _META}}
        return self._client.stream("POST", self._url, headers=headers, json=message)

    def request(self, method, /, **params):
        with self._rig.timed(), self.begin(method, **params) as response:
            return response.read().decode()


@trial()
def caller_sessions(rig, over):
    caller = _Caller(rig)
    replies = [caller.open_session() for _ in range(200 + over)]
    expect("http.per_caller.sessions" if over else "serverInfo", replies[-1])
    expect("spill_read", caller.request("tools/list"))


@trial()
def caller_requests(rig, over):
    caller = _Caller(rig)
    with ExitStack() as streams:
        for _ in range(255 + over):
            streams.enter_context(caller.begin("subscriptions/listen", notifications={"toolsListChanged": True}))
        expect("http.per_caller.requests" if over else "spill_read", caller.request("tools/list"))
    expect("spill_read", caller.request("tools/list"))


@trial()
def caller_upstreams(rig, over):
    caller = _Caller(rig, upstreams={f"u{number}": UPSTREAM_ENTRY for number in range(33)})
    replies = [caller.request("tools/call", name=f"u{n}/do", arguments={"text": "Hello."}) for n in range(32 + over)]
    expect("http.per_caller.upstreams" if over else "Hello.", replies[-1])
    expect("Hello.", caller.request("tools/call", name="u0/do", arguments={"text": "Hello."}))


@trial()
def caller_unread(rig, over):
    caller = _Caller(rig, upstreams={"a": UPSTREAM_ENTRY}, spill={"rules": [{"match": "a/do", "spill": "never"}]})
    size = 64 * MB + _SOCKET_BUFFERS if over else 63 * MB
    with caller.begin("tools/call", name="a/do", arguments={"text": "x", "times": size}) as unread:
        expect("http.per_caller.unread" if over else "spill_read", caller.request("tools/list"))
        expect("x" * size, unread.read().decode())
    expect("spill_read", caller.request("tools/list"))


@trial()
def task_arguments(rig, over):
    caller = _Caller(rig, upstreams={"lab": {"command": sys.executable, "args": [str(FIXTURES / "task_upstream.py")]}})
    arguments = {"text": "A line.\n", "times": 20_000, "padding": "x" * (4 * MB + (0 if over else -100))}
    task = json.loads(caller.request("tools/call", name="lab/research", arguments=arguments))["result"]["taskId"]
    expect("spill://", caller.request("tasks/get", taskId=task))
