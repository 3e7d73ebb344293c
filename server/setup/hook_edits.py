"""The edits that add ctxledger's hook to Claude Code's settings, and those that take it out."""

import os
import re
import shlex
from typing import Any, NamedTuple

from ctxledger.server.setup.editor import ConfigEditor, ensure_container
from ctxledger.server.setup.entries import launcher_in
from ctxledger.server.setup.launcher import Launcher, is_dead
from ctxledger.tools.text.jsonvalues import dig

HOOK_GROUPS = ("hooks", "PostToolUse")  # a list of groups, each with a matcher and a list of hooks
_SUBCOMMAND = " hook claude-code"
_OWN_COMMAND = re.compile(r"ctxledger\S* hook claude-code\b")


class _OwnHook(NamedTuple):
    group: int
    place: int  # in the group
    command: str

    @property
    def launcher(self) -> list[str]:
        try:
            return launcher_in(shlex.split(self.command.partition(_SUBCOMMAND)[0]))
        except ValueError:  # it is inside the quotes of some other command
            return []


def add_hook(config: ConfigEditor, launcher: Launcher) -> None:
    command = _shell_line([*launcher.command, "hook", "claude-code", *launcher.options])
    if [hook.command for hook in _own_hooks(config.value)] == [command]:
        return
    remove_hook(config)
    ensure_container(config, ("hooks",), dict)
    ensure_container(config, HOOK_GROUPS, list)
    group = {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}
    config.edit_each({HOOK_GROUPS[:1]: lambda hooks: hooks.insert_first(HOOK_GROUPS[1:], group)})


def has_dead_hook(settings: dict[str, Any]) -> bool:
    return any(is_dead(hook.launcher) for hook in _own_hooks(settings))


def repair_hooks(config: ConfigEditor, launcher: Launcher) -> None:
    """Give each dead hook this ctxledger. Its options and its place stay."""
    for hook in _own_hooks(config.value):
        if is_dead(hook.launcher):
            start, subcommand, rest = hook.command.partition(_SUBCOMMAND)
            options = shlex.split(start)[len(hook.launcher) :]
            command = _shell_line([*launcher.command, *options]) + subcommand + rest
            config.set((*HOOK_GROUPS, hook.group, "hooks", hook.place, "command"), command)


def _shell_line(words: list[str]) -> str:
    """Claude Code runs hooks in a POSIX shell on Windows too."""
    return shlex.join([words[0].replace(os.sep, "/"), *words[1:]])


def remove_hook(config: ConfigEditor) -> None:
    for hook in reversed(_own_hooks(config.value)):  # from the end, so that the places of the others hold
        group = dig(config.value, *HOOK_GROUPS)[hook.group]
        if len(group["hooks"]) == 1:
            config.delete((*HOOK_GROUPS, hook.group))
        else:
            config.delete((*HOOK_GROUPS, hook.group, "hooks", hook.place))


def _own_hooks(settings: dict[str, Any]) -> list[_OwnHook]:
    groups = dig(settings, *HOOK_GROUPS)
    if not isinstance(groups, list):
        return []
    found = []
    for number, group in enumerate(groups):
        for place, hook in enumerate(dig(group, "hooks") or []):
            command = str(dig(hook, "command"))
            if _OWN_COMMAND.search(command):
                found.append(_OwnHook(number, place, command))
    return found
