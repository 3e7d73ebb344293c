"""Fuzz the parsers that this project wrote: fuzz.py SECONDS [TARGET...]. Prints each distinct failure with its input.

Inputs are seeded mutations of small valid samples. Anything but a right result or the parser's own error is a failure,
and so is an input that takes over five seconds. POSIX only.
"""

import json
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from ctxledger.policies.document import Document
from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import Policy
from ctxledger.server.setup.config import parse_config
from ctxledger.server.setup.entries import server_entries
from ctxledger.server.setup.hosts import HOSTS
from ctxledger.server.setup.launcher import Launcher
from ctxledger.server.setup.server_edits import add_own_entry, remove_from_servers, wrap_servers
from ctxledger.server.wire.lines import Line
from ctxledger.server.wire.parsing import envelopes, reply_id, salvage
from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.memory.transfer import read_entries
from ctxledger.tools.report.audit import audit
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.notice.compose import notice
from ctxledger.tools.storage.blocks import Spill, write_blocks
from ctxledger.tools.text import jsonspan
from ctxledger.tools.text.unicode import decode

PIECES = [
    *(bytes([mark]) for mark in b'"\\{}[],:;\t\r\n #-/*&0\0\xff'),
    "中😀".encode(),
    b"\\ud800",
    b"null",
    b"[]",
    b"{}",
    b"1e999",
    b"```",
    b"/*",
]
ROW = b'{"id":1,"s":"a\\"\\\\\\u4e2d","in":{"x":[1.5,null,{"y":true}]}}'
CALLS = b'[{"id":"c","type":"function","function":{"name":"f","arguments":"{\\"a\\":\\"%b\\"}"}}]' % (b"a b " * 60)
HISTORY = (
    b'[{"role":"user","content":"Never go."},{"role":"assistant","content":null,"tool_calls":%b},{"role":"tool","tool_call_id":"c","content":"Error: x"},{"role":"user","content":[{"type":"text","text":"%b"}]}]'
    % (CALLS, b"hi. " * 90)
)
SCRATCH = tempfile.TemporaryDirectory()
FILE = Path(SCRATCH.name, "input")


def walker(data):
    jsonspan.CHUNK, jsonspan._NEAR, jsonspan._WALK_DEPTH = 64, 48, len(data) % 4
    jsonspan._WINDOW, jsonspan._LARGE_VALUE, jsonspan._LOADED_AT_ONCE = 768, 16, 16
    try:
        expected = [json.loads(data.decode())]
    except ValueError:
        expected = []
    try:
        span = jsonspan.Source.of(data).value()
        loaded = span.load()
        assert not expected or (span.end == len(data.rstrip()) and repr([loaded]) == repr(expected))
        assert (
            span.kind != b"[" or not expected or (repr([*span.values()]) == repr(loaded) and span.length == len(loaded))
        )
    except ValueError:
        assert not expected or any(len(token) > 40 for token in data.translate(None, b'"').split(b","))
    with suppress(ValueError):
        reply_id(line := Line(data)), salvage(line), envelopes(line)


def shapes(data):
    with FILE.open("wb") as file:
        index = write_blocks([data], file).block_index
    with Spill("0" * 12, FILE, index) as spill:
        assert len(notice(spill, Limits(600), 200, show_path=False)) <= 600
        document = read_document(spill, is_thorough=True)
        for table in document.tables:
            b"".join(table.export())
        document.notes(document.tables)


def policy(data):
    FILE.write_bytes(data)
    Document(FILE)


def config(data):
    toml = b"mcp_servers" in data
    host, parsed = HOSTS["codex" if toml else "cursor"], parse_config(FILE, data, toml=toml)
    before = {server.keys: server.words for server in server_entries(parsed.value, host)}
    launcher = Launcher(["ctxledger"], [])
    add_own_entry(parsed, host, launcher)
    wrap_servers(parsed, host, launcher, skipped=())
    parsed = parse_config(FILE, parsed.data, toml=toml)
    remove_from_servers(parsed, host, own_entry=True)
    after = parse_config(FILE, parsed.data, toml=toml).value
    assert repr({server.keys: server.words for server in server_entries(after, host)}) == repr(before)


def imports(data):
    with suppress(LedgerError):
        audit(decode(data), "x", Policy().assemble)
    read_entries(decode(data), "x", "global", None)


def assembly(data):
    try:
        history = json.loads(data)
    except ValueError:
        return
    window = 200 + len(data) % 300
    assert assemble_context(history=history, window=window)["budget_report"]["total"] <= window


TARGETS = {
    walker: [b"[%b]" % b", ".join([ROW] * 4), b'{"jsonrpc":"2.0","id":1,"result":%b}' % ROW],
    shapes: [
        b'Title\nd,"n, m",v\n' + b'2024-01-02,"a\nb",1.5\n' * 5,
        b"a;b\n1,5;01.02.2024\n2,5;13.02.2024\n",
        b'```json\n{"k":[%b]}\n```' % b",".join([ROW] * 3),
        b"\n".join([ROW] * 3),
        b"## A\n| a | b |\n|---|---|\n| 1 | x |\n| 2 | y |\n| Total | 3 |\n(2 rows)",
        "┌───┬───┐\n│ a │ b │\n├───┼───┤\n│ 1 │ 中 │\n└───┴───┘\n".encode(),
        b"NAME   READY   AGE\nweb    1/1     3\ndb     0/1     12\n",
        b"[{'a': Decimal('1.5'), 'b': datetime.date(2024, 1, 2)}, {'a': None, 'b': (1, 'x')}]",
        b'{"columns":["a","b"],"rows":[[1,2],[3,4]],"values":[["a","b"],["1"]],"c":{"x":[1,2],"y":[3,4]}}',
        b'{"u1":{"a":1},"u2":{"a":2},"u3":{"a":3}}\n{"a":{"0":1,"1":2},"b":{"0":1,"1":2}}',
        b"     1\ta,b\n     2\t1,2\n     3\t3,4\n",
        b"items:\n- id: 1\n  n: a\n- id: 2\n  n: b\n",
        b"<r><i a='1'><b>2</b></i><i a='3'><b>4</b></i></r>\n<table><tr><th>a<th>b<tr><td colspan=2>1</table>",
        b"items[2]{a,b}:\n  1,x\n  2,y\n",
        b"10:00:00 ERROR a 1\n10:00:01 INFO b\nFAILED t - E: x\nE   assert 1\n1 failed",
        b"# A\n\n```\n# b\n```\n## C\n<html><h1>x</h1>",
        b'diff --git a/x b/x\n+++ b/x\n@@\n- main [ref=e1]:\n - heading "x" [level=1] [ref=e2]\n - a [ref=e3]',
    ],
    policy: [b"extends: lean\nspill: &a {max_chars: 5k, rules: [{match: a, spill: never}]}\nupstreams:\n  a: {command: x, args: [1], env: {A: b}}\n"],
    config: [
        b'{ // c\n "mcpServers": {"a": {"command": "x", "args": ["1", /* d */ "2",],}, "b": {"command": "y"}}\n}',
        b'm = 1 # c\n[mcp_servers.a]\ncommand = "x"\nargs = [\n "1", # d\n]\n[mcp_servers]\nb = {command = "y"}\n',
    ],
    imports: [b'{"key":"k","text":"t","at":"2024-01-02","tags":["a"]}\n{"entities":[{"name":"n","entityType":"t"}]}', b"# A\nb\n```\n## C\nd\n===\n", b'{"tools":[%b],"messages":%b}\n' % (ROW, HISTORY) * 2],
    assembly: [HISTORY],
}  # fmt: skip


def mutated(pick, data):
    for _ in range(pick.choice([1, 1, 2, 3, 8])):
        start = pick.randrange(len(data) + 1)
        end = start + pick.choice([0, 0, 1, 1, 3, 12, 60])
        other = pick.randrange(len(data) + 1)
        data = (
            data[:start]
            + pick.choice([b"", pick.choice(PIECES), data[other : other + 20], data[start:end] * 3])
            + data[end:]
        )
    return data


def too_slow(*_):
    raise TimeoutError


if __name__ == "__main__":
    os.environ["CTXLEDGER_HOME"] = SCRATCH.name
    signal.signal(signal.SIGALRM, too_slow)
    failures = set()
    for target, samples in TARGETS.items():
        pick, deadline, runs = random.Random(0), time.monotonic() + float(sys.argv[1]), 0
        while target.__name__ in (sys.argv[2:] or [target.__name__]) and time.monotonic() < deadline:
            data, runs = mutated(pick, pick.choice(samples)), runs + 1
            signal.alarm(5)
            try:
                with suppress(LedgerError):
                    target(data)
            except Exception as error:
                frame = [
                    each
                    for each in traceback.extract_tb(error.__traceback__)
                    if "ctxledger" in each.filename or "fuzz" in each.filename
                ][-1]
                if (place := (Path(frame.filename).name, frame.lineno, type(error))) not in failures:
                    failures.add(place)
                    print(f"{place[0]}:{place[1]} {error!r:.100} {data!r}", flush=True)
            signal.alarm(0)
        if runs:
            print(f"{target.__name__}: {runs:,} inputs", flush=True)
    sys.exit(bool(failures))
