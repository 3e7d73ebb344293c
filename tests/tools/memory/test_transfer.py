import json

import pytest
from support.commands import cli, cli_here

from ctxledger.tools.memory import read, search, write
from ctxledger.tools.memory.transfer import read_entries

ENTITY = {"type": "entity", "name": "Ada", "entityType": "person", "observations": ["Likes tea"]}
RELATION = {"type": "relation", "from": "Ada", "to": "Acme", "relationType": "works_at"}


@pytest.fixture
def exported():
    write("old \u2028 值", key="k", tags=["a"], thread="t", at="2024-01-02")
    write("new\r\nvalue", key="k")
    write("shared", scope="global")
    return cli_here("memory", "export")


def test_an_export_comes_back_unchanged_from_another_home(exported, tmp_path):
    fresh = tmp_path / "fresh"
    assert cli("--home", fresh, "memory", "import", "-", stdin=exported.encode()) == "Imported 3 of 3.\n"
    assert cli("--home", fresh, "memory", "export") == exported


def test_an_export_onto_a_file_is_refused_and_leaves_it_alone(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("mine")
    assert f"{file} already exists" in cli("memory", "export", file, status=1)
    assert file.read_text() == "mine"


def test_an_export_into_a_missing_folder_names_the_file(tmp_path):
    file = tmp_path / "missing" / "out.jsonl"
    assert f"Cannot export to {file}: No such file" in cli_here("memory", "export", file, status=1)


def test_importing_what_is_here_already_adds_nothing(exported):
    assert (
        cli_here("memory", "import", "-", stdin=exported.encode()) == "Imported 0 of 3; the rest were already here.\n"
    )


def test_the_list_leaves_out_superseded_values(exported):
    assert [line.partition(": ")[2] for line in cli_here("memory", "list").splitlines()] == ["new value", "shared"]


def test_the_options_of_add_reach_the_entry():
    cli_here(
        "memory", "add", "x", "--key", "k", "--tags", "a", "--tags", "b", "--at", "2024-01-02", "--scope", "global"
    )
    entry = read("k").entry
    assert (entry.tags, entry.at, entry.scope) == (("a", "b"), "2024-01-02", "global")


def test_a_sections_key_is_its_path_in_the_project_and_its_titles(tmp_path):
    text = "Intro\n# Build\nUse make.\n## Notes\none\n## Notes\ntwo\n"
    keys = [entry.key for entry in read_entries(text, str(tmp_path / "n.md"), "global", tmp_path.resolve())]
    assert keys == ["n.md", "n.md > Build", "n.md > Build > Notes", "n.md > Build > Notes (2)"]


def test_importing_an_edited_file_updates_only_the_section_that_changed(tmp_path):
    notes = tmp_path / "n.md"
    notes.write_text("# Build\nUse make.\n# Style\nUse tabs.\n")
    cli_here("memory", "import", notes)
    notes.write_text("# Build\nUse just.\n# Style\nUse tabs.\n")
    assert "1 of 2" in cli("memory", "import", notes)
    assert [entry.text for entry in search("build").entries] == ["# Build\nUse just."]


def test_imports_from_standard_input_do_not_replace_each_other():
    cli_here("memory", "import", "-", stdin=b"Will owns billing")
    cli("memory", "import", "-", stdin=b"Deploys happen on Tuesday")
    assert len(search().entries) == 2


@pytest.mark.parametrize(
    "text",
    [f"{json.dumps(ENTITY)}\n{json.dumps(RELATION)}", json.dumps({"entities": [ENTITY], "relations": [RELATION]})],
)
def test_server_memorys_observations_and_relations_become_entries(text):
    entries = read_entries(text, "memory.json", "global", None)
    assert [entry.text for entry in entries] == ["Ada: Likes tea", "Ada works_at Acme"]


def test_spaces_around_an_imported_key_or_tag_are_dropped():
    (entry,) = read_entries('{"text": "x", "key": " style ", "tags": [" go "]}', "in.jsonl", "global", None)
    assert (entry.key, entry.tags) == ("style", ("go",))


def test_a_file_with_a_bad_line_names_it_and_adds_nothing(tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"text":"fine"}\n{"txt":"x"}\n')
    assert "bad.jsonl:2" in cli_here("memory", "import", tmp_path / "bad.jsonl", status=1)
    assert search().entries == []
