"""The edits that add ctxledger to a host's config, and those that take it out."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.config import Config, Keys
from ctxledger.server.setup.hosts import HostApp
from ctxledger.tools.text.jsonvalues import dig

NAME = "ctxledger"
_HOOKS: Keys = ("hooks", "PostToolUse")
_OUR_HOOK = re.compile(r"ctxledger\S* hook claude-code\b")


class Launcher(NamedTuple):
    """How a host starts us."""

    command: list[str]
    options: list[str]


class Server(NamedTuple):
    keys: Keys
    entry: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.keys[-1])

    @property
    def words(self) -> list[Any]:
        args = self.entry.get("args")
        return [self.entry.get("command"), *(args if isinstance(args, list) else [])]

    @property
    def own_words(self) -> list[Any]:
        """Up to the wrapped command, if there is one."""
        return self.words[: self.words.index("--") + 1] if "--" in self.words else self.words

    def runs(self, command: str) -> bool:
        words = self.own_words
        return command in words and any(NAME in str(word) for word in words[: words.index(command)])

    @property
    def wrapped_by_install(self) -> bool:
        # It may have been renamed since.
        return self.runs("wrap") and bool(
            re.search(r"\0wrap\0--name=[^\0]*\0--no-tools\0(?:.*\0)?--$", "\0".join(map(str, self.own_words)))
        )


def servers(config: dict[str, Any], host: HostApp) -> Iterator[Server]:
    projects = config.get("projects") if isinstance(config.get("projects"), dict) else {}
    # Claude Code keeps each user's private per-project servers in the same file.
    for keys in [(host.key,), *(("projects", project, host.key) for project in projects or ())]:
        if isinstance(table := dig(config, *keys), dict):
            yield from (Server((*keys, name), entry) for name, entry in table.items() if isinstance(entry, dict))


def why_not_wrapped(server: Server) -> str:
    command, args = server.entry.get("command"), server.entry.get("args") or []
    if not command and any(key in server.entry for key in ("url", "httpUrl", "serverUrl")):
        return "it is remote, and the host holds its login"
    if not isinstance(command, str) or not command or not isinstance(args, list):
        return "it has no plain command and args"
    if " " in command and not args and not shutil.which(command) and not os.path.exists(command):
        return "its command has arguments in it; move them to args"
    return "its sandbox would hide the spill store" if server.entry.get("sandboxEnabled") else ""


def add_servers(config: Config, host: HostApp, launcher: Launcher, chosen: Callable[[str], bool]) -> Iterator[str]:
    """Gives a remark on each server that it leaves alone."""
    _ensure(config, (host.key,), {})
    command, args = launcher.command[0], [*launcher.command[1:], "serve", *launcher.options]
    serving = [each for each in servers(config.value, host) if each.runs("serve") and len(each.keys) == 2]
    if not serving and NAME in config.value[host.key]:
        raise LedgerError(f"The config has another server named {NAME}. Rename it first.")
    if not serving:
        config.set((host.key, NAME), {"command": command, "args": args, **dict(host.extra)})
    for server in serving:
        if server.words != [command, *args] and _is_gone(server):
            config.set((*server.keys, "command"), command)
            config.set((*server.keys, "args"), args)
    for server in servers(config.value, host):
        prefix = [*launcher.command, "wrap", f"--name={server.name}", "--no-tools", *launcher.options, "--"]
        if server.wrapped_by_install:
            if not chosen(server.name):
                yield f"Left {server.name} wrapped, as it was; uninstall undoes that."
            elif server.own_words != prefix:
                _wrap(config, _unwrap(config, server), prefix)
        elif not (server.runs("serve") or server.runs("wrap")):
            if reason := why_not_wrapped(server) or ("" if chosen(server.name) else "it was not chosen"):
                yield f"Left {server.name} alone: {reason}."
            else:
                _wrap(config, server, prefix)


def remove_servers(config: Config, host: HostApp, *, own_entry: bool) -> None:
    for server in servers(config.value, host):
        if server.wrapped_by_install:
            _unwrap(config, server)
        elif own_entry and server.keys == (host.key, NAME) and server.runs("serve"):
            config.delete(server.keys)


def add_hook(config: Config, launcher: Launcher) -> None:
    # Claude Code runs hooks in a POSIX shell on Windows too.
    command = shlex.join(
        [launcher.command[0].replace(os.sep, "/"), *launcher.command[1:], "hook", "claude-code", *launcher.options]
    )
    if [hook["command"] for _, hook in _our_hooks(config)] != [command]:
        remove_hook(config)
        _ensure(config, _HOOKS[:1], {})
        _ensure(config, _HOOKS, [])
        config.insert_first(_HOOKS, {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]})


def remove_hook(config: Config) -> None:
    for keys, _ in reversed(_our_hooks(config)):
        alone = len(config.value["hooks"]["PostToolUse"][keys[2]]["hooks"]) == 1
        config.delete(keys[:3] if alone else keys)


def _our_hooks(config: Config) -> list[tuple[Keys, dict[str, Any]]]:
    groups = dig(config.value, "hooks", "PostToolUse")
    return [
        ((*_HOOKS, number, "hooks", place), hook)
        for number, group in enumerate(groups if isinstance(groups, list) else ())
        for place, hook in enumerate(dig(group, "hooks") or ())
        if _OUR_HOOK.search(str(dig(hook, "command")))
    ]


def _is_gone(server: Server) -> bool:
    return os.path.isabs(program := str(server.words[0])) and not os.path.exists(program)


def _ensure(config: Config, keys: Keys, empty: Any) -> None:
    if (found := dig(config.value, *map(str, keys))) is None:
        config.set(keys, empty)
    elif not isinstance(found, type(empty)):
        raise LedgerError(
            f"{'.'.join(map(str, keys))} is not {'a list' if empty == [] else 'an object'}. Nothing was changed."
        )


def _wrap(config: Config, server: Server, prefix: list[str]) -> None:
    added = [*prefix[1:], server.entry["command"]]
    config.set((*server.keys, "command"), prefix[0])
    if not server.entry.get("args"):
        config.set((*server.keys, "args"), added)
    else:
        for word in reversed(added):
            config.insert_first((*server.keys, "args"), word)


def _unwrap(config: Config, server: Server) -> Server:
    command, *args = server.words[len(server.own_words) :] or [""]
    config.set((*server.keys, "command"), command)
    for _ in server.own_words if args else ():
        config.delete((*server.keys, "args", 0))
    if not args:
        config.delete((*server.keys, "args"))
    return Server(server.keys, server.entry | {"command": command, "args": args})
