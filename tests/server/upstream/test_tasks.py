"""Tasks through both doors and in both eras, and what `serve` adds."""

import sys
from contextlib import closing

import pytest
from support.commands import FIXTURES, upstream
from support.doors import DOORS, Door
from support.http_host import serving
from support.replies import pointer, text_of

TASKS = [sys.executable, str(FIXTURES / "task_upstream.py")]
RELATED = "io.modelcontextprotocol/related-task"
FOLLOWS_TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}, "elicitation": {}}
RULES = {"rules": [{"match": "lab/research", "max_chars": 2000}]}
OVER_ITS_LIMIT = {"text": "some words ", "times": 500}
ACCEPT = {"action": "accept"}


def start(host, tool="research", **arguments):
    return host.request("tools/call", {"name": tool, "arguments": arguments, "task": {}})["result"]["task"]["taskId"]


def about(host, method, id, **params):
    return host.request(f"tasks/{method}", {"taskId": id, **params})["result"]


@pytest.fixture(scope="module", params=DOORS)
def in_session(request, tmp_path_factory):
    options = {"server": "lab", "command": TASKS, "spill": RULES, "capabilities": {"elicitation": {}}}
    with closing(Door(request.param, tmp_path_factory.mktemp("tasks"), **options)) as door:
        yield door


@pytest.fixture(scope="module", params=DOORS)
def stateless(request, tmp_path_factory):
    options = {"server": "lab", "command": TASKS, "spill": RULES, "capabilities": FOLLOWS_TASKS, "stateless": True}
    with closing(Door(request.param, tmp_path_factory.mktemp("tasks"), **options)) as door:
        yield door


class TestWithASession:
    def test_the_greeting_offers_tasks(self, in_session):
        assert in_session.hello["capabilities"]["tasks"]["requests"] == {"tools": {"call": {}}}

    def test_a_result_has_its_own_tools_limits_and_name(self, in_session):
        id = start(in_session, **OVER_ITS_LIMIT)
        result = about(in_session, "result", id)
        assert result["_meta"][RELATED] == {"taskId": id}
        assert f"{pointer(text_of(result))} lab/research" in in_session.text("spill_read")

    def test_a_question_and_a_change_of_status_name_the_task(self, in_session):
        id = start(in_session, ask=True)
        in_session.others.clear()
        fetching = in_session.begin("tasks/result", {"taskId": id})
        question = in_session.wait_for("elicitation/create")
        assert question["params"]["_meta"][RELATED] == {"taskId": id}
        in_session.send({"id": question["id"], "result": ACCEPT})
        assert text_of(in_session.reply_to(fetching)["result"]) == "accept"
        assert in_session.wait_for("notifications/tasks/status")["params"]["taskId"] == id

    def test_a_task_can_be_cancelled(self, in_session):
        id = start(in_session, hang=True)
        assert about(in_session, "get", id)["status"] == "working"
        cancelled = about(in_session, "cancel", id)
        assert (cancelled["taskId"], cancelled["status"]) == (id, "cancelled")


class TestWithoutASession:
    def test_the_greeting_offers_the_extension(self, stateless):
        offered = stateless.request("server/discover")["result"]["capabilities"]
        assert offered["extensions"] == FOLLOWS_TASKS["extensions"]
        assert "tasks" not in offered

    def test_the_result_in_a_tasks_state_is_guarded(self, stateless):
        id = stateless.call("research", **OVER_ITS_LIMIT)["taskId"]
        state = about(stateless, "get", id)
        assert state["taskId"] == id
        assert stateless.stored(text_of(state["result"])) == "some words " * 500

    def test_an_update_reaches_the_task(self, stateless):
        id = stateless.call("research", ask=True)["taskId"]
        about(stateless, "update", id, inputResponses={"which": ACCEPT})
        assert text_of(about(stateless, "get", id)["result"]) == "accept"

    def test_a_listener_hears_the_guarded_result(self, stateless):
        id = stateless.call("research", **OVER_ITS_LIMIT)["taskId"]
        listening = stateless.begin("subscriptions/listen", {"notifications": {"taskIds": [id]}})
        acknowledged = stateless.wait_for("notifications/subscriptions/acknowledged")["params"]
        assert acknowledged["notifications"]["taskIds"] == [id]
        state = stateless.wait_for("notifications/tasks")["params"]
        assert (state["taskId"], state["_meta"]["io.modelcontextprotocol/subscriptionId"]) == (id, listening)
        assert "spill://" in text_of(state["result"])


class TestServe:
    @pytest.fixture(scope="class")
    @staticmethod
    def host(launch_shared):
        upstreams = {
            "old": upstream(TASKS, "--handshake"),
            "twin": upstream(TASKS),
            "new": upstream(TASKS, "--stateless"),
        }
        policy = {"upstreams": upstreams, "memory": {"model": "none"}}
        host = launch_shared("serve", policy=policy, capabilities={"elicitation": {}})
        host.answers["elicitation/create"] = ACCEPT
        return host

    def test_two_upstreams_that_number_their_tasks_alike_are_kept_apart(self, host):
        ids = {name: start(host, f"{name}/research", text=name) for name in ("old", "twin")}
        assert {name: text_of(about(host, "result", id)) for name, id in ids.items()} == {"old": "old", "twin": "twin"}
        assert {task["taskId"] for task in host.request("tasks/list")["result"]["tasks"]} == set(ids.values())

    def test_an_upstreams_own_id_reaches_nothing(self, host):
        assert host.request("tasks/get", {"taskId": "1"})["error"]["code"] == -32602

    @pytest.mark.parametrize("name", ["old/research", "new/research"])
    def test_a_host_without_tasks_gets_the_result_of_a_tool_that_requires_one(self, host, name):
        assert name in host.text("tool_search", query=name)
        result = host.call("tool_call", name=name, arguments={"text": "you ", "ask": True})
        assert result == {"content": [{"type": "text", "text": "you accept"}]}


class TestServeOverHttp:
    @pytest.fixture(scope="class")
    @staticmethod
    def ann(tmp_path_factory):
        upstreams = {"lab": upstream(TASKS), "old": upstream(TASKS, "--handshake")}
        with serving(tmp_path_factory.mktemp("tasks"), {"upstreams": upstreams}) as host:
            yield host

    def test_a_stateless_host_gets_the_result_of_an_older_upstreams_task(self, ann):
        call = {"name": "old/research", "arguments": {"ask": True}}
        asking = ann.request("tools/call", **call)["result"]
        call |= {
            "requestState": asking["requestState"],
            "inputResponses": dict.fromkeys(asking["inputRequests"], ACCEPT),
        }
        assert text_of(ann.request("tools/call", **call)["result"]) == "accept"

    def test_a_token_cannot_reach_another_tokens_task(self, ann):
        bo = ann._replace(holder="bo")
        anns, _ = (host.call("lab/research")["taskId"] for host in (ann, bo))
        assert ann.request("tasks/get", taskId=anns)["result"]["status"] == "completed"
        assert "Task not found" in bo.request("tasks/get", taskId=anns)["error"]["message"]
