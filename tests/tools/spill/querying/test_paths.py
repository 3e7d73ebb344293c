import json

import pytest
from support.spills import query_text

from ctxledger.policies.errors import LedgerError

ITEMS = json.dumps({"items": [{"name": "a", "size": 9}, {"name": "b", "size": 2}, {"name": "c", "size": 7}]})


def test_a_path_gives_one_value_a_line():
    assert query_text(ITEMS, path="$.items[?@.size > 5].name") == '"a"\n"c"'


@pytest.mark.parametrize("condition", ["@.qty > 5", "0 != @.qty", "@.qty && @.qty <= 7.5"])
def test_a_number_is_not_compared_with_one_in_a_string(condition):
    with pytest.raises(LedgerError, match='strings such as "7"'):
        query_text('[{"qty": 9}, {"qty": "7"}]', path=f"$[?{condition}]")


def test_a_path_selects_the_rows_for_sql():
    assert query_text(ITEMS, "SELECT sum(size) s FROM t", "$.items[?@.size > 5]") == "s\n16"


def test_selected_scalars_are_in_the_column_value():
    assert query_text(ITEMS, "SELECT sum(value) s FROM t", "$..size") == "s\n18"


def test_a_path_reaches_every_page_of_json():
    assert query_text('[{"a": 1}]\n[{"a": 2}]\n', "SELECT sum(a) s FROM t", "$[*][*]") == "s\n3"


def test_a_big_integer_is_not_rounded():
    assert query_text('[{"n": 123456789012345678901234567}]', path="$[0].n") == "123456789012345678901234567"


def test_a_whole_number_with_an_exponent_is_compared_exactly():
    assert query_text(f'[{{"n": {10**30}, "id": 1}}, {{"n": 2, "id": 2}}]', path="$[?@.n == 1e30].id") == "1"


def test_a_number_beyond_every_float_is_refused():
    with pytest.raises(LedgerError, match="a number is too large"):
        query_text(ITEMS, path="$.items[?@.size < 2e320]")


def test_a_wrong_key_is_answered_with_the_real_ones():
    with pytest.raises(LedgerError, match="keys name, size"):
        query_text(ITEMS, path="$.items[*].nmae")


@pytest.mark.parametrize("path", ["$.items", "items[*]", "$['items']", "$..items"])
def test_a_path_to_an_array_gives_its_items_as_rows(path):
    assert query_text(ITEMS, "SELECT sum(size) s FROM t", path) == "s\n18"


@pytest.mark.parametrize("sql", ["", "SELECT sum(size) FROM t"])
def test_a_reply_to_a_path_says_that_the_data_is_partial(sql):
    assert "truncated: true" in query_text(ITEMS[:-1] + ', "truncated": true}', sql, "$.items[*]")


def test_a_path_to_a_string_makes_its_text_the_spill():
    text = json.dumps({"result": "id,v\n1,2\n3,4\n", "has_more": True})
    reply = query_text(text, "SELECT sum(v) s FROM t", "$.result")
    assert reply == "s\n6\nNote: The data may be partial. Its source says has_more: true"
