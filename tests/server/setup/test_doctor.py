import json
import re
import sys

import pytest
from support.commands import CTXLEDGER, SCRIPTED, cli, cli_here, upstream
from support.configs import given_config, servers_in, use_scratch_user


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """What doctor says of a wrapped server, an unwrapped one, one that exits, one that is off and a remote one."""
    folder = tmp_path_factory.mktemp("doctor")
    servers = {
        "good": upstream(SCRIPTED),
        "plain": upstream(SCRIPTED),
        "broken": upstream([sys.executable, "-c", "exit('no key')"]),
        "idle": upstream(SCRIPTED, disabled=True),
        "far": {"url": "https://example.com/mcp"},
    }
    with pytest.MonkeyPatch.context() as patch:
        use_scratch_user(patch, folder / "user")
        patch.setenv("CTXLEDGER_HOME", str(folder / "home"))
        patch.delenv("CTXLEDGER_POLICY", raising=False)
        given_config("cursor", json.dumps({"mcpServers": servers}))
        cli_here("install", "cursor", "--skip", "plain")
        return cli("doctor", status=1)


def test_a_wrapped_server_is_started_and_its_pointers_are_readable(report):
    assert re.search(r"good +[\d,]+ +3 +\d+ +yes +yes", report)


def test_an_unwrapped_server_is_started_and_gets_advice(report):
    assert re.search(r"plain +[\d,]+ +3 +\d+ +no", report)
    assert "plain is not guarded.\n  Fix: Run ctxledger install cursor" in report


def test_a_server_that_exits_is_quoted(report):
    assert "It said: no key" in report


def test_a_disabled_server_is_not_started(report):
    assert re.search(r"idle +off", report)


def test_a_remote_server_is_left_to_its_host(report):
    assert re.search(r"far +host only", report)


def test_pointers_that_no_entry_can_read_are_a_fault():
    path = given_config("cursor", json.dumps({"mcpServers": {"good": upstream(SCRIPTED)}}))
    cli_here("install", "cursor")
    path.write_text(json.dumps({"mcpServers": {"good": servers_in("cursor")["good"]}}))
    assert "no running entry offers spill_read" in cli_here("doctor", "cursor", status=1)


def test_an_entry_with_its_home_after_an_equals_sign_cannot_read_another_homes_pointers(tmp_path, monkeypatch):
    monkeypatch.delenv("CTXLEDGER_HOME")
    own = upstream(CTXLEDGER, "serve", f"--home={tmp_path}")
    given_config("cursor", json.dumps({"mcpServers": {"good": upstream(SCRIPTED), "ctxledger": own}}))
    cli_here("install", "cursor")
    assert "good: no running entry offers spill_read" in cli("doctor", "cursor", status=1)


def test_a_broken_policy_is_a_fault(policy):
    policy("spil: {}")
    assert "Did you mean spill?" in cli_here("doctor", status=1)


def test_the_policys_upstreams_are_started(policy):
    policy({"upstreams": {"mine": upstream(SCRIPTED)}})
    assert re.search(r"mine +[\d,]+ +3 +\d+ +yes +yes", cli_here("doctor"))


def test_a_silent_server_is_given_up_on(policy):
    policy({"upstreams": {"mute": upstream([sys.executable, "-c", "import sys; sys.stdin.read()"])}})
    assert "no answer in 0.2 s" in cli_here("doctor", "--timeout", "0.2", status=1)


def test_what_a_failed_server_was_given_is_not_quoted(policy):
    tells_all = [
        sys.executable,
        "-c",
        "import os, sys; exit(f'bad {sys.argv[1][2:]} {os.environ[\"DB\"]}')",
        "-phunter2",
    ]
    server = upstream(tells_all, env={"DB": "hunter3"})
    policy({"upstreams": {"mine": server}})
    given_config("cursor", json.dumps({"mcpServers": {"mine": server}}))
    report = cli("doctor", "cursor", status=1)
    assert report.count("It said: bad *** ***") == 2
