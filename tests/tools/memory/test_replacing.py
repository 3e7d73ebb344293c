"""`replaces`, and the history that it leaves."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.commands import cli_here
from support.replies import printed_call

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.memory import forget, read, search, write

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1"


def texts(query="", **options):
    return [entry.text for entry in search(query, **options).entries]


def test_an_id_alone_is_not_saved_as_a_memory():
    with pytest.raises(LedgerError, match="only an id"):
        write(write("We use uv.").entry.id)


def test_a_replaced_entry_leaves_search_and_stays_in_the_history():
    old = write("We use pip-tools.").entry
    new = write("We use uv.", replaces=old.id).entry
    assert texts() == ["We use uv."]
    assert [(other.id, other.replaced_by) for other in read(new.id).others] == [(old.id, new.id)]


@pytest.mark.parametrize("scope", ["project", "global"])
def test_the_call_that_a_write_prints_replaces_the_entry_and_saves_no_copy(doors, scope):
    host = doors["serve"]
    host.text("memory_write", text="We use pip-tools.", scope=scope)
    reply = host.text("memory_write", text="We switched from pip-tools to uv.", tags=["build"], scope=scope)
    host.text("memory_write", **printed_call(reply, "memory_write"))
    (line,) = host.text("memory_search", query="pip-tools").splitlines()
    host.text("memory_forget", id=re.search("m[0-9a-f]{10}", line)[0])  # other tests share the server
    assert line.endswith("We switched from pip-tools to uv.")


def test_one_entry_replaces_several():
    olds = [write(text).entry for text in ("Port 1.", "Port 2.")]
    for old in olds:
        new = write("Port 3.", replaces=old.id).entry
    assert texts() == ["Port 3."]
    assert len(read(new.id).others) == 2


@pytest.mark.parametrize("saved_first", [False, True])
def test_a_replacement_takes_over_the_key_and_the_rule(saved_first):
    write("Deploy on Monday.", key="day", always=True)
    write(write("Deploy on Friday.").entry.id if saved_first else "Deploy on Friday.", replaces="day")
    assert read("day").entry.text == "Deploy on Friday."
    assert [rule.text for rule in search("").rules] == ["Deploy on Friday."]


@pytest.mark.parametrize("key", ["", "port"])
def test_the_same_replacement_twice_changes_nothing(key):
    old = write("Port 1.", key=key).entry
    write("Port 2.", replaces=old.id)
    assert not write("Port 2.", replaces=old.id).changed


def test_an_entry_does_not_replace_itself():
    old = write("Port 1.").entry
    assert not write(old.id, replaces=old.id).changed
    assert texts() == ["Port 1."]


def test_replacing_a_superseded_entry_names_the_current_one():
    old = write("Port 1.").entry
    new = write("Port 2.", replaces=old.id).entry
    with pytest.raises(LedgerError, match=f"Read {new.id}"):
        write("Port 3.", replaces=old.id)


def test_an_unknown_id_saves_nothing():
    with pytest.raises(LedgerError, match="No memory has"):
        write("Port 2.", replaces="m0123456789")
    assert texts() == []


def test_a_project_does_not_replace_a_global_entry_by_accident(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = write("Use npm.", scope="global").entry
    with pytest.raises(LedgerError, match='scope="global"'):
        write("Use pnpm.", replaces=old.id)


def test_a_replaced_turn_keeps_its_place_in_the_thread():
    write("Ann: Which database?", thread="t")
    old = write("Bo: MySQL.", thread="t").entry
    write("Cy: Fine.", thread="t")
    write("Bo: Postgres.", thread="t", replaces=old.id)
    assert texts("database")[1] == "Bo: Postgres."


def test_forgetting_erases_the_whole_history_after_a_part_of_it_was_forgotten():
    first = write("Port 1.").entry
    second = write("Port 2.", key="port", replaces=first.id).entry
    write("Port 3.", key="port")
    forget(second.id)
    assert [other.id for other in forget("port").others] == [first.id]


def test_an_import_carries_a_replacement_to_a_store_that_has_the_old_entry(tmp_path):
    old = write("Port 1.", scope="global").entry
    before = cli_here("memory", "export")
    cli_here("memory", "add", "--always", "端口是 2。", "--replaces", old.id, "--scope", "global")
    after = cli_here("memory", "export")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CTXLEDGER_HOME", str(tmp_path / "other"))
        cli_here("memory", "import", "-", stdin=(before + after + before).encode())
        assert cli_here("memory", "export") == after


def test_a_store_of_the_first_format_exports_as_it_did_and_takes_a_replacement(home):
    shutil.copy(FORMAT_1 / "memory.db", home)
    exported = (FORMAT_1 / "export.jsonl").read_text("utf-8")
    again = cli_here("memory", "export")
    assert list(map(json.loads, again.splitlines())) == list(map(json.loads, exported.splitlines()))
    write("Deploys go out daily.", replaces="day", scope="global", always=True)
    assert len(read("day").others) == 2
