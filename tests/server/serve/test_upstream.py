"""An upstream over time: starting, failing, falling silent and being replaced."""

import sys
from contextlib import suppress

import psutil
import pytest
from support.commands import SCRIPTED, upstream
from support.replies import numbered, pointer_argument, text_of
from support.waiting import descendants, eventually, survivors


@pytest.fixture(scope="module")
def host(launch_shared):
    upstreams = {
        "keyed": upstream(SCRIPTED, env={"KEY": "${SECRET}"}),
        "hasty": upstream(SCRIPTED, timeout="1s"),
        "mortal": upstream(SCRIPTED),
    }
    policy = {"upstreams": upstreams, "catalog": {"expose": "all"}, "memory": {"model": "none"}}
    return launch_shared("serve", policy=policy, variables={"SECRET": "s3"})


def cancellations(host):
    """The scripted upstream writes a line to stderr for each."""
    return host.stderr().count("cancelled")


def test_an_upstream_gets_the_variables_that_its_entry_names(host):
    assert host.text("keyed__do", env="KEY") == "s3"


def test_an_upstream_does_not_inherit_other_variables(host):
    assert host.text("hasty__do", env="SECRET") == ""


def test_a_pointer_does_not_pass_between_two_upstreams_of_one_server(host):
    notice = host.text("keyed__do", text=numbered(4000))
    assert "spill.routes" in host.error("hasty__do", text=pointer_argument(notice))


def test_a_silent_call_times_out_and_is_cancelled(host):
    before = cancellations(host)
    assert "silent for 1s" in host.error("hasty__do", raw=[])
    assert eventually(lambda: cancellations(host) - before) == 1


def test_the_hosts_cancellation_reaches_the_upstream(host):
    before = cancellations(host)
    host.text("keyed__do")  # it is running, so the next two calls reach it in order
    unanswered = host.begin_call("keyed__do", raw=[])
    host.text("keyed__do")
    host.send({"method": "notifications/cancelled", "params": {"requestId": unanswered}})
    assert eventually(lambda: cancellations(host) - before) == 1


def test_a_dead_upstream_is_started_again_but_its_last_call_is_not_repeated(host, tmp_path):
    log = tmp_path / "log"
    assert "not sent again" in host.error("mortal__do", log=str(log), exit=3)
    assert host.text("mortal__do", text="back") == "back"
    assert log.read_text() == "ran\n"


def test_slow_and_broken_upstreams_are_named_and_hold_up_neither_the_others_nor_the_exit(launch, policy):
    upstreams = {
        "a": upstream(SCRIPTED),
        "slow": upstream(SCRIPTED, "--slow"),
        "dead": {"command": "no-such-program"},
        "unset": {"command": "${NO_SUCH_VAR}"},
    }
    policy({"upstreams": upstreams, "catalog": {"wait": "2s"}})
    host = launch("serve")
    found = host.text("tool_search", query="other")
    assert "a/other" in found
    assert "slow (still starting)" in found
    assert "no-such-program" in found
    assert "NO_SUCH_VAR is not set" in found
    assert host.text("tool_call", name="a/do", arguments={"text": "hi"}) == "hi"
    family = descendants(host.process)
    assert host.close() == 0
    assert survivors(family) == []


def hiding(**upstreams):
    return {"upstreams": upstreams, "catalog": {"expose": "search"}, "memory": {"model": "none"}}


def slow_upstreams(host):
    return [process for process in descendants(host.process) if is_slow(process)]


class TestWhileAnUpstreamStarts:
    @pytest.fixture(scope="class")
    @staticmethod
    def host(launch_shared):
        """Each test gives it upstreams that it has not met."""
        return launch_shared("serve", policy=hiding())

    def test_a_policy_edit_fails_only_that_call(self, host):
        host.set_policy(hiding(a=upstream(SCRIPTED, "--slow")))
        waiting = host.begin_call("tool_call", name="a/do")
        eventually(lambda: slow_upstreams(host))
        host.set_policy(hiding(a=upstream(SCRIPTED)))
        assert host.text("tool_call", name="a/do", arguments={"text": "hi"}) == "hi"
        assert "not sent" in text_of(host.reply_to(waiting)["result"])
        assert survivors(slow_upstreams(host)) == []

    def test_an_exit_points_to_stderr_and_claims_no_call(self, host):
        host.set_policy(hiding(a=upstream([sys.executable, "-c", "raise SystemExit('no key is set')"])))
        problem = "a exited with status 1; see its stderr, in the host's log for ctxledger"
        assert host.error("tool_call", name="a/do") == f"a did not start: {problem}."
        assert f"Not available: a ({problem})." in host.text("tool_search", query="do")
        assert "no key is set" in host.stderr()

    def test_one_that_is_removed_while_it_waits_its_turn_is_not_started(self, host):
        at_once = 8
        host.set_policy(hiding(**{f"s{n}": upstream(SCRIPTED, "--slow") for n in range(at_once + 1)}))
        host.tools()  # the catalogs are fetched in the idle moment after a request
        eventually(lambda: len(slow_upstreams(host)) >= at_once)
        host.set_policy(hiding(b=upstream(SCRIPTED)))
        assert host.text("tool_call", name="b/do", arguments={"text": "hi"}) == "hi"
        assert survivors(slow_upstreams(host), seconds=10) == []


def is_slow(process):
    with suppress(psutil.NoSuchProcess):
        return "--slow" in process.cmdline()
    return False
