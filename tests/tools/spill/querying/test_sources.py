import pytest
from support.spills import PRICES, query_text

from ctxledger.policies.errors import LedgerError

SHEETS = """## Sales
| city | amount |
| --- | --- |
| Oslo | 10 |
| Rome | 20 |
| Lima | 30 |
| Total | 60 |

## Staff
| name | city |
| --- | --- |
| Ann | Oslo |
| Bob | Rome |
"""


def test_t_is_the_largest_table_and_the_reply_names_the_others():
    reply = query_text(SHEETS, "SELECT sum(amount) s FROM t")
    assert reply.startswith("s\n60\nNote: t is t1 (Sales), not t2 (Staff)")


def test_a_table_can_be_named_by_its_title():
    assert query_text(SHEETS, "SELECT count(*) n FROM staff").startswith("n\n2")
    graph = '{"entities": [{"a": 1}, {"a": 2}, {"a": 3}], "关系": [{"b": 1}, {"b": 2}]}'
    assert query_text(graph, "SELECT sum(b) s FROM 关系").startswith("s\n3")


def test_a_value_that_was_copied_with_its_markdown_escape_gets_a_note():
    sheets = SHEETS.replace("Rome", r"p\_7")
    assert "write a_b" in query_text(sheets, r"SELECT * FROM t WHERE city = 'p\_7'")


def test_numbered_tables_can_be_joined():
    assert query_text(SHEETS, "SELECT sum(amount) s FROM t1 JOIN T2 USING (city)").startswith("s\n30\n")


def test_a_reply_has_the_notes_of_the_tables_that_it_used():
    assert "total is not counted" in query_text(SHEETS, "SELECT count(*) FROM t1")


def test_a_reply_has_no_notes_of_other_tables():
    assert query_text(SHEETS, "SELECT count(*) FROM t2") == "count\n2"


def test_a_subquery_may_take_the_name_of_a_table():
    assert query_text(SHEETS, "WITH t1 AS (FROM t2), t2 AS (FROM t1) SELECT count(*) FROM t2") == "count\n2"


@pytest.mark.parametrize("sql", ["SELECT * FROM t3", "SELECT * FROM people", "SELECT name FROM t1"])
def test_an_error_lists_the_tables_and_their_columns(sql):
    with pytest.raises(LedgerError, match=r"t2 \(Staff\): name, city; lines: line, text"):
        query_text(SHEETS, sql)


def test_lines_keep_indentation_and_blanks_and_lose_colour_codes():
    reply = query_text("def top():\r\n\n    \x1b[31mnull\x1b[0m\n007\n", "FROM lines")
    assert reply == 'line,text\n1,def top():\n2,""\n3,"    null"\n4,007'


def test_a_table_has_lines_too():
    assert query_text(PRICES, "SELECT line FROM lines WHERE text LIKE '%米%'") == "line\n3"


def test_an_empty_spill_has_no_lines():
    assert query_text("", "SELECT count(*) FROM lines") == "count\n0"


def test_show_tables_names_t():
    assert query_text(PRICES, "SHOW TABLES") == "name\nt"
