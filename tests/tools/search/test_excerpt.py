from hypothesis import given
from hypothesis import strategies as st

from ctxledger.tools.search.excerpt import excerpt

FILLER = "filler " * 100


def test_a_short_text_is_shown_whole_on_one_line():
    assert excerpt("one\n  two", "zebra", 50) == "one two"


def test_a_text_with_no_match_is_shown_from_its_start():
    assert excerpt(f"First {FILLER}", "zebra", 13) == "First filler…"


def test_the_place_with_most_of_the_querys_words_is_shown():
    assert "launch code 4417" in excerpt(f"code {FILLER} launch code 4417 {FILLER} launch", "launch code", 60)


def test_an_excerpt_starts_at_a_whole_word():
    assert excerpt(f"{FILLER} launch {FILLER}", "launch", 60).startswith("…filler launch")


def test_a_chinese_match_is_shown():
    assert "缓存过期" in excerpt("无关的内容。" * 50 + "缓存过期" + "无关的内容。" * 50, "缓存", 40)


@given(st.text("ab 中\n", max_size=300), st.text("ab 中(", max_size=5), st.integers(1, 80))
def test_an_excerpt_is_never_wider_than_asked(text, query, width):
    assert len(excerpt(text, query, width)) <= width
