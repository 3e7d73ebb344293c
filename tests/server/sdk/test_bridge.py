"""Remote upstreams, through both doors."""

import os
from contextlib import ExitStack, closing

import pytest
from support.commands import FULL
from support.sdk_client import call_text, sdk_client
from support.waiting import listener

PATHS = {"--http": "mcp", "--sse": "sse"}


class Remote:
    """The full upstream on a port, which it keeps when it is started again."""

    def __init__(self, flag):
        self.name = PATHS[flag]
        self._flag = flag
        self._running = ExitStack()
        self._port = None
        self.start()
        self.url = f"http://127.0.0.1:{self._port}/{PATHS[flag]}"

    def start(self):
        self._port, _ = self._running.enter_context(listener(*FULL, self._flag, port=self._port))

    def close(self):
        self._running.close()


@pytest.fixture(scope="module")
def remotes():
    with ExitStack() as running:
        yield {flag: running.enter_context(closing(Remote(flag))) for flag in PATHS}


@pytest.fixture(scope="module", params=PATHS)
def remote(request, remotes):
    return remotes[request.param]


@pytest.fixture(scope="module")
def wrapped(launch_shared, remote):
    return launch_shared("wrap", "--url", remote.url)


@pytest.fixture(scope="module")
def served(launch_shared, remotes):
    upstreams = {remote.name: {"url": remote.url, "headers": {"X-Key": "k"}} for remote in remotes.values()}
    return launch_shared("serve", policy={"upstreams": upstreams, "memory": {"model": "none"}})


def test_wrap_lists_the_remote_tools_and_its_own(wrapped):
    assert {"large", "spill_read"} <= wrapped.tools().keys()


def test_a_large_remote_result_gets_the_same_notice_in_both_doors(remote, wrapped, served):
    notice = wrapped.text("large")
    assert "60,000 lines" in notice
    assert served.text("tool_call", name=f"{remote.name}/large") == notice


def test_both_doors_outlive_a_restart_of_the_remote_server(remote, wrapped, served):
    wrapped.text("test_simple_text")
    served.text("tool_call", name=f"{remote.name}/test_simple_text")
    remote.close()
    while_down = wrapped.reply_to(wrapped.begin_call("test_simple_text"))
    remote.start()
    assert "error" in while_down
    assert "simple" in wrapped.text("test_simple_text")
    assert "simple" in served.text("tool_call", name=f"{remote.name}/test_simple_text")


@pytest.mark.anyio
async def test_wrap_reaches_a_stateless_http_server(remotes):
    async with sdk_client("wrap", "--url", remotes["--http"].url, env=os.environ) as client:
        assert client.protocol_version == "2026-07-28"
        assert "spill://" in await call_text(client, "large")
