"""The resources of two upstreams, `a` and `b`: listing, reading and subscribing."""

import json

import pytest
from support.commands import SCRIPTED, upstream
from support.recording import heard_by, make_say, recording_policy
from support.replies import numbered
from support.waiting import eventually

UPDATED = "notifications/resources/updated"
POLICY = recording_policy("a", "b")


def with_upstreams_started(host):
    for server in ("a", "b"):
        heard_by(host, server, "initialize")  # a list does not wait long for an upstream to start
    return host


@pytest.fixture(scope="module")
def host(launch_shared):
    return with_upstreams_started(launch_shared("serve", policy=POLICY))


@pytest.fixture(scope="module")
def stateless_host(launch_shared):
    return with_upstreams_started(launch_shared("serve", policy=POLICY, stateless=True))


@pytest.fixture(params=["host", "stateless_host"])
def either_host(request):
    return request.getfixturevalue(request.param)


def listed(host, method, field, key):
    """Each item's address and the upstream that it came from, which is its name."""
    return sorted((item[key], item["name"]) for item in host.request(method)["result"][field])


def test_resources_are_listed_from_both_and_a_duplicate_from_the_first(either_host):
    resources = listed(either_host, "resources/list", "resources", "uri")
    assert resources == [("test://a", "a"), ("test://b", "b"), ("test://common", "a")]


def test_templates_are_listed_from_both_and_a_duplicate_from_the_first(either_host):
    templates = listed(either_host, "resources/templates/list", "resourceTemplates", "uriTemplate")
    assert templates == [("test://a/{id}", "a"), ("test://b/{id}", "b"), ("test://common/{id}", "a")]


@pytest.mark.parametrize(("uri", "owner"), [("test://a", "a"), ("test://b", "b"), ("test://b/7", "b")])
def test_a_resource_is_read_from_the_upstream_that_it_was_listed_for(either_host, uri, owner):
    contents = either_host.request("resources/read", {"uri": uri})["result"]["contents"]
    assert contents == [{"uri": uri, "text": f"from {owner}"}]


def read(host, uri):
    return host.request("resources/read", {"uri": uri})


def link(host, server, uri):
    host.request("tools/call", {"name": f"{server}__link", "arguments": {"uri": uri}})


@pytest.mark.parametrize("uri", ["test://common/linked", "unlisted://linked"])
def test_a_shared_uri_is_read_from_the_upstream_that_linked_to_it(either_host, uri):
    link(either_host, "b", uri)
    assert read(either_host, uri)["result"]["contents"] == [{"uri": uri, "text": "from b"}]


def test_a_uri_that_two_upstreams_linked_to_with_different_contents_is_an_error(either_host):
    link(either_host, "a", "session://a.gz")
    link(either_host, "b", "session://a.gz")
    assert "a and b have different resources" in read(either_host, "session://a.gz")["error"]["message"]


@pytest.mark.parametrize("uri", ["test://common", "test://common/7", "unlisted://7"])
def test_a_shared_uri_with_different_contents_and_no_link_is_an_error(either_host, uri):
    assert "a and b have different resources" in read(either_host, uri)["error"]["message"]


def test_a_shared_uri_with_the_same_contents_is_read(either_host):
    assert read(either_host, "test://common/same")["result"]["contents"][0]["text"] == "the same"


@pytest.fixture
def twins(host):
    host.set_policy(POLICY | {"upstreams": {name: upstream(SCRIPTED, "--resources") for name in ("a", "b")}})
    yield host
    host.set_policy(POLICY)
    with_upstreams_started(host)


def test_a_shared_uri_with_the_same_large_contents_is_read(twins):
    result = {"contents": [{"uri": "test://large", "text": numbered(4000)}]}
    contents = read(twins, "test://large?" + json.dumps({"result": result}))["result"]["contents"]
    assert twins.stored(contents[0]["text"]) == numbered(4000)


def first_update(host, *uris):
    """Has `b` update each resource in order, and gives the first update that reaches the host."""
    make_say(host, "b", UPDATED, *({"uri": uri} for uri in uris))
    return host.wait_for(UPDATED)["params"]["uri"]


def uris_heard_by(host, server, method):
    return [params["uri"] for params in heard_by(host, server, method)]


# Each test below has resources of its own, since subscriptions outlast it.


def test_a_subscription_goes_only_to_the_resources_upstream(host):
    assert host.request("resources/subscribe", {"uri": "test://b/routed"})["result"] == {}
    assert "test://b/routed" in uris_heard_by(host, "b", "resources/subscribe")
    assert "test://b/routed" not in uris_heard_by(host, "a", "resources/subscribe")


def test_a_shared_resource_is_watched_in_each_upstream(host):
    host.request("resources/subscribe", {"uri": "test://common/watched"})
    assert all("test://common/watched" in uris_heard_by(host, name, "resources/subscribe") for name in "ab")


def test_only_updates_of_subscribed_resources_reach_the_host(host):
    host.request("resources/subscribe", {"uri": "test://b/wanted"})
    assert first_update(host, "test://b/unwanted", "test://b/wanted") == "test://b/wanted"


def test_unsubscribing_reaches_the_upstream(host):
    host.request("resources/subscribe", {"uri": "test://b/brief"})
    assert host.request("resources/unsubscribe", {"uri": "test://b/brief"})["result"] == {}
    assert "test://b/brief" in uris_heard_by(host, "b", "resources/unsubscribe")


def test_unsubscribing_ends_the_updates(host):
    host.request("resources/subscribe", {"uri": "test://b/dropped"})
    host.request("resources/subscribe", {"uri": "test://b/kept"})
    host.request("resources/unsubscribe", {"uri": "test://b/dropped"})
    assert first_update(host, "test://b/dropped", "test://b/kept") == "test://b/kept"


def test_unsubscribing_without_a_subscription_is_harmless(host):
    assert host.request("resources/unsubscribe", {"uri": "test://b/never"})["result"] == {}
    assert "test://b/never" not in uris_heard_by(host, "b", "resources/unsubscribe")


def listen(host, uri):
    """Opens a stateless subscription, and gives its request's id."""
    id = host.begin("subscriptions/listen", {"notifications": {"resourceSubscriptions": [uri]}})
    host.wait_for("notifications/subscriptions/acknowledged")
    return id


def test_a_listening_stateless_host_gets_only_the_updates_that_it_asked_for(stateless_host):
    listen(stateless_host, "test://b/wanted")
    assert first_update(stateless_host, "test://b/unwanted", "test://b/wanted") == "test://b/wanted"


def test_listening_subscribes_a_handshake_era_upstream(stateless_host):
    listen(stateless_host, "test://b/routed")
    assert "test://b/routed" in uris_heard_by(stateless_host, "b", "resources/subscribe")


def test_a_cancelled_listen_unsubscribes_the_upstream(stateless_host):
    id = listen(stateless_host, "test://b/brief")
    stateless_host.send({"method": "notifications/cancelled", "params": {"requestId": id}})
    assert eventually(lambda: uris_heard_by(stateless_host, "b", "resources/unsubscribe")) == ["test://b/brief"]
