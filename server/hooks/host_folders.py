"""Where the hosts' settings are, as far as both hooks and `install` need to know. A system folder is an admin's."""

import os
import sys
from pathlib import Path


def folder_in(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def claude_code_config() -> Path:
    return folder_in("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"


def gemini_user_folder() -> Path:
    return folder_in("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def claude_code_system_folder() -> Path:
    return _on_this_system(linux="claude-code", macos="ClaudeCode", windows="C:/Program Files/ClaudeCode")


def gemini_system_folder() -> Path:
    return _on_this_system(linux="gemini-cli", macos="GeminiCli", windows="C:/ProgramData/gemini-cli")


def _on_this_system(*, linux: str, macos: str, windows: str) -> Path:
    folders = {"win32": Path(windows), "darwin": Path("/Library/Application Support", macos)}
    return folders.get(sys.platform, Path("/etc", linux))
