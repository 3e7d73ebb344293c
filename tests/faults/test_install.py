"""An install that is cut off."""

import json
import subprocess
import sys

import pytest
from support.commands import cli_here
from support.configs import use_scratch_user

ORIGINAL = '{"mcpServers": {"a": {"command": "a"}}}'
KILLED = 9
# Runs the command line, but dies instead of flushing a file once the first argument's number of them are written.
DYING = f"""
import os, sys
from ctxledger.server.cli import main

writes_left = int(sys.argv[1])
real_fsync = os.fsync

def fsync(descriptor):
    global writes_left
    if writes_left == 0:
        os._exit({KILLED})
    writes_left -= 1
    real_fsync(descriptor)

os.fsync = fsync
main(sys.argv[2:])
"""


@pytest.mark.parametrize("writes", range(3))
def test_an_install_killed_at_any_write_leaves_a_whole_config_and_can_be_finished(tmp_path, writes):
    config = tmp_path / "mcp.json"
    config.write_text(ORIGINAL)
    command = [sys.executable, "-c", DYING, str(writes), "install", "cursor", "--config", config]
    assert subprocess.run(command, capture_output=True).returncode == KILLED
    assert config.read_text() == ORIGINAL
    cli_here("install", "cursor", "--config", config)
    cli_here("uninstall", "cursor", "--config", config)
    assert config.read_text() == ORIGINAL
    assert list(tmp_path.rglob("*.ctxledger")) == []


@pytest.mark.parametrize("writes", range(4))
def test_a_move_killed_at_any_write_loses_no_server(tmp_path, monkeypatch, writes):
    use_scratch_user(monkeypatch, tmp_path / "user")
    config = tmp_path / "mcp.json"
    config.write_text(ORIGINAL)
    move = ["install", "cursor", "--config", config, "--gateway", "--yes"]
    cli_here(*move)
    settings = json.loads(config.read_text())
    settings["mcpServers"]["b"] = {"command": "b"}
    config.write_text(json.dumps(settings))
    command = [sys.executable, "-c", DYING, str(writes), *move, "--skip", "a"]  # one goes in, and one comes out
    assert subprocess.run(command, capture_output=True).returncode == KILLED
    cli_here("uninstall", "cursor", "--config", config)
    assert json.loads(config.read_text()) == {"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}}}
