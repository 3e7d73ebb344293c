import json
import os
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from support.commands import CTXLEDGER, SCRIPTED, upstream
from support.replies import numbered, pointer

PATHS = {"http": "mcp", "sse": "sse"}


@asynccontextmanager
async def connect(port, transport, token, mode):
    url, headers = f"http://127.0.0.1:{port}/{PATHS[transport]}", {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        Client(
            sse_client(url, headers) if transport == "sse" else streamable_http_client(url, http_client=http), mode=mode
        ) as client,
    ):

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).content[0].text

        yield call


@pytest.mark.anyio
@pytest.mark.parametrize(("transport", "mode"), [("http", "legacy"), ("http", "auto"), ("sse", "legacy")])
async def test_tokens_see_only_their_own_spills_memory_and_upstreams(policy, listening, home, transport, mode):
    tokens = {"ann": {"token": "${ANN}", "upstreams": ["a"]}, "bo": {"token": "bo-secret"}}
    policy({"upstreams": {"a": upstream(SCRIPTED)}, "http": {"tokens": tokens}, "hosts": {"*": {"shell": True}}})
    port, _ = listening(*CTXLEDGER, "serve", "--transport", transport, "--port", env=os.environ | {"ANN": "ann-secret"})
    async with connect(port, transport, "ann-secret", mode) as ann, connect(port, transport, "bo-secret", mode) as bo:
        notice = await ann("tool_call", name="a/do", arguments={"text": numbered(4000)})
        id = (await ann("memory_write", text="my plan")).split()[1]
        assert str(home) not in notice and "entry number 1 " in await ann("spill_read", id=pointer(notice))
        assert "There is no spill" in await bo("spill_read", id=pointer(notice)) and "No spills" in await bo(
            "spill_read"
        )
        assert "No match" in await bo("memory_search", query="plan", scope="all") and "No memory" in await bo(
            "memory_read", id=id
        )
        with pytest.raises(Exception, match="Unknown tool"):
            await bo("a__do")


@pytest.mark.parametrize("transport", PATHS)
def test_the_token_host_and_origin_are_checked_and_shutdown_is_clean(listening, home, policy, transport):
    policy("http: {max_request: 10KB}")
    port, process = listening(*CTXLEDGER, "serve", "--transport", transport, "--port")
    url = f"http://127.0.0.1:{port}/{PATHS[transport]}"
    assert httpx2.get(f"http://127.0.0.1:{port}/health").json()["status"] == "ok"
    good = {"Authorization": f"Bearer {(home / 'token').read_text()}"}
    for headers, status in (
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        (good | {"Host": "other.example"}, 421),
        (good | {"Origin": "https://other.example"}, 403),
    ):
        assert httpx2.get(url, headers=headers).status_code == status
    assert httpx2.post(url.replace("sse", "messages/"), headers=good, json=["x" * 20_000]).status_code == 413
    if os.name != "nt":
        assert (home / "token").stat().st_mode & 0o077 == 0
        process.terminate()
        assert process.wait(20) == 0


@pytest.mark.anyio
async def test_a_million_token_history_fits_a_request(listening):
    port, _ = listening(*CTXLEDGER, "serve", "--transport", "http", "--port", env=os.environ | {"CTXLEDGER_TOKEN": "t"})
    history = [
        {"role": ("user", "assistant")[n % 2], "content": f"{n} " + "ordinary words " * 2500} for n in range(201)
    ]
    async with connect(port, "http", "t", "auto") as call:
        assert (
            json.loads(await call("assemble_context", history=history, window=30_000))["budget_report"]["total"]
            <= 30_000
        )
