"""What every `SpillStore` must do. Each test runs on local storage and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.commands import cli_here

from ctxledger.policies.errors import LedgerError, UnknownSpillError
from ctxledger.policies.model import SpillPolicy
from ctxledger.policies.units import DAY, Duration, Size
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import guard, query, read
from ctxledger.tools.spill.spiller import Spiller
from ctxledger.tools.storage.blocks import BLOCK
from ctxledger.tools.storage.homes import tenant_home
from ctxledger.tools.storage.records import CallRecord, Origin
from ctxledger.tools.storage.retention import MOST_CALLS, StoreFullError
from ctxledger.tools.storage.spills import spill_tenants, store_at

ORIGIN = Origin("host", "project", "upstream", "server/tool")
CALL = CallRecord("fingerprint", "notes.txt")
DEFAULT = SpillPolicy()
SMALL = SpillPolicy(max_store=Size(25_000), max_excess=Size(25_000))  # a tenant has room for three of 10,000 bytes
ODD_TEXT = "nul \0, half \ud83d, stray \udcff, 米'; --"


@pytest.fixture
def store_of(storage_url, home):
    return lambda tenant: store_at(storage_url, tenant_home(home, tenant), tenant)


@pytest.fixture
def store(store_of):
    return store_of("")


@pytest.fixture
def pass_days(storage_url, move_clock):
    """On the clock that the store goes by."""
    if not storage_url:
        return move_clock
    import psycopg

    def age(days):
        with psycopg.connect(storage_url) as db:
            db.execute("UPDATE ctxledger.spills SET used = used - %s", [days * DAY])

    return age


def make(store, content, policy=DEFAULT, origin=ORIGIN):
    with store.put([content], origin, policy) as spill:
        return spill.id


def content_of(store, id, policy=DEFAULT):
    with store.open(id, policy) as spill:
        return spill.read(0, spill.size)


def records_of(store):
    return {
        spill.id: spill._replace(idle=round(spill.idle / DAY), chunks=bool(spill.chunks)) for spill in store.give_out()
    }


def test_any_bytes_come_back_exactly(store):
    for content in (b"", b"\0", bytes(range(256)) * (BLOCK // 100), "米".encode() * BLOCK):
        id = make(store, content)
        assert content_of(store, id) == content
        with store.open(id, DEFAULT) as spill:
            assert spill.local_file().read_bytes() == content


def test_any_text_comes_back_exactly_in_origins_calls_and_caveats(store):
    origin = Origin(ODD_TEXT, ODD_TEXT, "".join(f"{n**5:x}" for n in range(2000)), ODD_TEXT)
    id = make(store, b"one", origin=origin)
    store.set_caveat(id, ODD_TEXT)
    store.record_call(id, origin, CallRecord("fingerprint", ODD_TEXT))
    (listed,) = store.recent(ODD_TEXT, ODD_TEXT, DEFAULT, 5)
    assert (store.origins(id), store.caveat(id)) == ([origin], ODD_TEXT)
    assert listed[:4] == (id, ODD_TEXT, ODD_TEXT, 3)


def test_a_repeated_call_is_given_its_last_spill(store):
    first, second = make(store, b"one"), make(store, b"two")
    assert [store.record_call(id, ORIGIN, CALL) for id in (first, second, first, first)] == [None, first, second, first]


def test_content_that_is_stored_many_times_at_once_is_kept_once(store):
    content = b"line\n" * BLOCK
    with ThreadPoolExecutor(4) as threads:
        (id,) = set(threads.map(lambda n: make(store, content, origin=ORIGIN._replace(host=str(n))), range(4)))
    assert (store.usage(), len(store.origins(id))) == ((1, len(content)), 4)


def test_a_tenant_finds_nothing_of_anothers(store_of):
    ann, bob = store_of("ann"), store_of("bob")
    id = make(ann, b"line\n" * BLOCK)
    ann.set_caveat(id, "first page")
    with pytest.raises(UnknownSpillError):
        bob.open(id, DEFAULT)
    assert (bob.origins(id), bob.caveat(id), bob.recent("host", "project", DEFAULT, 5)) == ([], "", [])
    assert (bob.purge(None), ann.usage().spills) == (0, 1)


def test_a_spill_expires_unless_it_is_read_or_has_longer_terms(store, pass_days):
    idle, used = make(store, b"idle"), make(store, b"used")
    long = make(store, b"long", SpillPolicy(keep_for=Duration(60 * DAY)))
    pass_days(5)
    content_of(store, used)
    pass_days(5)
    with pytest.raises(LedgerError, match=r"has expired\. It came from server/tool"):
        store.open(idle, DEFAULT)
    store.prune(DEFAULT)
    assert {spill.id for spill in store.recent("host", "project", DEFAULT, 5)} == {used, long}
    assert store.usage() == (2, 8)


def test_past_the_cap_the_least_recently_used_go_but_none_that_is_in_use(store, pass_days):
    first, _, *others = (make(store, b"%d" % n * 10_000, SMALL) for n in range(4))
    store.prune(SMALL)
    assert store.usage().spills == 4
    pass_days(1)
    content_of(store, first, SMALL)
    store.prune(SMALL)
    assert {spill.id for spill in store.recent("host", "project", SMALL, 5)} == {first, others[-1]}


def test_the_owner_prunes_for_a_tenant_who_has_left(store, store_of, pass_days):
    make(store_of("ann"), b"one")
    pass_days(8)
    store.prune(DEFAULT)
    assert store_of("ann").usage() == (0, 0)


def test_writers_at_once_cannot_pass_a_tenants_limit(store_of):
    def attempt(number):
        with suppress(StoreFullError):
            return make(store_of("ann"), b"%d" % number * 10_000, SMALL)

    store_of("ann").usage()
    with ThreadPoolExecutor(6) as threads:
        ids = list(filter(None, threads.map(attempt, range(6))))
    assert [len(content_of(store_of("ann"), id, SMALL)) for id in ids] == [10_000] * 3


def test_a_full_tenant_gets_the_marked_fallback_until_old_spills_make_room(storage_url, policy, home, pass_days):
    policy({"storage": {"url": storage_url}, "spill": {"max_chars": 2000, "max_store": 25_000, "max_excess": 25_000}})

    def shown(letter, tenant="ann"):
        return Spiller(Caller(home=tenant_home(home, tenant), tenant=tenant), "a/b").guard(letter * 10_000)

    assert ["spill://" in shown(letter) for letter in "abcda"] == [True, True, True, False, True]
    assert "chars cut here" in shown("d")
    assert "spill://" in shown("d", "bob")
    pass_days(1)
    assert "spill://" in shown("d")


def test_purge_deletes_for_every_tenant_and_leaves_no_file_with_the_text(storage_url, store_of, policy, home):
    policy({"storage": {"url": storage_url}})
    (id,) = {make(store_of(tenant), b"CANARY\n" * BLOCK) for tenant in ("", "ann")}
    kept = make(store_of("ann"), b"other")
    assert spill_tenants(storage_url, home) == ["", "ann"]
    assert cli_here("purge", id).startswith("Deleted 2 spills.")
    with pytest.raises(LedgerError, match=r"has expired\. Run its tool"):
        store_of("ann").open(id, DEFAULT)
    assert content_of(store_of("ann"), kept) == b"other"
    assert not [file for file in home.rglob("*.txt") if b"CANARY" in file.read_bytes()]


def test_spills_go_to_another_store_and_back_whole_and_a_repeat_changes_nothing(store, store_of, tmp_path, pass_days):
    expired = make(store, b"old")
    pass_days(5)
    id = make(store, b"\0\xff\n" * BLOCK, origin=ORIGIN._replace(tool=ODD_TEXT))
    store.set_caveat(id, ODD_TEXT)
    store.record_call(id, ORIGIN, CALL)
    pass_days(3)
    store.prune(DEFAULT)
    between, back = store_at("", tmp_path / "between", ""), store_of("back")
    for source, target in ((store, between), (between, back)):
        assert [target.take_in(spill) for spill in source.give_out()] == [True, True]
        assert [target.take_in(spill) for spill in source.give_out()] == [False, False]
    assert records_of(back) == records_of(between) == records_of(store)
    assert content_of(back, id) == b"\0\xff\n" * BLOCK
    with pytest.raises(LedgerError, match="It came from server/tool"):
        back.open(expired, DEFAULT)


def test_a_result_is_paged_searched_and_queried(storage_url, policy):
    policy({"storage": {"url": storage_url}})
    id = guard("n,word\n" + "".join(f"{n},w{n}\n" for n in range(50_000))).split(":")[1].lstrip("/")
    assert "40000,w40000" in read(id, offset=40_002, limit=1)
    assert "49999,w49999" in read(id, grep="w49999")
    assert "50000" in query(id, sql=f"SELECT count(*) FROM t JOIN 'spill://{id}' USING(n)")


def test_only_the_latest_calls_that_made_one_spill_are_kept(store):
    id, other = make(store, b"same"), make(store, b"other")
    store.record_call(other, ORIGIN, CALL)
    fingerprints = [str(number) for number in range(MOST_CALLS + 2)]
    for fingerprint in fingerprints:
        store.record_call(id, ORIGIN, CallRecord(fingerprint, ""))
    kept = {spill.id: [call.fingerprint for _, call in spill.calls] for spill in store.give_out()}
    assert kept == {id: fingerprints[2:], other: [CALL.fingerprint]}
