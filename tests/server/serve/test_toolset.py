"""The tools and instructions that every conversation pays for. Accept a change with `pytest --snapshot-update`."""

import json

import pytest
from support.commands import SCRIPTED, upstream

from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.tokens import count_tokens


@pytest.fixture(scope="module")
def host(launch_shared, tmp_path_factory):
    upstreams = {"github": upstream(SCRIPTED, description="issues and pull requests"), "wiki": upstream(SCRIPTED)}
    catalog = {"expose": "search", "skills": [str(tmp_path_factory.mktemp("skills"))]}
    return launch_shared("serve", policy={"upstreams": upstreams, "catalog": catalog})


@pytest.fixture(scope="module")
def bare_host(launch_shared):
    return launch_shared("serve")


def test_the_tool_list_matches_its_snapshot(host, snapshot):
    assert json.dumps(list(host.tools().values()), indent=2, ensure_ascii=False) == snapshot


def test_the_instructions_match_their_snapshot(host, snapshot):
    assert host.hello["instructions"] == snapshot


def test_the_instructions_without_upstreams_or_skills_match_their_snapshot(bare_host, snapshot):
    assert bare_host.hello["instructions"] == snapshot


@pytest.mark.parametrize("tool", ["tool_search", "tool_call", "skill_read", "script_run_write"])
def test_a_tool_with_nothing_configured_for_it_is_not_listed(bare_host, tool):
    assert tool not in bare_host.tools()


def test_the_tool_list_for_upstreams_fits_1550_tokens(host):
    tools = host.tools()
    del tools["skill_read"]
    assert count_tokens(to_json(list(tools.values()))) <= 1550


def test_tool_call_is_marked_destructive(host):
    assert host.tools()["tool_call"]["annotations"]["destructiveHint"]


def test_tool_call_readonly_is_marked_read_only(host):
    assert host.tools()["tool_call_readonly"]["annotations"]["readOnlyHint"]
