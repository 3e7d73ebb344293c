import json

import pytest
from support.replies import printed_call

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import guard
from ctxledger.tools.spill.tools import SPILL_QUERY, SPILL_READ
from ctxledger.tools.tokens import count_tokens

ROWS = [{"编号": n, "order": f"订单{n}", "price": n / 4, "tags": ["a"]} for n in range(9000)]
FILLER = "Plain words fill this part of the page.\n" * 700


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("编号,order,price\n" + "".join(f"{n},订单{n},{n / 4}\n" for n in range(9000)), '编号 BIGINT; "order" VARCHAR; price DECIMAL'),
        ("a\tb\n" + '1\t"two\nlines"\n\n' * 9000, "TSV, 9,000 rows"),
        ("\n".join(map(json.dumps, ROWS)), "JSON Lines, 9,000 rows"),
        ("\n".join(json.dumps(row, indent=2) for row in ROWS), "9,000 rows"),
        (json.dumps({"meta": {"page": [1]}, "data": {"the rows": ROWS}, "z": 1}), '"the rows":[9000 x {编号:int,order,price:float'),
        (f"Here you are:\n```json\n{json.dumps(ROWS, indent=1)}\n```\n", "[9000 x"),
        (",".join(f"很长的列名{n}" for n in range(300)) + "\n" + ("数据," * 299 + "1\n") * 9000, "more"),
    ],
    ids=range(7),
)  # fmt: skip
def test_a_table_or_json_notice_shows_its_shape_and_a_call_that_works(text, expected):
    notice = guard(text)
    assert expected in notice and count_tokens(notice) <= 450
    assert SPILL_QUERY(printed_call(notice, "spill_query"), Caller()) == "count\n9000"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"# Guide\n\n{FILLER}```\n# a comment\n```\n## 安装\n\n{FILLER}", "Outline (2 of 2), by line:\n1 # Guide\n706 ## 安装"),
        (f"<html><title>A &amp; B</title>\n{FILLER}<h2 id=x>Next <b>part</b></h2>{FILLER}", "1 <title> A & B\n702 <h2> Next part"),
        ("".join(f"diff --git a/{n}.py b/{n}.py\n--- a/{n}.py\n+++ b/{n}.py\n@@ -1 +1 @@\n{FILLER}" for n in "xy"), "1 x.py\n705 y.py"),
        ("- main [ref=e1]:\n" + '  - link "x" [ref=e2]\n' * 3000 + '  - heading "End" [level=2] [ref=e3]\n', '1 main\n3002 h2 "End"'),
        (f"{FILLER}src/a.rs:4: error[E0308]: mismatched types\n{FILLER}", "701: src/a.rs:4: error[E0308]"),
        ("这是一段没有结构的文字。\n" * 9000, "[…]"),
    ],
    ids=range(6),
)  # fmt: skip
def test_other_notices_point_to_lines(text, expected):
    notice = guard(text)
    assert expected in notice and count_tokens(notice) <= 900
    assert SPILL_READ(printed_call(notice, "spill_read"), Caller()).startswith("[lines")


def test_the_length_of_a_huge_array_is_marked_as_an_estimate():
    assert "about 63,000 rows" in guard(json.dumps(ROWS * 7))


@pytest.mark.parametrize("count", [3000, 60_000])
def test_the_one_line_that_matters_shows_wherever_it_is(count):
    lines = [
        f"2025-01-01 10:00:{n % 60:02},123 {'ERROR' if n % 10 == 0 else 'INFO'} job {n * 7919:x}1 took {n} ms"
        for n in range(count)
    ]
    lines[count // 2 + 1] = "2025-01-01 10:00:00,123 FATAL 磁盘已满"
    notice = guard("\n".join(lines))
    assert f"\n{count // 2 + 2}: 2025-01-01 10:00:00,123 FATAL 磁盘已满" in notice
    assert f"FATAL 1, ERROR {count // 10:,}" in notice and f"(x{count // 10:,})" in notice


def test_a_last_row_wider_than_the_header_is_no_error():
    assert "spill://" in guard("a,b\nc,d\ne,f,1\n" + "g," * 30_000 + "2,3")
