"""Records as databases, APIs and converters wrap them."""

import json

import pytest
from support.spills import query_text

from ctxledger.tools.spill import guard

NAMES = ["id", "name", "amount"]
ROWS = [[number, "Ana", number + 0.5] for number in range(1, 11)]
STRINGS = [list(map(str, row)) for row in ROWS]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
COLUMNS = [{"name": name} for name in NAMES]
COUNT_AND_SUM = "SELECT count(*), sum(amount) FROM t"

REPLIES = {
    "Athena": {
        "Rows": [{"Data": [{"VarCharValue": cell} for cell in row]} for row in [NAMES, *STRINGS]],
        "ResultSetMetadata": {"ColumnInfo": [{"Name": name} for name in NAMES]},
    },
    "BigQuery": {"schema": {"fields": COLUMNS}, "rows": [{"f": [{"v": cell} for cell in row]} for row in STRINGS]},
    "Databricks": {"manifest": {"schema": {"columns": COLUMNS}}, "result": {"data_array": STRINGS}},
    "Snowflake": {"resultSetMetaData": {"rowType": COLUMNS}, "data": STRINGS},
    "Kusto": {"Tables": [{"Columns": [{"ColumnName": name} for name in NAMES], "Rows": ROWS}]},
    "pages that name their source": [{"db": "shop", "rows": rows} for rows in (RECORDS[:5], RECORDS[5:])],
    "JSON encoded twice": json.dumps(RECORDS),
    "each record encoded twice": {"result": [json.dumps(record) for record in RECORDS]},
}


def answer(text, sql=COUNT_AND_SUM):
    return query_text(text, sql).split("\n")[1]


@pytest.mark.parametrize("server", REPLIES)
def test_the_rows_of_a_reply_have_named_columns(server):
    assert answer(json.dumps(REPLIES[server])) == "10,60"


def test_names_are_not_given_to_distant_rows_of_another_width():
    reply = {"columns": NAMES, "chart": {"points": [[number, 2] for number in range(10)]}}
    assert answer(json.dumps(reply), "SELECT sum(c2) FROM t") == "20"


@pytest.mark.parametrize("parts", [1, 2])
def test_many_items_that_each_hold_a_short_list_are_the_rows(parts):
    text = json.dumps([{"cost": {"parts": [record] * parts}} for record in RECORDS])
    assert answer(text, "SELECT count(*), sum(cost.parts[1].id) FROM t") == "10,55"


@pytest.mark.parametrize(
    "row",
    [
        "RealDictRow([('id', 1), ('tags', ['a', 'b']), ('amount', Decimal('6'))])",
        "{'at': Timestamp('2024-01-02 00:00:00+0000', tz='UTC'), 'amount': np.int64(6)}",
    ],
)
def test_reprs_of_drivers_and_data_frames_are_records(row):
    assert answer("[" + ", ".join([row] * 10) + "]") == "10,60"


@pytest.mark.parametrize(
    "line",
    [
        "Results limited to 10. Refine your query.",
        "Displaying 1 to 10 of 340",
        "Found 5230 issues",
        "The query resulted in 5230 documents.",
        "Use offset=10 to continue.",
        "Max rows reached.",
        "结果过多，仅保留10条",
        "剩余 5220 条未展示",
    ],
)
def test_a_line_that_says_there_is_more_is_repeated(line):
    assert f'Its source says "{line}"' in query_text(f"{json.dumps(RECORDS)}\n{line}", COUNT_AND_SUM)


@pytest.mark.parametrize(
    "beside",
    [
        {"LastEvaluatedKey": {"id": {"N": "10"}}},
        {"offset": "itr/rec"},
        {"limited": True},
        {"paging": {"next": {"after": "10"}}},
        {"nextPageToken": "Ab3" * 3000},
        {"errors": [{"message": "A shard failed. " * 40}]},
        {"hint": "The result was truncated. " + "Please narrow it. " * 40},
    ],
    ids=lambda beside: next(iter(beside)),
)
def test_a_value_that_says_there_is_more_is_repeated(beside):
    assert "may be partial" in query_text(json.dumps({"Items": RECORDS * 50} | beside), COUNT_AND_SUM)


@pytest.mark.parametrize("line", ["Found 10 issues", "10 of 10", "Sales in Q3 of 2024"])
def test_a_line_that_agrees_with_the_rows_is_no_warning(line):
    assert "partial" not in query_text(f"{json.dumps(RECORDS)}\n{line}", COUNT_AND_SUM)


def test_an_amount_with_a_unit_says_that_it_sorts_as_text():
    text = json.dumps([{"amount": f"{number} USD"} for number in range(20)])
    assert "sorts as text" in query_text(text, "SELECT max(amount) FROM t")


def test_the_notice_types_strings_as_sql_does():
    record = {"qty": "7", "price": "$1.50", "zip": "01234", "version": "3.10", "cost": {"net": "2.5", "gross": "$3"}}
    assert "{qty:bigint,price:decimal,zip,version,cost:{net:decimal,gross}}" in guard(json.dumps([record] * 2000))


def test_broken_yaml_is_reported_and_prints_nothing_on_stdout(capfd):
    text = "".join(f"- id: {number}\n  name: Ana\n" for number in range(3000)) + "- id: [1\n  name: }: x\n"
    assert "cut off or broken" in guard(text)
    assert not capfd.readouterr().out


@pytest.mark.parametrize("fault", [("- id: 1\n", "- id:\xa0 1\n"), ("  name", "\tname")])
def test_a_yaml_record_too_broken_to_read_is_reported(fault):
    text = "".join(f"- id: {number}\n  name: Ana\n  amount: 6\n" for number in range(1, 11))
    assert "Text outside the table is not in it" in query_text(text.replace(*fault, 1), COUNT_AND_SUM)


def test_names_make_no_table_of_a_distant_empty_list():
    reply = {"columns": NAMES, "rows": ROWS * 500, "status": {"notices": []}}
    assert "JSON, 5,000 rows at $.rows" in guard(json.dumps(reply))


@pytest.mark.parametrize("value", [RECORDS * 500, {"text": "Plain words. " * 9000}], ids=["records", "text"])
def test_json_that_was_encoded_twice_has_a_notice(value):
    assert "Next: spill_query" in guard(json.dumps(json.dumps(value)))
