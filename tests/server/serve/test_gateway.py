import os
import re
import subprocess
import sys
import urllib.request

import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp_types import CreateMessageResult, ElicitResult, ListRootsResult, Root, TextContent
from support.commands import CTXLEDGER, FIXTURES, FULL, SCRIPTED, cli, posix_only, upstream
from support.replies import numbered, pointer, text_of
from support.waiting import eventually, is_gone

from ctxledger.tools.catalog.listing import exposed_name
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.tokens import count_tokens


def test_tools_are_found_then_called_and_approvals_keep_their_meaning(launch, policy):
    policy({"upstreams": {"full": upstream(FULL)}, "catalog": {"deny": ["full/test_audio*"]}})
    host = launch("serve")
    tools = host.tools()
    assert (
        "full" in host.hello["instructions"]
        and "skill_read" not in tools
        and count_tokens(to_json([*tools.values()])) <= 2000
    )
    assert (
        tools["tool_call"]["annotations"]["destructiveHint"]
        and tools["tool_call_readonly"]["annotations"]["readOnlyHint"]
    )
    found = host.text("tool_search", query="some simple text")
    assert found.startswith('full/test_simple_text (read-only): test simple text\n {"')
    assert "simple text" in host.text("tool_call_readonly", name="full/test_simple_text")
    assert "not marked read-only" in host.error("tool_call_readonly", name="full/large")
    assert '"integer"' in host.error("tool_call", name="full/test_simple_text", arguments={"n": "x"})
    assert "audio" not in host.text("tool_search", query="audio content")
    assert "no tool" in host.error("tool_call", name="full/test_audio_content")
    assert all(
        "error" in host.reply_to(host.begin_call(name)) for name in ("full__test_audio_content", "test_audio_content")
    )
    assert cli("read", pointer(host.text("tool_call", name="full/large")), "--raw") == numbered(60_000)


def test_nothing_unconfigured_is_listed(launch):
    assert not {"tool_search", "tool_call", "skill_read"} & launch("serve").tools().keys()


def test_auto_lists_a_small_catalog_once_it_is_cached_and_start_up_runs_no_upstream(launch, policy):
    policy({"upstreams": {"a": upstream(SCRIPTED, "--malformed")}})
    first = launch("serve")
    listed = first.tools()
    first.text("tool_search", query="do")
    assert first.tools() == listed
    second = launch("serve")
    tools = second.tools()
    assert [name for name in tools if name.startswith(("a_", "tool_"))] == ["a__do", "a__other", "a__widget"]
    assert tools["a__do"]["x-vendor"] == [1] and "outputSchema" not in tools["a__do"]
    assert not psutil.Process(second.process.pid).children()
    assert second.text("a__do", text="hi") == "hi" and launch("serve").tools() == tools


def test_names_fit_hosts_limits_and_stay_apart():
    pairs = [
        ("a", "b__c"),
        ("a__b", "c"),
        ("a", "x.y"),
        ("a", "x_y"),
        ("a", "z" * 90),
        ("b", "z" * 90),
        ("文件", "读"),
        ("文件", "写"),
    ]
    names = {exposed_name(*pair, None) for pair in pairs}
    assert len(names) == len(pairs) and all(re.fullmatch(r"[A-Za-z0-9_-]{1,48}", name) for name in names)


def test_a_slow_or_dead_upstream_affects_only_itself_and_no_call_is_repeated(launch, policy, tmp_path):
    broken = {
        "slow": upstream(SCRIPTED, "--slow"),
        "dead": {"command": "no-such-program"},
        "unset": {"command": "${NO_SUCH_VAR}"},
    }
    policy({"upstreams": {"a": upstream(SCRIPTED), **broken}, "catalog": {"wait": "2s"}})
    host, log = launch("serve"), tmp_path / "log"
    found = host.text("tool_search", query="other")
    assert all(
        part in found for part in ("a/other", "slow (still starting)", "no-such-program", "NO_SUCH_VAR is not set")
    ), found
    assert "not sent again" in host.error("tool_call", name="a/do", arguments={"log": str(log), "exit": 3})
    assert host.text("tool_call", name="a/do", arguments={"text": "back"}) == "back" and log.read_text() == "ran\n"
    family = psutil.Process(host.process.pid).children(recursive=True)
    assert host.close() == 0
    eventually(lambda: all(map(is_gone, family)))


def test_secrets_pointers_cancellation_and_policy_edits(launch, policy):
    upstreams = {"a": upstream(SCRIPTED, env={"KEY": "${SECRET}"}), "b": upstream(SCRIPTED, timeout="1s")}
    policy({"upstreams": upstreams, "catalog": {"expose": "all"}})
    host = launch("serve", env=os.environ | {"SECRET": "s3"})
    assert (host.text("a__do", env="KEY"), host.text("b__do", env="SECRET")) == ("s3", "")
    argument = "{{spill://" + (id := pointer(host.text("a__do", text=numbered(4000)))) + "}}"
    assert pointer(host.text("a__other", text=argument)) == id and "spill.routes" in host.error("b__do", text=argument)
    assert "silent for 1s" in host.error("b__do", raw=[])
    eventually(lambda: host.stderr().count("cancelled") == 1)
    waiting = host.begin_call("a__do", raw=[])
    host.text("a__do")
    host.send({"method": "notifications/cancelled", "params": {"requestId": waiting}})
    eventually(lambda: host.stderr().count("cancelled") == 2)
    policy({"upstreams": {"a": upstreams["a"]}, "catalog": {"expose": "search", "always": ["a/widget"]}})
    assert [name for name in host.tools() if "__" in name] == ["a__widget"]


@pytest.mark.anyio
@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_everything_is_forwarded_between_any_two_eras(policy, mode, era):
    policy({"upstreams": {"full": upstream(FULL, "--only", era)}, "catalog": {"expose": "search"}})
    heard = []

    def giving(value):
        async def callback(*arguments):
            heard.append(arguments[0])
            return value

        return callback

    options = {
        "elicitation_callback": giving(ElicitResult(action="accept", content={"name": "Ann"})),
        "sampling_callback": giving(
            CreateMessageResult(role="assistant", content=TextContent(type="text", text="Paris"), model="m")
        ),
        "list_roots_callback": giving(ListRootsResult(roots=[Root(uri="file:///work")])),
        "logging_callback": giving(None),
        "log_level": "info",
    }
    server = StdioServerParameters(command=sys.executable, args=[*CTXLEDGER[1:], "serve"], env=dict(os.environ))
    async with Client(server, mode=mode, **options) as client:
        asked = await client.call_tool("tool_call", {"name": "full/test_input_required_result_multiple_inputs"})
        assert all(part in asked.content[0].text for part in ("Ann", "Paris", "file:///work"))
        heard.clear()
        await client.call_tool("tool_call", {"name": "full/test_tool_with_progress"}, progress_callback=giving(None))
        await client.call_tool("tool_call", {"name": "full/test_tool_with_logging"})
        assert [getattr(each, "data", each) for each in heard[:5]] == [0, 50, 100, "step 0", "step 1"]
        assert "full__test_simple_prompt" in [prompt.name for prompt in (await client.list_prompts()).prompts]
        assert (await client.get_prompt("full__test_input_required_result_prompt")).messages
        assert (await client.read_resource("test://template/7/data")).contents[0].text == "test://template/7/data"


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_list_changes_resource_updates_and_completions_reach_the_host(launch, policy, era):
    policy({"upstreams": {"full": upstream(FULL, "--only", era)}, "catalog": {"expose": "all"}})
    host, uri = launch("serve"), {"uri": "test://watched-resource"}
    assert host.request("resources/subscribe", uri)["result"] == {}
    eventually(lambda: host.text("full__touch_resource") and any(each.get("params") == uri for each in host.others))
    host.others.clear()
    host.text("full__test_trigger_tool_change")
    eventually(lambda: "full__added_0" in host.tools() and "tools/list_changed" in str(host.others))
    asked = {"ref": {"type": "ref/prompt", "name": "full__test_simple_prompt"}, "argument": {"name": "a", "value": "p"}}
    assert host.request("completion/complete", asked)["result"]["completion"]["values"] == ["paris"]


@pytest.mark.parametrize(("flag", "path"), [("--http", "mcp"), ("--sse", "sse")])
def test_remote_upstreams_are_guarded_and_survive_a_restart(launch, policy, listening, flag, path):
    port, process = listening(*FULL, flag)
    url = f"http://127.0.0.1:{port}/{path}"
    policy({"upstreams": {"far": {"url": url, "headers": {"X-Key": "k"}}}})
    served, wrapped = launch("serve"), launch("wrap", "--url", url)
    assert {"large", "spill_read"} <= wrapped.tools().keys()
    assert wrapped.text("large") == served.text("tool_call", name="far/large") and "60,000 lines" in wrapped.text(
        "large"
    )
    process.kill()
    process.wait()
    assert "error" in wrapped.reply_to(wrapped.begin_call("test_simple_text"))
    listening(*FULL, flag, port=port)
    assert "simple" in wrapped.text("test_simple_text") and "simple" in served.text(
        "tool_call", name="far/test_simple_text"
    )


@pytest.mark.anyio
async def test_wrap_reaches_a_stateless_http_server(listening):
    args = [*CTXLEDGER[1:], "wrap", "--url", f"http://127.0.0.1:{listening(*FULL, '--http')[0]}/mcp"]
    async with Client(StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ))) as client:
        assert (
            client.protocol_version == "2026-07-28" and "spill://" in (await client.call_tool("large")).content[0].text
        )


@posix_only
def test_oauth_login_is_stored_privately_and_refreshed(launch, policy, listening, home):
    port, _ = listening(sys.executable, FIXTURES / "oauth_upstream.py")
    policy({"upstreams": {"far": {"url": f"http://127.0.0.1:{port}/mcp"}}})
    assert "ctxledger login far" in launch("serve").text("tool_search", query="whoami")
    with subprocess.Popen(
        [*CTXLEDGER, "login", "far"], stderr=subprocess.PIPE, env=os.environ | {"BROWSER": "true"}
    ) as login:
        urllib.request.urlopen(login.stderr.readline().split()[-1].decode()).close()
        assert login.wait(20) == 0
    host = launch("serve")
    assert [host.text("tool_call", name="far/whoami") for _ in range(2)] == ["authorization_code-0", "refresh_token-2"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in (home / "oauth").rglob("*"))


@posix_only
def test_skills_are_found_by_their_bodies_and_read_only_inside_their_folders(launch, policy, tmp_path):
    folder = tmp_path / "skills/pdf"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(
        "\ufeff---\r\nname: pdf\r\ndescription: Use when: documents\r\n---\r\nFlatten the forms. 合并文件。"
    )
    for path in (folder / "forms.md", folder / ".env", tmp_path / "private"):
        path.write_text("text of " + path.name)
    (folder / "link").symlink_to(tmp_path / "private")
    policy({"catalog": {"skills": [str(folder.parent)]}})
    host = launch("serve")
    assert "tool_call" not in host.tools()
    for query in ("flatten a form", "怎么合并"):
        assert host.text("tool_search", query=query).startswith('skill_read(name="pdf"): Use when: documents')
    assert host.text("skill_read", name="pdf").endswith("file=: forms.md]")
    assert host.text("skill_read", name="pdf", file="forms.md") == "text of forms.md"
    for file in ("../../private", str(tmp_path / "private"), "link", ".env", "a\0"):
        assert "has no file" in host.error("skill_read", name="pdf", file=file)


def test_a_policy_edit_while_an_upstream_starts_fails_only_that_call(launch, policy):
    policy({"upstreams": {"a": upstream(SCRIPTED, "--slow")}})
    host = launch("serve")
    waiting = host.begin_call("tool_call", name="a/do")
    eventually(psutil.Process(host.process.pid).children)
    policy({"upstreams": {"a": upstream(SCRIPTED)}})
    assert host.text("tool_call", name="a/do", arguments={"text": "hi"}) == "hi"
    assert "not sent" in text_of(host.reply_to(waiting)["result"])


def test_a_question_to_the_user_outlives_a_parallel_call(launch, policy):
    policy({"upstreams": {"full": upstream(FULL, prefix="")}, "catalog": {"expose": "all"}})
    host = launch("serve", capabilities={"elicitation": {}})
    host.text("test_simple_text")
    asking = host.begin_call("test_elicitation")
    host.text("test_tool_with_progress")
    (question,) = (each for each in host.others if each.get("method") == "elicitation/create")
    host.send({"id": question["id"], "result": {"action": "decline"}})
    assert "decline" in text_of(host.reply_to(asking)["result"])
