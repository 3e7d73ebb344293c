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
