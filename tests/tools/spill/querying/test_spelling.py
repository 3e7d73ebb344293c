import json

import pytest
from support.spills import put, query_text

from ctxledger.tools.spill import query

NESTED = json.dumps([{"a": {"v": v, "note": "1.50"}, "b": {"v": "7.500"}} for v in ("2.5", "3.10")])


@pytest.mark.parametrize("columns", ["t.v, o.v", "t.v AS mine, o.v AS theirs", "max(t.v), max(o.v)"])
def test_joined_columns_of_one_name_keep_their_own_zeros(columns):
    mine, other = put("id,v\n1,3.10\n2,4.25\n"), put("id,v\n1,3.1\n2,4.2\n")
    reply = query(mine, sql=f"SELECT {columns} FROM t JOIN 'spill://{other}' o USING (id) WHERE id = 1")
    assert reply.splitlines()[1] == "3.10,3.1"


def test_fields_of_one_name_keep_their_own_zeros():
    assert query_text(NESTED, "SELECT a.v, b.v FROM t").splitlines()[1:] == ["2.5,7.500", "3.10,7.500"]


def test_a_column_renamed_in_a_subquery_keeps_its_zeros():
    reply = query_text(NESTED, "WITH x AS (SELECT b.v AS w FROM t) SELECT x.w FROM x")
    assert reply.splitlines()[1] == "7.500"


def test_numbers_inside_a_list_come_back_as_written():
    assert query_text(NESTED, "SELECT list(a.v) FROM t").splitlines()[1] == '"[2.5,3.10]"'


def test_numbers_inside_a_struct_come_back_as_written():
    assert query_text(NESTED, "SELECT a FROM t").splitlines()[1] == '"{""v"":2.5,""note"":1.50}"'


@pytest.mark.parametrize("picked", ["lead(ts) OVER (ORDER BY id)", "coalesce(ts, 0)"])
def test_a_value_that_is_only_picked_comes_back_as_written(picked):
    text = "id,ts\n1,1710000001.000100\n2,1710000001.000100\n"
    assert query_text(text, f"SELECT {picked} AS x FROM t ORDER BY id").splitlines()[1] == "1710000001.000100"
