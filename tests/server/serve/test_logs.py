"""A host gets an upstream's logs from the level that it chose upwards."""

import pytest
from support.recording import heard_by, make_say, recording_policy

LOG = "notifications/message"
LEVELS = ["debug", "info", "warning", "error", "emergency"]
ONE_OF_EACH = [{"level": level, "data": "text"} for level in LEVELS]


@pytest.fixture(scope="module")
def host(launch_shared):
    return launch_shared("serve", policy=recording_policy("a"))


@pytest.fixture(scope="module")
def stateless_host(launch_shared):
    return launch_shared("serve", policy=recording_policy("a"), stateless=True)


def levels_received(host):
    """Up to the highest, which passes any filter."""
    levels = []
    while "emergency" not in levels:
        levels.append(host.wait_for(LOG)["params"]["level"])
    return levels


@pytest.mark.parametrize(("level", "expected"), [("warning", ["warning", "error", "emergency"]), ("debug", LEVELS)])
def test_logs_below_the_set_level_are_dropped(host, level, expected):
    assert host.request("logging/setLevel", {"level": level})["result"] == {}
    make_say(host, "a", LOG, *ONE_OF_EACH)
    assert levels_received(host) == expected


def test_a_new_level_reaches_a_running_upstream(host):
    heard_by(host, "a", "initialize")
    host.request("logging/setLevel", {"level": "critical"})
    assert heard_by(host, "a", "logging/setLevel")[-1]["level"] == "critical"


def test_the_level_reaches_an_upstream_that_starts_later(host):
    host.request("logging/setLevel", {"level": "error"})
    host.set_policy(recording_policy("a", "later"))
    assert [params["level"] for params in heard_by(host, "later", "logging/setLevel")] == ["error"]


def test_an_unknown_level_is_refused(host):
    assert host.request("logging/setLevel", {"level": "loud"})["error"]["code"] == -32602


def test_a_stateless_host_chooses_a_level_in_each_request(stateless_host):
    messages = [{"method": LOG, "params": params} for params in ONE_OF_EACH]
    meta = {"io.modelcontextprotocol/logLevel": "error"}
    stateless_host.request("tools/call", {"name": "a__say", "arguments": {"messages": messages}, "_meta": meta})
    assert levels_received(stateless_host) == ["error", "emergency"]


def test_a_stateless_host_that_chooses_no_level_gets_no_logs(stateless_host):
    make_say(stateless_host, "a", LOG, *ONE_OF_EACH)
    assert stateless_host.heard(LOG) == []
