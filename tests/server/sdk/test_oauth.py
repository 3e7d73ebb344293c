"""Logging in to a remote upstream, and out again."""

import json
import os
import subprocess
import sys
from urllib.request import urlopen

import pytest
from support.commands import FIXTURES, cli

WITHOUT_A_BROWSER = """
import runpy, webbrowser
webbrowser.open = lambda *args, **options: True
runpy.run_module("ctxledger.server", run_name="__main__")
"""


@pytest.fixture
def origin(listening, policy):
    """The address of an upstream that the policy calls `far`."""
    port, _ = listening(sys.executable, FIXTURES / "oauth_upstream.py")
    origin = f"http://127.0.0.1:{port}"
    policy({"upstreams": {"far": {"url": f"{origin}/mcp"}}})
    return origin


def log_in():
    """Follows the link that `login` prints, as the user would."""
    with subprocess.Popen([sys.executable, "-c", WITHOUT_A_BROWSER, "login", "far"], stderr=subprocess.PIPE) as login:
        link = login.stderr.readline().decode().split()[-1]
        urlopen(link).close()
        assert login.wait(20) == 0


@pytest.mark.usefixtures("origin")
def test_an_upstream_that_needs_a_login_says_how(launch):
    assert "ctxledger login far" in launch("serve").text("tool_search", query="whoami")


@pytest.mark.usefixtures("origin")
def test_a_login_is_used_and_refreshed_and_stays_private(launch, home):
    log_in()
    host = launch("serve")
    assert host.text("tool_call", name="far/whoami") == "authorization_code-0"
    assert host.text("tool_call", name="far/whoami") == "refresh_token-2"  # which writes the tokens again
    if os.name != "nt":
        access_of_others = {path.stat().st_mode & 0o077 for path in (home / "oauth").rglob("*")}
        assert access_of_others == {0}


def test_a_logout_revokes_the_login_and_forgets_it(origin, launch):
    log_in()
    assert "Logged out of far." in cli("login", "far", "--logout")
    with urlopen(f"{origin}/revoked") as revoked:
        assert "refresh" in json.load(revoked)
    # This upstream would still accept the access token, so a refusal shows that it was deleted.
    assert "ctxledger login far" in launch("serve").error("tool_call", name="far/whoami")


def test_a_logout_of_an_unknown_upstream_is_refused():
    assert "no remote upstream far" in cli("login", "far", "--logout", status=1)
