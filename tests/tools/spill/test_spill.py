import sqlite3
import subprocess
from contextlib import closing
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import CTXLEDGER, cli, posix_only
from support.replies import numbered, pointer, printed_call, read_all

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import guard
from ctxledger.tools.spill.spiller import Spiller, chunks_of
from ctxledger.tools.spill.tools import SPILL_READ
from ctxledger.tools.storage import blocks
from ctxledger.tools.text.unicode import encode


def put(text):
    with Spiller(Caller(), "server/tool").put(chunks_of(text)()) as spill:
        return spill.id


def read(**arguments):
    return SPILL_READ(arguments, Caller())


def test_guard_passes_small_text_and_gives_a_short_notice_for_large():
    assert guard("small") == "small"
    notice = guard(numbered(19_000))
    assert "577,894 chars, 19,000 lines" in notice and "only a sample" in notice and len(notice) <= 3000
    assert "\nentry number 1 of" in notice and "\nentry number 19000 of the list\n" in notice
    assert read(**printed_call(notice, "spill_read")).startswith("[lines 1-")
    assert "char_offset" in printed_call(guard("word " * 50_000), "spill_read")


@given(st.text("ab\r\n\0中😀\ud800", max_size=600), st.lists(st.integers(0, 2000)))
def test_any_text_in_any_chunking_comes_back_exactly(text, cuts):
    data, cuts = encode(text), [0, *sorted(cuts), None]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK", 32)
        with Spiller(Caller(), "a/b").put(data[a:b] for a, b in pairwise(cuts)) as spill:
            assert (spill.id, spill.chars, spill.read(0, spill.size)) == (put(text), len(text), data)
            assert all(spill.char_byte(n) == len(encode(text[:n])) for n in range(0, len(text), 7))


@given(st.lists(st.text("ab \r\0中😀", max_size=400), max_size=12), st.sampled_from(["offset", "char_offset"]))
def test_pages_join_to_the_original(lines, by):
    text = "\n".join(lines)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK", 64)
        assert read_all(read, id=put(text), max_chars=250, **{by: 0}) == text


def test_a_page_is_at_most_8000_bytes_unless_more_is_asked_for():
    id = put("这是一行中文。\n" * 9000)
    assert 7000 < len(read(id=id).encode()) <= 8000 < len(read(id=id, max_chars=9000).encode())
    assert read(id=f"spill://{id}", offset=-1) == "[lines 9000-9000 of 9000; end]\n这是一行中文。\n"
    with pytest.raises(LedgerError, match="9,000 lines"):
        read(id=id, offset=9001)


def test_grep_gives_counts_context_and_a_way_on():
    id = put(numbered(40_000).replace("\n", "\r\n"))
    assert read(id=id, grep="r 39999 .*list$", context=1).splitlines() == [
        "[1 match in 1 line; all shown]",
        "39998-entry number 39998 of the list",
        "39999:entry number 39999 of the list",
        "40000-entry number 40000 of the list",
    ]
    first = read(id=id, grep="00 of")
    assert first.startswith("[400 matches") and "\n2100:" in read(**printed_call(first, "spill_read"))
    with pytest.raises(LedgerError, match="RE2"):
        read(id=id, grep="(?<=a)b")


def test_grep_in_a_huge_line_shows_a_window_even_across_blocks():
    before = "中" * (blocks.BLOCK // 3 - 1)
    id = put(before + "needle" + "a" * 400_000)
    reply = read(id=id, grep="needle")
    assert reply.startswith("[1 match") and f"char {len(before)}:" in reply and len(reply) < 600
    assert read(id=id, grep="^a|(a+)+b").startswith("[0 matches")


def test_the_least_recently_read_spill_is_pruned_first(policy):
    policy("spill: {max_store: 25KB}")
    first, second = put("a" * 10_000), put("b" * 10_000)
    read(id=first)
    put("c" * 10_000)
    assert "aaa" in read(id=first)
    with pytest.raises(LedgerError, match=r"expired.*server/tool.*safe to repeat"):
        read(id=second)


def test_old_spills_expire_and_come_back_under_the_same_pointer(home):
    id = put("old")
    with closing(sqlite3.connect(home / "spills/index.db")) as db, db:
        db.execute("UPDATE spills SET used = used - 8 * 86400")
    put("new")
    assert not (home / f"spills/{id}.txt").exists()
    assert put("old") == id and read(id=id).endswith("\nold")


@posix_only
def test_the_store_is_private(home):
    id = put("secret")
    assert all(path.stat().st_mode & 0o077 == 0 for path in [home, *home.rglob("*")])
    assert (home / f"spills/{id}.txt").stat().st_mode & 0o777 == 0o400


def test_the_cli_spills_reads_and_purges(tmp_path, home):
    data = b"caf\xe9\r\n\xff\xfe\n"
    (tmp_path / "in").write_bytes(data)
    id = pointer(cli("spill", tmp_path / "in"))
    assert subprocess.check_output([*CTXLEDGER, "read", id, "--raw"]) == data
    assert "1:caf" in cli("read", id, "--grep", "caf") and id in cli("read")
    assert "1 spill" in cli("purge", "--all") and not list(home.rglob("*.txt"))
    assert "expired" in cli("read", id, status=1) and "not a pointer" in cli("read", "../x", status=1)
