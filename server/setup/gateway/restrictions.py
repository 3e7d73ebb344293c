"""The host's rules about a server that lie outside its entry.

They name the server, and behind `serve` the host would see only ctxledger. So a server that one of them may be about
stays where it is. In doubt, a rule counts.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ctxledger.server.hooks.gemini_files import POLICY_SETTINGS, gemini_files, policies_at
from ctxledger.server.hooks.host_folders import claude_code_system_folder, gemini_user_folder
from ctxledger.server.setup.config import read_config, read_if_exists
from ctxledger.server.setup.entries import OWN_NAME
from ctxledger.server.setup.hosts import HOSTS, as_codex_spells, claude_dir
from ctxledger.tools.text.jsonvalues import Json, dig, list_at, object_at

_ANY_SERVER = re.compile(r"""mcp_+\(?\.?[*+]|mcpName\s*=\s*["']\*""")
_HOOKS_THAT_CAN_REFUSE = ("PreToolUse", "PermissionRequest", "BeforeTool")


class Restriction(NamedTuple):
    file: Path
    is_about: Callable[[str], bool]  # given a server's name


def restrictions_of(host: str, path: Path, config: Json) -> list[Restriction]:
    """`config` is what the host's file of servers, at `path`, says."""
    finders = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}
    return list(finders[host](path, config)) if host in finders else []


def restricting_file(name: str, restrictions: list[Restriction]) -> Path | None:
    return next((each.file for each in restrictions if each.is_about(name)), None)


def _claude_code(path: Path, config: Json) -> Iterator[Restriction]:
    user_file = HOSTS["claude-code"].config()
    projects = object_at(config if path == user_file else _settings(user_file), "projects")
    for project in projects.values():
        yield _naming(user_file, [*list_at(project, "disabledMcpServers"), *list_at(project, "disabledMcpjsonServers")])
        # A project's server takes the place of the user's one of the same name.
        yield _naming(user_file, object_at(project, "mcpServers"))
    folders = [*map(Path, projects), Path.cwd(), path.parent]
    for file in {folder / ".mcp.json" for folder in folders} - {path}:
        yield _naming(file, object_at(_settings(file), "mcpServers"))
    managed = claude_code_system_folder()
    files = [managed / "managed-settings.json", *managed.glob("managed-settings.d/*.json")]
    for folder in {claude_dir(), *(folder / ".claude" for folder in folders)}:
        files += folder.glob("settings*.json")
        for agent in folder.glob("agents/**/*.md"):
            yield _tool_rules(agent, re.findall(r"mcp__[\w*-]+", _text(agent)))
    for file in files:
        settings = _settings(file)
        rules = [*list_at(settings, "permissions", "deny"), *list_at(settings, "permissions", "ask")]
        yield _tool_rules(file, rules)
        yield _naming(file, list_at(settings, "disabledMcpjsonServers"))
        yield _hooks(file, settings)
        if settings.get("deniedMcpServers") or "allowedMcpServers" in settings:  # they can go by the command too
            yield _about_all(file)


def _codex(path: Path, config: Json) -> Iterator[Restriction]:
    yield _hooks(path, config)
    yield _mentioning(path, str(config.get("profiles", "")))
    projects = [*map(Path, object_at(config, "projects")), Path.cwd()]
    folders = {HOSTS["codex"].config().parent, Path("/etc/codex"), *(project / ".codex" for project in projects)}
    for folder in folders:
        yield _hooks(folder / "hooks.json", _settings(folder / "hooks.json"))
        for file in {*folder.glob("*.toml"), *folder.glob("agents/*.toml")}:
            if file.resolve() != path.resolve() and "mcp_" in (text := _text(file)):
                is_allow_list = file.name == "requirements.toml"
                yield _about_all(file) if is_allow_list else _mentioning(file, text)


def _gemini(path: Path, config: Json) -> Iterator[Restriction]:
    home = gemini_user_folder()
    switches = home / "mcp-server-enablement.json"
    yield _naming(switches, [name for name, state in _settings(switches).items() if dig(state, "enabled") is False])
    recorded = [*_settings(home / "trustedFolders.json"), *object_at(_settings(home / "projects.json"), "projects")]
    folders = [path.parent, *(Path(project, ".gemini") for project in [*recorded, os.getcwd()])]
    files = gemini_files(folders, [os.environ])
    for file in (*files.policies, *files.agents):
        yield _mentioning(file, _text(file))
    others = {file: _settings(file) for file in files.settings if file.resolve() != path.resolve()}
    for file, settings in others.items():
        yield _naming(file, object_at(settings, "mcpServers"))
    for file, settings in ({path: config} | others).items():
        yield from _gemini_settings(file, settings)
        yield from _named_policies(file, settings, projects=[folder.parent for folder in folders])


def _gemini_settings(file: Path, settings: Json) -> Iterator[Restriction]:
    yield _naming(file, list_at(settings, "mcp", "excluded"))
    yield _hooks(file, settings)
    if allowed := list_at(settings, "mcp", "allowed"):
        yield Restriction(file, partial(_is_not_allowed, allowed))
    yield _mentioning(file, " ".join(map(str, list_at(settings, "tools", "confirmationRequired"))))
    excluded = [str(rule) for rule in list_at(settings, "tools", "exclude") + list_at(settings, "excludeTools")]
    yield _mentioning(file, " ".join(excluded))
    # A tool may be excluded by its bare name, which does not say whose it is.
    if any(not rule.startswith("mcp_") and not _is_built_into_gemini(rule) for rule in excluded):
        yield _about_all(file)


def _named_policies(file: Path, settings: Json, projects: list[Path]) -> Iterator[Restriction]:
    """A relative path starts at whichever project the host runs in."""
    for name in [str(name) for key in POLICY_SETTINGS for name in list_at(settings, key)]:
        expanded = os.path.expanduser(os.path.expandvars(name))
        if "$" in expanded:  # the host may have a variable that is not set here
            yield _about_all(file)
        for policy in {policy for project in projects for policy in policies_at(project / expanded)}:
            yield _mentioning(policy, _text(policy))


def _is_built_into_gemini(rule: str) -> bool:
    return rule.partition("(")[0] in ("run_shell_command", "ShellTool", "web_fetch", "google_web_search", "save_memory")


def _is_not_allowed(allowed: list[Any], name: str) -> bool:
    """If our own entry is not allowed, nothing behind it is."""
    return name not in allowed or OWN_NAME not in allowed


def _about_all(file: Path) -> Restriction:
    return Restriction(file, lambda name: True)


def _naming(file: Path, names: Iterable[Any]) -> Restriction:
    lowered = {str(name).strip().lower() for name in names}
    return Restriction(file, lambda name: name.strip().lower() in lowered)


def _mentioning(file: Path, text: str) -> Restriction:
    def is_about(name: str) -> bool:
        spellings = "|".join(map(re.escape, {name, _in_tool_names(name), as_codex_spells(name)}))
        return bool(_ANY_SERVER.search(text) or re.search(rf"(?<![a-z0-9])({spellings})(?![a-z0-9])", text, re.I))

    return Restriction(file, is_about)


def _tool_rules(file: Path, rules: list[Any]) -> Restriction:
    """Rules such as `mcp__git`, `mcp__git__push` and `mcp__*__push`."""

    def is_about(name: str) -> bool:
        prefix = f"mcp__{_in_tool_names(name)}__"
        for rule in map(str, rules):
            start, wildcard, _ = rule.partition("*")
            if f"{start}__".startswith(prefix) or (wildcard and prefix.startswith(start)):
                return True
        return False

    return Restriction(file, is_about)


def _hooks(file: Path, settings: Json) -> Restriction:
    groups = [group for event in _HOOKS_THAT_CAN_REFUSE for group in list_at(settings, "hooks", event)]
    return _mentioning(file, " ".join(str(dig(group, "matcher") or "") for group in groups))


def _in_tool_names(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _settings(file: Path) -> Json:
    """Raises if it cannot be parsed, since it may hold a rule."""
    return read_config(file, toml=False)[1].value if file.is_file() else {}


def _text(file: Path) -> str:
    return (read_if_exists(file) or b"").decode(errors="replace")
