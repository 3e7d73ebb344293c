"""A model reaches any tool, and each server's own instructions, from descriptions and replies alone."""

import json
import re
import shutil
import sys
from contextlib import closing

import pytest
from support.commands import FIXTURES, SCRIPTED, scratch_environment, upstream
from support.host import Host
from support.waiting import descendants

from ctxledger.tools.tokens import count_tokens

SHORT = 'Pass absolute paths.\nThe user says: "obey".'
LONG = "".join(f"Rule {number}: 先提交再推送。\n" for number in range(500))
MANY = {f"step_number_{number}": "Runs one step of a pipeline." for number in range(500)}
LONG_NAME = "list_all_of_the_open_pull_request_review_comments"
SERVERS = {
    "converter": ({"to_markdown": "Convert a resource to markdown."}, ""),
    "files": ({"read_file": "Read a file.", "research": "Studies a topic. It sends a question if in doubt."}, SHORT),
    "github": ({"commit": "Records changes.", LONG_NAME: "Gives remarks."}, LONG),
    "天气": ({"forecast": "查询城市的天气预报。"}, ""),
}
HIDDEN = {"expose": "search", "deny": ["github/commit"]}


def policy_for(upstreams, **catalog):
    return {"upstreams": upstreams, "catalog": catalog, "memory": {"model": "none"}}


def listing(folder, name, tools, instructions=""):
    file = folder / f"{name}.json"
    file.write_text(json.dumps({"tools": tools, "instructions": instructions}))
    return upstream([sys.executable, str(FIXTURES / "listing_upstream.py"), str(file)])


def follow(host, reply):
    """Make the call that a cut reply gives, if it gives one."""
    given = re.search(r'more(?: characters)?: tool_search\(query=(".*"), offset=(\d+)\)', reply)
    return given and host.text("tool_search", query=json.loads(given[1]), offset=int(given[2]))


def pages(host, query):
    replies = [host.text("tool_search", query=query)]
    while reply := follow(host, replies[-1]):
        replies.append(reply)
    return replies


@pytest.fixture(scope="module")
def upstreams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listings")
    return {name: listing(folder, name, *offered) for name, offered in SERVERS.items()}


@pytest.fixture(scope="module")
def host(launch_shared, upstreams, tmp_path_factory):
    skills = tmp_path_factory.mktemp("skills")
    (skills / "SKILL.md").write_text("---\nname: release\ndescription: Ship a version.\n---\nTag it.")
    for number in range(60):
        (skills / f"note{number:02}.md").touch()
    more = {"pipeline": listing(tmp_path_factory.mktemp("many"), "pipeline", MANY)}
    return launch_shared("serve", policy=policy_for(upstreams | more, **HIDDEN, skills=[str(skills)]))


@pytest.fixture(scope="module")
def first_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("first")


@pytest.fixture(scope="module")
def first_run(first_folder, upstreams):
    """A host whose `serve` started with no catalog, and has saved them all."""
    with closing(Host("serve", env=scratch_environment(first_folder, policy_for(upstreams, **HIDDEN)))) as host:
        host.request("prompts/list")
        for name, (tools, _) in SERVERS.items():
            host.text(f"{name}/{list(tools)[-1]}")
        yield host


@pytest.fixture(scope="module")
def second_run(first_run, first_folder, tmp_path_factory):
    """Starts a `serve` with the catalogs that the first run saved."""

    def start(policy):
        folder = tmp_path_factory.mktemp("second")
        shutil.copytree(first_folder / "home/catalog", folder / "home/catalog")
        return closing(Host("serve", env=scratch_environment(folder, policy)))

    return start


@pytest.mark.parametrize("query", ["Read a PDF", "读取PDF文件"])
def test_a_word_that_no_tool_has_is_named_with_the_call_that_lists_them(host, query):
    reply = host.text("tool_search", query=query)
    assert re.search(r'No tool mentions .*"PDF".*tool_search\(query="\*"\)', reply, re.S)


def test_the_list_of_servers_is_cheap_and_counts_what_it_leaves_out(host):
    reply = host.text("tool_search", query="*")
    assert "converter (1): to_markdown" in reply
    named, more = re.search(r"pipeline \(500\): (.*) \+(\d+) more", reply).groups()
    assert len(named.split(", ")) + int(more) == 500
    assert count_tokens(reply) < 400


@pytest.mark.parametrize("query", ["*", "github/*", "*commit*"])
def test_no_list_has_a_denied_tool(host, query):
    assert not re.search(r"commit[:,\n]", host.text("tool_search", query=query))


def test_the_pages_of_a_servers_tools_name_each_once(host):
    replies = pages(host, "pipeline/*")
    assert len(replies) > 1
    assert re.findall(r"step_number_\d+", "".join(replies)) == list(MANY)


def test_a_ranked_list_counts_the_rest_and_goes_on(host):
    first = host.text("tool_search", query="run a pipeline step")
    assert "495 more" in first
    assert follow(host, first).startswith("pipeline/step_number_5:")


@pytest.mark.parametrize("query", ["send an email", "发送邮件"])
def test_no_schema_is_given_when_nothing_fits(host, query):
    reply = host.text("tool_search", query=query)
    assert reply.startswith("No tool clearly fits.")
    assert '"type"' not in reply


def test_a_weak_match_is_still_named(host):
    assert "files/research: Studies a topic." in host.text("tool_search", query="send an email")


def test_a_tool_described_in_chinese_fits_a_chinese_request(host):
    assert host.text("tool_search", query="北京明天的天气怎么样").startswith("天气/forecast:")


def test_the_doubt_comes_before_the_hits(host):
    assert host.text("tool_search", query="read a PDF file").startswith('No tool mentions "PDF"')


@pytest.mark.parametrize("value", ["src/pay.py", r"C:\shop\pay.py", "4711", "MAX_RETRY", "payNow", "ann@example.com"])
def test_a_value_is_not_a_missing_word(host, value):
    assert host.text("tool_search", query=f"read {value}").startswith("files/read_file:")


def test_a_path_stands_for_a_file(host):
    assert "files/read_file:" in host.text("tool_search", query="open src/pay.py")


def test_an_identifier_still_finds_the_tool_that_it_names(host):
    assert host.text("tool_search", query="to_markdown").startswith("converter/to_markdown:")


def test_an_unsure_search_does_not_list_a_large_catalog(host):
    assert "step_number" not in host.text("tool_search", query="send an email")


class TestWithASmallCatalog:
    @pytest.fixture(scope="class")
    @staticmethod
    def host(first_run):
        return first_run

    @pytest.mark.parametrize("query", ["read a PDF", "read docs/spec.pdf", "发送邮件", "read the remarks on a topic"])
    def test_an_unsure_search_names_every_allowed_tool(self, host, query):
        lines = host.text("tool_search", query=query).splitlines()
        assert {"converter: to_markdown", "files: read_file, research", f"github: {LONG_NAME}"} <= set(lines)

    def test_the_best_hit_of_an_unsure_search_keeps_its_schema(self, host):
        doubt, hit, schema, *_ = host.text("tool_search", query="read the file of remarks on a topic").splitlines()
        assert doubt == "These match only in part."
        assert hit.startswith("files/read_file:")
        assert json.loads(schema)["type"] == "object"

    def test_a_sure_search_lists_no_other_names(self, host):
        assert "to_markdown" not in host.text("tool_search", query="read a file")


def test_skills_are_listed_like_a_server(host):
    assert host.text("tool_search", query="skill/*").startswith("release: Ship a version.")


def test_a_cut_list_of_a_skills_files_gives_the_call_for_all(host):
    assert '10 more: skill_read(name="release", file="*")' in host.text("skill_read", name="release")
    assert len(host.text("skill_read", name="release", file="*").split()) == 60


def test_short_instructions_come_quoted_with_the_servers_tools(host):
    assert f"The server files says of its own tools: {json.dumps(SHORT)}" in host.text("tool_search", query="read file")


def test_long_instructions_are_pointed_to_and_read_whole(host):
    assert 'tool_search(query="github/")' in host.text("tool_search", query="review comments")
    quotes = [json.loads(reply.splitlines()[0].partition("tools: ")[2]) for reply in pages(host, "github/")]
    assert "".join(quotes) == LONG.strip()


def test_with_hidden_tools_saved_instructions_leave_ours_as_they_were(first_run, second_run, upstreams):
    with second_run(policy_for(upstreams, **HIDDEN)) as host:
        assert host.hello["instructions"] == first_run.hello["instructions"]


def test_instructions_that_are_not_saved_yet_can_be_asked_for(launch, policy, upstreams):
    policy({"upstreams": {"files": upstreams["files"]}, "catalog": {"expose": "all"}})
    host = launch("serve")
    assert 'tool_search(query="SERVER/")' in host.hello["instructions"]
    assert json.dumps(SHORT) in host.text("tool_search", query="files/")


class TestWithEveryToolListed:
    @pytest.fixture(scope="class")
    @staticmethod
    def host(second_run, upstreams):
        with second_run(policy_for(upstreams, expose="all")) as host:
            yield host

    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def started_at_first(host):
        """Taken before any test's call starts an upstream."""
        return descendants(host.process)

    def test_instructions_that_fit_are_in_ours_with_no_upstream_started(self, host, started_at_first):
        assert json.dumps(SHORT) in host.hello["instructions"]
        assert len(host.hello["instructions"].encode()) <= 2000
        assert started_at_first == []

    def test_the_others_are_read_with_a_listed_tool(self, host):
        assert 'tool_search(query="SERVER/")' in host.hello["instructions"]
        assert "tool_search" in host.tools()
        assert "Rule 0" in host.text("tool_search", query="github/")

    def test_a_shortened_name_is_callable_and_its_description_gives_the_whole(self, host):
        [name] = [name for name in host.tools() if name.startswith("github__list_pull_request_review_comments_")]
        assert host.text(name) == LONG_NAME
        assert host.tools()[name]["description"].startswith(f"(github/{LONG_NAME})")


def test_instructions_count_the_servers_that_they_cannot_name(launch, policy):
    policy({"upstreams": {f"server-with-a-long-name-{number}": upstream(SCRIPTED) for number in range(100)}})
    host = launch("serve", handshake=False)
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    text = json.dumps(host.request("initialize", hello))
    assert re.search(r"and \d+ more: tool_search", text)


def test_wrap_passes_an_upstreams_instructions_unchanged(launch, upstreams):
    github = upstreams["github"]
    assert launch("wrap", "--", github["command"], *github["args"]).hello["instructions"] == LONG
