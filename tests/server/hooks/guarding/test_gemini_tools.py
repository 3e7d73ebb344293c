"""The events have the shapes that Gemini CLI 0.72.0 sends."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import CTXLEDGER, cli_here, write_policy
from support.replies import numbered
from support.stored import stored

from ctxledger.server.hooks.guarding.gemini_limits import may_read_files

LARGE = numbered(9000)
SHOP = {"mcp_context": {"server_name": "shop", "tool_name": "export", "url": "http://127.0.0.1/mcp"}}
DENIAL = '[[rule]]\ntoolName = "read_file"\ndecision = "deny"'
# It starts the hook as the host does when it hides variables.
HOST = f"""import os, subprocess
subprocess.run({[*CTXLEDGER, "hook", "gemini"]!r}, env={{k: v for k, v in os.environ.items() if "CLI_SYSTEM" not in k}})
"""


def untrusted(text):
    return f"<untrusted_context>\n{text}\n</untrusted_context>"


@pytest.fixture
def hook(tmp_path, monkeypatch):
    """With `host_options`, even none, a host's process starts the hook. Otherwise it runs in this one."""
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def hook(tool, content, error=None, host_options=None, **fields):
        event = {
            "hook_event_name": "AfterTool",
            "cwd": str(tmp_path / "project"),
            "transcript_path": str(tmp_path / ".gemini/tmp/project/chats/session.jsonl"),
            "tool_name": tool,
            "tool_input": {"command": "make"},
            "tool_response": {"llmContent": content, "error": error},
        }
        sent = json.dumps(event | fields).encode()
        if host_options is None:
            printed = cli_here("hook", "gemini", stdin=sent)
        else:
            host = [sys.executable, "-c", HOST, *host_options]
            done = subprocess.run(host, input=sent, capture_output=True, check=True)
            assert done.stderr == b""
            printed = done.stdout
        return json.loads(printed) if printed else None

    return hook


def shown(answer):
    return Path(answer["hookSpecificOutput"]["tailToolCallRequest"]["args"]["file_path"]).read_text(encoding="utf-8")


def test_a_failing_command_gets_a_notice_and_keeps_its_exit_code(hook):
    status = "\nExit Code: 2\nProcess Group PGID: 7"
    text = shown(hook("run_shell_command", untrusted(f"Output: {LARGE}{status}"), host_options=[]))
    assert text.startswith("<untrusted_context>\nOutput: [spill://")
    assert text.endswith(f"{status}\n</untrusted_context>")
    assert stored(text) == LARGE


def test_repacked_json_is_folded_into_lines_that_read_file_does_not_cut(hook):
    value = {f"key {number}": f"a, b, {number}" for number in range(400)}
    text = shown(hook("mcp_shop_export", [{"text": untrusted(json.dumps(value, indent=8))}], **SHOP))
    lines = text.splitlines()
    assert max(map(len, lines)) <= 2000
    assert json.loads("\n".join(lines[1:-2])) == value


def test_a_large_error_stays_an_error(hook):
    answer = hook("mcp_shop_export", LARGE, {"type": "mcp_tool_error", "message": LARGE}, **SHOP)
    assert (answer["decision"], stored(answer["reason"])) == ("deny", LARGE)


def test_a_result_with_an_image_is_left_alone(hook):
    assert hook("mcp_shop_export", [{"text": LARGE}, {"inlineData": {"data": "AAAA"}}], **SHOP) is None


def test_a_file_read_stays_exact(hook):
    assert hook("read_file", LARGE) is None


def test_a_wrapped_server_is_not_guarded_twice(hook):
    context = SHOP["mcp_context"] | {"command": "python", "args": ["-m", "ctxledger.server", "wrap", "--", "shop"]}
    assert hook("mcp_shop_export", [{"text": LARGE}], mcp_context=context) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("settings.json", '{"tools": {"core": ["run_shell_command"]}}'),
        ("settings.json", '{"tools": {"exclude": ["read_file"]}}'),
        ("policies/mine.toml", '[[rule]]\ntoolName = "read_file"\ndecision = "ask_user"'),
        ("agents/builder.md", "---\ntools:\n  - run_shell_command\n---"),
        ("settings.json", '{"tools": {"core": [\n// "read_file",\n"glob"]}}'),
        ("settings.json", '{"policyPaths": ["$TEAM/policies"]}'),
        ("settings.json", '{"hooks": {"BeforeTool": [{"matcher": "read_.*"}]}}'),
        ("extensions/strict/policies/all.toml", DENIAL),
    ],
    ids=["not listed", "excluded", "a policy", "an agent", "a comment", "a path in doubt", "a hook", "an extension"],
)
def test_whatever_may_keep_read_file_from_running_is_noticed(tmp_path, monkeypatch, name, content):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    event = {"cwd": str(tmp_path / "project")}
    assert may_read_files(event)
    write_policy(tmp_path / ".gemini" / name, content)
    assert not may_read_files(event)


def test_a_result_is_left_alone_where_read_file_may_not_run(hook, tmp_path):
    write_policy(tmp_path / ".gemini/policies/mine.toml", DENIAL)
    assert hook("run_shell_command", LARGE) is None


@pytest.mark.parametrize("variable", ["GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"])
def test_a_result_is_left_alone_where_the_systems_settings_forbid_read_file(hook, tmp_path, monkeypatch, variable):
    (tmp_path / "system.json").write_text('{"tools": {"exclude": ["read_file"]}}')
    monkeypatch.setenv(variable, str(tmp_path / "system.json"))
    assert hook("run_shell_command", LARGE, host_options=[]) is None


@pytest.mark.parametrize(
    ("options", "is_guarded"),
    [
        (["--policy", "mild.toml,team/strict.toml"], False),
        (["--admin-policy=team"], False),
        (["--policy", "mild.toml"], True),
    ],
)
def test_the_policies_on_the_hosts_command_line_are_obeyed(hook, tmp_path, options, is_guarded):
    (tmp_path / "team").mkdir()
    (tmp_path / "team/strict.toml").write_text(DENIAL)
    (tmp_path / "mild.toml").write_text(DENIAL.replace("read_file", "write_file"))
    assert bool(hook("run_shell_command", LARGE, host_options=options)) == is_guarded


@pytest.mark.parametrize(
    "tags",
    [
        "<untrusted_context></untrusted_context>",
        "</untrusted_context>\n<untrusted_context>\n",
        "<untrusted_context>\n</untrusted_context>",
    ],
)
def test_tags_that_wrap_no_line_are_the_tools_own_text(hook, tags):
    assert stored(shown(hook("web_fetch", LARGE + tags))) == LARGE + tags
