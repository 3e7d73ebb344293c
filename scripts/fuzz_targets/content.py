"""The readers of a spill's content: formats, column types, notices, outlines and diffs."""

import csv
import io
import json
import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from support.forms import FORMS

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.formats.tables import Table, TextTable
from ctxledger.tools.spill.notice.compose import notice
from ctxledger.tools.spill.outlines.find import find_outline
from ctxledger.tools.spill.querying.jobs import StoredSpill
from ctxledger.tools.spill.reading.changes import compare
from ctxledger.tools.storage.blocks import write_blocks
from ctxledger.tools.text.unicode import decode
from fuzz_targets import target
from fuzz_targets.common import ROW, as_text, ask, spill_of

_NOTICE_CHARS = 600
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,2})?")  # with no doubt about what its point means
_RECORDS = [
    {"id": number, "name": name, "status": "paid", "day": f"2024-01-0{number}", "amount": Decimal("1.50") * number}
    for number, name in enumerate(["Ana Silva", "王芳", "Lee, Jr.", "a|b"], 1)
]
_DATA = (
    *(write(_RECORDS) for write in FORMS.values()),
    "Title\na;b\n1,5;01.02.2024\n2,5;13.02.2024\nTotal;4\n(2 rows, truncated)",
    "a;n;b\n" + "x;1;1.000,25\n" * 6 + "Summe;;6.001,50\nnote;;\n",
    "| a | b |\n|---|---|\n" + "| x | 10.25 |\n" * 6 + "| NaN | NaN |\n| All | 61.5 |\n",
    f'```json\n{{"k":[{ROW},{ROW},{ROW}],"has_more":true}}\n```',
    '{"u1":{"a":1},"u2":{"a":2},"u3":{"a":3}}\n{"a":{"0":1,"1":2},"b":{"0":1,"1":2}}',
    "     1\ta,b\n     2\t1,2\n     3\t3,4\n",
    "<table><tr><th>a<th>b<tr><td colspan=2>1<tr><td rowspan=2>2<td>3<tr><td>4</table>",
    json.dumps({"output": "a,b\n" + "1,2\n" * 60}),
)
_DOCUMENTS = (
    "10:00:00 \x1b[31mERROR\x1b[0m a 1\n10:00:01 INFO b\nFAILED t - E: x\nE   assert 1\n1 failed",
    "---\na: b\n---\n# A\n\n```\n# b\n```\n## C\ntext\n\nD\n===\n",
    "<html><body><h1>x</h1><p>y</p><h2 id='z'>z</h2></body></html>",
    "commit 0123456789abcdef0123456789abcdef01234567\n\n    Fix\n\n"
    "diff --git a/x b/y\nrename from x\nrename to y\n--- a/x\n+++ b/y\n@@ -1,2 +1,2 @@ def f\n a\n-b\n+c\n",
    '- main [ref=e1]:\n  - heading "x" [level=1] [ref=e2]\n  - list [ref=e3]:\n    - link "y" [ref=e4]\n',
    "import os\n\nclass A:\n    def f(self):\n        return 1\n\n@x\ndef g():\n    pass\n",
    "import a from 'a';\nexport function f() {\n  return 1;\n}\nexport class B {\n  g() {}\n}\n",
    "==> a.md <==\n# A\nx\n\n==> b.py <==\ndef f():\n    pass\n",
)


def _exported_rows(table: Table) -> list:
    if not isinstance(table, TextTable):
        return list(table.records())
    text = decode(b"".join(table.export()))
    delimiter, quote = table.dialect
    quoting = {"quotechar": quote} if quote else {"quoting": csv.QUOTE_NONE}
    return [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, **quoting) if row]


@target(*_DATA)
def formats(data: bytes) -> None:
    """The parts cover the text, and a table hands SQL as many rows as it says that it has."""
    with spill_of(data) as spill:
        document = read_document(spill, is_thorough=True)
        assert all(part.start <= part.end for part in document.parts)
        assert all(before.end <= after.start for before, after in pairwise(document.parts))
        edges = [0, *(edge for part in document.parts for edge in (part.start, part.end)), document.text.size]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            assert not document.text.read(start, end - start).strip()
        for table in document.tables:
            with suppress(LedgerError):  # JSON is checked only when it is loaded
                rows = _exported_rows(table)
                assert not table.count.is_exact or table.count.rows == len(rows) or table.notes()
        document.notes(document.tables)


@target('Ana\0Lee, Jr.\0say "hi"\0two\nlines\0王芳\0 x ')
def csv_cells(data: bytes) -> None:
    """Cells that Python's `csv` wrote come back as they were, unless a note says otherwise."""
    rows = [[str(number), cell, "paid"] for number, cell in enumerate(["a", "b", "c", *as_text(data).split("\0")], 1)]
    written = io.StringIO()
    csv.writer(written).writerows([["id", "name", "status"], *rows])
    with spill_of(written.getvalue().encode()) as spill:
        document = read_document(spill, is_thorough=True)
        read = [row for table in document.tables for row in _exported_rows(table)]
        if not document.notes(document.tables):
            assert [row[0] for row in read] == [row[0] for row in rows]
            if b"\x1b" not in data:  # colour codes are taken out
                assert [row[1].split() for row in read] == [row[1].split() for row in rows]


def _answer(text: str, sql: str) -> list[list[str]]:
    """The rows that a worker would give. It keeps its last tables by the spill's id, so each text has its own."""
    path = Path("spill").resolve()
    with path.open("wb") as file:
        written = write_blocks([text.encode()], file)
    reply = ask(StoredSpill(written.digest[:12], str(path), written.block_index, ""), sql)
    return list(csv.reader(io.StringIO(reply.text, newline="")))[1:]


@target("1.50|-2|30.1", "$1,200.50|(3.00)|N/A", "2024-01-02|2024-02-30", "2024-01-02T10:00+02:00", "5%|1e-3|3万|true")
def column_types(data: bytes) -> None:
    """Whatever type its cells get, a column keeps all of its rows, and plain numbers keep their values."""
    cells = as_text(data).split("|")
    text = json.dumps([{"id": number, "v": cell} for number, cell in enumerate(cells * 2)])
    rows = _answer(text, "SELECT id, v FROM t ORDER BY id")
    assert len(rows) == 2 * len(cells)
    if all(map(_PLAIN_NUMBER.fullmatch, cells)):
        assert [Fraction(value) for _, value in rows] == [Fraction(cell) for cell in cells * 2]


@target(*_DATA, *_DOCUMENTS)
def notices(data: bytes) -> None:
    """Any content has a notice, which fits, names its spill and can be sent."""
    with spill_of(data) as spill:
        text = notice(spill, Limits(_NOTICE_CHARS), 200, show_path=False)
        assert len(text) <= _NOTICE_CHARS
        assert spill.id in text
        text.encode()


@target(*_DOCUMENTS)
def outlines(data: bytes) -> None:
    """Each section lies within its text."""
    with spill_of(data) as spill:
        outline = find_outline(spill, is_thorough=True)
        for section in outline.sections if outline else []:
            assert 0 <= section.start <= section.end <= section.region.text.size
            section.place()


@target("a\nb\nc\n\0a\nc\nd\n", "- x [ref=e1]\n- y [ref=e2]\n\0- x [ref=e3]\n")
def diffs(data: bytes) -> None:
    """Each line of two texts is counted once: as the same, as removed or as added."""
    old_data, _, new_data = data.partition(b"\0")
    with spill_of(old_data) as old:
        new = old.derive([new_data])
        changes = compare(old, new)
        if changes.is_by_line:
            assert (changes.same + changes.removed, changes.same + changes.added) == (old.lines, new.lines)
