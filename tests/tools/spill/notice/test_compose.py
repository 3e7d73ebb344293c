import json

import pytest
from support.replies import numbered, printed_call

from ctxledger.tools.spill import guard, query, read
from ctxledger.tools.tokens import count_tokens

ROWS = [{"编号": n, "order": f"订单{n}", "price": n / 4, "tags": ["a"]} for n in range(9000)]
FILLER = "Plain words fill this part of the page.\n" * 700


DATA = pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("编号,order,price\n" + "".join(f"{n},订单{n},{n / 4}\n" for n in range(9000)), '编号 BIGINT; "order" VARCHAR; price DECIMAL'),
        ("a\tb\n" + '1\t"two\nlines"\n\n' * 9000, "TSV, 9,000 rows"),
        ("\n".join(map(json.dumps, ROWS)), "JSON Lines, 9,000 rows"),
        ("\n".join(json.dumps(row, indent=2) for row in ROWS), "9,000 rows"),
        (json.dumps({"meta": {"page": [1]}, "data": {"the rows": ROWS}, "z": 1}), '9,000 rows at $.data["the rows"]'),
        (f"Here you are:\n```json\n{json.dumps(ROWS, indent=1)}\n```\n", 'Text before: "Here you are:"'),
        (",".join(f"很长的列名{n}" for n in range(300)) + "\n" + ("数据," * 299 + "1\n") * 9000, "more"),
    ],
    ids=["CSV", "TSV", "JSON Lines", "indented values", "nested JSON", "fenced JSON", "wide CSV"],
)  # fmt: skip

DOCUMENTS = pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"# Guide\n\n{FILLER}```\n# a comment\n```\n## 安装\n\n{FILLER}", "Outline (2 of 2), by line:\n1 # Guide\n706 ## 安装"),
        (f"<html><title>A &amp; B</title>\n{FILLER}<h2 id=x>Next <b>part</b></h2>{FILLER}", "1 <title> A & B\n702 <h2> Next part"),
        ("".join(f"diff --git a/{n}.py b/{n}.py\n--- a/{n}.py\n+++ b/{n}.py\n@@ -1 +1 @@\n{FILLER}" for n in "xy"), "1 x.py +0 -0\n705 y.py"),
        ("- main [ref=e1]:\n" + '  - link "x" [ref=e2]\n' * 3000 + '  - heading "End" [level=2] [ref=e3]\n', '1 main e1\n3002 h2 "End"'),
        (f"{FILLER}src/a.rs:4: error[E0308]: mismatched types\n{FILLER}", "701: src/a.rs:4: error[E0308]"),
        ("这是一段没有结构的文字。\n" * 9000, "[…]"),
    ],
    ids=["Markdown", "HTML", "diff", "page snapshot", "build output", "plain Chinese"],
)  # fmt: skip


@DATA
def test_a_notice_of_data_shows_its_shape_in_450_tokens(text, expected):
    notice = guard(text)
    assert expected in notice
    assert count_tokens(notice) <= 450


@DATA
def test_the_query_in_a_notice_of_data_works(text, expected):
    assert query(**printed_call(guard(text), "spill_query")) == "count\n9000"


@DOCUMENTS
def test_a_notice_of_a_document_points_to_lines_in_900_tokens(text, expected):
    notice = guard(text)
    assert expected in notice
    assert count_tokens(notice) <= 900


@DOCUMENTS
def test_the_read_in_a_notice_of_a_document_works(text, expected):
    assert read(**printed_call(guard(text), "spill_read")).startswith("[lines")


def test_a_notice_gives_the_size_and_says_that_it_is_a_sample():
    notice = guard(numbered(19_000))
    assert "577,894 chars, 19,000 lines" in notice
    assert "only a sample" in notice


def test_a_notice_of_plain_text_shows_both_ends_in_3000_characters():
    notice = guard(numbered(19_000))
    assert "\nentry number 1 of" in notice
    assert "\nentry number 19000 of the list\n" in notice
    assert len(notice) <= 3000


def test_plain_text_is_read_from_its_first_line():
    assert read(**printed_call(guard(numbered(19_000)), "spill_read")).startswith("[lines 1-")


def test_one_long_line_is_read_by_characters():
    assert "char_offset" in printed_call(guard("word " * 50_000), "spill_read")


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
    assert f"FATAL 1, ERROR {count // 10:,}" in notice
    assert f"(x{count // 10:,})" in notice


def test_a_last_row_wider_than_the_header_is_no_error():
    assert "spill://" in guard("a,b\nc,d\ne,f,1\n" + "g," * 30_000 + "2,3")


def test_a_sample_row_quotes_a_cell_that_has_the_separator():
    assert 'First: 7,"$1,000.00",paid' in guard("id,total,state\n" + '7,"$1,000.00",paid\n' * 4000)


def test_a_list_of_names_in_source_code_is_not_a_table():
    names = "".join(f"    'name{n}',\n" for n in range(20))
    assert "rows" not in guard(f"__all__ = [\n{names}]\n\n" + "def double(x):\n    return 2 * x\n\n" * 2000)


def test_one_endless_line_of_cells_is_not_a_table():
    assert "CSV" not in guard("x," * 400_000)


def test_records_on_one_line_are_not_counted_as_ending_at_another_kind_of_value():
    records = [json.dumps(row) for row in ROWS[:3000]]
    text = " ".join([*records[:100], '"note"', *records[100:]])
    assert "JSON Lines, 3,001 rows" in guard(text)
    assert query(**printed_call(guard(text), "spill_query")).startswith("count\n3001")


@pytest.mark.parametrize(
    ("records", "expected"), [(3000, "JSON Lines, 6,000 rows"), (9000, "JSON Lines, about 17,999 rows")]
)
def test_files_of_records_that_were_joined_without_a_line_end_get_no_false_exact_count(records, expected):
    assert expected in guard("\n".join(map(json.dumps, ROWS[:records])) * 2)
