"""`serve` over Streamable HTTP and SSE: who is let in, and what each token sees."""

import json
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import anyio
import httpx2
import pytest
from mcp import Client
from support.commands import SCRIPTED, posix_only, upstream, write_policy
from support.replies import numbered, pointer
from support.scripts import script_policy
from support.sdk_client import MODES, call_text
from support.serving import PATHS, bearer, connect, open_stream, serving
from support.waiting import eventually, free_port, survivors
from support.web import WEB

POST_PATHS = {"http": "/mcp", "sse": "/messages/"}
APP = "https://app.example"
TOKENS = {"ann": {"token": "${ANN}", "upstreams": ["a"]}, "bo": {"token": "bo-secret"}}
# With `expose: auto`, a listing that an earlier test left would take `tool_call` away.
BASE = {"catalog": {"expose": "search"}, "memory": {"model": "none"}}
POLICY = BASE | {
    "upstreams": {"a": upstream(SCRIPTED)},
    "http": {"tokens": TOKENS, "max_request": "200KB", "allowed_origins": [APP]},
    "hosts": {"*": {"shell": True}},  # on stdio, such a host is told a spill's path
}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with (
        serving("http", tmp_path_factory.mktemp("http"), POLICY, ANN="ann-secret") as http,
        serving("sse", tmp_path_factory.mktemp("sse"), POLICY, ANN="ann-secret") as sse,
    ):
        yield {"http": http, "sse": sse}


@pytest.fixture(params=PATHS)
def server(request, servers):
    return servers[request.param]


@pytest.fixture(scope="module")
def changing(tmp_path_factory):
    """A server for tests that write its policy. The owner's token is `owner`.

    No test may set `max_request`, which stays with a caller from their first request.
    """
    folder = tmp_path_factory.mktemp("changing")
    with serving("http", folder, BASE, ANN="ann-secret", CTXLEDGER_TOKEN="owner") as server:
        yield server


@pytest.fixture
def serve_with(changing):
    """Gives that server a policy, and waits until it accepts `token`, which no other test may leave in force."""

    def apply(policy, token):
        write_policy(changing.home / "policy.yaml", BASE | policy)
        eventually(lambda: WEB.get(f"{changing.origin}/other", headers=bearer(token), timeout=60).status_code == 404)
        return changing

    return apply


class TestAccess:
    def test_the_health_check_needs_no_token(self, server):
        assert WEB.get(f"{server.origin}/health").json()["status"] == "ok"

    @pytest.mark.parametrize("headers", [{}, bearer("wrong")], ids=["none", "wrong"])
    def test_a_request_without_a_good_token_is_refused(self, server, headers):
        assert WEB.get(server.url, headers=headers).status_code == 401

    def test_an_unknown_host_header_is_refused(self, server):
        assert WEB.get(server.url, headers=server.owner | {"Host": "other.example"}).status_code == 421

    def test_an_unknown_origin_is_refused(self, server):
        assert WEB.get(server.url, headers=server.owner | {"Origin": "https://other.example"}).status_code == 403

    def test_an_allowed_origins_preflight_needs_no_token(self, server):
        wanted = "authorization, mcp-session-id, mcp-param-region"
        asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": wanted}
        reply = WEB.options(server.url, headers=asked | {"Origin": APP})
        assert reply.status_code == 200
        assert reply.headers["access-control-allow-origin"] == APP
        assert reply.headers["access-control-allow-headers"] == wanted

    def test_an_allowed_origin_may_read_the_session_header(self, server):
        reply = WEB.post(server.url, headers=server.owner | {"Origin": APP}, json={})
        assert reply.headers["access-control-allow-origin"] == APP
        assert "Mcp-Session-Id" in reply.headers["access-control-expose-headers"]

    @pytest.mark.parametrize("method", ["OPTIONS", "POST"])
    def test_an_unknown_origin_gets_no_cors_header(self, server, method):
        headers = {"Origin": "https://other.example", "Access-Control-Request-Method": "POST"}
        reply = WEB.request(method, server.url, headers=headers)
        assert [name for name in reply.headers if name.startswith("access-control")] == []

    def test_a_request_over_the_limit_is_refused(self, server):
        url = server.origin + POST_PATHS[server.transport]
        assert WEB.post(url, headers=server.owner, json=["x" * 210_000]).status_code == 413

    @posix_only
    def test_the_generated_token_is_in_a_private_file(self, server):
        assert (server.home / "token").stat().st_mode & 0o077 == 0


class Guests(NamedTuple):
    ann: Client  # may use the upstream
    bo: Client


@pytest.fixture(
    scope="module", params=[("http", "handshake"), ("http", "stateless"), ("sse", "handshake")], ids=" ".join
)
async def guests(request, servers):
    transport, era = request.param
    server = servers[transport]
    async with connect(server, "ann-secret", era) as ann, connect(server, "bo-secret", era) as bo:
        yield Guests(ann, bo)


async def spill(client):
    return await call_text(client, "tool_call", name="a/do", arguments={"text": numbered(4000)})


@pytest.mark.anyio
class TestTokens:
    async def test_a_token_reads_its_own_spill(self, guests):
        id = pointer(await spill(guests.ann))
        assert "entry number 1 " in await call_text(guests.ann, "spill_read", id=id)

    async def test_a_lone_surrogate_is_spelled_out(self, guests):
        reply = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"a\\ud800b"}]}}\n'
        assert await call_text(guests.ann, "tool_call", name="a/do", arguments={"raw": [[reply, 1]]}) == "a\\ud800b"

    async def test_a_notice_gives_no_path(self, guests, tmp_path_factory):
        assert str(tmp_path_factory.getbasetemp()) not in await spill(guests.ann)

    async def test_a_token_neither_reads_nor_lists_anothers_spill(self, guests):
        id = pointer(await spill(guests.ann))
        assert "There is no spill" in await call_text(guests.bo, "spill_read", id=id)
        assert "No spills" in await call_text(guests.bo, "spill_read")

    async def test_a_token_neither_finds_nor_reads_anothers_memory(self, guests):
        saved = await call_text(guests.ann, "memory_write", text="my plan")
        id = saved.split()[1]
        assert "my plan" in await call_text(guests.ann, "memory_read", id=id)
        assert "No match" in await call_text(guests.bo, "memory_search", query="plan", scope="all")
        assert "No memory" in await call_text(guests.bo, "memory_read", id=id)

    async def test_a_token_cannot_call_an_upstream_that_it_does_not_name(self, guests):
        with pytest.raises(Exception, match="Unknown tool"):
            await call_text(guests.bo, "a__do")

    async def test_a_script_calls_its_tokens_upstream_and_saves_to_its_tokens_store(self, guests):
        saved = await call_text(guests.ann, "script_run_write", code="save(call('a/do', {'text': 'for ann'}))")
        assert "for ann" in await call_text(guests.ann, "spill_read", id=saved)
        assert "There is no spill" in await call_text(guests.bo, "spill_read", id=saved)

    @pytest.mark.parametrize("code", ["read({0!r})", "rows({0!r}, 'FROM t')"])
    async def test_a_script_cannot_read_another_tokens_spill(self, guests, code):
        id = pointer(await spill(guests.ann))
        assert "There is no spill" in await call_text(guests.bo, "script_run", code=code.format(id))

    async def test_a_script_cannot_call_an_upstream_that_its_token_does_not_name(self, guests):
        assert "There is no tool" in await call_text(guests.bo, "script_run", code="call('a/do')")


@pytest.mark.anyio
@pytest.mark.parametrize("era", MODES)
async def test_revoking_a_token_stops_its_script(serve_with, tmp_path, era):
    def policy(secret):
        return script_policy(http={"tokens": {"ann": {"token": secret, "upstreams": ["a"]}}})

    async def run_script():
        code = f"call('a/look', {{'text': 'x', 'log': {str(log)!r}, 'hang': True}})"
        with suppress(Exception):  # the connection ends, as each era's client tells it
            async with connect(server, "old", era) as ann:
                assert "There is no tool" in await call_text(ann, "script_run", code="call('b/look')")
                await call_text(ann, "script_run", code=code)

    log = tmp_path / "log"
    server = serve_with(policy("old"), "old")
    with anyio.fail_after(60):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(run_script)
            await anyio.to_thread.run_sync(eventually, log.exists)
            upstreams = [each for each in server.upstreams() if each.cmdline()[-1:] == ["a"]]
            write_policy(server.home / "policy.yaml", policy("new"))
        assert upstreams != []
        assert survivors(upstreams) == []


@pytest.mark.anyio
async def test_removing_a_token_locks_out_its_holder_alone_and_stops_its_upstreams(serve_with):
    server = serve_with(POLICY | {"http": {"tokens": TOKENS}}, "ann-secret")
    async with connect(server, "ann-secret") as ann:
        await spill(ann)
    upstreams = server.upstreams()
    assert upstreams != []
    write_policy(server.home / "policy.yaml", POLICY | {"http": {"tokens": {"bo": TOKENS["bo"]}}})
    assert WEB.post(server.url, headers=bearer("ann-secret"), json={}).status_code == 401
    assert survivors(upstreams) == []
    async with connect(server, "bo-secret") as bo:
        assert "No spills" in await call_text(bo, "spill_read")


def status_after_its_stream_ends(server, token, policy_text):
    """Of a request with a token whose stream was open when the policy was saved."""
    with open_stream(server, token) as stream:
        write_policy(server.home / "policy.yaml", policy_text)
        with suppress(httpx2.RemoteProtocolError):  # a stream that stayed open would time out
            stream.read()
        return WEB.get(server.url, headers=bearer(token)).status_code


def test_a_token_that_is_gone_from_an_empty_file_loses_its_stream(serve_with):
    server = serve_with({"http": {"tokens": {"di": {"token": "di-secret"}}}}, "di-secret")
    assert status_after_its_stream_ends(server, "di-secret", "") == 401


def test_a_token_that_is_gone_from_a_broken_file_loses_its_sse_stream(tmp_path):
    with serving("sse", tmp_path, POLICY, ANN="ann-secret") as server:
        assert status_after_its_stream_ends(server, "bo-secret", "spil: {}") == 401


@pytest.mark.anyio
async def test_a_save_ends_no_call_and_restarts_only_the_upstream_that_changed(serve_with):
    replies = []

    async def call(client, name, **arguments):
        replies.append(await call_text(client, "tool_call", name=name, arguments=arguments))

    def policy(value):
        upstreams = {"a": upstream(SCRIPTED), "b": upstream(SCRIPTED, env={"V": value})}
        tokens = {"ann": {"token": "t", "upstreams": ["*"]}}
        return BASE | {"upstreams": upstreams, "http": {"tokens": tokens}}

    server = serve_with(policy("old"), "t")
    async with connect(server, "t") as ann, anyio.create_task_group() as tasks:
        await call(ann, "b/do", env="V")
        tasks.start_soon(partial(call, ann, "a/do", sleep=1.5, text="finished"))
        await anyio.sleep(0.5)
        (server.home / "policy.yaml").unlink()
        tasks.start_soon(partial(call, ann, "b/do", env="V"))
        await anyio.sleep(0.3)
        write_policy(server.home / "policy.yaml", policy("new"))
    assert sorted(replies) == ["finished", "new", "old"]


@pytest.mark.anyio
async def test_a_form_that_one_host_leaves_open_does_not_suspend_anothers_timeout(serve_with):
    asked = anyio.Event()

    async def never_answer(_context, _params):
        asked.set()
        await anyio.sleep_forever()

    async def call(client, script):
        return await call_text(client, "tool_call", name="a/do", arguments=script)

    tokens = {"cy": {"token": "cy-secret", "upstreams": ["a"]}}
    server = serve_with({"upstreams": {"a": upstream(SCRIPTED, timeout="1s")}, "http": {"tokens": tokens}}, "cy-secret")
    with anyio.fail_after(20):
        async with (
            connect(server, "cy-secret", elicitation_callback=never_answer) as away,
            connect(server, "cy-secret") as other,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(call, away, {"ask": "Well?"})
            await asked.wait()
            reply = await call(other, {"raw": []})
            tasks.cancel_scope.cancel()
    assert "silent for 1s" in reply


@posix_only
@pytest.mark.parametrize("transport", PATHS)
def test_sigterm_ends_the_server_cleanly(tmp_path, transport):
    with serving(transport, tmp_path) as server:
        WEB.post(server.origin + POST_PATHS[transport], headers=server.owner, json={})  # opens the owner's server
        server.process.terminate()
        assert server.process.wait(20) == 0


@pytest.mark.anyio
async def test_a_million_token_history_fits_a_request(changing):
    history = []
    for n in range(201):
        role = "assistant" if n % 2 else "user"
        history.append({"role": role, "content": f"{n} " + "ordinary words " * 2500})
    async with connect(changing, "owner", "stateless") as client:
        reply = await call_text(client, "assemble_context", history=history, window=30_000)
    assert json.loads(reply)["budget_report"]["total"] <= 30_000


@pytest.mark.parametrize(("given", "status"), [({}, 401), ({"CTXLEDGER_TOKEN": "t"}, 404)])
def test_replicas_have_an_owners_token_only_if_it_is_given(tmp_path, given, status):
    write_policy(tmp_path / "home/token", "t")  # generated by an earlier run
    policy = {"storage": {"url": f"postgresql://127.0.0.1:{free_port()}/team"}}
    with serving("http", tmp_path, policy, **given) as server:
        assert WEB.get(f"{server.origin}/other", headers=bearer("t")).status_code == status
        assert WEB.get(f"{server.origin}/other").status_code == 401
