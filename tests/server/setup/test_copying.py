"""`storage copy`, and what doctor says of the database."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support.commands import FIXTURES, cli, cli_here, write_policy
from support.spills import put

from ctxledger.policies.model import SpillPolicy
from ctxledger.server.setup.copying import DatabaseLostError, StorageCopy
from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.store import TEAM_TENANT, memory_in
from ctxledger.tools.storage.homes import tenant_home
from ctxledger.tools.storage.ledger import Total
from ctxledger.tools.storage.ledgers import ledger_at
from ctxledger.tools.storage.records import Origin
from ctxledger.tools.storage.spills import store_at

OLD_SPILL = "3a11ffd68eda"
ORIGIN = Origin("host", "project", "upstream", "server/tool")


@pytest.fixture
def copy(database_url, home):
    """Copies in this process, and gives the summary."""

    def run(home=home, back=False, advance=lambda _: None):
        copying = StorageCopy(database_url, home, back=back, advance=advance)
        copying.run()
        return copying.summary

    return run


@pytest.fixture
def shared(database_url, policy):
    """Call it to switch this test's home to the database."""
    return lambda: policy({"storage": {"url": database_url}})


def fill(home, tenant=""):
    """A standing rule with an earlier value, an event and a spill. Gives the spill's id."""
    folder = tenant_home(home, tenant)
    for text in ("tabs", "spaces"):
        memory_in("", folder, tenant).write(Entry(key="indent", text=f"{text} {tenant}", author="Ann"), always=True)
    ledger_at("", folder, tenant).add([Total("2030-01-01", "spill", "a/b", 1, 10, 1, 40)], 600)
    with store_at("", folder, tenant).put([f"of\0{tenant}".encode()], ORIGIN, SpillPolicy()) as spill:
        return spill.id


def held(url, home, tenant=""):
    folder = tenant_home(home, tenant)
    spills = {spill.id: (b"".join(spill.chunks()), spill.label) for spill in store_at(url, folder, tenant).give_out()}
    return memory_in(url, folder, tenant).entries(), ledger_at(url, folder, tenant).totals(since=""), spills


def test_data_of_format_1_goes_there_and_back_unchanged(home, tmp_path, database_url, shared):
    shutil.copytree(FIXTURES / "format-1", home)
    shared()
    cli("storage", "copy")
    other = tmp_path / "other"
    file = write_policy(other / "policy.yaml", {"storage": {"url": database_url}})
    cli("storage", "copy", "--back", "--home", other)
    file.unlink()
    assert cli_here("read", OLD_SPILL, "--raw", "--home", other) == "kept 保留"
    assert cli_here("memory", "export", "--home", other) == (home / "export.jsonl").read_text("utf-8")
    assert json.loads(cli_here("report", "--json", "--days", 99999, "--home", other))["total"]["spills"] == 1


def test_each_tenant_and_the_team_get_their_own_data_whole(copy, home, tmp_path, database_url):
    tenants = ["", "ann", TEAM_TENANT]
    for tenant in tenants:
        fill(home, tenant)
    copy()
    copy(tmp_path / "other", back=True)
    for tenant in tenants:
        assert held("", home, tenant) == held(database_url, home, tenant) == held("", tmp_path / "other", tenant)


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_an_interrupted_copy_is_finished_by_the_next_and_nothing_is_doubled(copy, home, database_url, steps):
    fill(home)
    before, done = held("", home), []

    def interrupt(count):
        done.append(count)
        if len(done) == steps:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        copy(advance=interrupt)
    copy()
    again = copy(back=True)
    assert held(database_url, home) == held("", home) == before
    assert [count.copied for count in (again.memories, again.totals, again.spills)] == [0, 0, 0]


def test_two_machines_add_up_and_the_later_value_of_a_key_stands(copy, tmp_path, database_url, home):
    first, second = tmp_path / "first", tmp_path / "second"
    fill(first)
    fill(second)
    for machine in (second, first, second, first):
        copy(machine)
    entries, totals, spills = held(database_url, home)
    assert {entry.id for entry in entries} == {entry.id for each in (first, second) for entry in held("", each)[0]}
    assert [entry for entry in entries if entry.current] == [entry for entry in held("", second)[0] if entry.current]
    assert sum(total.events for total in totals) == 2
    assert len(spills) == 1


@pytest.mark.parametrize("side", ["here", "there"])
def test_a_memory_forgotten_on_one_side_stays_forgotten_and_is_named(copy, home, database_url, side):
    fill(home)
    copy()
    here, there = memory_in("", home, ""), memory_in(database_url, home, "")
    forgetful, other = (here, there) if side == "here" else (there, here)
    ids = sorted(entry.id for entry in other.entries())
    forgetful.forget("indent", ["global"])
    for summary in (copy(), copy(back=True)):
        assert sorted(summary.forgotten_in_source + summary.forgotten_in_target) == ids
    assert forgetful.entries() == []
    assert len(other.entries()) == 2


def test_a_rule_that_both_sides_have_is_one_memory_under_both_ids(copy, home, database_url):
    here, there = memory_in("", home, ""), memory_in(database_url, home, "")
    here.write(Entry(text="Use spaces."), always=True)
    later = there.write(Entry(text="Use spaces.")).entry
    copy()
    copy(back=True)
    assert [[rule.id for rule in side.rules(["global"])] for side in (here, there)] == [[later.id], [later.id]]
    there.forget(later.id, ["global"])
    copy()
    assert there.entries() == []


def test_an_id_that_stands_for_two_memories_is_named_and_doubles_nothing(copy, home, database_url):
    there = memory_in(database_url, home, "")
    there.restore([Entry(id="m0123456789", text="Port 443.")])
    memory_in("", home, "").restore([Entry(id="m0123456789", text="Port 80."), Entry(text="Another.")])
    for _ in range(2):
        assert [failure.partition(":")[0] for failure in copy().failures] == ["m0123456789 of the owner"]
    assert [entry.text for entry in there.entries()] == ["Port 443.", "Another."]


def test_what_cannot_be_copied_is_named_and_the_rest_is_copied(home, shared):
    damaged, sound = put("damaged"), put("sound")
    (home / f"spills/{damaged}.txt").write_text("changed")
    (home / "tokens/ann").mkdir(parents=True)
    (home / "tokens/ann/memory.db").write_text("no database" * 100)
    shared()
    complaint = cli("storage", "copy", status=1)
    assert f"Could not copy spill://{damaged} of the owner" in complaint
    assert "Could not copy the memories of ann" in complaint
    assert cli_here("read", sound, "--raw") == "sound"


def test_a_copy_ends_when_the_database_goes_down(copy, home, outage):
    memory_in("", home, "").write(Entry(text="The only item."))
    with ExitStack() as down, pytest.raises(DatabaseLostError):
        copy(advance=lambda _: down.enter_context(outage()))


def test_a_copy_needs_a_url():
    assert "Set storage.url" in cli_here("storage", "copy", status=1)


class TestDoctor:
    def test_names_local_data_until_it_is_copied(self, home, shared, copy):
        fill(home, "ann")
        shared()
        assert "memories, ledger totals, spills.\n  Fix: Run ctxledger storage copy." in cli_here("doctor")
        copy()
        assert "No problems found" in cli_here("doctor")

    def test_names_a_database_that_is_down(self, shared, outage):
        shared()
        with outage():
            assert "Fix: Check that PostgreSQL is running" in cli("doctor", status=1)

    def test_names_a_newer_schema(self, shared, database_url):
        import psycopg

        shared()
        cli_here("doctor")
        with psycopg.connect(database_url) as db:
            db.execute("UPDATE ctxledger.versions SET version = 99 WHERE name = 'memory'")
        assert "from a newer ctxledger. Upgrade to use it.\n  Fix: Upgrade ctxledger" in cli("doctor", status=1)

    def test_names_a_missing_extra(self, policy):
        policy({"storage": {"url": "postgresql://127.0.0.1/none"}})
        program = "import sys; sys.modules['psycopg'] = None; from ctxledger.server.cli import main; main(['doctor'])"
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
        assert "Fix: Install ctxledger with its postgres extra" in done.stdout
