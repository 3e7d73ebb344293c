import json

import pytest
from support.spills import query_text

BIG = 123456789012345678901234567
NUMBERS = "id,v\n" + "".join(f"{n},2\n" for n in range(60_000))


def test_big_integers_and_leading_zeros_stay_in_csv():
    assert query_text(f"zip,n\n00501,{BIG}\n10001,1\n", "SELECT min(zip) z, sum(n) n FROM t") == f"z,n\n00501,{BIG + 1}"


def test_big_integers_stay_in_nested_json():
    rows = json.dumps([{"n": BIG, "in": {"n": BIG, "m": 2**63 + 1}, "ok": {"m": 2**63 + 1}}])
    assert query_text(rows, 'SELECT n + 1 a, "in".n b, ok.m - 1 c FROM t') == f"a,b,c\n{BIG + 1},{BIG},{2**63}"


def test_a_late_missing_value_is_null_with_a_note():
    reply = query_text(NUMBERS + "x,N/A\n", "SELECT count(*) n, sum(v) s FROM t")
    assert reply == "n,s\n60001,120000\nNote: v has 'N/A', read as NULL."


def test_a_late_stray_value_makes_its_column_text_with_a_note():
    assert "'oops' is not a plain number" in query_text(NUMBERS + "1,oops\n", "SELECT max(v) FROM t")


@pytest.mark.parametrize(("value", "why"), [("01/02/2024", "ambiguous"), ('"1,234"', "decimal or a thousands")])
def test_an_ambiguous_value_stays_text_and_the_reply_says_why(value, why):
    reply = query_text(f"k,v\na,{value}\nb,{value}\n", "SELECT v FROM t LIMIT 1")
    assert reply.startswith(f"v\n{value}\nNote: v is text")
    assert why in reply


@pytest.mark.parametrize(
    ("shape", "value"),
    [
        ('{"v": "%s"}', "v"),
        ('{"cost": {"Amount": "%s"}}', "cost.Amount"),
        ('{"id": 1, "cost": {"parts": [{"a b": "%s"}]}}', 'cost.parts[1]."a b"'),
        ('{"v": ["%s"]}', "v[1]"),
    ],
)
def test_numbers_sent_as_strings_compare_and_add_as_numbers(shape, value):
    text = "[" + ", ".join(shape % number for number in ("9", "108", "0.1")) + "]"
    assert query_text(text, f"SELECT max({value}) m, sum({value}) s FROM t") == "m,s\n108,117.1"


def test_a_nested_field_that_is_sometimes_a_string_is_a_number():
    assert query_text('[{"c": {"n": "9"}}, {"c": {"n": 108}}]', "SELECT max(c.n) m FROM t") == "m\n108"


def test_a_late_word_keeps_a_nested_field_as_text_with_a_note():
    rows = json.dumps([{"c": {"n": "9"}}] * 500 + [{"c": {"n": "free"}}])
    reply = query_text(rows, "SELECT max(c.n) m FROM t")
    assert reply == "m\nfree\nNote: c has text in n: 'free' is not a plain number."


def test_rows_by_position_have_typed_columns():
    rows = json.dumps({"columns": ["name", "qty"], "rows": [["Ana", 9], ["Bo", 108]]})
    assert query_text(rows, "SELECT max(qty) m, min(name) n FROM t") == "m,n\n108,Ana"


@pytest.mark.parametrize(
    "values",
    [
        ["3.9", "3.10", "3.11"],
        ["3.1", "3.10"],
        ["3.0", "12.25"],
        ["3", "4.50"],
        ["007", "12"],
        ["1710000001.000100", "1710000002.000000"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(
    ("start", "row", "sql"),
    [
        ("k,v\n", "a,%s\n", "SELECT v FROM t"),
        ("", '{"v": "%s"}\n', "SELECT t.v AS shown FROM t"),
        ("", '{"in": {"v": "%s"}}\n', 'SELECT "in".v FROM t'),
    ],
    ids=["CSV", "JSON", "nested"],
)
def test_values_come_back_as_written(values, start, row, sql):
    reply = query_text(start + "".join(row % value for value in values), sql)
    assert reply.splitlines()[1 : len(values) + 1] == values


def test_a_number_sent_as_a_string_keeps_its_zeros_inside_an_object():
    text = '[{"edited": {"ts": "1710000001.000100"}}, {"edited": {"ts": "1710000002.000200"}}]'
    assert "1710000001.000100" in query_text(text, "SELECT * FROM t")


def test_the_largest_value_comes_back_as_written():
    assert query_text("k,ts\na,1.100\nb,2.200\n", "SELECT max(ts) FROM t") == "max(ts)\n2.200"


def test_strings_that_may_be_lists_are_not_read_as_decimals():
    assert query_text('[{"v": "1,2"}, {"v": "3,4"}]', "SELECT v FROM t").startswith('v\n"1,2"\n"3,4"\nNote: v is text')


def test_a_table_with_no_rows_can_be_summed_and_matched():
    empty = '{"columns": ["name", "amount"], "rows": []}'
    assert query_text(empty, "SELECT count(*) n, sum(amount) s FROM t WHERE name LIKE 'A%'") == "n,s\n0,NULL"
