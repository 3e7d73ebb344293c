"""The edits that add ctxledger's hook to Claude Code's settings, and those that take it out."""

import os
import re
import shlex
from typing import NamedTuple

from ctxledger.server.setup.editor import ConfigEditor, ensure_container
from ctxledger.server.setup.launcher import Launcher
from ctxledger.tools.text.jsonvalues import dig

_GROUPS = ("hooks", "PostToolUse")  # a list of groups, each with a matcher and a list of hooks
_OWN_COMMAND = re.compile(r"ctxledger\S* hook claude-code\b")


class _OwnHook(NamedTuple):
    group: int
    place: int  # in the group
    command: str


def add_hook(config: ConfigEditor, launcher: Launcher) -> None:
    program, *args = launcher.command
    # Claude Code runs hooks in a POSIX shell on Windows too.
    command = shlex.join([program.replace(os.sep, "/"), *args, "hook", "claude-code", *launcher.options])
    if [hook.command for hook in _own_hooks(config)] == [command]:
        return
    remove_hook(config)
    ensure_container(config, ("hooks",), dict)
    ensure_container(config, _GROUPS, list)
    config.insert_first(_GROUPS, {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]})


def remove_hook(config: ConfigEditor) -> None:
    for hook in reversed(_own_hooks(config)):  # from the end, so that the places of the others hold
        group = dig(config.value, *_GROUPS)[hook.group]
        if len(group["hooks"]) == 1:
            config.delete((*_GROUPS, hook.group))
        else:
            config.delete((*_GROUPS, hook.group, "hooks", hook.place))


def _own_hooks(config: ConfigEditor) -> list[_OwnHook]:
    groups = dig(config.value, *_GROUPS)
    if not isinstance(groups, list):
        return []
    found = []
    for number, group in enumerate(groups):
        for place, hook in enumerate(dig(group, "hooks") or []):
            command = str(dig(hook, "command"))
            if _OWN_COMMAND.search(command):
                found.append(_OwnHook(number, place, command))
    return found
