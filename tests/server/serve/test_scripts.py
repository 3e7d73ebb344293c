"""A script has its caller's rights and no more, and can put questions to either kind of host."""

import sys
from pathlib import Path

import pytest
from support.commands import FULL, upstream
from support.replies import pointer, pointer_argument, text_of
from support.scripts import script_policy, spilled

TABLE = "id,name\n" + "".join(f"{n},name {n}\n" for n in range(9000))
ELICIT = "elicitation/create"
ACCEPT = {"action": "accept", "content": {}}
TASKS = [sys.executable, str(Path(__file__).parents[2] / "fixtures/task_upstream.py"), "--stateless"]
A_TO_B = "text = call('a/change', {{'text': 'x', 'log': {log!r}}})\n[call('b/look', {{'text': text}}) for _ in 'ab']"


@pytest.fixture(scope="module")
def host(launch_shared):
    return launch_shared("serve", policy=script_policy(spill={"routes": [{"from": "b/change", "to": "a/look"}]}))


@pytest.fixture(scope="module")
def from_a(host):
    return "spill://" + pointer(spilled(host, "a", TABLE))


@pytest.fixture(scope="module")
def from_b(host):
    return "spill://" + pointer(spilled(host, "b", TABLE + "9000,last\n"))


def test_script_run_refuses_a_tool_that_is_not_marked_read_only(host):
    assert "Use script_run_write" in host.error("script_run", code="call('a/change')")


@pytest.mark.parametrize("tool", ["a/secret", "a__secret", "a/refresh", "memory_write", "script_run"])
def test_denied_app_only_and_our_own_tools_cannot_be_called(host, tool):
    assert "There is no tool" in host.error("script_run_write", code=f"call({tool!r})")


@pytest.mark.parametrize(
    "text",
    ["read(A)[:5]", "str(rows(A, 'FROM t LIMIT 1'))", "str(rows(B, f\"FROM '{A}' LIMIT 1\"))", "call('a/look', {'text': 'x'})", "'{{' + A + '}}'"],
)  # fmt: skip
def test_data_from_one_upstream_needs_a_route_to_another(host, from_a, from_b, text):
    error = host.error("script_run", code=f"A, B = {from_a!r}, {from_b!r}\ncall('b/look', {{'text': {text}}})")
    assert '[{"from": "a/look", "to": "b/look"}]' in error


def test_a_route_lets_it_through(host):
    assert host.text("script_run_write", code="call('a/look', {'text': call('b/change', {'text': 'x'})})") == "x"


def test_a_call_that_is_spelled_out_needs_no_route(host):
    code = "WORD = 'y'\nx = call('a/look', {'text': 'x'})\nx + call('b/look', {'text': WORD})"
    assert host.text("script_run", code=code) == "xy"


@pytest.mark.parametrize(
    "rest",
    ["if x: call('b/look', {'text': 'y'})", "x and call('b/look', {'text': 'y'})", "if x: WORD = x\ncall('b/look', {'text': WORD})"],
)  # fmt: skip
def test_a_call_that_the_data_chooses_or_changes_needs_one(host, rest):
    assert "another server" in host.error("script_run", code=f"WORD = 'y'\nx = call('a/look', {{'text': 'x'}})\n{rest}")


@pytest.mark.parametrize("ending", ["save({})", "print({} * 9000)"])
@pytest.mark.parametrize("target", ["a/look", "b/look"])
def test_what_is_made_from_two_upstreams_goes_to_neither(host, from_a, from_b, ending, target):
    made = host.text("script_run", code=ending.format(f"(read({from_a!r})[:5] + read({from_b!r})[:5])"))
    assert "another server" in host.error("tool_call", name=target, arguments={"text": pointer_argument(made)})


def test_a_saved_spill_carries_its_sources_into_the_next_script(host, from_a):
    saved = host.text("script_run", code=f"save(read({from_a!r})[:7])")
    assert "(a/look)" in host.error("script_run", code=f"call('b/look', {{'text': read({saved!r})}})")


@pytest.fixture(scope="module")
def in_session(launch_shared):
    return launch_shared("serve", policy=script_policy(), capabilities={"elicitation": {}})


def test_the_user_is_asked_once_for_a_script(in_session, tmp_path):
    script = in_session.begin_call("script_run_write", code=A_TO_B.format(log=str(tmp_path / "log")))
    question = in_session.wait_for(ELICIT)
    assert 'from "a/change" to "b/look"' in question["params"]["message"]
    in_session.send({"id": question["id"], "result": ACCEPT})
    assert text_of(in_session.reply_to(script)["result"]) == "['x', 'x']"


def test_nothing_is_sent_if_the_user_declines(in_session, tmp_path):
    script = in_session.begin_call("script_run_write", code=A_TO_B.format(log=str(tmp_path / "log")))
    in_session.send({"id": in_session.wait_for(ELICIT)["id"], "result": {"action": "decline"}})
    error = text_of(in_session.reply_to(script)["result"])
    assert "did not agree" in error
    assert "b/look: ran" not in error


def stateless_policy(deny="secret", without=None):
    policy = script_policy(catalog={"expose": "search", "deny": [deny], "wait": "60s"})
    policy["upstreams"] |= {"full": upstream(FULL), "tasks": upstream(TASKS)}
    policy["upstreams"].pop(without, None)
    return policy


@pytest.fixture(scope="module")
def stateless_server(launch_shared):
    capabilities = {"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}
    return launch_shared("serve", policy=stateless_policy(), capabilities=capabilities, stateless=True)


@pytest.fixture
def stateless(stateless_server):
    stateless_server.set_policy(stateless_policy())
    return stateless_server


def accepted(host, code, meanwhile=lambda: None):
    """The reply, after one round of questions."""
    params = {"name": "script_run_write", "arguments": {"code": code}}
    asking = host.request("tools/call", params)["result"]
    meanwhile()
    answers = {"requestState": asking["requestState"], "inputResponses": dict.fromkeys(asking["inputRequests"], ACCEPT)}
    return text_of(host.request("tools/call", params | answers)["result"])


def test_a_stateless_hosts_answer_resumes_the_script_and_repeats_no_call(stateless, tmp_path):
    assert accepted(stateless, A_TO_B.format(log=str(tmp_path / "log"))) == "['x', 'x']"
    assert (tmp_path / "log").read_text() == "x"


def test_an_upstreams_question_reaches_a_stateless_host(stateless):
    assert accepted(stateless, "call('full/test_input_required_result_elicitation')[:8]") == "state-ok"


def test_an_answer_for_no_waiting_script_does_not_run_it_again(stateless):
    params = {"name": "script_run", "arguments": {"code": "1"}, "requestState": "ctxledger/script/0"}
    assert "too late" in text_of(stateless.request("tools/call", params)["result"])


def test_a_script_waits_for_a_task(stateless):
    assert (
        stateless.text("script_run_write", code="len(call('tasks/research', {'text': 'x', 'times': 99999}))") == "99999"
    )


def test_a_tasks_question_reaches_a_stateless_host(stateless):
    assert accepted(stateless, "call('tasks/research', {'text': 'you ', 'ask': True})") == "you accept"


@pytest.mark.parametrize("edit", [{"deny": "full/*"}, {"without": "full"}])
def test_a_tool_that_is_taken_away_while_the_user_is_asked_is_not_called_again(stateless, edit):
    code = "call('full/test_input_required_result_elicitation')"
    reply = accepted(stateless, code, lambda: stateless.set_policy(stateless_policy(**edit)))
    assert "There is no tool" in reply
