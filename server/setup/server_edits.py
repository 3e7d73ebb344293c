"""The edits that add ctxledger to a host's servers, and those that take it out."""

import os
from collections.abc import Collection

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.editor import ConfigEditor, ensure_container
from ctxledger.server.setup.entries import OWN_NAME, ServerEntry, server_entries
from ctxledger.server.setup.hosts import HostApp
from ctxledger.server.setup.launcher import Launcher


def add_own_entry(config: ConfigEditor, host: HostApp, launcher: Launcher) -> None:
    """Add an entry that runs `serve`. One that is there already is changed only if its program is gone."""
    ensure_container(config, (host.key,), dict)
    command = launcher.command[0]
    args = [*launcher.command[1:], "serve", *launcher.options]
    serving = [
        server for server in server_entries(config.value, host) if server.runs("serve") and server.project is None
    ]
    if not serving:
        if OWN_NAME in config.value[host.key]:
            raise LedgerError(f"The config has another server named {OWN_NAME}. Rename it first.")
        config.set((host.key, OWN_NAME), {"command": command, "args": args, **host.own_fields})
    for server in serving:
        if server.words != [command, *args] and _program_is_gone(server):
            config.set((*server.keys, "command"), command)
            config.set((*server.keys, "args"), args)


def wrap_servers(config: ConfigEditor, host: HostApp, launcher: Launcher, skipped: Collection[str]) -> list[str]:
    """Put `wrap` in front of each server whose name is not in `skipped`. Gives a remark on each that is left."""
    remarks = []
    for server in server_entries(config.value, host):
        prefix = [*launcher.command, "wrap", f"--name={server.name}", "--no-tools", *launcher.options, "--"]
        if server.wrapped_by_install:
            if server.name in skipped:
                remarks.append(f"Left {server.name} wrapped, as it was; uninstall undoes that.")
            elif server.own_words != prefix:
                _wrap(config, _unwrap(config, server), prefix)
        elif server.is_guarded:
            continue  # by the user's own hand
        elif reason := server.why_not_wrappable():
            remarks.append(f"Left {server.name} alone: {reason}.")
        elif server.name in skipped:
            remarks.append(f"Left {server.name} alone: it was not chosen.")
        else:
            _wrap(config, server, prefix)
    return remarks


def remove_from_servers(config: ConfigEditor, host: HostApp, *, own_entry: bool) -> None:
    """Unwrap what install wrapped, and with `own_entry` also delete the entry that it added."""
    for server in server_entries(config.value, host):
        if server.wrapped_by_install:
            _unwrap(config, server)
        elif own_entry and server.keys == (host.key, OWN_NAME) and server.runs("serve"):
            config.delete(server.keys)


def _program_is_gone(server: ServerEntry) -> bool:
    program = str(server.words[0])
    return os.path.isabs(program) and not os.path.exists(program)


def _wrap(config: ConfigEditor, server: ServerEntry, prefix: list[str]) -> None:
    command, *added = [*prefix, server.fields["command"]]
    config.set((*server.keys, "command"), command)
    if server.fields.get("args"):
        for word in reversed(added):  # one by one, so that comments in the list stay
            config.insert_first((*server.keys, "args"), word)
    else:
        config.set((*server.keys, "args"), added)


def _unwrap(config: ConfigEditor, server: ServerEntry) -> ServerEntry:
    """Gives the entry as it is afterwards."""
    added = len(server.own_words)
    command, *args = server.words[added:] or [""]
    config.set((*server.keys, "command"), command)
    if args:
        for _ in range(added):
            config.delete((*server.keys, "args", 0))
    else:
        config.delete((*server.keys, "args"))
    return ServerEntry(server.keys, server.fields | {"command": command, "args": args})
