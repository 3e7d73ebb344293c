import os
import re
import sys

import pytest
from mcp import Client, StdioServerParameters
from support.commands import CTXLEDGER, FIXTURES, cli, posix_only
from support.replies import pointer


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_sdk_client_uses_the_tools_in_both_eras(mode):
    id = pointer(cli("spill", stdin="one\n\ud800 two\n".encode("utf-8", "surrogatepass")))
    server = StdioServerParameters(command=sys.executable, args=[*CTXLEDGER[1:], "serve"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["spill_read"].annotations.read_only_hint and "current_time" in client.instructions
        assert (await client.call_tool("spill_read", {"id": id, "offset": 2})).content[0].text.endswith("\\ud800 two\n")
        wrong = await client.call_tool("spill_read", {"id": id, "ofset": 2})
        assert wrong.is_error and "Did you mean offset?" in wrong.content[0].text


@pytest.mark.parametrize(
    ("at", "zone", "expected"),
    [
        ("2025-07-01T12:00Z", "America/New_York", "2025-07-01T08:00:00-04:00 Tuesday, America/New_York (EDT), daylight saving on"),
        ("2025-01-01 9:00 Asia/Tokyo", "shanghai", "2025-01-01T08:00:00+08:00 Wednesday, Asia/Shanghai (CST), daylight saving off"),
        ("2025-01-01T12:00Z", "Europe/Dublin", "(GMT), daylight saving off"),
        ("2025-07-01T12:00Z", "Europe/Dublin", "(IST), daylight saving on"),
        ("2025-11-02 01:30 America/New_York", "UTC+5:30", "11:00:00+05:30"),
    ],
)  # fmt: skip
def test_times_convert(launch, at, zone, expected):
    assert expected in launch("serve").text("current_time", at=at, timezone=zone)


@posix_only
def test_the_default_zone_is_local_and_mistakes_are_named(launch):
    host = launch("serve", env=os.environ | {"TZ": "Asia/Kathmandu"})
    assert "+05:45" in host.text("current_time")
    assert "Europe/Berlin" in host.error("current_time", timezone="Europe/Berlim")
    assert "skip" in host.error("current_time", at="2025-03-09 02:30 America/New_York")
    assert "Unknown time zone" in host.error("current_time", timezone="../../etc/passwd")


def test_a_bad_request_gets_an_answer_and_the_next_one_works(launch):
    host = launch("serve")
    host.write(b'{"jsonrpc":"2.0","id":"deep","method":"ping","params":' + b"[" * 100_000 + b"\n")
    assert host.reply_to("deep")["error"]["code"] == -32700
    assert host.request("ping")["result"] == {}


def test_the_demo_saves_tokens():
    output = cli("demo")
    assert re.search("```text\n(.*?)```", (FIXTURES.parent.parent / "README.md").read_text("utf-8"), re.S)[1] in output
    assert "527,0" in output and "A107341" in output and re.search(r"Tokens saved: 2\d\d,\d\d\d", output)
