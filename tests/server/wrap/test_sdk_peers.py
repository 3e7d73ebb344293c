"""`wrap` between the SDK's client and an ordinary SDK server, in both protocol eras."""

import sys

import pytest
from support.commands import FIXTURES, scratch_environment
from support.replies import numbered, pointer, printed_call
from support.sdk_client import MODES, call_text, sdk_client
from support.stored import stored

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module", params=MODES)
def era(request):
    return request.param


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return scratch_environment(tmp_path_factory.mktemp("peers"))


@pytest.fixture(scope="module")
async def client(era, environment):
    command = ["wrap", "--", sys.executable, FIXTURES / "sdk_upstream.py"]
    async with sdk_client(*command, env=environment, era=era) as client:
        await client.list_tools()  # the client checks results against what was listed
        yield client


async def test_the_peers_agree_on_the_era_that_the_client_wants(client, era):
    assert client.protocol_version == {"handshake": "2025-11-25", "stateless": "2026-07-28"}[era]


async def test_the_spill_tools_are_listed(client):
    listing = await client.list_tools()
    assert "spill_read" in [tool.name for tool in listing.tools]


async def test_a_large_result_is_one_notice_without_structured_content(client):
    result = await client.call_tool("lines", {"count": 4000})
    assert len(result.content) == 1
    assert result.structured_content is None


async def test_progress_reaches_the_client(client):
    steps = []

    async def on_progress(done, total, _message):
        steps.append((done, total))

    await client.call_tool("lines", {"count": 4000}, progress_callback=on_progress)
    assert steps == [(1, 2)]


async def test_a_spill_is_read_back_whole_page_by_page(client):
    arguments = {"id": pointer(await call_text(client, "lines", count=4000))}
    text = ""
    while arguments:
        page = await call_text(client, "spill_read", **arguments)
        header, _, body = page.partition("\n")
        text += body
        arguments = printed_call(header, "spill_read")
    assert text == numbered(4000)


async def test_a_list_is_stored_once_though_the_sdk_sends_it_as_blocks_and_as_structured_content(client, environment):
    result = await client.call_tool("rows", {"count": 9000})
    assert len(result.content) == 1
    assert stored(result.content[0].text, environment).count("名字") == 9000
