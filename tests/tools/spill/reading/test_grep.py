import json

import pytest
from support.replies import numbered, printed_call
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import read
from ctxledger.tools.storage import blocks

CRLF_LINES = numbered(40_000).replace("\n", "\r\n")
BEFORE_NEEDLE = "中" * (blocks.BLOCK // 3 - 1)  # so that the needle lies across two blocks
HUGE_LINE = BEFORE_NEEDLE + "needle" + "a" * 400_000


def test_a_match_is_shown_in_its_context():
    assert read(put(CRLF_LINES), grep="r 39999 .*list$", context=1).splitlines() == [
        "[1 match in 1 line; all shown]",
        "39998-entry number 39998 of the list",
        "39999:entry number 39999 of the list",
        "40000-entry number 40000 of the list",
    ]


def test_a_match_in_the_context_of_another_is_shown_once_as_a_match():
    assert read(put("a\nhit\nhit\nb\n"), grep="hit").splitlines()[1:] == ["1-a", "2:hit", "3:hit", "4-b"]


def test_all_matches_are_counted_though_few_are_shown():
    assert read(put(CRLF_LINES), grep="00 of").startswith("[400 matches")


def test_the_next_call_goes_on_from_the_first_match_not_shown():
    first = read(put(CRLF_LINES), grep="00 of")
    assert "\n2100:" in read(**printed_call(first, "spill_read"))


def test_a_pattern_that_re2_lacks_is_refused():
    with pytest.raises(LedgerError, match="RE2"):
        read(put("ab"), grep="(?<=a)b")


def test_a_match_in_a_huge_line_is_shown_in_a_window_even_across_blocks():
    reply = read(put(HUGE_LINE), grep="needle")
    assert reply.startswith("[1 match")
    assert f"char {len(BEFORE_NEEDLE)}:" in reply
    assert len(reply) < 600


def test_the_start_of_a_block_is_not_the_start_of_a_line():
    assert read(put(HUGE_LINE), grep="^a").startswith("[0 matches")


def test_a_pattern_that_would_backtrack_forever_finishes():
    assert read(put(HUGE_LINE), grep="(a+)+b").startswith("[0 matches")


def test_chinese_is_found_in_escaped_json():
    id = put("\n".join(json.dumps({"error": text}) for text in ("正常", "磁盘已满")))
    assert read(id, grep="磁盘", offset=-1).startswith("[1 match")


def red(text):
    return f"\x1b[1;31m{text}\x1b[0m"


def test_colour_codes_neither_hide_a_match_nor_are_shown():
    lines = [f"{red('INFO')} ok"] * 30_000 + [f"{red('ERROR')} disk {red('full')}", red("done")]
    assert read(put("\n".join(lines)), grep="^ERROR disk full$", context=1).splitlines()[1:] == [
        "30000-INFO ok",
        "30001:ERROR disk full",
        "30002-done",
    ]


def test_a_line_that_is_long_only_for_its_colours_is_shown_whole():
    assert read(put(red("ab") * 100 + "c"), grep="bc").splitlines()[1] == "1:" + "ab" * 100 + "c"


def test_a_match_in_a_long_coloured_line_gives_its_place_in_the_stored_text():
    text = red("字") * 50_000 + red("nee") + "dle" + red("字") * 1000
    place, window = text.index("nee"), "字" * 40
    assert read(put(text), grep="needle", context=1).splitlines()[1].startswith(f"1 char {place}:…{window}needle字")


def test_the_next_call_goes_on_in_a_long_coloured_line():
    text = "".join(red("hit") + f"{n} " + red("-") * 300 for n in range(3))
    reply = read(**printed_call(read(put(text), grep=r"hit\d", limit=2), "spill_read"))
    assert reply.startswith("[1 match")
    assert "hit2" in reply


def test_a_grep_that_finds_nothing_repeats_that_the_data_is_partial():
    id = put(json.dumps({"truncated": True, "rows": [{"id": n, "name": "tea"} for n in range(50)]}))
    assert "truncated: true" in read(id, grep="coffee")


def test_a_grep_that_finds_nothing_in_complete_data_adds_no_note():
    assert "Note" not in read(put(numbered(50)), grep="coffee")
