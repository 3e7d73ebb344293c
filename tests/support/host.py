"""A host that speaks raw JSON-RPC to a real process."""

import json
import queue
import subprocess
import tempfile
import threading
from contextlib import suppress

from support.commands import CTXLEDGER
from support.replies import text_of


class Host:
    def __init__(self, *args, name="test-host", capabilities=None, handshake=True, **options):
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*CTXLEDGER, *map(str, args)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors, **options
        )
        self.lines = queue.Queue()
        self.others = []
        self.answers = {}
        self._last_id = 0
        self._reader = threading.Thread(target=lambda: [*map(self.lines.put, self.process.stdout)], daemon=True)
        self._reader.start()
        if handshake:
            info = {"name": name, "version": "1"}
            params = {"protocolVersion": "2025-11-25", "capabilities": capabilities or {}, "clientInfo": info}
            self.hello = self.request("initialize", params)["result"]
            self.send({"method": "notifications/initialized"})

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def begin(self, method, params=None):
        self._last_id += 1
        self.send({"id": self._last_id, "method": method, "params": params or {}})
        return self._last_id

    def receive(self):
        return json.loads(self.lines.get(timeout=60).decode())

    def reply_to(self, id):
        while not (found := [each for each in self.others if each.get("id") == id and "method" not in each]):
            message = self.receive()
            if message.get("method") in self.answers:
                self.send({"id": message["id"], "result": self.answers[message["method"]]})
            self.others.append(message)
        self.others.remove(found[0])
        return found[0]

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
