"""A host that writes its config while we do."""

import json
import os
import sys
import time

import pytest
from support.commands import cli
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
