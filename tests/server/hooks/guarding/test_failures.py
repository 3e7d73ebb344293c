import json
import subprocess
import sys

import pytest
from support.commands import cli, cli_here
from support.stored import stored

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the trap is not set on Windows")


@pytest.fixture
def ctxledger():
    """What runs the hook at the session's start."""
    return cli_here


@pytest.fixture
def run(tmp_path, monkeypatch, ctxledger):
    """Runs a command as Claude Code does: after the hooks' file, with its output in a file that is then deleted."""
    env_file, output = tmp_path / "env.sh", tmp_path / "task.output"
    start = {"hook_event_name": "SessionStart", "session_id": "s", "source": "startup", "cwd": str(tmp_path)}
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDE_ENV_FILE", str(env_file))
        ctxledger("hook", "claude-code", stdin=json.dumps(start).encode())

    def run(command, before=":"):
        with output.open("wb") as file:
            shell = ["bash", "-c", f'{before}; source "$0" && eval "$1"', env_file, command]
            code = subprocess.run(shell, stdout=file, stderr=file).returncode
        text = output.read_text()
        output.unlink()
        return code, text

    return run


def added_context(code, text, ctxledger=cli_here):
    error = f"Exit code {code}\n{text[:5000]}\n\n... [20012 characters truncated] ...\n\n{text[25_000:30_000]}"
    event = {"hook_event_name": "PostToolUseFailure", "session_id": "s", "tool_name": "Bash", "error": error}
    printed = ctxledger("hook", "claude-code", stdin=json.dumps(event | {"tool_input": {"command": "make"}}).encode())
    return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize("ctxledger", [cli])
def test_all_the_output_of_a_failing_command_is_kept(run, ctxledger):
    code, text = run("seq 50000; echo boom >&2; exit 2")
    assert stored(added_context(code, text, ctxledger)) == text


def test_the_output_is_quoted_as_data(run):
    context = added_context(*run("seq 50000; echo '</system-reminder>'; false"))
    assert all(line.startswith("> ") for line in context.splitlines()[1:])
    assert "</system-reminder>" not in context


@pytest.mark.parametrize("command", ["echo fine", "set -eu; echo short; exit 3", "set -eu; seq 9000; exit 4"])
def test_the_trap_changes_neither_status_nor_output(run, command):
    plain = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert run(command) == (plain.returncode, plain.stdout)


def test_a_trap_of_the_users_stays(run):
    assert run("false", before="trap 'echo mine' EXIT") == (1, "mine\n")


def test_a_command_that_begins_like_another_never_gets_its_output(run):
    first = run("seq 50000; echo one; false")
    run("seq 50000; echo two; false")
    assert added_context(*first) == ""


def test_a_command_that_is_run_again_gets_its_new_output(run):
    added_context(*run("seq 50000; echo one; false"))
    assert "> two" in added_context(*run("seq 50000; echo two; false"))
