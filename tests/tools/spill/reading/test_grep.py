import json
import random
import re

import pytest
from support.replies import numbered, printed_call
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import read
from ctxledger.tools.spill.reading import grep, visible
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


@pytest.mark.parametrize("most_in_memory", [0, 10**9], ids=["mapped", "in memory"])
@pytest.mark.parametrize(("pattern", "matches"), [("BEGINy+$", 0), (r"y\b", 0), ("BEGIN.*END", 1), ("^x.*z$", 1)])
def test_a_huge_line_is_matched_as_a_whole(pattern, matches, most_in_memory, monkeypatch):
    monkeypatch.setattr(visible, "_MOST_IN_MEMORY", most_in_memory)
    id = put("x" * 250_000 + "BEGIN" + "y" * 600_000 + "END" + "z" * 300_000)
    assert read(id, grep=pattern).startswith(f"[{matches} match")


@pytest.mark.parametrize("seed", range(12))
def test_counts_are_those_of_matching_each_line_alone_wherever_blocks_end(seed, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 16)
    choose = random.Random(seed)
    pieces = choose.choices(["a", "b", " ", "中", "\x1b[1;31m", "\n"], [9, 4, 3, 3, 2, 1], k=300)
    id = put("".join(pieces))
    lines = "".join(piece for piece in pieces if piece[0] != "\x1b").splitlines()
    for pattern in ["^a", "a$", "^$", "^", "$", r"\ba+\b", r"a\B", "b.*b", "中 ?a", "^[^中]+$"]:
        count = sum(len(re.findall(pattern, line, re.ASCII)) for line in lines)
        assert read(id, grep=pattern, limit=1).startswith(f"[{count} match"), pattern


def test_an_empty_match_is_not_found_inside_a_character():
    assert read(put("中文"), grep="x*").startswith("[3 matches")


def test_context_gives_way_to_the_hit():
    filler = ("x" * 300 + "\n") * 60
    assert "\n61:needle\n" in read(put(f"{filler}needle\n{filler}"), grep="needle", context=50)


def test_wide_context_shows_the_hits_that_fit_and_goes_on_from_the_next():
    reply = read(put(CRLF_LINES), grep="00 of", context=50, limit=200)
    last_hit = int(re.findall(r"^(\d+):", reply, re.M)[-1])
    assert printed_call(reply, "spill_read")["offset"] == last_hit + 100


def test_hits_past_the_last_that_is_counted_can_be_reached():
    reply = read(put(("a" * 400 + "\n") * 52), grep="a", limit=100, max_chars=40_000)
    assert reply.startswith("[at least 20,000 matches in 50 lines")
    assert read(**printed_call(reply, "spill_read")).startswith("[800 matches in 2 lines")


def test_counting_that_takes_too_long_stops_with_the_call_that_goes_on(monkeypatch):
    monkeypatch.setattr(grep, "_MOST_SECONDS", -1)
    reply = read(put("a" * 1000), grep="a(.*b)?")
    assert reply.startswith("[at least 1 match")
    assert printed_call(reply, "spill_read")["char_offset"] == 1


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


@pytest.mark.parametrize("where", [{"offset": 2}, {"offset": 99}, {"char_offset": 3}])
def test_finding_nothing_after_an_offset_does_not_speak_for_the_whole_spill(where):
    reply = read(put("needle\nhay\nhay\n"), grep="needle", **where)
    assert reply.startswith("[0 matches from the offset on; leave it out to search all 3 lines.")
