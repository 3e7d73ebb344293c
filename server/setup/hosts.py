"""Where each host keeps its servers."""

import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ctxledger.server.hooks.host_folders import claude_code_config, folder_in, gemini_user_folder


class HostApp(NamedTuple):
    config: Callable[[], Path]  # the user's own config file
    key: str = "mcpServers"  # under which that file lists servers
    own_fields: Mapping[str, Any] = {}  # for our own entry, beside its command and args
    toml: bool = False
    rejects_bom: bool = False  # whether a byte order mark makes the file unreadable to it
    older_config: Callable[[], Path] | None = None  # where it kept that file before, and install may have written


class HookForm(NamedTuple):
    """Where a host keeps its hooks, and how it wants one written."""

    user_file: Callable[[], Path]
    project_file: Callable[[Path], Path]  # given the project's file of servers
    takes_args: bool = False  # whether it can start a program without a shell
    timeout_units_per_second: int = 1


def claude_dir() -> Path:
    return folder_in("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def as_codex_spells(name: str) -> str:
    """Codex rewrites the characters that the API does not take in a tool's name."""
    return re.sub(r"\W", "_", name)


def _app_data() -> Path:
    if sys.platform == "win32":
        return folder_in("APPDATA", Path.home() / "AppData/Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return folder_in("XDG_CONFIG_HOME", Path.home() / ".config")


def _claude_desktop() -> Path:
    # The MSIX build reads its own copy of AppData, and ignores the usual file once it has one.
    packages = folder_in("LOCALAPPDATA", Path.home() / "AppData/Local") / "Packages"
    folders = [*sorted(packages.glob("Claude_*/LocalCache/Roaming/Claude")), _app_data() / "Claude"]
    files = [folder / "claude_desktop_config.json" for folder in folders]
    return next((file for file in files if file.exists()), files[0])


def _older_windsurf() -> Path:
    return Path.home() / ".codeium/windsurf/mcp_config.json"


def _windsurf() -> Path:
    # Windsurf became Devin Desktop, whose file is under .config on macOS too.
    folder = _app_data() if sys.platform == "win32" else folder_in("XDG_CONFIG_HOME", Path.home() / ".config")
    files = [folder / "devin/mcp_config.json", _older_windsurf()]
    found = [file for file in files if file.exists()] or [file for file in files if file.parent.is_dir()]
    return (found or files)[0]


HOSTS = {
    "claude-desktop": HostApp(_claude_desktop, rejects_bom=True),
    # Without alwaysLoad and required, these two leave our tools out of the first request.
    "claude-code": HostApp(claude_code_config, own_fields={"type": "stdio", "alwaysLoad": True}),
    "codex": HostApp(
        lambda: folder_in("CODEX_HOME", Path.home() / ".codex") / "config.toml",
        key="mcp_servers",
        own_fields={"required": True},
        toml=True,
    ),
    "cursor": HostApp(lambda: Path.home() / ".cursor/mcp.json"),
    "vscode": HostApp(lambda: _app_data() / "Code/User/mcp.json", key="servers", own_fields={"type": "stdio"}),
    "gemini": HostApp(lambda: gemini_user_folder() / "settings.json", rejects_bom=True),
    "windsurf": HostApp(_windsurf, older_config=_older_windsurf),
}

HOOK_FORMS = {
    # A project's hooks name a path on this machine, so they go into its unshared settings.
    "claude-code": HookForm(
        lambda: claude_dir() / "settings.json",
        lambda servers: servers.parent / ".claude/settings.local.json",
        takes_args=True,
    ),
    "codex": HookForm(
        lambda: HOSTS["codex"].config().with_name("hooks.json"), lambda servers: servers.with_name("hooks.json")
    ),
    "gemini": HookForm(HOSTS["gemini"].config, lambda servers: servers, timeout_units_per_second=1000),
}


def found_hosts() -> dict[str, Path]:
    """The config file of each host that seems to be installed, whether or not the file exists yet."""
    found = {}
    for name, host in HOSTS.items():
        path = host.config()
        # Claude Code's file lies in the home folder, which is there anyway.
        has_own_folder = name != "claude-code" and path.parent.is_dir()
        if path.exists() or has_own_folder:
            found[name] = path
    return found
