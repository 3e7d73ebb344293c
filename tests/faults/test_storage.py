"""When the disk or a store fails, nothing wrong is served and nothing is left behind."""

import json
import os
import re
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.commands import FIXTURES, WRAP, cli, cli_here, posix_only, scratch_environment
from support.doors import wrap_only
from support.replies import numbered, pointer, text_of

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import guard

GARBAGE = b"not a database" * 500


def test_an_unwritable_store_gives_a_marked_head_and_tail(open_door, home):
    home.write_text("a file where the folder should be")
    whole = numbered(40_000)
    text = open_door().text("do", text=whole)
    head, tail = re.split(r"\n\[.* chars cut here.*\]\n", text)
    assert 20_000 < len(text) <= 50_000
    assert whole.startswith(head)
    assert whole.endswith(tail)
    assert len(head) / len(head + tail) == pytest.approx(0.6, abs=0.05)


def limit_file_size():
    import resource  # Windows has none

    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))


@posix_only
@wrap_only
def test_a_full_disk_gives_a_head_and_tail_and_leaves_no_draft(open_door, home):
    door = open_door(preexec_fn=limit_file_size)
    text = door.text("do", text=numbered(40_000))
    assert "chars cut here" in text
    assert text.startswith("entry number 1 ")
    assert text.endswith("40000 of the list\n")
    assert list(home.glob("spills/drafts/*")) == []
    assert door.text("do", text="next") == "next"


@pytest.fixture
def damaged_spill(home):
    """The id of `numbered(4000)`, whose file has the right size and the wrong content."""
    id = pointer(guard(numbered(4000)))
    file = home / f"spills/{id}.txt"
    file.chmod(0o600)
    file.write_bytes(numbered(4000).replace("7", "1").encode())
    return id


@pytest.mark.parametrize(
    ("command", "options"),
    [("read", []), ("read", ["--raw"]), ("query", ["--sql", "SELECT count(*) FROM t"])],
    ids=["read", "read raw", "query"],
)
def test_a_damaged_spill_is_never_served(damaged_spill, command, options):
    assert "damaged" in cli(command, damaged_spill, *options, status=1)


def test_a_spill_that_was_found_damaged_heals_when_its_text_comes_again(damaged_spill):
    cli("read", damaged_spill, status=1)
    guard(numbered(4000))
    assert cli("read", damaged_spill, "--raw") == numbered(4000)


@pytest.fixture(scope="module")
def used_home(tmp_path_factory):
    """Filled by other processes, so that this one has none of its databases open."""
    folder = tmp_path_factory.mktemp("used")
    cli("spill", stdin=b"kept", env=scratch_environment(folder))
    cli("memory", "add", "x", env=scratch_environment(folder))
    return folder / "home"


@pytest.fixture
def in_used_home(used_home, home):
    shutil.copytree(used_home, home)


@pytest.fixture
def kept_spill(in_used_home, home):
    """The id of the text "kept"."""
    (file,) = home.glob("spills/*.txt")
    return file.stem


def corrupt(database):
    database.with_name(f"{database.name}-wal").unlink(missing_ok=True)
    database.write_bytes(GARBAGE)


def test_a_corrupt_spill_index_is_rebuilt(home, kept_spill):
    corrupt(home / "spills/index.db")
    assert cli("read", kept_spill).endswith("kept\n")


INDEX_LOSSES = {
    "deleted": lambda index: index.unlink(),
    "deleted with its log": lambda index: [file.unlink() for file in index.parent.glob("index.db*")],
    "emptied": lambda index: os.truncate(index, 0),
    "cut short": lambda index: os.truncate(index, 5000),
}
each_loss = pytest.mark.parametrize("lose", INDEX_LOSSES.values(), ids=list(INDEX_LOSSES))


@each_loss
def test_a_lost_index_is_rebuilt(home, kept_spill, lose):
    lose(home / "spills/index.db")
    assert cli("read", kept_spill, "--raw") == "kept"


@posix_only
@each_loss
@pytest.mark.parametrize("first_to_notice", ["running", "new"])
def test_an_index_that_is_lost_under_a_running_process_is_rebuilt(launch, home, lose, first_to_notice):
    host = launch(*WRAP)
    notice = host.text("do", text=numbered(4000))
    lose(home / "spills/index.db")
    if first_to_notice == "new":
        assert cli("read", pointer(notice), "--raw") == numbered(4000)
    assert "entry number 1 " in text_of(host.call("spill_read", id=pointer(notice), limit=1))
    later = pointer(host.text("do", text=numbered(5000)))
    assert cli_here("read", later, "--raw") == numbered(5000)
    assert cli_here("read", pointer(notice), "--raw") == numbered(4000)


def test_corrupt_memory_is_named_and_left_as_it_is(home, in_used_home):
    corrupt(home / "memory.db")
    assert "memory.db is corrupt" in cli("memory", "add", "y", status=1)
    assert (home / "memory.db").read_bytes() == GARBAGE


def test_a_corrupt_ledger_stops_neither_reading_nor_the_report(home, kept_spill):
    corrupt(home / "ledger.db")
    assert cli("read", kept_spill).endswith("kept\n")
    assert cli_here("report") != ""


def mark_as_newer(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version=99")


def test_a_spill_store_from_a_newer_version_is_left_alone(launch, home, kept_spill):
    mark_as_newer(home / "spills/index.db")
    assert "chars cut here" in launch(*WRAP).text("do", text=numbered(4000))
    assert len(list(home.glob("spills/*.txt"))) == 1


def test_memory_from_a_newer_version_is_refused(home, in_used_home):
    mark_as_newer(home / "memory.db")
    assert "newer ctxledger" in cli_here("memory", "list", status=1)


class TestTheFirstFormat:
    @pytest.fixture(autouse=True)
    def old_home(self, home, policy):
        shutil.copytree(FIXTURES / "format-1", home)
        policy("spill: {keep_for: 9999w}\nmemory: {model: none}")

    def test_its_spills_are_read(self, home):
        (file,) = home.glob("spills/*.txt")
        assert cli("read", file.stem, "--raw") == "kept 保留"

    def test_its_spills_are_listed_once_the_index_is_upgraded(self, home):
        (file,) = home.glob("spills/*.txt")
        caller = Caller()
        origin = caller.store.origins(file.stem)[0]
        (listed,) = caller.store.recent(origin.host, origin.project, caller.policy.spill, 10)
        assert (listed.id, listed.subject) == (file.stem, "")

    def test_its_spills_outlast_a_process_with_a_short_policy(self, home, policy):
        (file,) = home.glob("spills/*.txt")
        policy("spill: {keep_for: 1s, max_store: 1}")
        cli("spill", stdin=b"other")
        assert cli_here("read", file.stem, "--raw") == "kept 保留"

    def test_its_ledger_is_reported(self):
        assert json.loads(cli_here("report", "--json", "--days", 99999))["total"]["spills"] == 1

    def test_its_memory_is_searched(self):
        assert "Friday" in cli("memory", "search", "部署 deploys")

    def test_its_memory_keeps_the_earlier_values_of_a_key(self):
        assert "1 other value" in cli_here("memory", "read", "day")

    def test_its_export_is_imported(self, home):
        assert "2 of 2" in cli_here("memory", "import", home / "export.jsonl", "--home", home / "other")


@posix_only
def test_a_spill_that_is_pruned_during_a_read_is_read_whole():
    id = pointer(guard(numbered(40_000)))
    with Caller().open(id) as spill:
        cli("purge", id)
        assert spill.text(0, spill.size) == numbered(40_000)
    with pytest.raises(LedgerError, match="expired"):
        Caller().open(id)


def test_six_processes_share_a_store_while_it_prunes_and_some_are_killed(launch, policy, home):
    policy("spill: {keep_for: 1s}")

    def spill_and_be_killed(number):
        host = launch(*WRAP)
        for turn in range(4):
            line = f"{number % 2} {turn} is a line\n"
            id = pointer(host.text("do", text=line, times=5000))
            page = text_of(host.call("spill_read", id=id, limit=1))
            if "expired" not in page:  # another process may have pruned it already
                assert page.endswith(line)
        host.begin_call("do", text=f"{number} is killed\n", times=200_000)
        time.sleep(number / 50)  # so that each dies at another point of the write
        host.process.kill()
        host.process.wait()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(spill_and_be_killed, range(6)))
    store = Caller().store
    store.prune(Caller().policy.spill)
    assert store.usage().bytes == sum(file.stat().st_size for file in home.glob("spills/*.txt"))
    cli_here("purge", "--all")
    assert list(home.glob("spills/*.txt")) == []
    assert list(home.glob("spills/drafts/*")) == []
