"""The contract of memory's storage, on both kinds, and what only PostgreSQL must do."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory import Entry, columns, forget, read, search, write
from ctxledger.tools.memory.arguments import MemorySearchArguments
from ctxledger.tools.memory.copying import give_out, memory_tenants, take_in
from ctxledger.tools.memory.editor import editing
from ctxledger.tools.memory.overlaps import overlapping
from ctxledger.tools.memory.recall import recall, recall_with_scores
from ctxledger.tools.memory.storage import postgres_turns
from ctxledger.tools.memory.store import memory_in, memory_of, team_memory
from ctxledger.tools.memory.writing import restore_entry


@pytest.fixture
def use(policy):
    return lambda url, **memory: policy({"storage": {"url": url}, "memory": {"model": "none", **memory}})


@pytest.fixture
def either(use, storage_url):
    use(storage_url)
    return storage_url


@pytest.fixture
def postgres(use, database_url):
    """A connection of the test's own to the database in use."""
    import psycopg

    use(database_url)
    with psycopg.connect(database_url, autocommit=True) as db:
        yield db


def found(query, caller=None, **options):
    matches = recall(caller or Caller(), MemorySearchArguments(query=query), **options)
    return [entry.text for entry in matches.entries]


def tenant(name, home):
    return Caller(tenant=name, home=home / "tokens" / name)


def test_every_field_stays_exact(either):
    odd = "a\0b \\x00 '%s' {lock} \r 缓存 😀"
    long_scope = odd + random.Random(1).randbytes(4000).hex()
    entry = Entry(id=odd, scope=long_scope, key=odd, text=odd, tags=(odd,), thread=odd, author=odd, always=True)
    store = memory_of(Caller())
    store.write(entry, always=True)
    assert store.versions(odd, []).entry == entry
    assert store.rules([long_scope]) == [entry]
    assert store.current_values("a", [long_scope]) == []
    assert search("缓存", scope="all", tags=[odd]).entries == [entry]


def test_a_search_sees_another_process_write_and_forget(either):
    write("The cache is Redis.", key="cache")
    assert found("cache") == ["The cache is Redis."]
    code = "from ctxledger.tools.memory import forget, write; forget('cache'); write('The cache is gone.')"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert found("cache") == ["The cache is gone."]


def test_writers_of_one_key_leave_one_current_value_while_others_search(either, home):
    def work(number):
        write(f"The port is {number}.", key="port")
        return len(found("port", team=team_memory(Caller())))

    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(work, range(36))) == {1}
    assert [other.current for other in read("port").others] == [False] * 35


def test_tenants_share_nothing(either, home):
    ann, bo = tenant("ann", home), tenant("bo", home)
    secret = memory_of(ann).write(Entry(text="Ann's port is 1.", key="port"), always=True).entry
    memory_of(bo).write(Entry(text="Bo's port is 2.", key="port"))
    assert found("port", bo) == ["Bo's port is 2."]
    assert memory_of(bo).rules(["global"]) == []
    with pytest.raises(LedgerError, match="No memory"):
        memory_of(bo).forget(secret.id, ["global"])
    assert memory_tenants(either, home) == ["ann", "bo"]


def test_one_search_ranks_the_teams_entries_with_ones_own(either, home):
    ann = tenant("ann", home)
    memory_of(ann).write(Entry(text="Backups are encrypted and go offsite.", thread="a"))
    memory_of(ann).write(Entry(text="Lunch is at noon.", thread="b"))
    team_memory(ann).write(Entry(text="Nightly backups start at two.", scope="team", thread="a"))
    both = found("nightly backups", ann, team=team_memory(tenant("bo", home)))
    assert both == ["Nightly backups start at two.", "Backups are encrypted and go offsite."]


def test_a_full_memory_refuses_a_write_until_something_is_forgotten(use, storage_url):
    use(storage_url, max_store="3KB")
    write("x" * 2000, key="large")
    with pytest.raises(LedgerError, match=r"Nothing was saved.*memory\.max_store"):
        write("y" * 2000, key="large")
    assert forget("large").entry.text == "x" * 2000
    assert write("y" * 2000).changed


def test_what_counts_towards_the_limit_is_near_what_postgresql_stores(postgres, home):
    pick, store = random.Random(1), memory_of(tenant("oidc." + "a" * 32, home))

    def counted():
        with store.storage.reading() as db:
            return db.head.bytes

    entries = [Entry(text="".join(chr(pick.randrange(0x4E00, 0x9FFF)) for _ in range(500))) for _ in range(8)]
    store.restore(entries)
    sizes = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname LIKE 'memor%'"
    assert counted() == pytest.approx(int(postgres.execute(sizes).fetchone()[0]), rel=0.3)
    for entry in entries:
        store.forget(entry.id, [])
    assert counted() == sum(len(entry.id) for entry in entries)


def test_forgetting_leaves_no_terms_or_vector(either):
    write("xyzzyplugh", key="secret")
    storage = memory_of(Caller()).storage
    with storage.writing() as db, editing(db) as editor:
        editor.add_vectors("model", [(1, b"\0\1")])
    with storage.reading() as db:
        assert [vector[1:] for vector in db.vectors_after("model", 0)] == [(1, b"\0\1")]
        assert db.without_vector("model", 0, 1) == []
    forget("secret")
    with storage.reading() as db:
        assert db.after(0, 1) == []
        assert len(db.postings(["xyzzyplugh"])[0].documents) == 0
        assert list(db.vectors_after("model", 0)) == []


def test_a_hundred_tenants_keep_their_arrays_until_they_are_idle(monkeypatch):
    kept, arrays = columns.KeptColumns(), [columns.Columns() for _ in range(100)]
    for number, each in enumerate(arrays):
        kept.keep(number, each)
    assert [kept.get(number) for number in range(100)] == arrays
    later = columns.time.monotonic() + 3600
    monkeypatch.setattr(columns.time, "monotonic", lambda: later)
    kept.keep(0, arrays[0])
    assert [number for number in range(100) if kept.get(number) is arrays[number]] == [0]


WORDS = [
    "cache",
    "port",
    "Redis",
    "moved",
    "now",
    "Ann:",
    "Bo:",
    "deploy",
    "C++",
    "café",
    "缓存",
    "数据库",
    "端口",
    "the",
    "backup",
    "5432",
    "?",
    "\x00",
]


def act_at_random(seed):
    """Gives the outcome of each step."""
    pick, store, outcomes = random.Random(seed), memory_of(Caller()), []
    for number in range(120):
        text = " ".join(pick.choices(WORDS, k=pick.randint(1, 6)))
        key, thread, tag = (pick.choice(["", "", "a", "b", "c"]) for _ in range(3))
        entry = Entry(id=f"m{number:010}", text=text, key=key, thread=thread, tags=(tag,), written=1e9 + 100 * number)
        earlier, action = f"m{pick.randint(0, number):010}", pick.random()
        try:
            if action < 0.6:
                outcome = store.write(
                    entry, replaces=earlier if action < 0.15 else "", always=pick.choice([None, True])
                )
                outcomes += [outcome, overlapping(store, outcome.entry, ["global"])]
            elif action < 0.67:
                outcomes.append(replace(store.forget(earlier, ["global"]), note=""))
            else:
                arguments = MemorySearchArguments(query=text, tags=[tag] if action > 0.9 else [])
                outcomes.append(recall_with_scores(Caller(), arguments, by_meaning=False))
        except LedgerError as error:
            outcomes.append(str(error))
    return [*outcomes, store.rules(["global"]), list(give_out(store))]


@pytest.mark.parametrize("seed", range(2))
def test_the_same_steps_give_the_same_outcomes_on_both(use, database_url, seed):
    use("")
    locally = act_at_random(seed)
    use(database_url)
    assert act_at_random(seed) == locally


def test_a_copy_is_whole_there_and_back_and_can_be_repeated(database_url, home):
    act_at_random(2)
    source, shared, back = memory_of(Caller()), memory_in(database_url, home, ""), memory_in("", home / "back", "")
    assert take_in(shared, give_out(source)).added == len(source.entries())
    source.write(Entry(text="A later value.", key="a", thread="a"))
    assert take_in(shared, give_out(source)).added == 1
    assert take_in(shared, give_out(source)).added == 0
    take_in(back, give_out(shared))
    assert list(give_out(back)) == list(give_out(source))


def test_project_files_stay_on_their_machine(postgres, use, database_url, tmp_path):
    (tmp_path / "notes.md").write_text("Deploy with make.")
    use(database_url, folders=[str(tmp_path / "notes.md")])
    (section,) = search("deploy").entries
    assert read(section.id).entry == section
    assert postgres.execute("SELECT count(*) FROM ctxledger.memories").fetchone() == (0,)


def test_a_restored_database_is_read_afresh_though_its_numbers_repeat(postgres):
    write("The cache is Redis.")
    assert found("cache") == ["The cache is Redis."]
    postgres.execute("TRUNCATE ctxledger.memories, ctxledger.memory_postings, ctxledger.memory_commits")
    write("The cache of another project.", scope="global")
    assert [entry.text for entry in search("cache", scope="global").entries] == ["The cache of another project."]


def test_a_database_that_was_made_again_gets_its_tables_after_one_failure(postgres):
    write("The cache is Redis.")
    assert found("cache") == ["The cache is Redis."]
    postgres.execute("DROP SCHEMA ctxledger CASCADE")
    with pytest.raises(LedgerError, match="Cannot use PostgreSQL"):
        write("The cache is new.")
    write("The cache is new.")
    assert found("cache") == ["The cache is new."]


def test_a_lost_commit_says_that_its_outcome_is_unknown(postgres):
    with pytest.raises(LedgerError, match="may or may not be saved"), memory_of(Caller()).storage.writing() as db:
        postgres.execute("SELECT pg_terminate_backend(%s, 5000)", [db.connection.info.backend_pid])
    assert write("It works again.").changed


def test_memory_fails_clearly_in_an_outage_and_recovers_with_what_was_acknowledged(use, database_url, outage):
    use(database_url + "?options=-csynchronous_commit%3Doff")
    write("The cache is Redis.")
    with outage():
        for call in (write, search):
            with pytest.raises(LedgerError, match="Cannot use PostgreSQL"):
                call("The cache is gone.")
    assert found("cache") == ["The cache is Redis."]


def test_writers_that_wait_for_their_turn_hold_up_no_other_tenant(postgres, home):
    ann, bo = tenant("ann", home), tenant("bo", home)
    memory_of(bo).write(Entry(text="Bo's port is 2."))
    with ThreadPoolExecutor(13) as pool:
        with memory_of(ann).storage.writing():
            writes = [pool.submit(memory_of(ann).write, Entry(text=f"Fact {number}.")) for number in range(12)]
            wait(writes, timeout=0.5)  # long enough for them to take every connection, if they could
            assert pool.submit(found, "port", bo).result(timeout=10) == ["Bo's port is 2."]
        assert [each.result().changed for each in writes] == [True] * 12


def test_a_write_that_another_replica_holds_up_says_so(postgres, database_url, home, monkeypatch):
    monkeypatch.setattr(postgres_turns, "_LONGEST_WAIT", 0.05)
    other_replica = memory_in(database_url + "?application_name=other", home, "")
    with other_replica.storage.writing(), pytest.raises(LedgerError, match=r"Another write .* Nothing was saved"):
        write("The cache is Redis.")
    assert write("The cache is Redis.").changed


def test_an_import_in_bulk_equals_one_entry_at_a_time(either, home, monkeypatch):
    pick = random.Random(3)
    entries = [
        Entry(
            id=f"m{pick.randrange(120):010}",
            text=f"Fact {pick.randrange(25)}.",
            key=pick.choice(["", f"key {pick.randrange(20)}"]),
            thread=pick.choice(["", "", "a"]),
            current=pick.random() < 0.8,
            written=pick.randrange(1000),
        )
        for _ in range(120)
    ]
    bulk, singly = memory_of(tenant("bulk", home)), memory_of(tenant("singly", home))
    monkeypatch.setattr("ctxledger.tools.memory.editor.new_entry_id", map(str, range(120)).__next__)
    added = bulk.restore(entries[:60]) + bulk.restore(entries[60:])
    monkeypatch.setattr("ctxledger.tools.memory.editor.new_entry_id", map(str, range(120)).__next__)
    with singly.storage.writing() as db, editing(db) as editor:
        assert sum(restore_entry(editor, entry) for entry in entries) == added
    assert list(give_out(bulk)) == list(give_out(singly))
