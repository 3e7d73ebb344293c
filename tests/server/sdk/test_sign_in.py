"""Signing in to `serve` with the tokens of an issuer on loopback."""

import json
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import anyio
import httpx2
import jwt
import pytest
from mcp import Client
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp, authorize_in_browser
from mcp.client.streamable_http import streamable_http_client
from support.commands import SCRIPTED, upstream, write_policy
from support.http_host import HttpHost
from support.issuer import Issuer
from support.replies import numbered, pointer, text_of
from support.sdk_client import MODES, call_text
from support.serving import PATHS, Server, bearer, connect, open_stream, serving
from support.waiting import eventually, free_port, survivors
from support.web import WEB, async_client

GRANTS = [{"claim": "groups", "value": "staff"}, {"claim": "groups", "value": "eng", "upstreams": ["a"]}]
PING = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
ACCEPT = {"Accept": "application/json, text/event-stream"}
METADATA = "/.well-known/oauth-protected-resource"


class Team(NamedTuple):
    server: Server
    issuer: Issuer
    policy: dict

    @property
    def oidc(self):
        return self.policy["http"]["oidc"]

    def token(self, subject="ann", **claims):
        return self.issuer.token(subject, self.oidc["audience"], **{"groups": ["eng"], "scope": "mcp"} | claims)

    def host(self, subject, **claims):
        return HttpHost(httpx2.URL(self.server.url).port, token=self.token(subject, **claims))

    def ask(self, token):
        """A request that opens nothing: it is answered with 404 if the token is good."""
        return WEB.get(f"{self.server.origin}/other", headers=bearer(token), timeout=20)


def team_policy(issuer, url, /, http=None, **settings):
    """`settings` are those of `http.oidc`."""
    oidc = {"issuer": issuer.url, "audience": url, "required_scopes": ["mcp"], "grants": GRANTS} | settings
    http = {"oidc": oidc, "tokens": {"ann": {"token": "static"}}} | (http or {})
    upstreams = {"a": upstream(SCRIPTED), "b": upstream(SCRIPTED, "b")}
    return {"upstreams": upstreams, "http": http, "memory": {"model": "none"}}


@contextmanager
def team_server(folder, transport="http", **settings):
    port = free_port()
    with Issuer() as issuer, (folder / "log").open("w") as log:
        policy = team_policy(issuer, f"http://127.0.0.1:{port}{PATHS[transport]}", **settings)
        with serving(transport, folder, policy, port, log) as server:
            yield Team(server, issuer, policy)


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with team_server(tmp_path_factory.mktemp("team")) as team:
        yield team


@pytest.fixture(scope="module")
def new_team(tmp_path_factory):
    """Teams take turns on one server. Each has an issuer of its own, so nobody stays from the team before."""

    @contextmanager
    def take_over(**settings):
        with Issuer() as issuer:
            policy = team_policy(issuer, server.url, **settings)
            write_policy(server.home / "policy.yaml", policy)
            eventually(lambda: issuer.url in WEB.get(server.origin + METADATA, timeout=60).text)
            yield Team(server, issuer, policy)

    with serving("http", tmp_path_factory.mktemp("teams")) as server:
        yield take_over


@pytest.fixture
def changing(new_team):
    """A team whose policy and keys the test changes."""
    with new_team(refresh_keys="1s") as team:
        yield team


def wait_until_closed(stream):
    with suppress(httpx2.RemoteProtocolError):  # a stream that stayed open would time out
        stream.read()


def ping(team, token, stream):
    """Ping the session that a stream belongs to."""
    session = {"Mcp-Session-Id": stream.request.headers["mcp-session-id"]}
    return WEB.post(team.server.url, headers=bearer(token) | ACCEPT | session, json=PING)


@pytest.mark.anyio
@pytest.mark.parametrize("era", MODES)
async def test_the_sdks_client_finds_the_issuer_signs_in_and_refreshes(team, era):
    async def follow(link):
        async with async_client(follow_redirects=True) as browser:
            await browser.get(link)

    async def sign_in(auth, challenge):
        async with anyio.create_task_group() as tasks:

            async def open_url(link):
                tasks.start_soon(follow, link)

            await authorize_in_browser(auth, challenge, open_url=open_url)

    team.issuer.grants.clear()
    team.issuer.person = {"subject": "ann", "groups": ["eng"], "seconds": 2}
    auth = OAuthApp("host", store=InMemoryOAuthStore(), authorization_handler=sign_in).auth(
        team.server.url, user_id="u"
    )
    async with (
        async_client(auth=auth, timeout=60) as http,
        Client(streamable_http_client(team.server.url, http_client=http), mode=MODES[era]) as client,
    ):
        team.issuer.person["seconds"] = 60
        await anyio.sleep(2)
        assert await call_text(client, "tool_call", name="a/do", arguments={"text": "hello"}) == "hello"
    assert team.issuer.grants[0] == "authorization_code"
    assert set(team.issuer.grants[1:]) == {"refresh_token"}


class TestRefusals:
    def test_a_request_without_a_token_is_pointed_to_the_metadata(self, team):
        reply = WEB.post(team.server.url)
        assert reply.status_code == 401
        link = f"{team.server.origin}{METADATA}/mcp"
        assert reply.headers["www-authenticate"] == f'Bearer resource_metadata="{link}", scope="mcp"'

    @pytest.mark.parametrize(
        ("claims", "cause"),
        [
            ({"iss": "https://other.example"}, "another issuer"),
            ({"aud": "https://other.example/mcp"}, "another audience"),
            ({"aud": None}, "lacks"),
            ({"exp": None}, "lacks"),
            ({"sub": None}, "lacks"),
            ({"sub": ""}, "lacks"),
            ({"seconds": -1}, "expired"),
            ({"nbf": 2**33}, "not valid yet"),
            ({"exp": "soon"}, "well-formed"),
            ({"exp": float("inf")}, "well-formed"),
        ],
    )
    def test_a_token_with_a_wrong_claim_is_invalid(self, team, claims, cause):
        reply = team.ask(team.token(**claims))
        assert reply.status_code == 401
        assert 'error="invalid_token"' in reply.headers["www-authenticate"]
        assert cause in reply.json()["error_description"]

    @pytest.mark.parametrize(("algorithm", "key"), [("none", None), ("HS256", jwt.Key.load("k" * 32, "HS256"))])
    def test_only_asymmetric_algorithms_are_accepted(self, team, algorithm, key):
        claims = jwt.decode(team.token(), options={"verify_signature": False})
        reply = team.ask(jwt.encode(claims, key, algorithm, {"kid": team.issuer.key_id}))
        assert "accepted algorithm" in reply.json()["error_description"]

    def test_a_token_with_anothers_signature_is_invalid(self, team):
        mixed = team.token("ann").rpartition(".")[0] + "." + team.token("bo").rpartition(".")[2]
        assert team.ask(mixed).status_code == 401

    @pytest.mark.parametrize("token", ["opaque", "a.b.c", "e30.e30."])
    def test_what_is_no_jwt_is_invalid(self, team, token):
        assert team.ask(token).status_code == 401

    def test_a_token_for_several_audiences_from_a_fast_clock_is_good(self, team):
        token = team.token(aud=["other", team.oidc["audience"]], nbf=int(time.time()) + 20)
        assert team.ask(token).status_code == 404

    def test_a_missing_scope_is_asked_for(self, team):
        reply = team.ask(team.token(scope="profile"))
        assert reply.status_code == 403
        assert 'error="insufficient_scope"' in reply.headers["www-authenticate"]
        assert 'scope="mcp"' in reply.headers["www-authenticate"]

    @pytest.mark.parametrize("mark", [{"nonce": "n"}, {"at_hash": "h"}, {"typ": "ID"}, {"token_use": "id"}])
    def test_an_id_token_is_invalid(self, team, mark):
        reply = team.ask(team.token(scope=None, **mark))
        assert reply.status_code == 401
        assert "ID token" in reply.json()["error_description"]

    def test_an_access_token_may_repeat_the_nonce(self, team):
        assert team.ask(team.token(nonce="n")).status_code == 404

    def test_a_person_who_matches_no_grant_is_forbidden(self, team):
        assert team.ask(team.token(groups=["guests"])).status_code == 403


@pytest.mark.anyio
class TestPeople:
    async def test_a_persons_data_is_theirs_alone_with_any_of_their_tokens(self, team):
        async with connect(team.server, team.token("ann")) as ann:
            id = pointer(await call_text(ann, "tool_call", name="a/do", arguments={"text": numbered(4000)}))
        async with connect(team.server, team.token("ann", groups=["staff"])) as ann:
            assert "entry number 1 " in await call_text(ann, "spill_read", id=id)
        for token in (team.token("Ann"), "static"):
            async with connect(team.server, token) as other:
                assert "There is no spill" in await call_text(other, "spill_read", id=id)

    @pytest.mark.parametrize("era", MODES)
    async def test_a_narrow_token_does_not_get_the_upstreams_of_a_wide_one(self, team, era):
        async with (
            connect(team.server, team.token(), era) as wide,
            connect(team.server, team.token(groups=["staff"]), era) as narrow,
        ):
            assert await call_text(wide, "script_run_write", code="call('a/do', {'text': 'x'})") == "x"
            assert "There is no tool" in await call_text(narrow, "script_run", code="call('a/do')")

    @pytest.mark.parametrize("claims", [{"groups": ["staff"]}, {"subject": "bo"}])
    def test_a_session_is_closed_to_a_narrower_token_and_to_another_person(self, team, claims):
        with open_stream(team.server, team.token()) as stream:
            assert ping(team, team.token(**claims), stream).status_code == 404

    def test_a_listener_cannot_pass_for_a_call_by_leaving_out_its_method(self, team):
        revision = "2026-07-28"
        meta = {"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {}}
        listen = PING | {"method": "subscriptions/listen", "params": {"notifications": {}, "_meta": meta}}
        headers = bearer(team.token()) | ACCEPT | {"Mcp-Protocol-Version": revision}
        assert WEB.post(team.server.url, headers=headers, json=listen).status_code == 400


class TestExpiry:
    """Everything is opened at once, so that the tests wait for one expiry."""

    @pytest.fixture(scope="class")
    @classmethod
    def opened(cls, team):
        ann = team.host("ann", seconds=3)
        with (
            open_stream(team.server, ann.token) as stream,
            ann.begin("subscriptions/listen", notifications={"toolsListChanged": True}) as listener,
            ann.begin("tools/call", name="a/do", arguments={"sleep": 3.6, "text": "done"}) as call,
        ):
            yield {"stream": stream, "listener": listener, "call": call}

    def test_a_stream_ends_with_its_token_but_the_session_goes_on(self, team, opened):
        wait_until_closed(opened["stream"])
        assert ping(team, team.token(), opened["stream"]).status_code == 200

    def test_a_stateless_listener_ends_with_its_token(self, opened):
        with opened["listener"].makefile("rb") as response:
            assert response.read().startswith(b"HTTP/1.1 200")

    def test_a_call_may_finish_after_its_token_has_expired(self, opened):
        with opened["call"].makefile("rb") as response:
            assert b'"text":"done"' in response.read()


class TestBounds:
    """Ann has two tokens that match different grants, and so two servers."""

    @pytest.fixture(scope="class")
    @classmethod
    def team(cls, new_team):
        grants = [{"claim": "groups", "value": name, "upstreams": [name]} for name in "ab"]
        http = {"max_people": 2, "per_caller": {"sessions": 1, "requests": 2, "upstreams": 1}}
        with new_team(http=http, grants=grants) as team:
            yield team

    @pytest.fixture
    def hosts(self, team):
        return team.host("ann", groups=["a"]), team.host("ann", groups=["b"]), team.host("bo", groups=["b"])

    def test_sessions_are_counted_for_the_person(self, hosts):
        assert [host.initialize().status_code for host in hosts] == [200, 429, 200]

    def test_upstreams_are_counted_for_the_person(self, hosts):
        ann, ann_again, bo = hosts
        assert text_of(ann.call("a/do", text="hi")) == "hi"
        assert "http.per_caller.upstreams" in text_of(ann_again.call("b/do"))
        assert text_of(bo.call("b/do", text="hi")) == "hi"

    def test_requests_are_counted_for_the_person(self, hosts):
        ann, ann_again, bo = hosts
        with ExitStack() as streams:
            for _ in range(2):
                listener = ann.begin("subscriptions/listen", notifications={"toolsListChanged": True})
                streams.enter_context(listener).recv(1)
            assert "http.per_caller.requests" in ann_again.request("tools/list")["error"]["message"]
            assert "result" in bo.request("tools/list")

    def test_a_full_server_refuses_only_new_people(self, team, hosts):
        assert ["result" in host.request("tools/list") for host in hosts] == [True] * 3
        assert "http.max_people" in team.host("cy", groups=["a"]).request("tools/list")["error"]["message"]
        assert "result" in team.host("bo", groups=["a"]).request("tools/list")
        assert "result" in hosts[0]._replace(token="static").request("tools/list")


def test_calls_that_wait_for_answers_are_counted_across_a_persons_grants(new_team):
    grants = [{"claim": "groups", "value": group, "upstreams": ["*"]} for group in "ab"]
    with new_team(http={"per_caller": {"requests": 2}}, grants=grants) as team:
        for group in "ab":
            assert team.host("ann", groups=[group]).call("a/do", ask="Well?")["resultType"] == "input_required"
        refused = team.host("ann", groups=["a"]).call("a/do", ask="Well?")
    assert refused.get("isError")
    assert "http.per_caller.requests" in text_of(refused)


@pytest.mark.anyio
async def test_a_token_reaches_no_upstream_log_or_file(tmp_path):
    recorder = f"import os, sys; open({str(tmp_path / 'environment')!r}, 'w').write(str(os.environ))"
    with team_server(tmp_path) as team, Issuer() as far:  # `far` stands in for a remote upstream
        seen = []
        far.RequestHandlerClass = type(
            "Recording", (far.RequestHandlerClass,), {"log_request": lambda self, *_: seen.append(str(self.headers))}
        )
        team.policy["upstreams"] = {"far": {"url": far.url}, "near": upstream([sys.executable, "-c", recorder])}
        team.oidc["grants"] = [{"upstreams": ["*"]}]
        write_policy(team.server.home / "policy.yaml", team.policy)
        token = team.token()
        async with connect(team.server, token) as ann:
            await call_text(ann, "memory_write", text="a plan")
            await call_text(ann, "tool_search", query="anything")
        eventually(lambda: seen and (tmp_path / "environment").exists())
    files = [path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert [text for text in seen + files if token.rpartition(".")[2] in text] == []


@pytest.mark.parametrize("mistake", [{}, {"spil": {}}], ids=["good edit", "broken edit"])
def test_a_person_whom_the_policy_drops_loses_their_stream_alone(changing, mistake):
    team, name = changing, "dropped"
    with open_stream(team.server, team.token(name)) as dropped, open_stream(team.server, team.token("bo")) as bo:
        team.oidc["deny"] = [{"claim": "sub", "value": name}]
        write_policy(team.server.home / "policy.yaml", team.policy | mistake)
        wait_until_closed(dropped)
        assert team.ask(team.token(name)).status_code == 403
        assert ping(team, team.token("bo"), bo).status_code == 200


@pytest.mark.anyio
async def test_an_idle_person_loses_their_upstreams_and_place_and_keeps_their_data(new_team):
    with new_team(http={"max_people": 1, "per_caller": {"idle": "1s"}}) as team:
        async with connect(team.server, team.token(), "stateless") as ann:
            id = pointer(await call_text(ann, "tool_call", name="a/do", arguments={"text": numbered(4000)}))
            upstreams = team.server.upstreams()
            assert upstreams != []
            assert survivors(upstreams) == []
            assert "entry number 1 " in await call_text(ann, "spill_read", id=id)
        eventually(lambda: "result" in team.host("bo").request("tools/list"))


def test_a_new_key_works_at_once_and_a_withdrawn_one_loses_its_streams(changing):
    team = changing
    old_key, old_token = team.issuer.key_id, team.token()
    with open_stream(team.server, old_token) as stream:
        team.issuer.add_key("ES256")
        assert team.ask(team.token()).status_code == 404
        team.issuer.withdrawn.add(old_key)
        wait_until_closed(stream)
    assert team.ask(old_token).status_code == 401


def test_while_the_issuer_is_down_a_known_key_works_and_an_unknown_one_must_wait(changing):
    team = changing
    known = team.token()
    assert team.ask(known).status_code == 404
    team.issuer.is_down = True
    team.issuer.add_key("ES256")
    assert team.ask(team.token()).status_code == 503
    assert team.ask(known).status_code == 404
    team.issuer.is_down = False
    eventually(lambda: team.ask(team.token()).status_code == 404)


class TestBehindAProxy:
    URL = "https://tools.example/team/sse"

    @pytest.fixture(scope="class")
    @classmethod
    def team(cls, tmp_path_factory):
        settings = {"audience": "an-app-id", "url": cls.URL, "scopes": ["api://an-app-id/mcp"]}
        with team_server(tmp_path_factory.mktemp("proxied"), "sse", **settings) as team:
            yield team

    def test_the_challenge_gives_the_public_address(self, team):
        reply = WEB.get(team.server.url, headers={"Host": "tools.example"})
        assert f'"https://tools.example{METADATA}/team/sse"' in reply.headers["www-authenticate"]

    @pytest.mark.parametrize("path", ["/team/sse", "/sse", ""])
    def test_the_metadata_names_the_public_address_and_the_issuer(self, team, path):
        assert WEB.get(team.server.origin + METADATA + path).json() == {
            "resource": self.URL,
            "authorization_servers": [team.issuer.url],
            "scopes_supported": ["api://an-app-id/mcp"],
            "bearer_methods_supported": ["header"],
        }

    def test_an_sse_session_under_the_path_outlasts_its_first_token(self, team):
        def post(message):
            assert WEB.post(team.server.origin + path, headers=bearer(team.token()), json=message).is_success

        with open_stream(team.server, team.token(seconds=3)) as stream:
            events = (line.removeprefix("data: ") for line in stream.iter_lines() if line.startswith("data: "))
            path = next(events)
            assert path.startswith("/team/messages/")
            post(PING)
            next(events)
            time.sleep(3.6)
            post(PING | {"id": 3})
            assert json.loads(next(events))["id"] == 3
