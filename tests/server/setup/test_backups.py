import json
import os

import pytest
from support.commands import cli, cli_here
from support.configs import given_config

from ctxledger.server.setup.backups import Backups, prune_backups

ORIGINAL = '{"mcpServers": {"a": {"command": "a", "args": []}}}'


@pytest.fixture
def path():
    path = given_config("cursor", ORIGINAL)
    cli_here("install", "cursor")
    return path


def copies(path):
    return list(Backups.of(path).folder.glob("2*"))


def age(path):
    for file in copies(path):
        os.utime(file, (0, 0))


def test_only_the_newest_backups_and_the_original_are_kept(path):
    for number in range(9):
        Backups.of(path).add(b"%d" % number, ".json")
    prune_backups()
    assert len(copies(path)) == 6


def test_an_old_original_stays_while_uninstall_would_restore_it(path):
    age(path)
    prune_backups()
    assert [file.read_text() for file in copies(path)] == [ORIGINAL]


def test_an_old_original_goes_once_the_config_has_changed_and_uninstall_still_works(path):
    age(path)
    path.write_text(path.read_text() + "\n")
    cli_here("install", "codex")
    assert copies(path) == []
    cli_here("uninstall", "cursor")
    assert path.read_text() == ORIGINAL + "\n"


def test_uninstall_leaves_no_backup(path):
    cli("uninstall", "cursor")
    assert not Backups.of(path).folder.exists()


@pytest.mark.parametrize("since", ["", "\n"])
def test_a_record_with_only_the_first_releases_fields_is_enough(path, since):
    file = Backups.of(path).folder / "record.json"
    record = json.loads(file.read_text())
    file.write_text(json.dumps({name: record[name] for name in ("format", "written", "original", "own_entry")}))
    age(path)
    prune_backups()
    path.write_text(path.read_text() + since)
    cli_here("uninstall", "cursor")
    assert path.read_text() == ORIGINAL + since
