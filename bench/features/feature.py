"""A feature that is timed, and the ways to reach it."""

import json
import subprocess
import time
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

from harness import CTXLEDGER

from ctxledger.server.serve.toolset import TOOLS
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.script.tools import SCRIPT_RUN_ON_SPILLS

RUNS = 13
RUN_NUMBERS = {"MCP": range(5), "CLI": range(5, 8), "Python": range(8, RUNS)}
_IN_PYTHON = {tool.name: tool for tool in [*TOOLS, SCRIPT_RUN_ON_SPILLS]}  # Python has no upstreams


class Feature(NamedTuple):
    name: str
    given: Callable[[int], Any]  # makes an input, untimed, from a number that no other run of the feature has
    actions: dict[str, Callable[[Any], str]]  # by interface; each takes that input, and gives the reply
    sign: str = ""  # what each reply must hold, to show that the work was done

    def milliseconds(self):
        """The median, by interface."""
        return {name: median(self._run(name, number) for number in RUN_NUMBERS[name]) for name in self.actions}

    def _run(self, interface, number):
        given = self.given(number)
        began = time.perf_counter()
        reply = self.actions[interface](given)
        took = time.perf_counter() - began
        assert self.sign in reply, f"{self.name} through {interface}: {reply[:1000]}"
        return took * 1e3


def cli(*words, stdin=""):
    done = subprocess.run([CTXLEDGER, *map(str, words)], input=stdin.encode(), capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode()


def answer(session, tool, /, **arguments):
    reply = session.call(tool, **arguments)
    assert not session.last.get("isError"), reply
    return reply


def of_command(name, words, sign=""):
    """`words` gives a run's command line."""
    return Feature(name, words, {"CLI": lambda given: cli(*given)}, sign)


def of_tool(setting, name, tool, arguments, command="", sign=""):
    """`arguments` gives a run's arguments, and `command` is the tool's in the CLI, if it has one."""
    actions = {
        "MCP": lambda given: answer(setting.serve, tool, **given),
        "Python": lambda given: str(_IN_PYTHON[tool](given, Caller())),
    }
    if command:
        actions["CLI"] = lambda given: _as_command(command, given)
    return Feature(name, arguments, actions, sign)


def _as_command(command, arguments):
    if command == "assemble":
        return cli(command, "-", stdin=json.dumps(arguments))
    if command == "script":
        return cli(command, "-", stdin=arguments["code"])
    options = [word for name, value in list(arguments.items())[1:] for word in (f"--{name}", value)]
    return cli(*command.split(), *list(arguments.values())[:1], *options)
