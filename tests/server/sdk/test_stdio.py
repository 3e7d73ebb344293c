"""`serve` on stdio, to the SDK's client in both protocol eras and to a host that sends nonsense."""

import pytest
from support.commands import cli_here, scratch_environment
from support.replies import pointer
from support.sdk_client import MODES, call_text, sdk_client


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return scratch_environment(tmp_path_factory.mktemp("stdio"), {"memory": {"model": "none"}})


@pytest.fixture(scope="module")
def spill_id(environment):
    text = "one\n\ud800 two\n".encode("utf-8", "surrogatepass")
    return pointer(cli_here("spill", "--home", environment["CTXLEDGER_HOME"], stdin=text))


@pytest.fixture(scope="module", params=MODES)
async def client(request, environment):
    async with sdk_client("serve", env=environment, era=request.param) as client:
        yield client


@pytest.mark.anyio
async def test_the_client_gets_the_instructions(client):
    assert "current_time" in client.instructions


@pytest.mark.anyio
async def test_the_client_gets_the_tools_annotations(client):
    listing = await client.list_tools()
    tools = {tool.name: tool for tool in listing.tools}
    assert tools["spill_read"].annotations.read_only_hint


@pytest.mark.anyio
async def test_a_lone_surrogate_arrives_as_an_escape(client, spill_id):
    page = await call_text(client, "spill_read", id=spill_id, offset=2)
    assert page.endswith("\\ud800 two\n")


@pytest.mark.anyio
async def test_a_misspelt_argument_is_an_error_with_a_suggestion(client, spill_id):
    result = await client.call_tool("spill_read", {"id": spill_id, "ofset": 2})
    assert result.is_error
    assert "Did you mean offset?" in result.content[0].text


def test_a_bad_request_gets_an_answer_and_the_next_one_works(doors):
    host = doors["serve"]
    host.write(b'{"jsonrpc":"2.0","id":"deep","method":"ping","params":' + b"[" * 100_000 + b"\n")
    assert host.reply_to("deep")["error"]["code"] == -32700
    assert host.request("ping")["result"] == {}
