import subprocess
import sys

import pytest
from support.commands import cli

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.memory import forget, read, search, write


def texts(matches):
    return [entry.text for entry in matches.entries]


def test_what_is_written_is_read_back_as_an_entry():
    written = write("Use tabs.", key=" style ", tags=["b", " a", "", "b"], thread="t", at="2024/5/1").entry
    assert read("style").entry == written
    assert (written.key, written.tags, written.thread, written.at) == ("style", ("a", "b"), "t", "2024-05-01")


def test_a_search_gives_whole_entries_however_long():
    entry = write("launch code " + "x " * 50_000).entry
    assert search("launch").entries == [entry]


def test_the_command_line_sees_what_python_wrote():
    entry = write("Use tabs.").entry
    assert entry.id in cli("memory", "search", "tabs")


def test_two_homes_in_one_process_keep_their_memories_apart(tmp_path):
    one, two = tmp_path / "one", str(tmp_path / "two")
    write("port 1", key="port", home=one)
    write("port 2", key="port", home=two)
    assert texts(search("port", by_meaning=False, home=one)) == ["port 1"]
    assert read("port", home=two).entry.text == "port 2"
    assert texts(search("port")) == []


def test_forgetting_in_one_home_leaves_the_other(tmp_path):
    write("port 1", key="port")
    write("port 2", key="port", home=tmp_path / "other")
    forget("port", home=tmp_path / "other")
    assert read("port").entry.text == "port 1"


def test_two_policies_in_one_process_search_their_own_folders(tmp_path):
    for name in ("red", "blue"):
        notes = tmp_path / f"{name}.md"
        notes.write_text(f"The door is {name}.")
        (tmp_path / f"{name}.yaml").write_text(f"memory: {{model: none, folders: ['{notes}']}}")
    found = [texts(search("door", policy=tmp_path / f"{name}.yaml")) for name in ("red", "blue", "red")]
    assert found == [["The door is red."], ["The door is blue."], ["The door is red."]]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: write(" "), "text is empty"),
        (lambda: write("x", tags="ops"), "tags"),
        (lambda: write("x", scope="all"), "scope"),
        (lambda: write("x", at="yesterday"), "Cannot read the date"),
        (lambda: write("\ud800"), "surrogate"),
        (lambda: search("x", limit=0), "limit"),
        (lambda: search("x", since="2025", until="2024"), "since is later"),
        (lambda: search("x", policy="leen"), "neither a file nor a preset"),
        (lambda: read("nothing"), "No memory has"),
        (lambda: read("\ud800"), "No memory has"),
        (lambda: forget(""), "No memory has"),
    ],
)
def test_a_mistake_raises_a_ledger_error_that_names_it(mistake, message):
    with pytest.raises(LedgerError, match=message):
        mistake()


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


def test_importing_the_package_loads_neither_numpy_nor_the_markdown_parser():
    assert (
        run_python("import sys, ctxledger.tools.memory; print({'numpy', 'markdown_it'} & set(sys.modules))") == "set()"
    )


def test_a_search_that_tries_to_load_a_model_leaves_the_environment_alone():
    code = """
import os
before = dict(os.environ)
from ctxledger.tools.memory import search, write
write("x")
search("x", policy="default")
print(dict(os.environ) == before)
"""
    assert run_python(code) == "True"


@pytest.mark.parametrize(("function", "valid"), [(write, "global, project"), (search, "all, global, project")])
def test_a_wrong_scope_gets_the_valid_ones(function, valid):
    with pytest.raises(LedgerError, match=f"'globl'.* Valid: {valid}"):
        function("x", scope="globl")
