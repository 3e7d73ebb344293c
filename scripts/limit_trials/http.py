"""The limit on a host's message over HTTP: in each transport, with its length declared and in chunks."""

import json

import httpx2
from limit_rig import GREETING, Failure, expect

from .common import MB, padded_call, trial


class _HttpHost:
    """A session in either transport."""

    def __init__(self, rig, transport):
        self._url = rig.listen(transport)
        headers = rig.http_headers() | {"Content-Type": "application/json"}
        self._client = httpx2.Client(headers=headers, timeout=None, trust_env=False)  # the rig keeps the time
        self._events = None
        if transport == "sse":
            stream = self._client.send(self._client.build_request("GET", self._url), stream=True)
            self._events = (line.removeprefix("data: ") for line in stream.iter_lines() if line.startswith("data: "))
            self._url = httpx2.URL(self._url).join(next(self._events))
        self.request(_message(id=1, method="initialize", params=GREETING))
        self._client.post(self._url, content=_message(method="notifications/initialized"))

    def request(self, body):
        """The reply, or the status of a refusal. A body that is an iterator is sent in chunks."""
        response = self._client.post(self._url, content=body)
        if session := response.headers.get("Mcp-Session-Id"):
            self._client.headers["Mcp-Session-Id"] = session
        if response.is_error:
            return f"HTTP {response.status_code}"
        return next(self._events) if self._events else response.text


def _message(**fields):
    return json.dumps({"jsonrpc": "2.0", **fields}).encode()


def _call_of_size(size):
    def padded(count):
        return _message(id=2, method="tools/call", params=padded_call(count))

    return padded(size - len(padded(0)))


def _large_request(rig, over, transport, *, is_chunked):
    body = _call_of_size(64 * MB + over)
    chunks = (body[start : start + MB] for start in range(0, len(body), MB))
    try:
        host = _HttpHost(rig, transport)
        with rig.timed():
            expect("HTTP 413" if over else "Hello.", host.request(chunks if is_chunked else body))
        expect("spill_read", host.request(_message(id=3, method="tools/list")))
    except httpx2.HTTPError as error:
        raise Failure(repr(error)) from None


@trial()
def http_request(rig, over):
    _large_request(rig, over, "http", is_chunked=False)


@trial()
def http_chunks(rig, over):
    _large_request(rig, over, "http", is_chunked=True)


@trial()
def sse_request(rig, over):
    _large_request(rig, over, "sse", is_chunked=False)


@trial()
def sse_chunks(rig, over):
    _large_request(rig, over, "sse", is_chunked=True)
