from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.spills import put

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill.spiller import Spiller
from ctxledger.tools.storage import blocks
from ctxledger.tools.text.unicode import encode

TEXTS = st.text("ab\r\n\0中😀\ud800", max_size=600)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 32)


@given(TEXTS, st.lists(st.integers(0, 2000)))
def test_any_text_in_any_chunking_comes_back_exactly_under_one_id(text, cuts):
    data = encode(text)
    chunks = (data[start:end] for start, end in pairwise([0, *sorted(cuts), None]))
    with Spiller(Caller(), "a/b").put(chunks) as spill:
        assert (spill.id, spill.chars, spill.read(0, spill.size)) == (put(text), len(text), data)


@given(TEXTS)
def test_each_character_is_found_at_its_byte(text):
    with Caller().open(put(text)) as spill:
        assert [spill.char_byte(n) for n in range(len(text))] == [len(encode(text[:n])) for n in range(len(text))]
