import pytest
from support.commands import posix_only

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import Project
from ctxledger.tools.memory import forget, search
from ctxledger.tools.memory.tools import MEMORY_SEARCH


@pytest.fixture
def docs(tmp_path, monkeypatch, policy):
    folder = tmp_path / "app/docs"
    folder.mkdir(parents=True)
    (folder / "how.md").write_bytes(
        b"\xef\xbb\xbf# How\r\n\r\n## Test\r\nRun it.\r\n\r\n## Release\r\nTag it first.\r\n"
    )
    monkeypatch.chdir(folder.parent)
    policy("memory: {model: none, folders: [docs, AGENTS.md]}")
    return folder


def texts(query):
    return [entry.text for entry in search(query).entries]


def test_a_section_is_cited_by_its_path_in_the_project_and_its_line(docs):
    assert MEMORY_SEARCH({"query": "release"}, Caller()).split()[1] == "docs/how.md:6"


def test_a_remote_caller_is_not_shown_this_machines_paths(docs, policy):
    policy({"memory": {"model": "none", "folders": [str(docs)]}})
    assert MEMORY_SEARCH({"query": "release"}, Caller(local=False, project=Project())).split()[1] == "docs/how.md:6"


def test_an_edit_shows_in_the_next_search(docs):
    assert texts("release") == ["## Release\nTag it first."]
    (docs / "how.md").write_text("## Release\nSign it first.\n")
    assert texts("release") == ["## Release\nSign it first."]


def test_a_deleted_file_is_gone_from_the_next_search(docs):
    assert texts("release")
    (docs / "how.md").unlink()
    assert texts("release") == []


def test_a_section_cannot_be_forgotten(docs):
    section = search("release").entries[0]
    with pytest.raises(LedgerError, match="read-only"):
        forget(section.id)


def test_restructured_text_is_searched_by_its_titles(docs):
    (docs / "guide.rst").write_text("Guide\n=====\n\nSetup\n-----\nUse pip.\n\nUsage\n-----\nCall it.\n")
    assert [entry.tags for entry in search("pip").entries] == [("Guide", "Setup")]


@posix_only
@pytest.mark.parametrize("link", ["docs/link.md", "AGENTS.md"])
def test_a_link_that_leads_out_of_the_project_is_skipped(docs, tmp_path, link):
    (tmp_path / "private.md").write_text("The password")
    (docs.parent / link).symlink_to(tmp_path / "private.md")
    assert texts("password") == []
