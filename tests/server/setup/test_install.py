import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import CTXLEDGER, SCRIPTED, cli, posix_only, upstream
from support.replies import numbered, pointer

from ctxledger.server.setup.config import parse_config
from ctxledger.server.setup.hosts import HOSTS

JSONC = """\ufeff{
\t// my servers
\t"KEY": {
\t\t"files": {
\t\t\t"command": "npx", // the runner
\t\t\t"args": [
\t\t\t\t"-y", /* always */
\t\t\t\t"files", "--token", "hunter2", "postgres://me:hunter3@db/x"
\t\t\t],
\t\t\t"env": {"API": "hunter4"},
\t\t},
\t\t"bare": {"command": "bare"},
\t\t"far": {"url": "https://example.com/mcp?key=hunter5"} // remote
\t},
\t"unknown": "中文 // kept"
}
""".replace("\n", "\r\n")
TOML = """model = "m" # mine

[mcp_servers.files] # the files
command = "npx" # the runner
args = [
  "-y", # always
  "files", "--token", "hunter2",
]
env = { API = "hunter4" }

[mcp_servers.bare]
command = "bare"

[mcp_servers.far]
url = "https://example.com/mcp?key=hunter5" # remote

[unknown]
kept = true
"""


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "user"))
    for name in ("XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "user").mkdir()
    return tmp_path / "user"


def given_config(host, text=None):
    path = HOSTS[host].config()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((text or (TOML if host == "codex" else JSONC.replace("KEY", HOSTS[host].key))).encode())
    return path


def servers_in(host):
    path = HOSTS[host].config()
    return parse_config(path, path.read_bytes(), toml=host == "codex").value[HOSTS[host].key]


@pytest.mark.parametrize("host", HOSTS)
def test_install_wraps_keeps_everything_else_and_is_undone_exactly(host):
    path = given_config(host)
    path.chmod(0o640)
    original, mode, before = path.read_bytes(), path.stat().st_mode, servers_in(host)
    assert host in cli("install") and "wrap" in cli("install", host, "--dry-run") and path.read_bytes() == original
    shown = cli("install", host)
    servers, text = servers_in(host), path.read_text("utf-8")
    assert "hunter" not in shown and "Left far alone: it is remote" in shown and path.stat().st_mode == mode
    assert list(servers) == ["files", "bare", "far", "ctxledger"] and servers["far"] == before["far"]
    assert servers["bare"]["args"][-2:] == ["--", "bare"] and "--no-tools" in servers["bare"]["args"]
    assert servers["files"]["args"][-len(before["files"]["args"]) - 1 :] == ["npx", *before["files"]["args"]]
    assert all(comment in text for comment in ("the runner", "always", "remote", "kept"))
    assert "Nothing to change" in cli("install", host) and path.read_text("utf-8") == text
    cli("uninstall", host)
    assert path.read_bytes() == original


@pytest.mark.parametrize("host", ["cursor", "codex"])
def test_uninstall_keeps_what_changed_since(host):
    path = given_config(host)
    original = path.read_bytes()
    cli("install", host, "--only", "files")
    path.write_bytes(path.read_bytes().replace(b"kept", b"edited"))
    assert "args" not in servers_in(host)["bare"]
    cli("install", host)
    cli("uninstall", host)
    assert path.read_bytes().split() == original.replace(b"kept", b"edited").split()


def test_a_missing_config_is_made_and_removed_with_its_hook(user):
    cli("install", "claude-code", "--hooks")
    cli("install", "codex")
    assert (
        "hook claude-code"
        in json.loads((user / ".claude/settings.json").read_text())["hooks"]["PostToolUse"][0]["hooks"][0]["command"]
    )
    assert tomllib.loads((user / ".codex/config.toml").read_text())["mcp_servers"]["ctxledger"]["required"]
    assert "Nothing to change" in cli("install", "claude-code", "--hooks")
    cli("uninstall", "claude-code")
    assert not list(user.rglob("*.json"))


@pytest.mark.parametrize(("host", "text"), [("cursor", '{\n"a": 1\n"b": 2}'), ("codex", "a = 1\n\nb = = 2")])
def test_a_file_that_cannot_be_parsed_is_left_with_its_line_named(host, text):
    path = given_config(host, text)
    assert f"{path.name}:3: " in cli("install", host, status=1) and path.read_text() == text


def test_a_projects_file_is_edited_only_when_named(tmp_path):
    (project := tmp_path / ".mcp.json").write_text(text := '{"mcpServers": {"a": {"command": "a"}}}')
    cli("install", "claude-code", cwd=tmp_path)
    assert project.read_text() == text and "Did you mean a?" in cli(
        "install", "claude-code", "--config", project, "--skip", "aa", status=1
    )
    cli("install", "claude-code", "--config", project)
    assert list(json.loads(project.read_text())["mcpServers"]) == ["a", "ctxledger"]


@given(
    st.lists(st.sampled_from(["", " ", "\n  ", " /* , */ ", " // ] c\n"]), min_size=14, max_size=14),
    st.booleans(),
    st.integers(0, 2),
)
def test_json_edits_give_the_right_value_and_keep_comments(gaps, trailing, number):
    tokens = ["{", '"a":', "[", "1", ",", "2", ",", "3", "," * trailing, "]", ",", '"b":0', "," * trailing, "}"]
    text = "".join(gap + token for gap, token in zip(gaps, tokens, strict=True))
    config = parse_config(Path("x"), text.encode(), toml=False)
    config.delete(("a", number))
    config.insert_first(("a",), "x")
    config.set(("c",), {"d": []})
    config.delete(("b",))
    assert config.value == {"a": ["x", *(n for n in (1, 2, 3) if n != number + 1)], "c": {"d": []}}
    assert config.data.count(b"/") == text.count("/")


@posix_only
def test_the_command_outlives_a_runners_cache(tmp_path):
    cached = tmp_path / ".cache/uv/archive-v0/x"
    venv.create(cached, symlinks=True)
    (next(cached.glob("lib/*/site-packages")) / "outer.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    subprocess.run([cached / "bin/python", *CTXLEDGER[1:], "install", "cursor"], check=True, capture_output=True)
    shutil.rmtree(tmp_path / ".cache")
    entry = servers_in("cursor")["ctxledger"]
    assert b"usage" in subprocess.check_output([entry["command"], *entry["args"], "--help"], env={"PATH": ""})


def test_doctor_starts_each_server_and_gives_fixes(policy):
    servers = {
        "good": upstream(SCRIPTED),
        "plain": upstream(SCRIPTED),
        "broken": upstream([sys.executable, "-c", "exit('no key')"]),
    }
    path = given_config("cursor", json.dumps({"mcpServers": servers}))
    cli("install", "cursor", "--skip", "plain")
    report = cli("doctor", status=1)
    assert re.search(r"good +[\d,]+ +3 +\d+ +yes +yes", report) and re.search(r"plain +[\d,]+ +3 +\d+ +no", report)
    assert "It said: no key" in report and "plain is not guarded.\n  Fix: Run ctxledger install cursor" in report
    path.write_text(json.dumps({"mcpServers": {"good": servers_in("cursor")["good"]}}))
    assert "no running entry offers spill_read" in cli("doctor", "cursor", status=1)
    policy("spil: {}")
    assert "Did you mean spill?" in cli("doctor", status=1)


def hook(output, **options):
    event = {
        "hook_event_name": "PostToolUse",
        "tool_name": "Bash",
        "tool_response": {"stderr": "", "interrupted": False} | output,
    }
    printed = cli("hook", "claude-code", stdin=json.dumps(event).encode(), **options)
    return printed and json.loads(printed)["hookSpecificOutput"]["updatedToolOutput"]


def test_the_hook_spills_the_hosts_saved_file_and_never_interferes(tmp_path, policy):
    (saved := tmp_path / "out.txt").write_bytes(numbered(9000).encode())
    cut = {"stdout": numbered(9000)[:30_000], "persistedOutputPath": str(saved)}
    output = hook(cut)
    assert list(output) == ["stderr", "interrupted", "stdout"] and cli(
        "read", pointer(output["stdout"]), "--raw"
    ) == numbered(9000)
    assert (
        hook({"stdout": "small"})
        == hook({"stdout": numbered(500)})
        == hook(cut | {"persistedOutputPath": "gone"})
        == ""
    )
    assert hook(cut, env=os.environ | {"CTXLEDGER_HOME": str(saved)}) == cli("hook", "claude-code", stdin=b"junk") == ""
    policy("extends: lean")
    assert "spill://" in hook({"stdout": numbered(500)})["stdout"]


def test_dotted_toml_keys_and_a_renamed_server_survive():
    path = given_config("codex", 'mcp_servers.a.command = "x"\nmcp_servers.a.args = ["-phunter2"]\nmodel = "m"\n')
    assert "hunter" not in cli("install", "codex") and tomllib.loads(path.read_text())["model"] == "m"
    path.write_text(path.read_text().replace("servers.a.", "servers.b."))
    cli("uninstall", "codex")
    assert tomllib.loads(path.read_text()) == {
        "mcp_servers": {"b": {"command": "x", "args": ["-phunter2"]}},
        "model": "m",
    }
