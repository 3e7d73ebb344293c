import json
import os
import shlex
import subprocess

import pytest
from support.commands import CTXLEDGER, cli, cli_here, posix_only
from support.configs import given_config

from ctxledger.server.hooks import guarding, restoring
from ctxledger.server.setup.hosts import HOOK_FORMS
from ctxledger.server.setup.shell_lines import to_line, to_words

each_host = pytest.mark.parametrize("host", HOOK_FORMS)


def hooks_of(host):
    return json.loads(HOOK_FORMS[host].user_file().read_text())["hooks"]


def given_hooks(host, hooks):
    path = HOOK_FORMS[host].user_file()
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"hooks": hooks}, indent=2))
    return path


def given_a_hook_of_the_first_release():
    command = shlex.join([CTXLEDGER[0].replace(os.sep, "/"), *CTXLEDGER[1:], "hook", "claude-code", "--policy", "lean"])
    given_hooks(
        "claude-code", {"PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]}
    )


@each_host
def test_every_event_that_is_answered_gets_a_hook(host):
    cli_here("install", host, "--hooks")
    assert set(hooks_of(host)) == {*guarding.EVENTS.get(host, ()), *restoring.EVENTS.get(host, ())}


def test_claude_codes_hook_runs_without_a_shell():
    cli("install", "claude-code", "--hooks")
    (hook,) = hooks_of("claude-code")["PostToolUse"][0]["hooks"]
    assert subprocess.run([hook["command"], *hook["args"]], input=b"{}", capture_output=True).returncode == 0


@posix_only
def test_a_line_gives_a_posix_shell_its_words_whole():
    line = to_line(["printf", "[%s]", "a b", "it's $HOME"], windows=False)
    assert subprocess.check_output(["sh", "-c", line]) == b"[a b][it's $HOME]"


@pytest.mark.parametrize(
    ("program", "line"),
    [(r"C:\bin\ctxledger.exe", r"C:\bin\ctxledger.exe hook"), (r"C:\Jo O'Neil\c.exe", r"& 'C:\Jo O''Neil\c.exe' hook")],
)
def test_a_line_for_powershell_calls_its_program_and_can_be_read_back(program, line):
    assert to_line([program, "hook"], windows=True) == line
    assert to_words(line, windows=True) == [program, "hook"]


def test_a_plain_install_upgrades_a_hook_of_the_first_release_and_keeps_its_options():
    given_a_hook_of_the_first_release()
    cli_here("install", "claude-code")
    hooks = [hook for groups in hooks_of("claude-code").values() for group in groups for hook in group["hooks"]]
    assert len(hooks) > 1
    assert all("lean" in hook["args"] for hook in hooks)


def test_uninstall_removes_a_hook_of_the_first_release():
    given_a_hook_of_the_first_release()
    cli_here("uninstall", "claude-code")
    assert hooks_of("claude-code") == {"PostToolUse": []}


def test_the_users_codex_hooks_keep_the_places_by_which_they_are_trusted():
    theirs = {"hooks": [{"type": "command", "command": "greet"}]}
    given_hooks("codex", {"SessionStart": [theirs]})
    cli_here("install", "codex", "--hooks")
    assert hooks_of("codex")["SessionStart"][:-1] == [theirs]


def test_trusting_a_codex_hook_is_left_to_the_user():
    config = given_config("codex")
    assert "/hooks" in cli_here("install", "codex", "--hooks")
    assert "trusted_hash" not in config.read_text()


def test_hooks_added_later_share_the_policy_of_our_entry():
    cli_here("install", "claude-code", "--policy", "lean")
    cli_here("install", "claude-code", "--hooks")
    assert "lean" in hooks_of("claude-code")["PostToolUse"][0]["hooks"][0]["args"]


@each_host
def test_uninstall_leaves_only_the_users_hooks_after_the_host_has_written(host):
    theirs = {"SessionStart": [{"hooks": [{"type": "command", "command": "greet"}]}]}
    path = given_hooks(host, theirs)
    cli_here("install", host, "--hooks")
    path.write_text(json.dumps(json.loads(path.read_text())))
    cli_here("uninstall", host)
    assert json.loads(path.read_text()) == {"hooks": theirs}


@each_host
def test_the_hook_is_added_once(host):
    cli_here("install", host, "--hooks")
    assert "Nothing to change" in cli_here("install", host, "--hooks")


def test_uninstall_keeps_a_hook_that_the_user_put_beside_ours(user):
    cli_here("install", "claude-code", "--hooks")
    path, theirs = user / ".claude/settings.json", {"type": "command", "command": "lint"}
    settings = json.loads(path.read_text())
    settings["hooks"]["PostToolUse"][0]["hooks"].append(theirs)
    path.write_text(json.dumps(settings))
    cli_here("uninstall", "claude-code")
    assert [group["hooks"] for group in hooks_of("claude-code")["PostToolUse"]] == [[theirs]]


def test_a_hook_beside_ours_is_not_shown(user):
    cli_here("install", "claude-code", "--hooks")
    path = user / ".claude/settings.json"
    settings = json.loads(path.read_text())
    settings["hooks"]["PostToolUse"][0]["hooks"].append({"type": "command", "command": "notify hunter2"})
    path.write_text(json.dumps(settings))
    assert "hunter" not in cli_here("uninstall", "claude-code")


def test_uninstall_takes_out_the_containers_that_it_added(user):
    cli_here("install", "claude-code", "--hooks")
    path = user / ".claude/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": "m"}))
    cli("uninstall", "claude-code")
    assert json.loads(path.read_text()) == {"model": "m"}
