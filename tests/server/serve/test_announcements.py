"""What an upstream of either protocol era says outside a call, and completions, reach a handshake-era host."""

import pytest
from support.commands import FULL, upstream
from support.replies import text_of
from support.waiting import eventually

WATCHED = {"uri": "test://watched-resource"}


def policy_for(era):
    upstreams = {"full": upstream(FULL, "--only", era)}
    return {"upstreams": upstreams, "catalog": {"expose": "all"}, "memory": {"model": "none"}}


@pytest.fixture(scope="module")
def server(launch_shared):
    return launch_shared("serve", policy=policy_for("legacy"), capabilities={"elicitation": {}})


@pytest.fixture(scope="module", params=["legacy", "modern"])
def host(request, server):
    server.set_policy(policy_for(request.param))
    server.text("full__test_simple_text")
    server.others.clear()  # what the other era's upstream said
    yield server
    server.request("resources/unsubscribe", WATCHED)


def test_an_update_of_a_subscribed_resource_reaches_the_host(host):
    assert host.request("resources/subscribe", WATCHED)["result"] == {}

    def touch():
        # A stateless upstream starts listening a moment after the subscription is confirmed.
        host.text("full__touch_resource")
        return host.heard("notifications/resources/updated")

    assert eventually(touch)[0] == WATCHED


def test_a_new_tool_is_announced_and_listed(host):
    host.others.clear()
    host.text("full__test_trigger_tool_change")
    host.wait_for("notifications/tools/list_changed")
    assert "full__added_0" in host.tools()


def test_a_prompts_argument_is_completed(host):
    asked = {"ref": {"type": "ref/prompt", "name": "full__test_simple_prompt"}, "argument": {"name": "a", "value": "p"}}
    assert host.request("completion/complete", asked)["result"]["completion"]["values"] == ["paris"]


def test_a_question_to_the_user_outlives_a_parallel_call(host):
    asking = host.begin_call("full__test_elicitation")
    host.text("full__test_tool_with_progress")
    question = host.wait_for("elicitation/create")
    host.send({"id": question["id"], "result": {"action": "decline"}})
    assert "decline" in text_of(host.reply_to(asking)["result"])
    assert host.heard("elicitation/create") == []  # it was asked only once
