"""The edits that add ctxledger's hooks to a host's settings, and those that take them out.

All three hosts keep hooks alike: under `hooks`, each event has a list of groups, each with a matcher and its hooks.
"""

import os
import re
from typing import Any, NamedTuple

from ctxledger.server.hooks import guarding, restoring
from ctxledger.server.setup.editor import ConfigEditor, KeyPath, ensure_container
from ctxledger.server.setup.entries import launcher_in
from ctxledger.server.setup.hosts import HOOK_FORMS
from ctxledger.server.setup.launcher import Launcher, is_dead, shared_options, updated_options
from ctxledger.server.setup.shell_lines import to_line, to_words
from ctxledger.tools.text.jsonvalues import Json, dig, list_at, object_at

_TIMEOUT_SECONDS = 30  # enough to store a very large result; after it, the host goes on without the hook


class _OwnHook(NamedTuple):
    host: str
    keys: tuple[str, str, int, str, int]  # "hooks", the event, the group, "hooks", the place in the group
    matcher: str
    fields: Json

    @property
    def event(self) -> str:
        return self.keys[1]

    @property
    def words(self) -> list[str]:
        if "args" in self.fields:
            return [str(word) for word in (self.fields["command"], *self.fields["args"])]
        return to_words(self.fields["command"], windows=_uses_powershell(self.host))

    @property
    def launcher(self) -> list[str]:
        """Empty if ctxledger is inside the quotes of some other command."""
        words = self.words
        return launcher_in(words[: words.index("hook")]) if "hook" in words else []

    @property
    def options(self) -> list[str]:
        return shared_options(self.words)

    @property
    def is_for_bash_alone(self) -> bool:
        """Whether it is the one shell line that the first release installed."""
        is_plain = self.words == [*self.launcher, "hook", "claude-code", *self.options]
        has_that_form = (self.event, self.matcher, set(self.fields)) == ("PostToolUse", "Bash", {"type", "command"})
        return is_plain and has_that_form and os.path.isabs(self.launcher[0])


def wanted_matchers(host: str) -> dict[str, list[str]]:
    """By event. Matchers are not joined with `|`, since Gemini CLI compares some of them as plain text."""
    wanted: dict[str, list[str]] = {}
    for table in (guarding.EVENTS, restoring.EVENTS):
        for event, matcher in table.get(host, {}).items():
            wanted.setdefault(event, []).append(matcher)
    return {event: [""] if "" in matchers else sorted(set(matchers)) for event, matchers in wanted.items()}


def add_hooks(config: ConfigEditor, host: str, launcher: Launcher) -> None:
    """New groups go last and old ones stay in place, because Codex knows a trusted hook by its position."""
    existing = _own_hooks(config.value, host)
    options = updated_options(existing[0].options if existing else [], launcher.options)
    fields = _hook_fields(host, [*launcher.command, "hook", host, *options])
    missing = [(event, matcher) for event, matchers in wanted_matchers(host).items() for matcher in matchers]
    for hook in reversed(existing):  # from the end, so that the places of the others hold
        if (hook.event, hook.matcher) in missing:
            missing.remove((hook.event, hook.matcher))
            _set_fields(config, hook, fields)
        else:
            _delete(config, hook)
    for event, matcher in missing:
        ensure_container(config, ("hooks",), dict)
        ensure_container(config, ("hooks", event), list)
        group = {"matcher": matcher} if matcher else {}
        config.append(("hooks", event), group | {"hooks": [fields]})


def repair_hooks(config: ConfigEditor, host: str, launcher: Launcher) -> None:
    """Give each dead hook this ctxledger, with its options and its place as they were, and upgrade an old one."""
    hooks = _own_hooks(config.value, host)
    if any(hook.is_for_bash_alone for hook in hooks):
        add_hooks(config, host, launcher)
        return
    for hook in hooks:
        if is_dead(hook.launcher):
            _set_fields(config, hook, _with_launcher(hook, launcher.command))


def remove_hooks(config: ConfigEditor, host: str) -> None:
    for hook in reversed(_own_hooks(config.value, host)):
        _delete(config, hook)


def has_dead_hook(settings: Json, host: str) -> bool:
    return any(is_dead(hook.launcher) for hook in _own_hooks(settings, host))


def has_hooks(settings: Json, host: str) -> bool:
    return bool(_own_hooks(settings, host))


def events_without_hook(settings: Json, host: str) -> list[str]:
    hooked = {hook.event for hook in _own_hooks(settings, host)}
    return [event for event in wanted_matchers(host) if event not in hooked]


def _uses_powershell(host: str) -> bool:
    """Claude Code gives a line to a POSIX shell on Windows too."""
    return os.name == "nt" and not HOOK_FORMS[host].takes_args


def _hook_fields(host: str, words: list[str]) -> Json:
    form = HOOK_FORMS[host]
    fields: Json = {"type": "command"}
    if form.takes_args:
        fields |= {"command": words[0], "args": words[1:]}
    else:
        fields["command"] = to_line(words, windows=_uses_powershell(host))
    return fields | {"timeout": _TIMEOUT_SECONDS * form.timeout_units_per_second}


def _with_launcher(hook: _OwnHook, command: list[str]) -> Json:
    words = [*command, *hook.words[len(hook.launcher) :]]
    if "args" in hook.fields:
        return {"command": words[0], "args": words[1:]}
    # What follows the subcommand may be shell syntax, such as a redirection, so it stays as it is written.
    _, subcommand, rest = hook.fields["command"].partition(f" hook {hook.host}")
    return {"command": to_line(words[: words.index("hook")], windows=_uses_powershell(hook.host)) + subcommand + rest}


def _set_fields(config: ConfigEditor, hook: _OwnHook, fields: Json) -> None:
    for name, value in fields.items():
        if hook.fields.get(name) != value:
            config.set((*hook.keys, name), value)


def _delete(config: ConfigEditor, hook: _OwnHook) -> None:
    """A group goes with its last hook."""
    group_keys: KeyPath = hook.keys[:3]
    group = config.value["hooks"][hook.event][hook.keys[2]]
    config.delete(group_keys if len(group["hooks"]) == 1 else hook.keys)


def _own_hooks(settings: Json, host: str) -> list[_OwnHook]:
    found = []
    for event, groups in object_at(settings, "hooks").items():
        for number, group in enumerate(list_at(groups)):
            for place, fields in enumerate(list_at(group, "hooks")):
                if _is_own(fields, host):
                    keys = ("hooks", event, number, "hooks", place)
                    found.append(_OwnHook(host, keys, group.get("matcher") or "", fields))
    return found


def _is_own(fields: Any, host: str) -> bool:
    if not isinstance(dig(fields, "command"), str) or not isinstance(fields.get("args", []), list):
        return False
    line = " ".join(map(str, [fields["command"], *fields.get("args", [])]))
    return bool(re.search(rf"ctxledger\S* hook {host}\b", line))
