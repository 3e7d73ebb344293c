import json
import os
import re
import signal
import sys
from pathlib import Path

import psutil
import pytest
from mcp import Client, StdioServerParameters
from support.commands import CTXLEDGER, FIXTURES, SCRIPTED, WRAP, cli, posix_only
from support.replies import numbered, pointer, printed_call, text_block, text_of
from support.waiting import eventually, is_gone


def stored(notice):
    return cli("read", pointer(notice), "--raw")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_sdk_client_reads_a_spill_back_whole_in_both_eras(mode):
    args = [*CTXLEDGER[1:], "wrap", "--", sys.executable, str(FIXTURES / "sdk_upstream.py")]
    steps = []

    async def progress(done, total, message):
        steps.append((done, total))

    async with Client(
        StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ)), mode=mode
    ) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        assert "spill_read" in [tool.name for tool in (await client.list_tools()).tools]
        result = await client.call_tool("lines", {"count": 4000}, progress_callback=progress)
        assert len(result.content) == 1 and result.structured_content is None and steps == [(1, 2)]
        text, arguments = "", {"id": pointer(result.content[0].text)}
        while arguments:
            header, _, body = (await client.call_tool("spill_read", arguments)).content[0].text.partition("\n")
            text, arguments = text + body, printed_call(header, "spill_read")
        assert text == numbered(4000)
        # The SDK sends a list as one block for each item, and again as structuredContent.
        rows = await client.call_tool("rows", {"count": 9000})
        assert len(rows.content) == 1 and stored(rows.content[0].text).count("名字") == 9000


def test_spill_tools_are_listed_once_and_output_schemas_go(launch, policy):
    policy("spill: {rules: [{match: scripted/other, spill: never}]}")
    host = launch(*WRAP)
    first, second = host.tools(), host.request("tools/list", {"cursor": "2"})["result"]["tools"]
    assert first["do"] == {"name": "do", "inputSchema": {"type": "object"}, "x-vendor": [1]}
    assert "spill_read" in first and [tool["name"] for tool in second] == ["other"] and "outputSchema" in second[0]
    assert list(launch("wrap", "--no-tools", "--", *SCRIPTED).tools()) == ["do", "widget"]


def test_other_messages_pass_byte_for_byte(launch):
    host = launch(*WRAP)
    for size in (1, 100_000):
        line = b'{ "method":"x/mirror", "n":1.50, "big":123456789012345678901, "s":"\\ud800%b"}\r\n' % (b"x" * size)
        host.write(line)
        assert host.lines.get(timeout=20) == line


def test_environment_stderr_and_exit_status_pass(launch):
    host = launch(*WRAP, env=os.environ | {"SOME_KEY": "value"})
    assert host.text("do", env="SOME_KEY", stderr=1) == "value"
    assert "status 7" in host.error("do", exit=7)
    assert "noise" in host.stderr() and host.close() == 7


@pytest.mark.parametrize("times", [6000, 200_000])
def test_text_comes_back_byte_for_byte(launch, times):
    text = 'a\r\n\0😀\ud800 中"\\'
    notice = launch(*WRAP).text("do", text=text, times=times)
    assert stored(notice) == text * times and len(notice) <= 3000
    assert launch(*WRAP).text("other", text=text, times=times) == notice


def test_the_limit_covers_the_sum_of_blocks_and_keeps_the_rest(launch):
    image = {"type": "image", "data": "A" * 600_000, "mimeType": "image/png"}
    resource = {"type": "resource", "resource": {"uri": "file:///b", "text": "other words " * 2500}}
    given = {
        "content": [text_block("intro"), text_block("some words " * 2500), image, resource],
        "isError": True,
        "x": 1,
    }
    result = launch(*WRAP).call("do", result=given)
    intro, first, kept, second = result["content"]
    assert (intro, kept, result["isError"], result["x"]) == (text_block("intro"), image, True, 1)
    assert stored(first["text"]) == "some words " * 2500
    assert "file:///b" in second["text"] and stored(second["text"]) == "other words " * 2500


@pytest.mark.parametrize("count", [2000, 30_000])
def test_structured_content_that_repeats_the_text_is_stored_once(launch, count):
    host, value = launch(*WRAP), {"rows": [{"n": n, "s": '中 "q" \\'} for n in range(count)]}
    text = json.dumps(value, indent=1)
    for structured in (value, {"result": value}, {"content": text}):
        result = host.call("do", result={"content": [text_block(text)], "structuredContent": structured})
        assert list(result) == ["content"] and len(result["content"]) == 1 and stored(text_of(result)) == text
    value["rows"][-1]["s"] = '中"q" \\'
    result = host.call("do", result={"content": [text_block(text)], "structuredContent": value})
    assert json.loads(stored(result["content"][1]["text"])) == value


def test_a_repeat_counts_once_but_the_host_gets_no_more_than_the_limit(launch):
    text = "some words " * 3000
    result = launch(*WRAP).call("do", result={"content": [text_block(text)], "structuredContent": {"content": text}})
    assert result == {"content": [text_block(text)]}


def test_small_structured_content_cannot_hide_the_notice(launch):
    result = launch(*WRAP).call("do", result={"content": [text_block(numbered(4000))], "structuredContent": {"n": 1}})
    assert "structuredContent" not in result and json.loads(result["content"][1]["text"]) == {"n": 1}


def test_a_widget_keeps_its_structured_content(launch):
    launch(*WRAP).tools()
    host, data = launch(*WRAP), {"points": list(range(50_000))}
    result = host.call("widget", result={"content": [text_block(numbered(4000))], "structuredContent": data})
    assert result["structuredContent"] == data and "spill://" in text_of(result)


def test_an_oversized_protocol_error_is_spilled(launch):
    host = launch(*WRAP)
    error = host.reply_to(host.begin_call("do", error={"code": -1, "message": numbered(4000)}))["error"]
    assert error["code"] == -1 and stored(error["message"]) == numbered(4000)


def test_a_batch_is_guarded(launch):
    host = launch(*WRAP)
    params = {"name": "do", "arguments": {"result": {"content": [text_block(numbered(4000))]}}}
    host.write(json.dumps([{"jsonrpc": "2.0", "id": "b", "method": "tools/call", "params": params}]).encode() + b"\n")
    assert stored(text_of(host.receive()[0]["result"])) == numbered(4000)


@pytest.mark.parametrize("limit", [200, 500, 2000])
def test_many_payloads_fit_a_small_limit(launch, policy, limit):
    policy(f"spill: {{max_chars: {limit}}}")
    given = {"content": [text_block(f"{n} " * 2000) for n in range(3)], "structuredContent": {"a": "z" * 900}}
    result = launch(*WRAP).call("do", result=given)
    assert sum(len(block["text"]) for block in result["content"]) <= limit
    everything = "".join(stored(block["text"]) for block in result["content"])
    assert all(part in everything for part in ("0 " * 2000, "2 " * 2000, "z" * 900))


def test_host_limits_token_limits_and_paths(launch, home):
    plain, code = launch(*WRAP), launch(*WRAP, name="Visual Studio Code - Insiders")
    assert plain.text("do", text=numbered(400)) == numbered(400)
    notice = code.text("do", text=numbered(400))
    assert Path(re.search(r"File.*?: (.*)", notice)[1]).read_text() == numbered(400)
    assert len(code.text("spill_read", id=pointer(notice), max_chars=99_999).encode()) <= 8000
    chinese = plain.text("do", text="上下文很贵。", times=5000)
    assert "spill://" in chinese and str(home) not in chinese


def test_spills_are_listed_only_to_their_host_and_project(launch, tmp_path):
    id = pointer(launch(*WRAP).text("do", text=numbered(4000)))
    assert f"{id} scripted/do" in launch("serve").text("spill_read")
    assert id not in launch("serve", name="another").text("spill_read")
    assert id not in launch("serve", cwd=tmp_path).text("spill_read")


def test_policy_edits_apply_and_a_broken_one_keeps_the_last(launch, policy):
    host = launch("wrap", "--name", "mine", "--", *SCRIPTED)
    assert host.text("do", text=numbered(100)) == numbered(100)
    policy("spill: {rules: [{match: mine/*, max_chars: 1k}]}")
    assert "spill://" in host.text("do", text=numbered(100))
    policy("spill: {max_char: 5}")
    assert "spill://" in host.text("do", text=numbered(100)) and "policy.yaml:1" in host.stderr()


def test_an_unwritable_store_gives_a_marked_head_and_tail(launch, home):
    home.write_text("a file where the folder should be")
    text = launch(*WRAP).text("do", text=numbered(40_000))
    head, tail = re.split(r"\n\[.* chars cut here.*\]\n", text)
    assert 20_000 < len(text) <= 50_000 and round(10 * len(head) / len(head + tail)) == 6
    assert numbered(40_000).startswith(head) and numbered(40_000).endswith(tail)


@pytest.mark.parametrize("how", ["eof", *(pytest.param(name, marks=posix_only) for name in ("SIGTERM", "SIGKILL"))])
def test_no_child_is_left_behind(launch, how):
    host = launch(*WRAP, "--stubborn")
    family = psutil.Process(host.process.pid).children(recursive=True)
    assert len(family) >= 2
    if how == "eof":
        assert host.close() == 0
    else:
        host.process.send_signal(getattr(signal, how))
    eventually(lambda: all(map(is_gone, family)))


def test_replies_still_arrive_after_the_hosts_eof(launch):
    host = launch(*WRAP)
    id = host.begin_call("do", text=numbered(40_000), sleep=1.2)
    host.close()
    assert "spill://" in text_of(host.reply_to(id)["result"])


def test_a_missing_command_is_named():
    assert "no-such-program" in cli("wrap", "--", "no-such-program", status=1)


def test_a_pointer_argument_carries_the_whole_spill_back_to_its_upstream(launch):
    host, text = launch(*WRAP), 'a "b" \\ 中\ud800\r\n' * 40_000
    id = pointer(host.text("do", text=text))
    assert pointer(host.text("do", result={"content": [text_block(f"{{{{spill://{id}}}}}")]})) == id
    assert host.text("do", text=f"see {{{{spill://{id}}}}}") == f"see {{{{spill://{id}}}}}"


def test_a_pointer_goes_to_another_upstream_only_by_a_route(launch, policy, tmp_path):
    # Both call themselves "scripted": a name is not proof of being the same server.
    first, second, log = launch(*WRAP), launch(*WRAP, "--another"), tmp_path / "log"
    id = pointer(first.text("do", text=numbered(4000)))
    assert "spill.routes" in second.error("other", text=f"{{{{spill://{id}}}}}", log=str(log))
    policy("spill: {routes: [{from: scripted/do, to: scripted/other}]}")
    assert pointer(second.text("other", text=f"{{{{spill://{id}}}}}")) == id
    cli("purge", id)
    assert "expired" in first.error("do", text=f"{{{{spill://{id}}}}}", log=str(log)) and not log.exists()


@pytest.mark.parametrize("count", [300, 20_000])
def test_a_crowd_of_blocks_is_one_payload(launch, count):
    rows, image = [{"n": n} for n in range(count)], {"type": "image", "data": "AA", "mimeType": "image/png"}
    blocks = [*(text_block(json.dumps(row)) for row in rows), image]
    host = launch(*WRAP)
    result = host.call("do", result={"content": blocks, "structuredContent": {"other": "x" * 60_000}})
    assert image in result["content"] and "x" * 60_000 in stored(result["content"][-1]["text"])
    assert (
        result["content"][:-1] == blocks
        if count == 300
        else stored(result["content"][0]["text"]) == "\n".join(map(json.dumps, rows))
    )
    assert len(host.call("do", result={"content": blocks, "structuredContent": {"result": rows}})["content"]) == (
        2 if count > 300 else 301
    )


def test_a_short_summary_stays_beside_large_structured_content(launch):
    result = launch(*WRAP).call(
        "do", result={"content": [text_block("Found 50,000.")], "structuredContent": {"n": [*range(50_000)]}}
    )
    assert result["content"][0] == text_block("Found 50,000.") and "[50000 x int]" in result["content"][1]["text"]
