"""Which of the upstreams' tools are listed, and under what names."""

import re
from contextlib import closing

import pytest
from support.commands import SCRIPTED, scratch_environment, upstream
from support.host import Host
from support.waiting import descendants

from ctxledger.tools.catalog.names import exposed_name

AWKWARD_NAMES = [
    ("a", "b__c"),
    ("a__b", "c"),
    ("a", "x.y"),
    ("a", "x_y"),
    ("a", "z" * 90),
    ("b", "z" * 90),
    ("文件", "读"),
    ("文件", "写"),
]


def test_names_that_look_alike_stay_apart():
    names = {exposed_name(server, tool, None) for server, tool in AWKWARD_NAMES}
    assert len(names) == len(AWKWARD_NAMES)


@pytest.mark.parametrize(("server", "tool"), AWKWARD_NAMES)
def test_a_name_fits_the_limits_of_hosts(server, tool):
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,48}", exposed_name(server, tool, None))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    policy = {"upstreams": {"a": upstream(SCRIPTED, "--malformed")}, "memory": {"model": "none"}}
    return scratch_environment(tmp_path_factory.mktemp("auto"), policy)


@pytest.fixture(scope="module")
def first_runs_lists(environment):
    """Its tools before and after the catalog arrived."""
    with closing(Host("serve", env=environment)) as host:
        before = host.tools()
        host.text("tool_search", query="do")
        return before, host.tools()


def test_auto_keeps_the_first_runs_list_when_the_catalog_arrives(first_runs_lists):
    before, after = first_runs_lists
    assert after == before


@pytest.mark.usefixtures("first_runs_lists")  # that run saved the catalog
class TestAutoWithASmallSavedCatalog:
    @pytest.fixture(scope="class")
    @staticmethod
    def host(environment):
        with closing(Host("serve", env=environment)) as host:
            yield host

    def test_its_well_formed_tools_are_listed_in_place_of_the_search(self, host):
        names = [name for name in host.tools() if name.startswith(("a_", "tool_"))]
        assert names == ["a__do", "a__other", "a__widget"]

    def test_a_saved_tool_keeps_unknown_fields_and_loses_its_output_schema(self, host):
        assert host.tools()["a__do"] == {"name": "a__do", "inputSchema": {"type": "object"}, "x-vendor": [1]}

    def test_a_listed_tool_can_be_called(self, host):
        assert host.text("a__do", text="hi") == "hi"

    def test_a_later_run_lists_the_same_without_starting_the_upstream(self, host, launch, environment):
        later = launch("serve", env=environment)
        assert later.tools() == host.tools()
        assert descendants(later.process) == []


def test_a_policy_edit_changes_the_list(launch, policy):
    policy({"upstreams": {"a": upstream(SCRIPTED), "b": upstream(SCRIPTED)}, "catalog": {"expose": "all"}})
    host = launch("serve")
    host.text("a__do")
    policy({"upstreams": {"a": upstream(SCRIPTED)}, "catalog": {"expose": "search", "always": ["a/widget"]}})
    assert [name for name in host.tools() if "__" in name] == ["a__widget"]


@pytest.mark.parametrize(
    ("server", "tool", "readable"),
    [
        ("github", "list_all_open_pull_request_review_comments", "github__list_pull_request_review_comments"),
        ("atlassian", "getJiraProjectIssueTypesMetadataForUser", "atlassian__get_Types_Metadata_For_User"),
        ("awslabs.aws-documentation-mcp-server", "read_documentation", "awslabs_mcp_server__read_documentation"),
        ("a", "x.y", "a__x_y"),
    ],
)
def test_a_changed_name_keeps_its_server_and_whole_words(server, tool, readable):
    assert exposed_name(server, tool, None).rpartition("_")[0] == readable
