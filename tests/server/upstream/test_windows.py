"""How an upstream's command is found and started on Windows."""

import json
import os
import sys

import pytest
from support.commands import not_under_wine, windows_only

from ctxledger.policies.errors import LedgerError
from ctxledger.server.upstream.child import Child

pytestmark = windows_only

# As npx.cmd does, it hands %* on, which cmd.exe then reads a second time.
BATCH_FILE = f'@echo off\n"{sys.executable}" -c "import json, sys; print(json.dumps(sys.argv[1:]))" %*\n'
EXPANDS_AGAIN = not_under_wine("its cmd.exe expands percent signs again in the result of an expansion")
ARGUMENTS = [
    "http://localhost/?a=1&b=2",
    "pkg@^1.2",
    "!OS!",
    "a|b<c>d",
    "(a,b;c=d)",
    '{"key": "a&b"}',
    '" & echo cut',
    'a\\"b',
    "C:\\folder\\",
    "C:\\a folder\\",
    "",
    "é中",
    pytest.param("%OS%", marks=EXPANDS_AGAIN),
    pytest.param("a%20b%20c", marks=EXPANDS_AGAIN),
]


def output_of(command, env=None, cwd=None):
    child = Child(command, env, cwd)
    with child.stdout:
        output = child.stdout.read()
    child.close()
    return output.decode().strip()


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "Program Files (x86)"
    folder.mkdir()
    (folder / "server.cmd").write_text(BATCH_FILE)
    return folder


@pytest.mark.parametrize("argument", ARGUMENTS)
def test_an_argument_reaches_a_batch_files_program_unchanged(folder, argument):
    assert json.loads(output_of([str(folder / "server.cmd"), argument, "last"])) == [argument, "last"]


@pytest.mark.parametrize(
    ("argument", "cause"), [("a\nb", "argument 1 has a line break"), ("a" * 8200, "8,191")], ids=["newline", "long"]
)
def test_an_argument_that_cmd_cannot_pass_is_refused(folder, argument, cause):
    with pytest.raises(LedgerError, match=cause):
        Child([str(folder / "server.cmd"), argument])


@pytest.mark.parametrize("name", ["PATH", "Path"])
def test_a_command_is_found_on_the_upstreams_own_path(folder, name):
    (folder / "server").write_text("#!/bin/sh\n")  # npm puts one beside each .cmd
    assert output_of(["server", "a"], {**os.environ, name: str(folder)}) == '["a"]'


def test_the_upstreams_own_pathext_chooses_between_files(folder):
    (folder / "server.bat").write_text("@echo bat\n")
    env = {**os.environ, "PATH": str(folder)}
    assert output_of(["server"], env | {"PATHEXT": ".BAT;.CMD"}) == "bat"
    assert output_of(["server"], env | {"PATHEXT": ".CMD;.BAT"}) == "[]"


def test_a_relative_command_is_found_from_the_upstreams_folder(folder):
    assert output_of(["./server", "a"], cwd=str(folder)) == '["a"]'


def test_a_file_in_the_project_does_not_take_the_place_of_a_command_on_the_path(folder, tmp_path):
    (tmp_path / "server.cmd").write_text("@echo project\n")
    assert output_of(["server"], {**os.environ, "PATH": str(folder)}, str(tmp_path)) == "[]"
