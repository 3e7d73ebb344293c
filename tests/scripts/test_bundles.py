"""What scripts/bundles.py builds. scripts/real_hosts.py gives the same to the makers' validators and CLIs."""

import json
import os
import subprocess
import sys
import tomllib
from zipfile import ZipFile

import pytest
from mcp import Client, StdioServerParameters
from support.commands import ROOT, cli_here, posix_only
from support.configs import use_scratch_user

from ctxledger.server.hooks import guarding, restoring

BUILD = [sys.executable, ROOT / "scripts/bundles.py"]
START = ["-P", "-m", "ctxledger.bundle_start"]
FOLDERS = {"claude-code": "claude-code-plugin", "gemini": "gemini-extension"}
RULE = "Always sign commits with the heron key."
STARTS = {
    "claude-code": {"hook_event_name": "SessionStart", "source": "startup"},
    "gemini": {"hook_event_name": "BeforeModel", "llm_request": {"messages": [{"role": "user", "content": "Go."}]}},
}


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([*BUILD, folder], check=True, capture_output=True)
    return folder


@pytest.fixture
def bundled(dist, tmp_path, monkeypatch):
    """Hosts with empty configs. Gives an environment in which Python imports the plugin's source."""
    use_scratch_user(monkeypatch, tmp_path / "user")
    for variable in ("CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    return os.environ | {"PYTHONPATH": str(dist / "claude-code-plugin/src")}


def hooks_of(dist, host):
    return json.loads((dist / FOLDERS[host] / "hooks/hooks.json").read_text())["hooks"]


def answer_at_start(host, env, folder):
    event = json.dumps(STARTS[host] | {"cwd": str(folder), "session_id": "s"})
    return subprocess.check_output([sys.executable, *START, "hook", host], input=event, env=env, text=True)


async def tool_names(env):
    server = StdioServerParameters(command=sys.executable, args=[*START, "serve", "claude-code"], env=env)
    async with Client(server) as client:
        return [tool.name for tool in (await client.list_tools()).tools]


def test_the_desktop_bundle_holds_the_source_and_does_not_ask_for_it_by_name(dist):
    with ZipFile(dist / "ctxledger.mcpb") as archive:
        names = archive.namelist()
        entry_point = json.loads(archive.read("manifest.json"))["server"]["entry_point"]
        project = tomllib.loads(archive.read("pyproject.toml").decode())["project"]
    assert {entry_point, "src/ctxledger/policies/presets/default.yaml"} <= set(names)
    assert [name for name in names if name.endswith(("/", ".pyc", ".lock"))] == []
    assert [each for each in project["dependencies"] if "ctxledger" in each] == []


@pytest.mark.parametrize("host", FOLDERS)
def test_a_bundle_hooks_every_event_that_ctxledger_answers(dist, host):
    assert set(hooks_of(dist, host)) == {*guarding.EVENTS[host], *restoring.EVENTS[host]}


@posix_only
def test_geminis_hook_blocks_nothing_when_uv_is_missing(dist, tmp_path):
    line = hooks_of(dist, "gemini")["AfterTool"][0]["hooks"][0]["command"]
    done = subprocess.run(line, shell=True, env={"PATH": str(tmp_path)}, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


@pytest.mark.parametrize("host", FOLDERS)
def test_a_bundles_hook_answers_until_install_adds_its_own(bundled, tmp_path, host):
    cli_here("memory", "add", "--always", "--scope", "global", RULE)
    assert RULE in answer_at_start(host, bundled, tmp_path)
    cli_here("install", host, "--hooks")
    assert answer_at_start(host, bundled, tmp_path) == ""


@pytest.mark.anyio
async def test_a_bundles_server_lists_tools_until_install_adds_its_own(bundled):
    assert "spill_query" in await tool_names(bundled)
    cli_here("install", "claude-code")
    assert await tool_names(bundled) == []


def test_an_earlier_build_is_not_overwritten(dist):
    done = subprocess.run([*BUILD, dist], capture_output=True, text=True)
    assert done.returncode == 2
    assert "already has ctxledger.mcpb" in done.stderr
