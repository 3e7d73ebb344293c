"""Two upstreams for scripts to call."""

import sys
from pathlib import Path

from support.commands import upstream

ECHO = [sys.executable, "-S", str(Path(__file__).parent.parent / "fixtures/echo_upstream.py")]


def script_policy(**sections):
    upstreams = {name: upstream([*ECHO, name]) for name in ("a", "b")}
    return {"upstreams": upstreams, "catalog": {"deny": ["secret"]}, "memory": {"model": "none"}} | sections


def spilled(host, server, text, **more):
    """The notice of a text that this upstream sent."""
    return host.text("tool_call", name=f"{server}/look", arguments={"text": text, **more})
