"""The project that the tools take from a real host."""

import os
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ListRootsResult, Root
from support.commands import CTXLEDGER
from support.replies import pointer_argument

from ctxledger.tools.memory import write


def test_a_projects_memory_is_not_seen_from_another(launch, tmp_path, monkeypatch):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "one")
    write("port 8001", key="port")
    two = launch("serve", cwd=tmp_path / "two")
    assert "No match" in two.text("memory_search", query="port")
    assert "No memory" in two.error("memory_read", id="port")
    assert "project two" in two.text("memory_write", text="port 8002", key="port")


def test_a_server_that_is_started_in_the_root_folder_writes_to_global(launch, tmp_path):
    assert "in global" in launch("serve", cwd=tmp_path.anchor).text("memory_write", text="port 80")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.filterwarnings("ignore:.*deprecated")
async def test_the_project_comes_from_the_hosts_roots(tmp_path, mode):
    async def roots(context):
        return ListRootsResult(roots=[Root(uri=(tmp_path / "my app").as_uri())])

    server = StdioServerParameters(command=sys.executable, args=[*CTXLEDGER[1:], "serve"], env=dict(os.environ))
    async with Client(server, mode=mode, list_roots_callback=roots) as client:
        assert "project my app" in (await client.call_tool("memory_write", {"text": "x"})).content[0].text


def test_a_pointer_is_saved_as_its_content(doors):
    host = doors["serve"]
    notice = host.text("do", text="端口 is 8001.\n", times=9000)
    host.text("memory_write", text=f"Ports:\n{pointer_argument(notice)}", key="ports")
    saved = host.text("memory_read", id="ports")
    host.text("memory_forget", id="ports")  # other tests share the server
    assert "Ports:\n端口 is 8001.\n端口" in saved
