"""Host configs that 0.1.0 installed into keep working, and can be restored."""

import json
import os
import shlex
from pathlib import Path, PurePosixPath

import pytest
from support.commands import SCRIPTED, cli, cli_here
from support.configs import servers_in, use_scratch_user
from support.release import RELEASE, copy_home, recorded
from support.replies import numbered, pointer
from xxhash import xxh3_64_hexdigest

from ctxledger.server.setup.config import parse_config
from ctxledger.server.setup.hosts import HOSTS

HOOKS = "claude-code-hooks"
OLD_PATHS = {name: PurePosixPath(path) for name, path in recorded("answers")["configs"].items()}
A_JSON_AND_A_TOML_HOST = ["claude-code", "codex"]


def backups_name(config):
    """The release's name for a config's folder of backups. It is spelled out here, so that a change of it fails."""
    return f"{config.name.strip('.')}-{xxh3_64_hexdigest(json.dumps([str(config)]).encode())[:8]}"


def before(name):
    return (RELEASE / f"configs/{name}.before").read_bytes()


@pytest.fixture(autouse=True)
def configs(tmp_path, monkeypatch, home):
    """Moves the release's configs to a scratch user, with their backups. Gives their paths."""
    user = use_scratch_user(monkeypatch, tmp_path / "user").resolve()
    copy_home(home)
    paths = {}
    for name, old_path in OLD_PATHS.items():
        varies_by_system = name in ("claude-desktop", "vscode")
        path = HOSTS[name].config() if varies_by_system else Path(user, old_path.relative_to("/home/ann"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((RELEASE / f"configs/{name}.installed").read_bytes())
        (home / "backups" / backups_name(old_path)).rename(home / "backups" / backups_name(path.resolve()))
        paths[name] = path
    return paths


@pytest.mark.parametrize("host", HOSTS)
def test_uninstall_restores_the_original_bytes(configs, host):
    cli_here("uninstall", host)
    assert configs[host].read_bytes() == before(host)


def test_uninstall_restores_the_file_of_hooks(configs):
    cli("uninstall", "claude-code")
    assert configs[HOOKS].read_bytes() == before(HOOKS)


def test_uninstall_restores_windsurfs_config_after_devin_desktop_has_made_its_own(configs):
    devin = Path.home() / ("devin" if os.name == "nt" else ".config/devin") / "mcp_config.json"
    devin.parent.mkdir(parents=True)
    devin.write_text("{}")
    assert HOSTS["windsurf"].config() == devin
    cli_here("uninstall", "windsurf")
    assert configs["windsurf"].read_bytes() == before("windsurf")


@pytest.mark.parametrize("host", A_JSON_AND_A_TOML_HOST)
def test_uninstall_keeps_what_the_host_has_written_since(configs, host):
    path, toml = configs[host], HOSTS[host].toml
    path.write_bytes(path.read_bytes().replace(b"hunter4", b"renewed"))
    cli_here("uninstall", host)
    expected = before(host).replace(b"hunter4", b"renewed")
    assert parse_config(path, path.read_bytes(), toml=toml).value == parse_config(path, expected, toml=toml).value


@pytest.mark.parametrize("host", A_JSON_AND_A_TOML_HOST)
def test_a_new_install_takes_over_and_is_undone_to_the_original(configs, host):
    cli_here("install", host, "--hooks")
    assert b"/home/ann/venv" not in configs[host].read_bytes()
    assert servers_in(host)["files"]["args"].count("wrap") == 1
    cli_here("uninstall", host)
    assert configs[host].read_bytes() == before(host)


def test_new_hooks_replace_the_old_one_and_are_undone_to_the_original(configs):
    cli_here("install", "claude-code", "--hooks")
    assert b"/home/ann/venv" not in configs[HOOKS].read_bytes()
    cli_here("uninstall", "claude-code")
    assert configs[HOOKS].read_bytes() == before(HOOKS)


def test_a_pointer_from_a_wrapped_entry_is_read_by_our_own_entry(launch):
    servers = servers_in("codex")
    wrapped = launch(*servers["bare"]["args"][:-1], *SCRIPTED)
    notice = wrapped.text("do", text=numbered(9000))
    page = launch(*servers["ctxledger"]["args"]).text("spill_read", id=pointer(notice), offset=-1)
    assert page.endswith("entry number 9000 of the list\n")


def test_the_old_hook_spills_a_commands_output(configs):
    (hook,) = json.loads(configs[HOOKS].read_bytes())["hooks"]["PostToolUse"][0]["hooks"]
    event = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": {"stdout": numbered(9000)}}
    answer = json.loads(cli(*shlex.split(hook["command"])[1:], stdin=json.dumps(event).encode()))
    notice = answer["hookSpecificOutput"]["updatedToolOutput"]["stdout"]
    assert cli_here("read", pointer(notice), "--raw") == numbered(9000)
