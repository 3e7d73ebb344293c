"""A host that writes its config while we do."""

import json
import os
import stat
import sys
import threading
import time

import pytest
from support.commands import cli, windows_only
from support.configs import given_config, servers_in

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup import swap
from ctxledger.server.setup.change import ConfigChange
from ctxledger.server.setup.hosts import HOSTS


def add_ours(change):
    if "ours" not in change.config.value:
        change.config.set(("ours",), 1)


def write_in_place(path, text):
    path.write_text(text)


def write_by_rename(path, text):
    path.with_suffix(".tmp").write_text(text)
    path.with_suffix(".tmp").replace(path)


def once_before(monkeypatch, owner, name, action):
    real = getattr(owner, name)

    def interrupted(*args):
        monkeypatch.setattr(owner, name, real)
        action()
        return real(*args)

    monkeypatch.setattr(owner, name, interrupted)


@pytest.fixture(params=["at once", "in steps"])
def path(request, monkeypatch):
    """A config on a system that can exchange two files at once, or on one that cannot."""
    monkeypatch.setattr(swap, "_SETTLE_SECONDS", 0)
    if request.param == "in steps":
        monkeypatch.setattr(swap, "_exchange_at_once", lambda *paths: False)
    return given_config("cursor", "{}")


@pytest.mark.parametrize("write", [write_in_place, write_by_rename])
@pytest.mark.parametrize("step", [(swap, "write_atomically"), (swap, "_exchange"), (time, "sleep")])
@pytest.mark.parametrize("exists", [True, False])
def test_a_write_at_any_step_stays_and_gets_our_edit(path, monkeypatch, write, step, exists):
    if not exists:
        path.unlink()
    once_before(monkeypatch, *step, lambda: write(path, '{"theirs": 1}'))
    ConfigChange(path, HOSTS["cursor"], add_ours).write(undoing=False)
    assert json.loads(path.read_text()) == {"theirs": 1, "ours": 1}
    assert os.listdir(path.parent) == [path.name]


def test_a_file_that_the_host_has_just_written_is_not_deleted(path, monkeypatch):
    once_before(monkeypatch, swap, "_exchange", lambda: write_by_rename(path, "theirs"))
    assert not swap.replace_if_unchanged(path, b"{}", None)
    assert path.read_text() == "theirs"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open for writing")
def test_a_file_that_the_host_has_opened_but_not_yet_written_stays_in_place(path, monkeypatch):
    opened = []
    once_before(monkeypatch, swap, "_exchange", lambda: opened.append(path.open("r+")))
    assert not swap.replace_if_unchanged(path, b"{}", b"ours")
    with opened[0] as file:
        file.write("theirs")
    assert path.read_text() == "theirs"


@pytest.fixture
def read_for_a_moment():
    """Opens a file and closes it a little later. Until then Windows lets nobody rename or delete it."""
    closers = []

    def read(path):
        closers.append(threading.Timer(0.3, path.open().close))
        closers[-1].start()

    yield read
    for closer in closers:
        closer.join()


def test_install_waits_for_a_reader_of_the_config(path, monkeypatch, read_for_a_moment):
    once_before(monkeypatch, swap, "_exchange", lambda: read_for_a_moment(path))
    ConfigChange(path, HOSTS["cursor"], add_ours).write(undoing=False)
    assert json.loads(path.read_text()) == {"ours": 1}
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("step", ["copy_permissions", "_exchange"], ids=["the new file", "the old file"])
def test_install_outlasts_a_scanner_that_opens_its_spare_file(path, monkeypatch, read_for_a_moment, step):
    real = getattr(swap, step)

    def scanned(*paths):
        monkeypatch.setattr(swap, step, real)
        answer = real(*paths)
        read_for_a_moment(next(spare for spare in paths if spare != path))
        return answer

    monkeypatch.setattr(swap, step, scanned)
    ConfigChange(path, HOSTS["cursor"], add_ours).write(undoing=False)
    assert json.loads(path.read_text()) == {"ours": 1}
    assert os.listdir(path.parent) == [path.name]


@windows_only
def test_a_config_that_a_reader_never_closes_is_left_whole(path, monkeypatch):
    monkeypatch.setattr("ctxledger.server.setup.change.PATIENCE_SECONDS", 0)
    with path.open(), pytest.raises(LedgerError, match="is busy"):
        ConfigChange(path, HOSTS["cursor"], add_ours).write(undoing=False)
    assert path.read_text() == "{}"
    assert os.listdir(path.parent) == [path.name]


def test_a_read_only_config_is_changed_and_stays_read_only(path):
    path.chmod(stat.S_IREAD)
    ConfigChange(path, HOSTS["cursor"], add_ours).write(undoing=False)
    assert json.loads(path.read_text()) == {"ours": 1}
    assert not path.stat().st_mode & stat.S_IWRITE
    assert os.listdir(path.parent) == [path.name]


def test_a_half_written_file_is_read_again(monkeypatch):
    path = given_config("cursor", '{"theirs"')
    monkeypatch.setattr(time, "time", lambda: path.stat().st_mtime)
    once_before(monkeypatch, time, "sleep", lambda: path.write_text('{"theirs": 1}'))
    assert ConfigChange(path, HOSTS["cursor"], add_ours).config.value == {"theirs": 1, "ours": 1}


def test_nothing_is_written_while_claude_code_holds_its_lock(user, monkeypatch):
    monkeypatch.setattr(swap, "PATIENCE_SECONDS", 0)
    path = given_config("claude-code", "{}")
    (user / ".claude.json.lock").mkdir()
    with pytest.raises(LedgerError, match="Claude Code holds"):
        ConfigChange(path, HOSTS["claude-code"], add_ours).write(undoing=False)
    assert path.read_text() == "{}"


def test_a_lock_that_a_crash_left_is_taken_over(user):
    lock = user / ".claude.json.lock"
    lock.mkdir()
    os.utime(lock, (0, 0))
    cli("install", "claude-code")
    assert "ctxledger" in servers_in("claude-code")
    assert not lock.exists()
