import json
import tomllib

import pytest
from support.commands import cli, cli_here
from support.configs import given_config

PROJECT_CONFIG = '{"mcpServers": {"a": {"command": "a"}}}'


@pytest.mark.parametrize("host", ["cursor", "codex"])
def test_uninstall_keeps_what_changed_since(host):
    path = given_config(host)
    original = path.read_bytes()
    cli_here("install", host, "--only", "files")
    path.write_bytes(path.read_bytes().replace(b"kept", b"edited"))
    cli_here("install", host)
    cli_here("uninstall", host)
    assert path.read_bytes().split() == original.replace(b"kept", b"edited").split()


def test_a_missing_config_is_made(user):
    cli("install", "codex")
    assert tomllib.loads((user / ".codex/config.toml").read_text())["mcp_servers"]["ctxledger"]["required"]


def test_files_that_install_made_are_removed(user):
    cli_here("install", "claude-code", "--hooks")
    cli_here("uninstall", "claude-code")
    assert not list(user.rglob("*.json"))


def test_an_argument_that_no_pattern_marks_as_secret_is_not_shown():
    given_config("codex", 'mcp_servers.a.command = "x"\nmcp_servers.a.args = ["-phunter2"]\n')
    assert "hunter" not in cli_here("install", "codex")


def test_a_projects_file_is_left_alone_unless_named(tmp_path):
    (tmp_path / ".mcp.json").write_text(PROJECT_CONFIG)
    cli("install", "claude-code", cwd=tmp_path)
    assert (tmp_path / ".mcp.json").read_text() == PROJECT_CONFIG


def test_a_projects_file_is_edited_when_named(tmp_path):
    (tmp_path / ".mcp.json").write_text(PROJECT_CONFIG)
    cli_here("install", "claude-code", "--config", tmp_path / ".mcp.json")
    assert list(json.loads((tmp_path / ".mcp.json").read_text())["mcpServers"]) == ["a", "ctxledger"]


EXACT = [
    ("cursor", '{"mcpServers": {"a": {"command": "\\u4e2d\\/x", "args": []}, "b": {"args": [ ], "command": "b"}, "c": {"command": "c", "args": null}, "d": {"command": "d"}}}'),
    ("cursor", '{\n  "mcpServers": {\n    "a": {\n      "command": "a",\n      "args": [\n        // none\n      ]\n    },\n    "b": {\n      "command": "b"\n    },\n    "c": {\n      "command": "c",\n      "args": [\n        "x"\n      ]\n    }\n  }\n}\n'),
    ("cursor", '{\n  "theme": 1\n}\n'),
    ("codex", "[mcp_servers.a]\ncommand = 'C:\\x' # mine\nargs = []\n\n[mcp_servers.b]\ncommand = 'b'\n\n[mcp_servers.c]\ncommand = 'c'\nargs = [\n  'x', # why\n]\n\n[other]\nx = 1\n"),
    ("codex", "[mcp_servers.a]\ncommand = 'a'\nargs = ['x','y']\n[mcp_servers.b]\ncommand = 'b'\nargs = [ ]\n"),
    ("codex", "model = 'm'\n"),
]  # fmt: skip


@pytest.mark.parametrize(("host", "text"), EXACT, ids=range(len(EXACT)))
def test_uninstall_restores_every_byte_around_a_later_edit(host, text):
    path = given_config(host, text)
    cli_here("install", host)
    comment = b"# later\n" if host == "codex" else b"// later\n"
    path.write_bytes(comment + path.read_bytes())
    cli_here("uninstall", host)
    assert path.read_bytes() == comment + text.encode()


def test_a_secret_in_a_command_or_added_to_our_entry_is_not_shown():
    path = given_config("cursor", '{"mcpServers": {"a": {"command": "run -phunter2", "args": ["x"]}}}')
    output = cli("install", "cursor")
    config = json.loads(path.read_text())
    config["mcpServers"]["ctxledger"]["args"].append("hunter3")
    path.write_text(json.dumps(config))
    assert "hunter" not in output + cli("uninstall", "cursor")


def test_a_line_that_cannot_be_parsed_is_not_quoted():
    given_config("codex", "hunter2 hunter3 = 1\n")
    assert "hunter" not in cli("install", "codex", status=1)


@pytest.mark.parametrize(("host", "is_broken"), [("gemini", True), ("claude-code", False)])
def test_a_bom_is_mentioned_if_it_breaks_the_host(host, is_broken):
    given_config(host, "\ufeff{}")
    assert ("BOM" in cli_here("doctor", host, status=int(is_broken))) == is_broken
    assert ("BOM" in cli_here("install", host)) == is_broken
