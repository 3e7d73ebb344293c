"""Where no route allows a pointer, the user is asked: in both doors and both eras."""

import sys
from contextlib import closing

import pytest
from support import host
from support.commands import FULL, SCRIPTED
from support.doors import DOORS, Door
from support.replies import numbered, pointer, pointer_argument, text_of

LARGE = numbered(4000)
ELICITS = {"elicitation": {}}
ELICIT = "elicitation/create"
ACCEPT = {"action": "accept", "content": {}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("consent")


@pytest.fixture(scope="module")
def foreign(folder):
    """A pointer from the upstream `source`."""
    with closing(Door("wrap", folder, server="source")) as door:
        return pointer_argument(door.text("do", text=LARGE))


@pytest.fixture(scope="module", params=DOORS)
def in_session(request, folder):
    with closing(Door(request.param, folder, server="target", capabilities=ELICITS)) as door:
        yield door


@pytest.fixture(scope="module", params=DOORS)
def stateless(request, folder):
    with closing(
        Door(request.param, folder, server="full", command=FULL, capabilities=ELICITS, stateless=True)
    ) as door:
        yield door


class TestWithASession:
    def ask(self, door, foreign):
        """The call's id and the question. The echo is spilled with a new first line, so it has another id."""
        return door.begin_call("do", text=f"copy\n{foreign}"), door.wait_for(ELICIT)

    def test_the_question_names_the_source_the_target_and_the_size(self, in_session, foreign):
        call, question = self.ask(in_session, foreign)
        in_session.send({"id": question["id"], "result": {"action": "decline"}})
        in_session.reply_to(call)
        for fact in ("source/do", "target/do", f"{len(LARGE):,}"):
            assert fact in question["params"]["message"]
        assert "same name" not in question["params"]["message"]

    def test_the_question_tells_two_servers_of_one_name_apart(self, folder, foreign):
        with closing(Door("wrap", folder, server="source", command=[*SCRIPTED, "b"], capabilities=ELICITS)) as namesake:
            _, question = self.ask(namesake, foreign)
            namesake.send({"id": question["id"], "result": {"action": "decline"}})
        assert "same name but another command, folder or URL" in question["params"]["message"]

    def test_an_accepted_answer_holds_for_that_call_alone(self, in_session, foreign):
        for _ in range(2):
            call, question = self.ask(in_session, foreign)
            in_session.send({"id": question["id"], "result": ACCEPT})
            assert in_session.stored(text_of(in_session.reply_to(call)["result"])) == f"copy\n{LARGE}"

    @pytest.mark.parametrize(
        "reply",
        [{"result": {"action": "decline"}}, {"result": {"action": "cancel"}}, {"error": {"code": -1, "message": "no"}}],
    )
    def test_any_other_answer_refuses(self, in_session, foreign, reply):
        call, question = self.ask(in_session, foreign)
        in_session.send({"id": question["id"], **reply})
        assert text_of(in_session.reply_to(call)["result"]).startswith("Not sent")

    def test_cancelling_the_call_withdraws_the_question(self, in_session, foreign):
        call, question = self.ask(in_session, foreign)
        in_session.send({"method": "notifications/cancelled", "params": {"requestId": call}})
        assert in_session.wait_for("notifications/cancelled")["params"]["requestId"] == question["id"]

    @pytest.mark.parametrize("kind", DOORS)
    def test_no_answer_in_time_refuses(self, kind, folder, foreign, monkeypatch):
        impatient = (
            "import runpy, ctxledger.server.upstream.consent as consent; consent.ANSWER_SECONDS = 0.1;"
            "runpy.run_module('ctxledger.server', run_name='__main__')"
        )
        monkeypatch.setattr(host, "CTXLEDGER", [sys.executable, "-c", impatient])
        with closing(Door(kind, folder, server="target", capabilities=ELICITS)) as door:
            assert "did not answer" in door.error("do", text=foreign)


class TestWithoutASession:
    def again(self, door, call, asking, answer):
        answers = dict.fromkeys(asking["inputRequests"], answer)
        params = call | {"inputResponses": answers, "requestState": asking["requestState"]}
        return door.request("tools/call", params)["result"]

    def first(self, door, foreign, tool="test_simple_text"):
        call = {"name": tool, "arguments": {"text": foreign}}
        return call, door.request("tools/call", call)["result"]

    def test_an_accepted_answer_holds_through_the_upstreams_own_questions(self, stateless, foreign):
        call, ours = self.first(stateless, foreign, "test_input_required_result_request_state")
        theirs = self.again(stateless, call, ours, ACCEPT)
        assert list(theirs["inputRequests"]) == ["confirm"]
        assert "state-ok" in text_of(self.again(stateless, call, theirs, ACCEPT))

    def test_the_next_call_asks_again_and_an_answer_is_good_once(self, stateless, foreign):
        call, asking = self.first(stateless, foreign)
        assert "simple text" in text_of(self.again(stateless, call, asking, ACCEPT))
        assert self.again(stateless, call, asking, ACCEPT)["isError"]
        assert self.first(stateless, foreign)[1]["resultType"] == "input_required"

    def test_a_declined_question_refuses(self, stateless, foreign):
        call, asking = self.first(stateless, foreign)
        assert pointer(foreign) in str(asking["inputRequests"])
        assert "did not agree" in text_of(self.again(stateless, call, asking, {"action": "decline"}))

    def test_an_answer_does_not_hold_for_another_call(self, stateless, foreign):
        call, asking = self.first(stateless, foreign)
        assert self.again(stateless, call | {"name": "test_image_content"}, asking, ACCEPT)["isError"]

    def test_an_answer_to_a_question_that_we_did_not_ask_refuses(self, stateless, foreign):
        call, asking = self.first(stateless, foreign)
        name = asking["requestState"][:-4] + "made"
        assert self.again(stateless, call, {"inputRequests": [name], "requestState": name}, ACCEPT)["isError"]

    def test_an_answer_among_the_models_arguments_counts_for_nothing(self, stateless, foreign):
        call, asking = self.first(stateless, foreign)
        answer = {"requestState": asking["requestState"], "inputResponses": {asking["requestState"]: ACCEPT}}
        assert stateless.call(call["name"], text=foreign, **answer)["resultType"] == "input_required"
