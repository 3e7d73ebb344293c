import json
import tomllib

import pytest
from support.commands import cli
from support.configs import given_config

PROJECT_CONFIG = '{"mcpServers": {"a": {"command": "a"}}}'


@pytest.mark.parametrize("host", ["cursor", "codex"])
def test_uninstall_keeps_what_changed_since(host):
    path = given_config(host)
    original = path.read_bytes()
    cli("install", host, "--only", "files")
    path.write_bytes(path.read_bytes().replace(b"kept", b"edited"))
    cli("install", host)
    cli("uninstall", host)
    assert path.read_bytes().split() == original.replace(b"kept", b"edited").split()


def test_a_missing_config_is_made(user):
    cli("install", "codex")
    assert tomllib.loads((user / ".codex/config.toml").read_text())["mcp_servers"]["ctxledger"]["required"]


def test_files_that_install_made_are_removed(user):
    cli("install", "claude-code", "--hooks")
    cli("uninstall", "claude-code")
    assert not list(user.rglob("*.json"))


def test_an_argument_that_no_pattern_marks_as_secret_is_not_shown():
    given_config("codex", 'mcp_servers.a.command = "x"\nmcp_servers.a.args = ["-phunter2"]\n')
    assert "hunter" not in cli("install", "codex")


def test_a_projects_file_is_left_alone_unless_named(tmp_path):
    (tmp_path / ".mcp.json").write_text(PROJECT_CONFIG)
    cli("install", "claude-code", cwd=tmp_path)
    assert (tmp_path / ".mcp.json").read_text() == PROJECT_CONFIG


def test_a_projects_file_is_edited_when_named(tmp_path):
    (tmp_path / ".mcp.json").write_text(PROJECT_CONFIG)
    cli("install", "claude-code", "--config", tmp_path / ".mcp.json")
    assert list(json.loads((tmp_path / ".mcp.json").read_text())["mcpServers"]) == ["a", "ctxledger"]
