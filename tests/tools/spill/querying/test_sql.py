import json

import pytest
from support.replies import pointer
from support.spills import PRICES, put, query_text

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import query

# Each is so large that only the columns that a query names are loaded.
TWO_ZONES = "here,there\n" + "2024-03-01T01:00:00+08:00,2024-03-01T01:00:00Z\n" * 9000
LATE_KEY = json.dumps([{"id": 1}] * 30_000 + [{"id": 2, "ID": "x"}])
WORDS = "n,word\n" + "1,some words\n" * 30_000


def reply_or_error(id, sql):
    try:
        return query(id, sql=sql)
    except LedgerError as error:
        return str(error)


@pytest.mark.parametrize(
    ("text", "sql", "other"),
    [
        (TWO_ZONES, "SELECT max(here::DATE) FROM t", "SELECT max(there) FROM t"),
        (TWO_ZONES, "SELECT max(here::DATE) FROM t", "SELECT * FROM t LIMIT 1"),
        (LATE_KEY, "SELECT max(id) FROM t", "SELECT * FROM t LIMIT 1"),
        (WORDS, "SELECT word::INT FROM t", "SELECT max(n) FROM t"),
    ],
    ids=["another time zone", "all time zones", "a late key", "the columns in an error"],
)
def test_a_reply_does_not_depend_on_earlier_queries(text, sql, other):
    id = put(text)
    first = reply_or_error(id, sql)
    query(id, sql=other)
    assert reply_or_error(id, sql) == first


def test_a_wrong_column_is_answered_with_the_real_ones():
    with pytest.raises(LedgerError, match="name VARCHAR; size BIGINT"):
        query_text('{"items": [{"name": "a", "size": 9}, {"name": "b", "size": 2}]}', "SELECT nmae FROM t")


def test_a_large_result_becomes_a_spill_that_can_be_queried():
    notice = query_text(PRICES, "SELECT range AS n, item FROM t, range(5000)")
    assert query(pointer(notice), sql="SELECT count(*) FROM t") == "count\n15000"


def test_a_word_boundary_beside_another_script_is_refused_with_a_pattern_that_works():
    text = "un café noir\nles cafés\n"
    with pytest.raises(LedgerError, match="only ASCII") as refusal:
        query_text(text, r"SELECT line FROM lines WHERE regexp_matches(text, '\bcafé\b')")
    advised = str(refusal.value).partition("Write ")[2].split()[0].replace("word", "café")
    assert query_text(text, f"SELECT line FROM lines WHERE regexp_matches(text, '{advised}')") == "line\n1"


@pytest.mark.parametrize(("text", "has_note"), [("José left\n", True), ("Joe left\n", False)])
def test_a_pattern_of_words_gets_a_note_only_on_text_outside_ascii(text, has_note):
    assert ("only ASCII" in query_text(text, r"SELECT regexp_extract(text, '\w+') FROM lines")) is has_note


def test_the_note_on_mixed_offsets_gives_the_days_as_written():
    text = "at,n\n2023-04-01T00:26:40+08:00,1\n2023-04-01T09:00:00Z,2\n"
    advice = query_text(text, 'SELECT max("at") FROM t').partition("For days at +08:00, use ")[2].removesuffix(".")
    assert query_text(text, f'SELECT ({advice})::DATE AS day FROM (SELECT "at" AS x FROM t WHERE n = 1)').startswith(
        "day\n2023-04-01"
    )


@pytest.mark.parametrize("condition", [r"regexp_matches(text, '码\b404\b')", r"text ~ '.*404 .*' OR text = 'C:\é\bin'"])
def test_a_boundary_before_ascii_or_outside_a_pattern_is_not_refused(condition):
    assert query_text("状态码404 x\n状态码4041 y\n", f"SELECT line FROM lines WHERE {condition}").splitlines()[:2] == [
        "line",
        "1",
    ]


def test_a_time_with_an_impossible_offset_is_text():
    assert query_text("id,t\n1,2024-01-02T10:00+02:80\n", "SELECT t.t AS v FROM t") == "v\n2024-01-02T10:00+02:80"
