"""A slow database must not keep `serve` from answering others."""

import json
import sys

from support.commands import SCRIPTED, upstream
from support.http_host import serving
from support.replies import numbered, pointer, text_of

IMAGE = json.dumps({"type": "image", "data": "AAAA", "mimeType": "image/png"})
# `serve`, which notes each use of the database, and whether its event loop had to wait for it.
WATCHED = """
import runpy, sys, threading
from ctxledger.tools.storage.postgres.database import SharedDatabase

log, connection = open(sys.argv.pop(1), "a", buffering=1), SharedDatabase.connection

def noted(self, tables, tenant=""):
    on_loop = threading.current_thread() is threading.main_thread()
    log.write(f"{tables.name} on the loop\\n" if on_loop else "in a thread\\n")
    return connection(self, tables, tenant)

SharedDatabase.connection = noted
runpy.run_module("ctxledger.server", run_name="__main__")
"""


def test_no_tool_uses_the_database_on_the_event_loop(database_url, tmp_path):
    log = tmp_path / "uses"
    upstreams = {name: upstream(SCRIPTED, "--resources", name) for name in "ab"}
    policy = {"upstreams": upstreams, "storage": {"url": database_url}}
    policy["spill"] = {"rules": [{"match": "script_run", "max_chars": 600}]}
    with serving(tmp_path, policy, command=[sys.executable, "-c", WATCHED, str(log)]) as host:
        spill = "spill://" + pointer(text_of(host.call("a/do", text=numbered(20_000))))
        calls = [
            ("spill_read", {"id": spill, "grep": "1999"}),
            ("spill_query", {"id": spill, "sql": "SELECT count(*) FROM lines"}),
            ("memory_write", {"text": "The sky is blue."}),
            ("memory_search", {"query": "sky"}),
            ("assemble_context", {"query": "sky", "sources": [spill], "window": 8000}),
            ("tool_search", {"query": "do"}),
            ("tool_call", {"name": "a/do", "arguments": {"text": "{{" + spill + "}}"}}),
            ("b/do", {"text": "{{" + spill + "}}"}),
            ("script_run", {"code": f"save(read('{spill}')[:50])"}),
            ("script_run", {"code": "print('line\\n' * 12_000)"}),
            ("script_run", {"code": "print(list(range(170)))"}),
            ("script_run_write", {"code": f"call('a/do', {{'text': '{spill} is here'}})"}),
            ("script_run_write", {"code": "call('a/do', {'text': '{{" + spill + "}}'})[:9]"}),
            ("script_run_write", {"code": "call('a/do', {'result': {'content': [" + IMAGE + "]}})"}),
        ]
        for tool, arguments in calls:
            assert not host.call(tool, **arguments).get("isError"), (tool, host.call(tool, **arguments))
        host.request("resources/read", uri="x://r?" + json.dumps({"text": "x\n", "times": 50_000}))
    assert set(log.read_text().splitlines()) == {"in a thread"}
