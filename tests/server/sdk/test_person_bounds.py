"""A person whose tokens match different grants has several servers, and one bound on them all."""

import httpx2
import pytest
from support.commands import FULL, upstream
from support.http_host import HttpHost
from support.issuer import Issuer
from support.replies import text_of
from support.serving import serving

AUDIENCE = "https://ctx.example/mcp"
GRANTS = [{"claim": "groups", "value": group, "upstreams": ["*"]} for group in ("a", "b")]


@pytest.fixture(scope="module")
def host_of(tmp_path_factory):
    with Issuer() as issuer:
        oidc = {"issuer": issuer.url, "audience": AUDIENCE, "grants": GRANTS}
        policy = {
            "upstreams": {"old": upstream(FULL, "--only", "legacy")},
            "http": {"oidc": oidc, "per_caller": {"requests": 2}},
            "memory": {"model": "none"},
        }
        with serving("http", tmp_path_factory.mktemp("person"), policy) as server:
            port = httpx2.URL(server.url).port
            yield lambda person, group: HttpHost(port, token=issuer.token(person, AUDIENCE, groups=[group]))


def test_calls_that_wait_for_answers_are_counted_across_a_persons_grants(host_of):
    for group in "ab":
        assert host_of("ann", group).call("old/test_elicitation")["resultType"] == "input_required"
    refused = host_of("ann", "a").call("old/test_elicitation")
    assert refused.get("isError")
    assert "http.per_caller.requests" in text_of(refused)
