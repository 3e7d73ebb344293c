"""JSON and Python reprs come back from their repacked form with every value as it was spelled."""

import json
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.unpacking import spelled, unpacked

from ctxledger.tools.spill.repack.data import repack_data

NUMBERS = ["0", "1", "-0", "1.0", "3.10", "1e3", "1E+3", "1710000001.000100", "12345678901234567890123", "NaN"]
KEYS = st.sampled_from(["id", "a rather long name", "a.b", "a", "b", "", "名字", 'q"', "another long field name"])
TEXTS = st.sampled_from(["", " x ", "王芳", "a\nb", 'say "hi"', "\\", "\u200b", "😀", "null", "1.0", "</p>\u2028"])
LEAVES = st.one_of(st.none(), st.booleans(), TEXTS, st.sampled_from(NUMBERS).map("@{}@".format))


@st.composite
def records(draw, values):
    """Lists of records that share some fields, differ in others and now and then lack one."""
    first = draw(st.dictionaries(KEYS, values, min_size=1, max_size=6))

    def varied(record):
        changed = {}
        for key, value in record.items():
            choice = draw(st.integers(0, 30))
            if isinstance(value, dict) and choice:
                changed[key] = varied(value)
            elif choice:
                changed[key] = draw(LEAVES) if choice > 20 else value
        return changed

    return [varied(first) for _ in range(draw(st.integers(2, 7)))]


VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4) | records(inner), max_leaves=12
)  # fmt: skip


def as_json(value, **options):
    return json.dumps(value, **options).replace('"@', "").replace('@"', "")


def orders(count, **fields):
    return [{"order_id": n, "customer": f"buyer {n}", "currency": "EUR", **fields} for n in range(count)]


@settings(max_examples=300)
@given(records(VALUES), st.sampled_from([None, 2, "\t"]), st.booleans())
def test_any_json_unpacks_to_the_values_that_were_sent(value, indent, escapes):
    text = as_json({"pad": "x" * 200, "data": value}, indent=indent, ensure_ascii=escapes)
    repacked = repack_data(text)
    assert repacked.startswith('{"pad":"x')
    assert unpacked(spelled(repacked)) == spelled(text)


@given(records(st.none() | st.booleans() | TEXTS | st.integers() | st.floats(allow_nan=False, allow_infinity=False)))
def test_any_repr_unpacks_to_the_values_that_were_sent(value):
    value = {"pad": "x" * 200, "data": value}
    repacked = repack_data(repr(value))
    assert repacked.startswith('{"pad":"x')
    as_json_words = repacked.replace("None", "null").replace("True", "true").replace("False", "false")
    assert unpacked(spelled(as_json_words)) == spelled(json.dumps(value))


def test_narrow_records_become_rows_under_one_header():
    assert repack_data(json.dumps(orders(6), indent=2)).splitlines()[:3] == [
        '{"$in_every_row":{"currency":"EUR"},"$columns":["order_id","customer"],"$rows":[',
        '[0,"buyer 0"],',
        '[1,"buyer 1"],',
    ]


def test_wide_records_keep_their_keys():
    wide = [{f"field_{k}": n + k for k in range(13)} for n in range(5)]
    assert repack_data(json.dumps(wide, indent=2)) == json.dumps(wide, separators=(",", ":"))


def test_python_values_keep_their_spelling():
    rows = [
        {"price": Decimal(f"{n}.10"), "day": date(2024, 1, n), "pair": (n, "a)"), "none": None} for n in range(1, 9)
    ]
    assert "[Decimal('3.10'),datetime.date(2024, 1, 3),(3, 'a)')]" in repack_data(repr(rows))


def test_the_text_around_the_data_stays():
    before, after = "Only the first page is shown.\n<data>", "</data>\n\n  结果已截断 [1]"
    repacked = repack_data(before + json.dumps(orders(9), indent=2) + after)
    assert unpacked(json.loads(repacked.removeprefix(before).removesuffix(after))) == orders(9)


def test_json_inside_a_string_is_repacked_and_marked():
    repacked = repack_data(json.dumps({"result": json.dumps(orders(9), indent=2)}))
    assert unpacked(json.loads(repacked)) == {"result": {"$json_string": orders(9)}}


def test_nan_inside_a_string_stays_there_so_that_the_json_is_valid():
    value = {"result": json.dumps(orders(9, price=float("nan")), indent=2)}
    assert json.loads(repack_data(json.dumps(value))) == value


def test_a_string_beside_a_file_name_stays_exact():
    file = {"path": "orders.json", "content": json.dumps(orders(9), indent=2)}
    assert json.loads(repack_data(json.dumps(file, indent=2))) == file


def test_chinese_loses_its_escapes_but_what_cannot_be_seen_keeps_them():
    assert '"王\\u200b芳\\u00a0"' in repack_data(json.dumps(orders(9, name="王\u200b芳\xa0")))


def test_json_that_was_cut_off_loses_only_its_indentation():
    cut, note = json.dumps(orders(9), indent=2)[:-44], "\n\n<error>Content truncated.</error>"
    repacked = repack_data(cut + note)
    assert repacked.startswith('[{"order_id":0,"customer":"buyer 0","currency":"EUR"},{')
    assert repacked.endswith(cut[cut.rindex("\n") :] + note)


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, "a": 2, "b": "' + "x" * 200 + '"}',
        json.dumps(orders(9, **{"$rows": 1})),
        json.dumps(orders(9, name="\ud83d")),
        repr(orders(9))[:-3],
        repr([{1: "a" * 200}]),
        "[" * 5000 + "]" * 5000,
        "def f():\n    return " + json.dumps(orders(9)),
        "[\n" + "  80\n  443\n" * 50 + "]\n",
    ],
    ids=[
        "a repeated key",
        "our own key",
        "a lone surrogate",
        "a cut repr",
        "a number as a key",
        "deep",
        "code",
        "no commas",
    ],
)
def test_what_could_lose_a_value_is_left_alone(text):
    assert repack_data(text) == text
