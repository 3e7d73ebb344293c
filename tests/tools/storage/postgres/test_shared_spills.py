"""What only replicas meet: each other's purges, local copies, kills and outages."""

import json
import subprocess
import sys

import psutil
import pytest
from support.commands import WRAP, cli, cli_here, posix_only
from support.conversations import user, work
from support.replies import numbered, pointer, pointer_argument

from ctxledger.policies.errors import LedgerError, UnknownSpillError
from ctxledger.policies.model import SpillPolicy
from ctxledger.policies.units import Size
from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import guard, read
from ctxledger.tools.spill.pointers import expanded_text
from ctxledger.tools.spill.result import guard_result
from ctxledger.tools.spill.spiller import Spiller
from ctxledger.tools.storage.blocks import BLOCK
from ctxledger.tools.storage.homes import tenant_home
from ctxledger.tools.storage.records import Origin
from ctxledger.tools.storage.spills import store_at
from ctxledger.tools.text.jsonspan import ByteSource

psycopg = pytest.importorskip("psycopg")

ORIGIN = Origin("host", "project", "upstream", "server/tool")
DEFAULT = SpillPolicy()
LARGE = b"a line of text\n" * BLOCK
KILLED_WHILE_UPLOADING = """
import os, signal
from ctxledger.tools.spill import guard
from ctxledger.tools.storage.blocks import Spill

def chunks(self):
    yield from map(self.block, range(self.block_count - 1))
    os.kill(os.getpid(), signal.SIGKILL)

Spill.chunks = chunks
guard("a line of text\\n" * 2**18)
"""


@pytest.fixture(autouse=True)
def shared_policy(database_url, policy):
    policy({"storage": {"url": database_url}})


@pytest.fixture
def replica(database_url, tmp_path):
    return lambda name, tenant="": store_at(database_url, tenant_home(tmp_path / name, tenant), tenant)


def make(store, content=LARGE, policy=DEFAULT):
    with store.put([content], ORIGIN, policy) as spill:
        return spill.id


def copies(store):
    return list(store.root.glob("*.txt"))


def test_a_page_makes_no_copy_and_a_grep_does(replica):
    id = make(replica("other"))
    assert "a line of text" in read(id, offset=100_000, limit=1)
    assert not copies(Caller().store)
    assert "0 matches" in read(id, grep="nothing")
    assert [copy.read_bytes() for copy in copies(Caller().store)] == [LARGE]


def test_a_copy_is_not_served_after_a_purge_elsewhere_and_is_then_deleted(replica):
    here = replica("here")
    id = make(here)
    replica("there").purge(id)
    with pytest.raises(LedgerError, match="has expired"):
        here.open(id, DEFAULT)
    here.prune(DEFAULT)
    assert not copies(here)


def test_a_spill_that_is_purged_while_it_is_read_fails_and_gives_no_part(replica):
    id = make(replica("there"))
    with replica("here").open(id, DEFAULT) as spill:
        replica("there").purge(id)
        with pytest.raises(LedgerError, match="was deleted while it was read"):
            spill.local_file()


@posix_only
def test_purging_one_spill_takes_its_copy_in_use_and_spares_that_of_another():
    store = Caller().store
    with store.put([LARGE], ORIGIN, DEFAULT) as purged, store.put([LARGE, b"more"], ORIGIN, DEFAULT) as other:
        in_use = other.local_file()
        cli("purge", purged.id)
        assert copies(store) == [in_use]


def test_all_tenants_copies_share_one_bound_which_spares_those_in_use(replica):
    room_for_one = SpillPolicy(max_store=Size(len(LARGE) + 100))
    ann, bob = replica("here", "ann"), replica("here", "bob")
    with ann.open(make(ann), room_for_one) as spill:
        in_use = spill.local_file()
        for number in range(3):
            make(bob, LARGE + b"%d" % number, room_for_one)
        assert (in_use.read_bytes(), len(copies(ann))) == (LARGE, 2)
    make(bob, LARGE, room_for_one)
    assert len(copies(ann)) == 1


def test_a_damaged_copy_is_fetched_again(replica):
    here = replica("here")
    id = make(here)
    for way in (lambda spill: spill.local_file().read_bytes(), lambda spill: spill.read(0, spill.size)):
        copies(here)[0].write_bytes(LARGE[:BLOCK])
        with here.open(id, DEFAULT) as spill:
            assert way(spill) == LARGE


def test_a_replica_with_a_wrong_clock_deletes_nothing(replica, move_clock):
    id = make(replica("here"))
    move_clock(400)
    replica("there").prune(DEFAULT)
    assert "a line of text" in read(id)


@posix_only
def test_a_replica_that_is_killed_midway_leaves_no_part_of_a_spill(database_url):
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_UPLOADING], check=False).returncode == -9
    with psycopg.connect(database_url) as db:
        left = db.execute("SELECT id FROM ctxledger.spills UNION SELECT tenant FROM ctxledger.spill_blocks").fetchall()
    assert left == []
    assert "a line of text" in read(pointer(guard(LARGE.decode())))


def test_a_pointer_outlasts_a_crash_of_a_server_that_would_not_wait_for_its_log(database_url, policy, outage):
    policy({"storage": {"url": database_url + "?options=-csynchronous_commit%3Doff"}})
    id = make(Caller().store, b"small")
    with outage():
        pass
    assert "small" in read(id)


def test_in_an_outage_each_use_fails_safely_and_then_recovers(outage):
    notice = guard(numbered(9000))
    mid_sized = ByteSource.of(json.dumps({"content": [{"type": "text", "text": numbered(200)}]}).encode()).value()
    event = {"hook_event_name": "PostToolUse", "tool_name": "mcp__a__b", "tool_input": {}}
    event["tool_response"] = [{"type": "text", "text": numbered(9000)}]
    with outage():
        assert "chars cut here" in guard(numbered(9001))
        assert guard_result(mid_sized, Spiller(Caller(host="claude-code"), "a/b"), {}) is None
        assert cli("hook", "claude-code", stdin=json.dumps(event).encode()) == ""
        assembled = assemble_context(history=[user("Go."), *work(60, 1)], window=1000)
        assert "has no pointer" in assembled["warnings"][-1]
        in_text = f"See {pointer_argument(notice)}."
        for use in (lambda: read(pointer(notice)), lambda: expanded_text(in_text, Caller(), 10**6)):
            with pytest.raises(LedgerError, match="Cannot use PostgreSQL") as raised:
                use()
            assert not isinstance(raised.value, UnknownSpillError)
        assert "Cannot use PostgreSQL" in cli_here("purge", pointer(notice), status=1)
    assert "entry number 1 " in read(pointer(notice))
    assert "spill://" in guard(numbered(9001))


def test_a_url_that_cannot_be_read_gives_the_marked_fallback(policy):
    policy({"storage": {"url": "postgresql://a:b@c@d"}})
    assert "chars cut here" in guard(numbered(9000))


def test_a_pointer_argument_is_refused_in_an_outage_and_sent_whole_after_it(launch, outage):
    host = launch(*WRAP)
    notice = host.text("do", text=numbered(9000))
    with outage():
        assert "Cannot use PostgreSQL" in host.error("do", text=f"See {pointer_argument(notice)}")
        assert "chars cut here" in host.text("do", text=numbered(9000))
    assert pointer(host.text("do", text=pointer_argument(notice))) == pointer(notice)


@posix_only
def test_a_connection_whose_server_is_frozen_is_given_up(database_url):
    store = Caller().store
    id = make(store, b"small")
    with psycopg.connect(database_url) as db:
        query = """SELECT pid FROM pg_stat_activity WHERE application_name = 'ctxledger'
                   AND datname = current_database() ORDER BY state_change DESC"""
        backend = psutil.Process(db.execute(query).fetchone()[0])
    backend.suspend()
    try:
        assert [store.origins(id) for _ in range(3)] == [[ORIGIN]] * 3
    finally:
        backend.resume()


def test_any_tenants_start_deletes_the_expired_facts_of_one_who_has_left(database_url, home):
    from ctxledger.tools.storage.postgres.handover import PostgresHandover

    handover = PostgresHandover(database_url, "ann", "link", most=10)
    handover.put({"fresh": 1}, seconds=600)
    handover.put({"stale": 2}, seconds=-1)
    store_at(database_url, tenant_home(home, "bo"), "bo").prune(DEFAULT)
    with psycopg.connect(database_url) as db:
        assert db.execute("SELECT key FROM ctxledger.handover").fetchall() == [("fresh",)]
