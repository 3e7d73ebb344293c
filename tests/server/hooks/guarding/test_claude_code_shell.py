import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import cli, cli_here
from support.replies import numbered
from support.stored import stored


def hook(output, run=cli_here, **options):
    event = {
        "hook_event_name": "PostToolUse",
        "tool_name": "Bash",
        "tool_response": {"stderr": "", "interrupted": False} | output,
    }
    printed = run("hook", "claude-code", stdin=json.dumps(event).encode(), **options)
    return printed and json.loads(printed)["hookSpecificOutput"]["updatedToolOutput"]


@pytest.fixture
def cut_output(tmp_path):
    """Output that the host has cut, and saved whole in a file."""
    saved = tmp_path / "out.txt"
    saved.write_bytes(numbered(9000).encode())
    return {"stdout": numbered(9000)[:30_000], "persistedOutputPath": str(saved)}


def test_the_hosts_saved_file_is_spilled_whole(cut_output):
    assert stored(hook(cut_output, run=cli)["stdout"]) == numbered(9000)


def test_the_other_fields_stay_and_the_saved_path_goes(cut_output):
    assert list(hook(cut_output)) == ["stderr", "interrupted", "stdout"]


@pytest.mark.parametrize("stdout", ["small", numbered(500)], ids=["tiny", "within the limits"])
def test_output_that_fits_is_left_alone(stdout):
    assert hook({"stdout": stdout}) == ""


def test_the_policy_sets_the_limits(policy):
    policy("extends: lean")
    assert "spill://" in hook({"stdout": numbered(500)})["stdout"]


def test_output_is_left_alone_if_its_saved_file_is_gone(cut_output):
    assert hook(cut_output | {"persistedOutputPath": "gone"}, run=cli) == ""


def test_output_is_left_alone_if_the_store_cannot_be_written(cut_output):
    a_file = cut_output["persistedOutputPath"]
    assert hook(cut_output, run=cli, env=os.environ | {"CTXLEDGER_HOME": a_file}) == ""


def test_an_unreadable_event_gets_no_answer():
    assert cli("hook", "claude-code", stdin=b"junk") == ""


def test_an_edit_to_the_policy_is_followed_at_once(policy):
    policy("spill: {max_chars: 40000}")
    assert hook({"stdout": numbered(500)}, run=cli) == ""
    policy("spill: {rules: [{match: claude-code/Bash, max_chars: 3000}]}")
    assert "spill://" in hook({"stdout": numbered(500)}, run=cli)["stdout"]


def test_output_that_is_left_alone_loads_no_policy_the_second_time(policy):
    policy("spill: {max_chars: 40000}")
    event = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": {"stdout": numbered(500)}}
    command = [sys.executable, "-X", "importtime", "-m", "ctxledger.server", "hook", "claude-code"]
    runs = [subprocess.run(command, input=json.dumps(event), capture_output=True, text=True) for _ in range(2)]
    assert ["msgspec" in run.stderr for run in runs] == [True, False]


def test_a_notice_names_its_file_for_a_model_without_the_spill_tools(cut_output):
    path = hook(cut_output)["stdout"].rpartition("File (read-only): ")[2]
    assert Path(path).read_text() == numbered(9000)


def test_the_options_that_install_writes_are_followed(tmp_path):
    event = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": {"stdout": numbered(500)}}
    cli("hook", "claude-code", "--policy=lean", "--home", str(tmp_path / "other"), stdin=json.dumps(event).encode())
    assert [file.read_text() for file in tmp_path.glob("other/spills/*.txt")] == [numbered(500)]
