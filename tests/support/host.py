"""A host that speaks raw JSON-RPC to a real process."""

import json
import queue
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from support.commands import CTXLEDGER, write_policy
from support.replies import text_of
from support.stored import stored


class Host:
    """With `stateless`, it speaks the 2026-07-28 revision: no handshake, and its details in every request."""

    def __init__(self, *args, name="test-host", capabilities=None, handshake=True, stateless=False, **options):
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*CTXLEDGER, *map(str, args)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors, **options
        )
        self.lines = queue.Queue()
        self.others = []  # messages that arrived while a reply was awaited
        self.answers = {}  # the result to give to the server's requests, by method
        self._environment = options.get("env")
        self._last_id = 0
        self._meta = {}
        self._reader = threading.Thread(target=self._read_lines, daemon=True)
        self._reader.start()
        info = {"name": name, "version": "1"}
        if stateless:
            self._meta = {
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": capabilities or {},
                "io.modelcontextprotocol/clientInfo": info,
            }
        elif handshake:
            params = {"protocolVersion": "2025-11-25", "capabilities": capabilities or {}, "clientInfo": info}
            self.hello = self.request("initialize", params)["result"]
            self.send({"method": "notifications/initialized"})

    def _read_lines(self):
        for line in self.process.stdout:
            self.lines.put(line)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def begin(self, method, params=None):
        params = params or {}
        if self._meta:
            params = params | {"_meta": self._meta | params.get("_meta", {})}
        self._last_id += 1
        self.send({"id": self._last_id, "method": method, "params": params})
        return self._last_id

    def receive(self):
        return json.loads(self.lines.get(timeout=60).decode())

    def _take(self, is_wanted):
        """The first such message, whether it has arrived already or is still to come."""
        for message in self.others:
            if is_wanted(message):
                self.others.remove(message)
                return message
        while True:
            message = self.receive()
            if message.get("method") in self.answers:
                self.send({"id": message["id"], "result": self.answers[message["method"]]})
            if is_wanted(message):
                return message
            self.others.append(message)

    def reply_to(self, id):
        return self._take(lambda message: message.get("id") == id and "method" not in message)

    def wait_for(self, method):
        """The server's next notification or request of this method."""
        return self._take(lambda message: message.get("method") == method)

    def heard(self, method):
        """The params of each message of this method that has been passed over so far."""
        return [message.get("params") for message in self.others if message.get("method") == method]

    def request(self, method, params=None):
        return self.reply_to(self.begin(method, params))

    def begin_call(self, tool, /, **arguments):
        return self.begin("tools/call", {"name": tool, "arguments": arguments})

    def call(self, tool, /, **arguments):
        return self.reply_to(self.begin_call(tool, **arguments))["result"]

    def text(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert not result.get("isError"), result
        return text_of(result)

    def error(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result["isError"], result
        return text_of(result)

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"]}

    @property
    def home(self):
        """Of a host that was given an environment of its own, as shared ones are."""
        return Path(self._environment["CTXLEDGER_HOME"])

    def set_policy(self, policy):
        """Edits the policy of a host from `launch_shared`. If a key is dropped, the next request waits a second."""
        write_policy(self.home / "policy.yaml", policy)

    def stored(self, notice):
        """The whole text of the spill that a notice points to."""
        return stored(notice, self._environment)

    def stderr(self):
        self._errors.seek(0)
        return self._errors.read().decode(errors="replace")

    def close(self):
        with suppress(OSError):
            self.process.stdin.close()
        try:
            return self.process.wait(20)
        finally:
            self.process.kill()
            self._reader.join(5)
            self.process.stdout.close()
            self._errors.close()
