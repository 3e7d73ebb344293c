import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.replies import read_all
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import read
from ctxledger.tools.storage import blocks

CHINESE = "这是一行中文。\n" * 9000


@given(st.lists(st.text("ab \r\0中😀", max_size=400), max_size=12), st.sampled_from(["offset", "char_offset"]))
def test_pages_join_to_the_original(lines, by):
    text = "\n".join(lines)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK", 64)
        assert read_all(read, id=put(text), max_chars=250, **{by: 0}) == text


def test_a_page_is_at_most_8000_bytes():
    assert 7000 < len(read(put(CHINESE)).encode()) <= 8000


def test_a_larger_page_can_be_asked_for():
    assert len(read(put(CHINESE), max_chars=9000).encode()) > 8000


def test_a_negative_offset_counts_from_the_end():
    assert read(f"spill://{put(CHINESE)}", offset=-1) == "[lines 9000-9000 of 9000; end]\n这是一行中文。\n"


def test_an_offset_past_the_end_names_the_length():
    with pytest.raises(LedgerError, match="9,000 lines"):
        read(put(CHINESE), offset=9001)


def test_a_char_offset_of_zero_gives_way_to_a_line_offset():
    assert read(put("a\nb\n"), offset=2, char_offset=0) == "[lines 2-2 of 2; end]\nb\n"
