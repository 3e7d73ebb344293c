"""Which entries install takes for its own, and what a second install makes of them."""

import json

import pytest
from support.commands import cli, cli_here
from support.configs import given_config

from ctxledger.server.setup.entries import ServerEntry


@pytest.mark.parametrize(
    ("words", "is_ours"),
    [
        (["C:\\bin\\ctxledger.EXE"], True),
        (["python", "-m", "ctxledger.server", "--home", "/h"], True),
        (["uvx", "ctxledger[semantic]@latest"], True),
        (["/opt/ctxledger/bin/notes"], False),
        (["uv", "--directory", "/src/ctxledger", "run", "notes"], False),
    ],
)
def test_only_ctxledger_itself_is_taken_for_it(words, is_ours):
    entry = ServerEntry(("mcpServers", "a"), {"command": words[0], "args": [*words[1:], "serve"]})
    assert entry.runs("serve") is is_ours


def values_of(option, path):
    servers = json.loads(path.read_text())["mcpServers"].values()
    return [each["args"][each["args"].index(option) + 1] if option in each["args"] else None for each in servers]


@pytest.fixture
def installed():
    path = given_config("cursor", '{"mcpServers": {"a": {"command": "a"}}}')
    cli_here("--policy", "lean", "install", "cursor")
    return path


def test_a_second_install_moves_every_entry_to_its_home(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("CTXLEDGER_HOME", str(tmp_path / "other"))
    cli("install", "cursor")
    assert values_of("--home", installed) == [str(tmp_path / "other")] * 2


def test_a_second_install_keeps_a_policy_that_it_does_not_replace(installed):
    cli_here("install", "cursor")
    assert values_of("--policy", installed) == ["lean"] * 2


def test_a_server_that_is_wrapped_later_shares_the_others_home(installed, home, monkeypatch):
    config = json.loads(installed.read_text())
    config["mcpServers"]["b"] = {"command": "b"}
    installed.write_text(json.dumps(config))
    monkeypatch.delenv("CTXLEDGER_HOME")
    cli("install", "cursor")
    assert values_of("--home", installed) == [str(home)] * 3
