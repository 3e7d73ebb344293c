"""Logging in to a remote upstream, and out again."""

import json
import os
import subprocess
import sys
from contextlib import closing
from urllib.request import urlopen

import pytest
from support.commands import FIXTURES, cli, cli_here, scratch_environment, write_policy
from support.host import Host

WITHOUT_A_BROWSER = """
import runpy, webbrowser
webbrowser.open = lambda *args, **options: True
runpy.run_module("ctxledger.server", run_name="__main__")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("oauth")


@pytest.fixture(scope="module")
def host(folder):
    with closing(Host("serve", env=scratch_environment(folder))) as host:
        yield host


@pytest.fixture
def origin(listening, folder, monkeypatch):
    """The address of a new upstream that the policy calls `far`. The test's commands use the home of `host`."""
    monkeypatch.setenv("CTXLEDGER_HOME", str(folder / "home"))
    port, _ = listening(sys.executable, FIXTURES / "oauth_upstream.py")
    origin = f"http://127.0.0.1:{port}"
    write_policy(
        folder / "home/policy.yaml", {"upstreams": {"far": {"url": f"{origin}/mcp"}}, "memory": {"model": "none"}}
    )
    return origin


def log_in():
    """Follows the link that `login` prints, as the user would."""
    with subprocess.Popen([sys.executable, "-c", WITHOUT_A_BROWSER, "login", "far"], stderr=subprocess.PIPE) as login:
        link = login.stderr.readline().decode().split()[-1]
        urlopen(link).close()
        assert login.wait(20) == 0


@pytest.mark.usefixtures("origin")
def test_an_upstream_that_needs_a_login_says_how(host):
    assert "ctxledger login far" in host.text("tool_search", query="whoami")


@pytest.mark.usefixtures("origin")
def test_a_login_is_used_and_refreshed_and_stays_private(host, folder):
    log_in()
    assert host.text("tool_call", name="far/whoami") == "authorization_code-0"
    assert host.text("tool_call", name="far/whoami") == "refresh_token-2"  # which writes the tokens again
    if os.name != "nt":
        access_of_others = {path.stat().st_mode & 0o077 for path in (folder / "home/oauth").rglob("*")}
        assert access_of_others == {0}


def test_a_logout_revokes_the_login_and_forgets_it(origin, host):
    log_in()
    assert "Logged out of far." in cli("login", "far", "--logout")
    with urlopen(f"{origin}/revoked") as revoked:
        assert "refresh" in json.load(revoked)
    # This upstream would still accept the access token, so a refusal shows that it was deleted.
    assert "ctxledger login far" in host.error("tool_call", name="far/whoami")


def test_a_logout_of_an_unknown_upstream_is_refused():
    assert "no remote upstream far" in cli_here("login", "far", "--logout", status=1)
