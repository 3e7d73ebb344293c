import sqlite3
from contextlib import closing

import pytest
from support.commands import posix_only
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import read


def test_the_least_recently_read_spill_is_pruned_first(policy):
    policy("spill: {max_store: 25KB}")
    first, second = put("a" * 10_000), put("b" * 10_000)
    read(first)
    put("c" * 10_000)
    assert "aaa" in read(first)
    with pytest.raises(LedgerError, match=r"expired.*server/tool.*safe to repeat"):
        read(second)


@pytest.fixture
def expired(home):
    """The id of the text "old", which was last used eight days before another spill was made."""
    id = put("old")
    with closing(sqlite3.connect(home / "spills/index.db")) as db, db:
        db.execute("UPDATE spills SET used = used - 8 * 86400")
    put("new")
    return id


def test_an_old_spill_is_deleted(home, expired):
    assert not (home / f"spills/{expired}.txt").exists()


def test_an_expired_spill_comes_back_under_the_same_pointer(expired):
    assert put("old") == expired
    assert read(expired).endswith("\nold")


@posix_only
def test_the_store_is_private(home):
    put("secret")
    assert [path for path in [home, *home.rglob("*")] if path.stat().st_mode & 0o077] == []


@posix_only
def test_a_spill_is_read_only(home):
    assert (home / f"spills/{put('secret')}.txt").stat().st_mode & 0o777 == 0o400
