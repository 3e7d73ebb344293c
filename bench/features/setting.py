"""What the features are timed in: a home, its data and its servers. Each part is made when it is first needed."""

import json
import sys
from contextlib import ExitStack
from functools import cached_property

import inputs
from harness import CTXLEDGER, HERE, SCRIPTED, Session, as_entry, pointer_in

from ctxledger.tools.spill import guard


def json_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def stored(text):
    return pointer_in(guard(text))


class Setting(ExitStack):
    """It has 100 tools, 20 skills, about 1,000 lines to make texts of, and a log of 1 MB, each times `scale`."""

    def __init__(self, home, scale):
        super().__init__()
        self.home, self.scale = home, scale
        self.size = 10**6 * scale  # of a spill
        self.lines = "".join(inputs.log(100_000 * scale, seed=21)).splitlines()
        self.log_text = "".join(inputs.log(self.size, seed=22))
        self._write_policy()

    @cached_property
    def log(self):
        return stored(self.log_text)

    @cached_property
    def serve(self):
        return self.session("serve")

    def session(self, *words):
        """As a known host, since only those get repacked results."""
        variables = {"CTXLEDGER_HOME": str(self.home)}
        return self.enter_context(Session([CTXLEDGER, *words], env=variables, client="claude-code"))

    def write(self, name, text):
        """Gives the file's path, in the home."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
        return path

    def _write_policy(self):
        tools = [
            {"name": f"t{number}", "description": line, "inputSchema": {"type": "object"}}
            for number, line in enumerate(self.lines[: 100 * self.scale])
        ]
        for number in range(20 * self.scale):
            self.write(f"skills/s{number}/SKILL.md", "\n".join(self.lines[number : number + 30]))
        listing = [sys.executable, HERE / "listing_upstream.py", self.write("tools.json", json.dumps(tools))]
        policy = {
            "upstreams": {"u": as_entry(SCRIPTED), "many": as_entry(listing)},
            "catalog": {"expose": "search", "skills": [str(self.home / "skills")]},
            "memory": {"model": "none"},
        }
        self.write("policy.yaml", json.dumps(policy))
