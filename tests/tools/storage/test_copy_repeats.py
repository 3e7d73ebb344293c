"""A copy that is run again, after either side has changed, doubles nothing and brings nothing back."""

import pytest
from support.commands import cli_here

from ctxledger.policies.model import SpillPolicy
from ctxledger.server.setup.copying import StorageCopy
from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.store import memory_in
from ctxledger.tools.storage.ledger import Total
from ctxledger.tools.storage.ledgers import ledger_at
from ctxledger.tools.storage.records import Origin
from ctxledger.tools.storage.spills import store_at

ORIGIN = Origin("host", "project", "upstream", "server/tool")


@pytest.fixture
def copy(database_url, home):
    def run(back=False):
        copying = StorageCopy(database_url, home, back=back, advance=lambda _: None)
        copying.run()
        assert copying.summary.failures == []
        return copying.summary

    return run


@pytest.fixture
def here(home):
    return memory_in("", home, "")


@pytest.fixture
def there(database_url, home):
    return memory_in(database_url, home, "")


def put(url, home, content):
    with store_at(url, home, "").put([content], ORIGIN, SpillPolicy()) as spill:
        return spill.id


def test_a_memory_that_has_gained_a_key_in_the_database_is_not_added_again(copy, here, there):
    note = here.write(Entry(text="Use spaces.")).entry
    here.write(Entry(key="indent", text="Use tabs."))
    copy()
    there.write(Entry(text=note.id), replaces="indent")
    before = there.entries()
    assert copy().memories.copied == 0
    assert there.entries() == before


def test_a_day_that_has_had_its_time_is_not_brought_back(copy, home, move_clock):
    ledger_at("", home, "").add([Total("2001-01-01", "spill", "a/b", 1, 10, 1, 40)], 600)
    move_clock(1)
    assert copy().totals.copied == 0


def test_a_spill_that_was_copied_as_expired_is_listed_with_its_size_when_it_is_made_again(copy, home, database_url):
    store_at(database_url, home, "").purge(put(database_url, home, b"seven c"))
    copy(back=True)
    put("", home, b"seven c")
    assert [spill.chars for spill in store_at("", home, "").recent("host", "project", SpillPolicy(), 5)] == [7]


def test_purge_does_not_count_a_copied_spill_as_two(copy, home, database_url, policy):
    id = put("", home, b"text")
    copy()
    policy({"storage": {"url": database_url}})
    assert cli_here("purge", id).startswith("Deleted 1 spill from the database, and 1 from this machine.")
