"""Forgotten text leaves the disk, even if another program was reading the database."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from support.commands import CTXLEDGER, cli
from support.waiting import eventually

from ctxledger.tools.memory import Entry, forget, search, write
from ctxledger.tools.memory.store import memory_in


def on_disk(home):
    """Read by another process, because closing a database's file would drop this one's locks on it."""
    check = "import pathlib, sys; print(any(b'zzyplugh' in f.read_bytes() for f in pathlib.Path().glob('memory.db*')))"
    return subprocess.check_output([CTXLEDGER[0], "-S", "-c", check], cwd=home).strip() == b"True"


@pytest.fixture
def reader(home):
    write("xyzzyplugh", key="secret", scope="global")
    with closing(sqlite3.connect(home / "memory.db", isolation_level=None)) as db:
        db.execute("BEGIN")
        db.execute("SELECT count(*) FROM entries").fetchall()
        yield db


def test_the_text_goes_by_itself_when_the_reader_ends(reader, home):
    assert "Another program is reading" in forget("secret").note
    assert on_disk(home)
    reader.execute("COMMIT")
    eventually(lambda: not on_disk(home))


def test_the_next_use_finishes_for_a_process_that_has_exited(reader, home):
    assert "Another program is reading" in cli("memory", "forget", "secret")
    reader.execute("COMMIT")
    assert on_disk(home)
    search("anything")
    assert not on_disk(home)
    assert not list(home.glob("*forgotten*"))


def test_others_can_write_while_the_text_waits_for_a_reader(reader):
    forget("secret")
    assert cli("memory", "add", "another").startswith("Saved")


@pytest.mark.parametrize("action", ["list", "export"])
def test_a_command_that_prints_to_a_paused_pipe_is_no_reader(home, action):
    write("xyzzyplugh", key="secret")
    memory_in("", home, "").restore(Entry(text=f"filler {number} " * 20) for number in range(1500))
    with subprocess.Popen([*CTXLEDGER, "memory", action], stdout=subprocess.PIPE) as paused:
        paused.stdout.readline()
        assert forget("secret").note == ""
        assert not on_disk(home)
        paused.stdout.read()
