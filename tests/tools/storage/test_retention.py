import errno
import os
import time

import pytest
from support.commands import cli
from support.replies import numbered, pointer
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import SpillPolicy
from ctxledger.policies.units import DAY, Duration, Size
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.ledger import day_of
from ctxledger.tools.spill import guard, read
from ctxledger.tools.storage.clock import Clock
from ctxledger.tools.storage.ledger import Total
from ctxledger.tools.storage.ledgers import ledger_at
from ctxledger.tools.storage.local.spills import LocalSpills
from ctxledger.tools.storage.records import CallRecord, Origin

ORIGIN = Origin("host", "project", "upstream", "server/tool")
DEFAULT = SpillPolicy()
LONG = SpillPolicy(keep_for=Duration(60 * DAY))
SMALL = SpillPolicy(max_store=Size(25_000))


@pytest.fixture
def store(home):
    store = LocalSpills(home / "spills")
    yield store
    store.close()


def make(store, text, policy=DEFAULT):
    with store.put([text.encode()], ORIGIN, policy) as spill:
        return spill.id


def kept(store):
    return {file.stem for file in store.root.glob("*.txt")}


def lose_index(store):
    store.close()
    (store.root / "index.db").unlink()


class TestAge:
    def test_an_old_spill_is_deleted_at_the_next_spill(self, store, move_clock):
        make(store, "old")
        move_clock(8)
        new = make(store, "new")
        assert {file.name for file in store.root.glob("????????????.*")} == {f"{new}.txt", f"{new}.label"}

    def test_an_expired_pointer_names_its_tool(self, move_clock):
        id = put("old")
        move_clock(8)
        with pytest.raises(LedgerError, match=r"expired.*server/tool.*safe to repeat"):
            read(id)

    def test_an_expired_spill_comes_back_under_the_same_pointer(self, move_clock):
        id = put("old")
        move_clock(8)
        put("new")
        assert put("old") == id
        assert read(id).endswith("\nold")

    def test_a_shorter_policy_reads_and_lists_what_its_maker_keeps(self, store, move_clock):
        id = make(store, "long", LONG)
        move_clock(10)
        store.prune(DEFAULT)
        assert [spill.id for spill in store.recent("host", "project", DEFAULT, 5)] == [id]
        with store.open(id, DEFAULT) as spill:
            assert spill.read(0, 9) == b"long"

    def test_the_same_content_under_a_shorter_policy_keeps_the_longer_time(self, store, move_clock):
        id = make(store, "long", LONG)
        make(store, "long")
        move_clock(10)
        store.prune(DEFAULT)
        assert kept(store) == {id}

    def test_a_longer_time_applies_to_spills_that_are_there_already(self, store, move_clock):
        id = make(store, "short")
        move_clock(10)
        store.prune(LONG)
        assert kept(store) == {id}

    def test_a_token_that_is_gone_has_its_spills_pruned(self, store, home, move_clock):
        revoked = LocalSpills(home / "tokens/ann/spills")
        make(revoked, "old")
        move_clock(8)
        make(store, "new")
        assert kept(revoked) == set()


class TestTheCap:
    def test_the_least_recently_read_spill_goes_first(self, store, move_clock):
        first, _ = make(store, "a" * 10_000, SMALL), make(store, "b" * 10_000, SMALL)
        move_clock(1)
        store.open(first, SMALL).close()
        move_clock(1)
        third = make(store, "c" * 10_000, SMALL)
        assert kept(store) == {first, third}

    def test_spills_in_use_stay_though_they_pass_it(self, store, move_clock):
        ids = {make(store, letter * 30_000, SMALL) for letter in "abc"}
        move_clock(0.2)
        store.prune(SMALL)
        assert kept(store) == ids

    def test_spills_under_a_larger_cap_are_neither_evicted_nor_counted(self, store, move_clock):
        ids = {make(store, "a" * 30_000), make(store, "b" * 10_000, SMALL)}
        move_clock(1)
        store.prune(SMALL)
        assert kept(store) == ids

    def test_a_full_disk_is_cleared_of_what_is_due_and_the_result_is_stored(self, home, move_clock, monkeypatch):
        old = home / f"spills/{put('old')}.txt"
        move_clock(8)

        def open_on_a_full_disk(path, flags):
            if old.exists():
                raise OSError(errno.ENOSPC, "No space left on device")
            return os.open(path, flags, 0o600)

        monkeypatch.setattr("ctxledger.tools.storage.drafts.private_opener", open_on_a_full_disk)
        assert "entry number 1 " in read(pointer(guard(numbered(4000))))


@pytest.mark.parametrize("error", [3650, 10, -10, -3650])
class TestAWrongClock:
    def test_erases_no_spill_and_keeps_none_for_ever(self, store, set_clock, move_clock, error):
        ids = {make(store, "before")}
        for turn in range(3):
            set_clock(error)
            ids.add(make(store, f"while wrong {turn}"))
            set_clock(-error)
            ids.add(make(store, f"right again {turn}"))
        assert kept(store) == ids
        move_clock(8)
        store.prune(DEFAULT)
        assert kept(store) == set()

    def test_erases_no_day_of_the_ledger_and_keeps_none_for_ever(self, home, set_clock, move_clock, error):
        def events_after_one_more(move, days):
            move(days)
            ledger = ledger_at("", home, "")
            ledger.add([Total(day_of(time.time()), "spill", "tool", 1, 2, 1, 0)], Caller().policy.ledger.keep_for)
            return sum(total.events for total in ledger.totals(since=""))

        assert [events_after_one_more(set_clock, days) for days in (0, error, -error)] == [1, 2, 3]
        assert [events_after_one_more(move_clock, 20) for _ in range(5)] == [4, 5, 6, 7, 5]


@pytest.mark.parametrize(("uptime", "counted"), [(900, 400), (300, 300)], ids=["still up", "restarted"])
def test_a_long_absence_counts_for_as_long_as_the_machine_surely_ran(uptime, counted):
    assert Clock(now=0, wall=0, uptime=500).advanced(100 * DAY, uptime).now == counted


def test_the_uptime_of_another_machine_that_shares_the_folder_ages_nothing():
    assert Clock(now=0, wall=0, uptime=500).advanced(60, 100 * DAY).now == 60


class TestALostIndex:
    def test_origins_and_caveats_come_back(self, store):
        id = make(store, "rows")
        store.set_caveat(id, "first page only")
        lose_index(store)
        store.open(id, DEFAULT).close()
        assert (store.origins(id), store.caveat(id)) == ([ORIGIN], "first page only")

    def test_spills_are_listed(self, store):
        id = make(store, "rows")
        lose_index(store)
        assert [spill.id for spill in store.recent("host", "project", DEFAULT, 5)] == [id]

    def test_spills_are_pruned_by_their_own_terms(self, store, move_clock):
        long, _ = make(store, "long", LONG), make(store, "short")
        lose_index(store)
        make(store, "long")
        store.prune(DEFAULT)
        move_clock(8)
        store.prune(DEFAULT)
        assert kept(store) == {long}

    def test_a_spill_with_a_damaged_label_is_kept_for_ninety_days(self, store, move_clock):
        id = make(store, "rows")
        (store.root / f"{id}.label").write_bytes(b"[[6\xff")
        lose_index(store)
        counts = []
        for _ in range(6):
            store.prune(DEFAULT)
            counts.append(len(kept(store)))
            move_clock(20)
        assert counts == [1, 1, 1, 1, 1, 0]

    def test_a_damaged_file_is_deleted_and_a_strangers_is_left(self, store):
        make(store, "rows")
        (store.root / "0123456789ab.txt").write_text("not what its name says")
        (store.root / "notes.txt").write_text("mine")
        store.prune(DEFAULT)
        assert {"0123456789ab", "notes"} & kept(store) == {"notes"}


class TestPurge:
    @pytest.mark.parametrize("is_by_id", [True, False], ids=["one", "all"])
    def test_no_store_keeps_a_trace(self, store, home, is_by_id):
        for each in (store, LocalSpills(home / "tokens/revoked/spills")):
            origin = ORIGIN._replace(project="/SECRET/project")
            with each.put([b"SECRET text"], origin, DEFAULT) as spill:
                each.record_call(spill.id, origin, CallRecord("call", "https://example.com/SECRET"))
                each.set_caveat(spill.id, "SECRET caveat")
            (each.root / "drafts/left").write_text("SECRET draft")
            (each.root / "index.db.corrupt").write_text("SECRET row")
        assert cli("purge", spill.id if is_by_id else "--all") == "Deleted 2 spills.\n"
        assert [file for file in home.rglob("*") if file.is_file() and has_secret(file)] == []

    def test_files_that_the_index_does_not_know_go_too(self, store):
        make(store, "rows")
        lose_index(store)
        assert store.purge(None) == 1
        assert kept(store) == set()

    def test_other_spills_stay(self, store):
        first, second = make(store, "first"), make(store, "second")
        store.purge(first)
        assert (kept(store), store.origins(second)) == ({second}, [ORIGIN])


def has_secret(file):
    return not file.name.endswith("-shm") and b"SECRET" in file.read_bytes()  # Windows locks parts of that one
