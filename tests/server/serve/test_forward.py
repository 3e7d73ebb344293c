"""What an upstream asks and says during a request reaches the SDK's client, between any two protocol eras."""

import pytest
from mcp_types import CreateMessageResult, ElicitResult, ListRootsResult, Root, TextContent
from support.commands import FULL, scratch_environment, upstream, write_policy
from support.sdk_client import MODES, call_text, sdk_client

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.filterwarnings("ignore:.*deprecated"),
    pytest.mark.usefixtures("connection"),  # named first, so that pytest groups the tests by host
]


async def fill_in_the_form(_context, _params):
    return ElicitResult(action="accept", content={"name": "Ann"})


async def sample(_context, _params):
    return CreateMessageResult(role="assistant", content=TextContent(type="text", text="Paris"), model="m")


async def list_roots(_context):
    return ListRootsResult(roots=[Root(uri="file:///work")])


@pytest.fixture(scope="module")
def logs():
    return []


def policy_for(era):
    upstreams = {"full": upstream(FULL, "--only", era)}
    return {"upstreams": upstreams, "catalog": {"expose": "search"}, "memory": {"model": "none"}}


@pytest.fixture(scope="module", params=MODES, ids="{} host".format)
async def connection(request, tmp_path_factory, logs):
    """A client, and the policy file of its `serve`."""

    async def keep_log(params):
        logs.append(params.data)

    folder = tmp_path_factory.mktemp("forward")
    async with sdk_client(
        "serve",
        env=scratch_environment(folder, policy_for("legacy")),
        era=request.param,
        elicitation_callback=fill_in_the_form,
        sampling_callback=sample,
        list_roots_callback=list_roots,
        logging_callback=keep_log,
        log_level="info",
    ) as client:
        yield client, folder / "home/policy.yaml"


@pytest.fixture(scope="module", params=["legacy", "modern"], ids="{} upstream".format)
async def client(request, connection):
    client, policy_file = connection
    write_policy(policy_file, policy_for(request.param))
    await call_text(client, "tool_call", name="full/test_simple_text")  # lists do not wait long for a start
    return client


async def test_the_hosts_form_sample_and_roots_reach_the_upstream(client):
    answers = await call_text(client, "tool_call", name="full/test_input_required_result_multiple_inputs")
    assert "Ann" in answers
    assert "Paris" in answers
    assert "file:///work" in answers


async def test_progress_reaches_the_host(client):
    steps = []

    async def on_progress(done, _total, _message):
        steps.append(done)

    await client.call_tool("tool_call", {"name": "full/test_tool_with_progress"}, progress_callback=on_progress)
    assert steps == [0, 50, 100]


async def test_logs_reach_the_host(client, logs):
    logs.clear()
    await call_text(client, "tool_call", name="full/test_tool_with_logging")
    assert logs[:2] == ["step 0", "step 1"]  # the last may still be on its way


async def test_prompts_are_listed_under_their_upstreams_name(client):
    listing = await client.list_prompts()
    assert "full__test_simple_prompt" in [prompt.name for prompt in listing.prompts]


async def test_a_prompt_may_ask_for_input(client):
    prompt = await client.get_prompt("full__test_input_required_result_prompt")
    assert len(prompt.messages) == 1


async def test_a_resource_is_read_through_its_template(client):
    resource = await client.read_resource("test://template/7/data")
    assert resource.contents[0].text == "test://template/7/data"
