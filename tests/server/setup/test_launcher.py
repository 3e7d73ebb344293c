import json
import shlex
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
from support.commands import CTXLEDGER, cli, cli_here, posix_only
from support.configs import given_config, servers_in

pytestmark = posix_only


def install_from(environment, *args):
    venv.create(environment, symlinks=True)
    (next(environment.glob("lib/*/site-packages")) / "outer.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    subprocess.run([environment / "bin/python", *CTXLEDGER[1:], "install", *args], check=True, capture_output=True)


def starts(entry):
    return b"usage" in subprocess.check_output([entry["command"], *entry["args"], "--help"], env={"PATH": ""})


def test_the_command_outlives_a_runners_cache(tmp_path):
    install_from(tmp_path / ".cache/uv/archive-v0/x", "cursor")
    shutil.rmtree(tmp_path / ".cache")
    assert starts(servers_in("cursor")["ctxledger"])


def test_a_copied_environment_whose_python_is_gone_is_made_again(tmp_path):
    install_from(tmp_path / ".cache/x", "cursor")
    python = Path(servers_in("cursor")["ctxledger"]["command"])
    python.unlink()
    python.symlink_to(tmp_path / "gone")
    install_from(tmp_path / ".cache/y", "cursor")
    assert starts(servers_in("cursor")["ctxledger"])


@pytest.mark.parametrize("lost", [".", "lib"], ids=["the environment", "its packages"])
def test_the_command_that_doctor_gives_repairs_all_that_is_dead(tmp_path, user, lost):
    off = {"command": "a", "disabled": True}
    path = given_config("claude-code", json.dumps({"mcpServers": {"a": off, "plain": off}}))
    install_from(tmp_path / "old", "claude-code", "--hooks", "--skip", "plain")
    shutil.rmtree(tmp_path / "old" / lost)
    report = cli("doctor", "claude-code", status=1)
    assert [
        name for name in (": a is dead", ": ctxledger is dead", "settings.json is dead") if name not in report
    ] == []
    cli_here(*shlex.split(report.rpartition("Fix: Run ctxledger ")[2].rstrip().removesuffix(".")))
    assert str(tmp_path / "old") not in path.read_text() + (user / ".claude/settings.json").read_text()
    assert servers_in("claude-code")["plain"] == off
    assert starts(servers_in("claude-code")["ctxledger"])


@pytest.mark.parametrize("host", ["codex", "gemini"])
def test_a_dead_hook_line_and_gateway_are_repaired(tmp_path, user, host):
    given_config(
        host, '[mcp_servers.a]\ncommand = "a"\n' if host == "codex" else '{"mcpServers": {"a": {"command": "a"}}}'
    )
    install_from(tmp_path / "old python", host, "--hooks", "--gateway", "--yes")
    shutil.rmtree(tmp_path / "old python")
    assert "the hook in" in cli_here("doctor", host, status=1)
    cli_here("install", host)
    assert [file for file in user.glob(f".{host}/[!.]*") if "old python" in file.read_text()] == []
    assert servers_in(host)["ctxledger"]["args"][-1].startswith("--gateway=")


def test_an_entry_written_by_hand_keeps_its_options_when_it_is_repaired(tmp_path):
    args = ["--home", "h", "wrap", "--policy", "p", "--", "a"]
    given_config("cursor", json.dumps({"mcpServers": {"a": {"command": f"{tmp_path}/gone/ctxledger", "args": args}}}))
    cli_here("install", "cursor")
    entry = servers_in("cursor")["a"]
    assert Path(entry["command"]).exists()
    assert entry["args"][-len(args) :] == args
