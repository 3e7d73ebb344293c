import json
import re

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


def column_of(values):
    return "k,v\n" + "".join(f'row {number},"{value}"\n' for number, value in enumerate(values))


@pytest.mark.parametrize(
    ("text", "nulls"),
    [
        ("| k | v |\n| --- | --- |\n| 1 | NaN |\n| 2 | NaT |\n| 3 | <NA> |\n| 4 | 好 |\n", 3),
        ("+---+------+\n| k | v    |\n+---+------+\n| 1 | NULL |\n| 2 | tea  |\n+---+------+\n", 1),
        ("NAME    V        AGE\nweb-1   <none>   5\nweb-2   node-a   6\nweb-3   node-b   7\n", 1),
        (column_of(["NA", "None", "Nan", "NULL", "tea"]), 0),
        ('[{"v": "NaN"}, {"v": "tea"}]', 0),
        (json.dumps({"schema": {"fields": [{"name": "v"}]}, "rows": [{"f": [{"v": "NULL"}]}, {"f": [{"v": "a"}]}]}), 0),
        ("<table><tr><th>k</th><th>v</th></tr><tr><td>1</td><td>NaN</td></tr><tr><td>2</td><td>a</td></tr></table>", 1),
    ],
    ids=["markitdown", "mysql", "kubectl", "CSV", "JSON", "BigQuery", "HTML"],
)
def test_only_a_forms_own_words_for_no_value_are_null_in_text(text, nulls):
    reply = query_text(text, "SELECT count(*) n FROM t WHERE v IS NULL")
    assert reply.splitlines()[1] == str(nulls)
    assert ("read as NULL" in reply) == bool(nulls)


@pytest.mark.parametrize(
    ("values", "total"),
    [
        (["($1,000.00)", "$3,000.50", "$ (0.25)", "-$1.00", "N/A"], "1999.25"),
        (["1,000.00-", "3,000.50", "(2)"], "1998.5"),
        (["(1.000,50 €)", "3.000,00 €", "1,25- €"], "1998.25"),
        (["1.2万", "356", "3亿", "0.5"], "300012356.5"),
        (["0.1", "0.2", "1.5e-3", "1.2345678901E+5", "-25e-1"], "123454.59051"),
        (["1e-30", "1e-30"], f"0.{2:030}"),
    ],
)
def test_amounts_add_up_exactly(values, total):
    assert query_text(column_of(values), "SELECT sum(v) FROM t").splitlines()[1] == total


def test_numbers_in_brackets_alone_are_not_negative():
    assert query_text(column_of(["(1)", "(2)"]), "SELECT min(v) FROM t").splitlines()[1] == "(1)"


@pytest.mark.parametrize(
    ("values", "largest"),
    [
        (["1.2万", "356", "8000+", "3万+"], "30000"),
        (["1.2k", "3M", "950"], "3000000"),
        (["9 kg", "10.5 kg"], "10.5"),
        (["($9,000.00)", "$1,000.25", "$9.00", "unpaid"], "1000.25"),
        (["1,200.50", "9", "unpaid"], "1200.5"),
        (["1.200,50", "9,5", "offen"], "1200.5"),
        (["1,234", "9,000"], "9000"),
        (["2024年10月1日", "2024年9月1日", "待定"], "2024-10-01"),
        (["1 Oct 2024", "2 Sep 2024", "soon"], "2024-10-01"),
    ],
)
def test_following_a_notes_advice_gives_the_right_answer(values, largest):
    note = query_text(column_of(values), "SELECT max(v) FROM t")
    advice = re.search(r"use (\w+\(.*?\))(?:, or |\.$)", note)[1]
    assert query_text(column_of(values), f"SELECT max({advice}) FROM (SELECT v x FROM t)").splitlines()[1] == largest


@pytest.mark.parametrize("values", [["5ms", "2s"], ["$4", "€3"], ["3M", "512B"], ["5ms"] * 300 + ["2s"]])
def test_to_number_is_not_advised_where_units_differ(values):
    assert "its units differ" in query_text(column_of(values), "SELECT max(v) FROM t")


def test_account_codes_that_differ_by_a_zero_stay_apart():
    text = "科目编码,amount\n6602.1,5\n6602.10,7\n"
    assert query_text(text, "SELECT sum(amount) FROM t WHERE 科目编码 = '6602.10'") == "sum(amount)\n7"


@pytest.mark.parametrize(
    ("name", "greatest"), [("Account", "9.10"), ("GL account", "9.10"), ("Savings account", "10.25")]
)
def test_only_an_account_code_is_text_and_not_the_money_in_an_account(name, greatest):
    reply = query_text(f"month,{name}\nMay,9.10\nJune,10.25\n", f'SELECT max("{name}") FROM t')
    assert reply.splitlines()[1] == greatest


def test_numbers_that_differ_only_by_a_zero_get_a_note():
    assert "has both 6602.1 and 6602.10" in query_text("gl,amount\n6602.1,5\n6602.10,7\n", "SELECT max(gl) FROM t")
