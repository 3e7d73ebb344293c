import json

import pytest
from support.replies import numbered
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from ctxledger.tools.spill import guard

ORDERS = [{"id": n, "day": f"2025-03-{n % 28 + 1:02}", "city": f"城市{n % 7}", "amount": n / 4} for n in range(3000)]
PARAGRAPHS = "Plain words fill this part of the page.\n" * 700


def delimited(separator):
    rows = [ORDERS[0].keys(), *(order.values() for order in ORDERS)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def log():
    lines = [f"2025-01-01 10:{n // 60:02}:{n % 60:02} INFO job {n} took {n % 97} ms" for n in range(3000)]
    for n in range(100, 3000, 100):
        lines[n] = lines[n].replace("INFO", "ERROR").replace("took", "timed out after")
    lines[1501] = "2025-01-01 10:25:01 FATAL 磁盘已满"
    return "\n".join(lines)


def diff_of(name):
    added = "".join(f"+    value_{n} = compute({n})\n" for n in range(1200))
    return f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -0,0 +1,1200 @@\n{added}"


def page_snapshot():
    links = "".join(f'  - link "Item {n}" [ref=e{n + 10}]\n' for n in range(2000))
    return f'- navigation [ref=e1]:\n- main [ref=e2]:\n  - heading "Shop" [level=1] [ref=e3]\n{links}- contentinfo [ref=e4]:\n'


KINDS = {
    "csv": delimited(","),
    "tsv": delimited("\t"),
    "json": json.dumps({"page": 1, "has_more": True, "orders": ORDERS}),
    "json-lines": "\n".join(json.dumps(order, ensure_ascii=False) for order in ORDERS),
    "log": log(),
    "markdown": f"# Guide\n\n{PARAGRAPHS}\n## 安装\n\n{PARAGRAPHS}\n## Use\n\nRun it.\n",
    "html": f"<html><title>A &amp; B</title>\n<h1>Guide</h1>\n{PARAGRAPHS}<h2>Next <b>part</b></h2>\n{PARAGRAPHS}</html>",
    "diff": diff_of("src/first.py") + diff_of("src/second.py"),
    "page-snapshot": page_snapshot(),
    "plain-text": numbered(3000),
    "one-long-line": " ".join(f"word{n}" for n in range(10_000)),
}


class TextFile(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.mark.parametrize("kind", KINDS)
def test_notice_reads_as_before(kind, snapshot):
    assert guard(KINDS[kind]) + "\n" == snapshot(extension_class=TextFile)
