"""The servers in a host's config, and what each one runs."""

import os
import re
import shutil
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ctxledger.server.setup.editor import KeyPath
from ctxledger.server.setup.hosts import HostApp
from ctxledger.tools.text.jsonvalues import list_at, object_at

OWN_NAME = "ctxledger"
GATEWAY_OPTION = "--gateway="
SHARED_FLAGS = ("--home", "--policy")  # on which the entries and hooks of one host have to agree
# The program, its module, its package or its wheel, but not a folder of that name further up a path.
_OWN_PROGRAM = re.compile(r"(?:^|[/\\])ctxledger(?:-\d|(?![\w-]))[^/\\]*$", re.I)


class ServerEntry(NamedTuple):
    keys: KeyPath
    fields: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.keys[-1])

    @property
    def project(self) -> str | None:
        """The folder that it belongs to, if it is one of Claude Code's per-project servers."""
        return str(self.keys[1]) if self.keys[0] == "projects" else None

    @property
    def label(self) -> str:
        """Its project and the name under which it was wrapped, which a later renaming does not change."""
        name = self.name
        if self.wrapped_by_install:
            name = self.words[self.words.index("wrap") + 1].removeprefix("--name=")
        return ascii((self.project, name))

    @property
    def env(self) -> dict[str, str]:
        return {name: str(value) for name, value in object_at(self.fields, "env").items()}

    @property
    def launcher(self) -> list[str]:
        """The words that start ctxledger, before its subcommand; none if it does not run ctxledger."""
        for subcommand in ("wrap", "serve"):
            if self.runs(subcommand):
                return launcher_in(self.words[: self.words.index(subcommand)])
        return []

    @property
    def is_off(self) -> bool:
        return self.fields.get("disabled") is True or self.fields.get("enabled") is False

    @property
    def words(self) -> list[Any]:
        """Its command line."""
        return [self.fields.get("command"), *list_at(self.fields, "args")]

    @property
    def own_words(self) -> list[Any]:
        """Up to the wrapped command, if there is one."""
        words = self.words
        return words[: words.index("--") + 1] if "--" in words else words

    @property
    def server_words(self) -> list[Any]:
        """Its command line without the wrap that install put before it."""
        return self.words[len(self.own_words) :] if self.wrapped_by_install else self.words

    def runs(self, subcommand: str) -> bool:
        """Whether it starts ctxledger with this subcommand, in whatever way."""
        words = self.own_words
        if subcommand not in words:
            return False
        launcher = launcher_in(words[: words.index(subcommand)])
        return bool(launcher and _OWN_PROGRAM.search(launcher[-1]))

    @property
    def options(self) -> list[Any]:
        """What follows `wrap --name=NAME --no-tools` or `serve`, but for the gateway's file."""
        words = self.own_words
        if self.wrapped_by_install:
            return words[words.index("--no-tools") + 1 : -1]
        options = words[words.index("serve") + 1 :] if self.runs("serve") else []
        return [word for word in options if word != self.gateway_word]

    @property
    def gateway_word(self) -> str | None:
        words = map(str, self.words if self.runs("serve") else ())
        return next((word for word in words if word.startswith(GATEWAY_OPTION)), None)

    @property
    def gateway(self) -> Path | None:
        """The file of the moved servers that it runs, if it does."""
        return Path(self.gateway_word.removeprefix(GATEWAY_OPTION)) if self.gateway_word else None

    @property
    def is_guarded(self) -> bool:
        return self.runs("wrap") or self.runs("serve")

    @property
    def wrapped_by_install(self) -> bool:
        """Whether it runs `wrap --name=NAME --no-tools ... --`. The entry may have been renamed since."""
        if not self.runs("wrap") or "--" not in self.words:
            return False
        words = [str(word) for word in self.own_words]
        options = words[words.index("wrap") + 1 :]
        return options[0].startswith("--name=") and options[1] == "--no-tools"

    def why_not_wrappable(self) -> str | None:
        command, args = self.fields.get("command"), self.fields.get("args") or []
        if not command and any(key in self.fields for key in ("url", "httpUrl", "serverUrl")):
            return "it is remote, and the host holds its login"
        if not isinstance(command, str) or not command or not isinstance(args, list):
            return "it has no plain command and args"
        if not args and _is_a_command_line(command):
            return "its command has arguments in it; move them to args"
        if self.fields.get("sandboxEnabled"):
            return "its sandbox would hide the spill store"
        return None


def launcher_in(words: list[Any]) -> list[str]:
    """`words` come before a subcommand. Options such as `--home DIR` may be among them, and are left out."""
    return list(takewhile(lambda word: not word.startswith(SHARED_FLAGS), map(str, words)))


def server_entries(config: dict[str, Any], host: HostApp) -> Iterator[ServerEntry]:
    tables: list[tuple[str, ...]] = [(host.key,)]
    # Claude Code keeps each user's private per-project servers in the same file.
    tables += [("projects", project, host.key) for project in object_at(config, "projects")]
    for keys in tables:
        for name, fields in object_at(config, *keys).items():
            if isinstance(fields, dict):
                yield ServerEntry((*keys, name), fields)


def reader_in(config: dict[str, Any], host: HostApp) -> ServerEntry | None:
    """The entry that runs `serve` in every project. Of several, the one with a gateway, or else the one that we add."""
    found = [server for server in server_entries(config, host) if server.runs("serve") and server.project is None]
    return max(found, key=lambda server: (bool(server.gateway), server.name == OWN_NAME), default=None)


def _is_a_command_line(command: str) -> bool:
    """As opposed to a program whose path has a space in it."""
    return " " in command and not shutil.which(command) and not os.path.exists(command)
