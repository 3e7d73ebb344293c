import json

import pytest
from support.replies import numbered
from support.spills import PRICES, query_text

TOTALS = "SELECT count(*) n, sum(price) s, max(day) d, max(item) i FROM t"


@pytest.mark.parametrize(
    "text",
    [
        PRICES,
        "\ufeff" + PRICES.replace("\n", "\r\n"),
        PRICES.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        PRICES.replace(",", "\t").replace("day", "Day"),
        PRICES.replace(",", ", ").replace("1200.25", '"1,200.25"'),
        "Price list,,\n,,\n" + PRICES.replace("\n", "\n\n,,\n"),
        "Here is the list, as you asked, in full:\n" + PRICES,
        f"The list:\n```csv\n{PRICES}```\nAnything else?",
        PRICES.replace("2024-01-02", "02/01/2024").replace("2024-01-13", "13/01/2024").replace("2024-02-03", "3/2/2024"),
        PRICES.replace(",1", ",$1").replace(",0", ",$0"),
        PRICES.replace("2024-01-02", "2024年1月2日"),
        'Result: {"rows": [{"day": "2024-01-02", "item": "tea", "price": 1.5}, {"day": "2024-01-13", "item": "\\u7c73", "price": 1200.25}, {"day": "2024-02-03", "price": 0.1}]}',
    ],
)  # fmt: skip
def test_a_file_as_people_save_it_gives_the_clean_files_answer(text):
    assert query_text(text, TOTALS).splitlines()[:2] == ["n,s,d,i", "3,1201.85,2024-02-03,米"]


def test_late_ragged_rows_are_kept():
    text = "id,v\n" + "".join(f"{n},2\n" for n in range(60_000)) + "1,2,3\n4\n"
    assert query_text(text, "SELECT count(*) n, sum(v) s FROM t").startswith("n,s\n60002,120002\n")


def test_a_late_key_or_scalar_gets_a_column():
    rows = json.dumps([{"a": 1}] * 60_000 + [{"a": 2, "late": "x"}, 7])
    assert query_text(rows, "SELECT count(*) n, max(late) l, max(value) v FROM t") == "n,l,v\n60002,x,7"


def test_json_values_one_after_another_are_each_a_row():
    assert query_text('[{"a": 1}]\n[{"a": 2}]\n', "SELECT count(*) FROM t") == "count\n2\nNote: t joins t1, t2"


def test_plain_text_is_a_table_of_lines():
    assert query_text(numbered(50), "SELECT line FROM t WHERE text LIKE '% 42 %'").startswith("line\n42\n")


@pytest.mark.parametrize(
    ("text", "sql", "path", "expected"),
    [
        ('{"ts":"2024-03-01T01:00:00+08:00"}\n{"ts":"2024-03-01T09:00:00+08:00"}', "SELECT count(*) FROM t WHERE ts::DATE = '2024-03-01'", "", "count\n2"),
        ("id,ver\n1,1.1\n2,1.10\n", "SELECT id FROM t WHERE ver = '1.10'", "", "id\n2"),
        ('[{"id":9007199254740992},{"id":9007199254740993}]', "", "$[?@.id == 9007199254740993].id", "9007199254740993"),
        ('[{"id":1,"ID":"x"}]', "SELECT ID_2 FROM t", "", "ID_2\nx\nNote: ID_2 is the key 'ID', since SQL ignores case."),
        ("".join(f"user{n},city{n},active\n" for n in range(50)), "SELECT count(*) FROM t", "", "count\n50"),
        ('Report,,\r\nid,amt,note\r\n1,5,"a\nb"\r\n2,6,ok\r\n3,7,ok\r\n', "SELECT sum(amt) s FROM t", "", "s\n18"),
        ("\n".join(['{\n"a": 2,\n"b": [\n{\n"c": 1\n}\n]\n}'] * 30), "SELECT sum(a) s FROM t", "", "s\n60"),
        ('{"a":1}\n{"a":2}\nboom\n{"a":3}\n', "SELECT sum(a) s FROM t", "", "s\n6\nNote: 1 line is not JSON and was not read: 'boom'"),
    ],
    ids=["offset", "version", "large id", "case", "no header", "line break in a cell", "not indented", "stray line"],
)  # fmt: skip
def test_awkward_but_ordinary_data_gives_the_right_answer(text, sql, path, expected):
    assert query_text(text, sql, path) == expected


@pytest.mark.parametrize("sql", ["SELECT count(*) n FROM t WHERE user = 'bob'", "SELECT count(rowid) n FROM t"])
def test_a_late_key_is_a_column_even_if_sql_has_another_meaning_for_it(sql):
    rows = [{"id": 1}] * 1500 + [{"id": 2, "user": "bob", "rowid": 7}] * 10
    assert query_text(json.dumps(rows), sql) == "n\n10"


def test_a_key_that_differs_only_in_case_is_named_beside_its_twin():
    assert "id is not the key 'ID', which is the column ID_2" in query_text('[{"id":1,"ID":"x"}]', "SELECT ID FROM t")


@pytest.mark.parametrize(
    "second",
    [
        "| amount | city |\n|---|---|\n| 30.25 | Lima |\n| 40 | Bern |\n",
        "```\nCity;Amount\nLima;30,25\nBern;40\n```\n",
    ],
    ids=["another order and form", "another dialect and decimal mark"],
)
def test_tables_with_the_same_columns_are_joined_however_they_are_written(second):
    text = f"```csv\ncity,amount\nOslo,10.5\nRome,20\n```\n\n{second}"
    reply = query_text(text, "SELECT count(*) n, sum(amount) s, min(city) c FROM t")
    assert reply.splitlines()[1] == "4,100.75,Bern"


def test_pages_of_rows_are_joined_by_their_column_names():
    first = json.dumps({"columns": ["id", "qty"], "rows": [[1, 10], [2, 20]]})
    second = json.dumps({"columns": ["qty", "id"], "rows": [[30, 3], [40, 4]]})
    assert query_text(f"{first}\n\n{second}", "SELECT sum(qty) s FROM t").splitlines()[1] == "100"


def test_cells_that_have_no_column_name_are_noted():
    rows = json.dumps({"columns": ["id", "qty"], "rows": [[1, 10]] * 30 + [[2, 20, 5]]})
    assert "In 1 row, cells after the last named column" in query_text(rows, "SELECT sum(qty) FROM t")


def test_a_row_of_megabytes_is_read():
    text = "id,note\n" + "1,ok\n" * 20 + f"2,{'x' * 3_000_000}\n"
    assert query_text(text, "SELECT max(length(note)) n FROM t") == "n\n3000000"
