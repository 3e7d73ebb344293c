import pytest
from support.spills import query_text

LONG = "1234.123456789012345678"
MIXED = f'[{{"a":[{LONG},"x",{{"k":{LONG}}}],"o":{{"m":{LONG},"p":1.50}},"s":{{"n":{LONG}}}}},{{"o":{{"m":"x"}}}}]'


@pytest.mark.parametrize(
    "expression",
    [
        *("a[1]", "a[3].k", "a[3]->>'k'", "a->>0", "unnest(a)"),
        *("o.m", "t.o.m", "o['m']", "o->'m'", "o->>'m'", "json_extract_string(o, '$.m')", "(o->>['m', 'p'])[1]"),
        *("s->>'n'", "(o->'m')::DECIMAL(38, 18)", "(SELECT value FROM json_each(o) WHERE key = 'm')"),
    ],
)
def test_a_long_fraction_comes_out_of_json_with_every_digit(expression):
    reply = query_text(MIXED, f"SELECT {expression} FROM t WHERE a IS NOT NULL")
    assert reply.splitlines()[1] == LONG
    assert "may round" not in reply


def test_a_mixed_array_is_shown_as_it_was_written():
    assert query_text(f'[{{"a":[{LONG},"x",null]}}]', "SELECT a FROM t") == f'a\n"[{LONG},""x"",null]"'


def test_json_in_a_line_of_text_keeps_every_digit():
    assert query_text(f'paid {{"m":{LONG}}}\n', "SELECT text[6:]->>'m' AS m FROM lines").splitlines()[1] == LONG


def test_column_names_and_short_numbers_are_as_they_would_be_without_it():
    assert query_text(MIXED, "SELECT o.p, o->>'p' FROM t LIMIT 1").splitlines()[:2] == ["p,(o ->> 'p')", "1.5,1.5"]


def test_a_field_of_several_kinds_keeps_every_digit_and_a_note_gives_its_type():
    _, first, _, note = query_text(MIXED, "SELECT o FROM t").splitlines()
    assert LONG in first
    assert "o is JSON" in note


@pytest.mark.parametrize("expression", ["json_merge_patch(o, '{}')", "o.m.upper()", "t", "(o->'l')::JSON[]"])
def test_any_other_way_of_reading_it_gets_a_note(expression):
    assert "may round" in query_text(MIXED, f"SELECT {expression} FROM t")


def test_numbers_that_a_float_holds_get_no_note():
    assert "Note" not in query_text(MIXED.replace(LONG, "0.30000000000000004"), "SELECT json_pretty(o) FROM t")
