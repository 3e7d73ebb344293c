"""Which project a folder belongs to."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ctxledger.tools.text.unicode import sendable

GLOBAL = "global"
# Nothing under a tree is a project. A system folder is not one itself, but may hold some.
_SYSTEM_TREES = ("/bin", "/sbin", "/usr/bin", "/usr/lib", "/usr/share", "/usr/local/bin", "/System", "/Applications")
_SYSTEM_FOLDERS = ("/usr", "/usr/local", "/etc", "/opt", "/var", "/tmp", "/home", "/Users", "/Library")
_WINDOWS_TREES = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMFILES(X86)")  # environment variables
_WINDOWS_APPS = ("Programs", "AnthropicClaude", "Packages")


class Project(NamedTuple):
    name: str = GLOBAL  # the main checkout's path, which a repository's worktrees share
    folder: Path | None = None  # this checkout


def current_project() -> Project:
    try:
        return project_of(Path.cwd())
    except OSError:  # the working directory was deleted
        return Project()


def project_of(folder: Path) -> Project:
    """The repository, else the folder; `global` for the places where desktop hosts start servers.

    It is looked up afresh each time, because a folder can become a repository.
    """
    folder = folder.resolve()
    if _is_nowhere(folder):
        return Project()
    checkout = _checkout_around(folder) or folder
    return Project(sendable(str(_main_checkout(checkout))), checkout)


def _checkout_around(folder: Path) -> Path | None:
    for candidate in (folder, *folder.parents):
        # A home folder kept in git is not the project of all that lies under it.
        if os.path.exists(candidate / ".git") and not _is_nowhere(candidate):
            return candidate
    return None


def _main_checkout(checkout: Path) -> Path:
    """In a linked worktree, .git is a file that names a folder, whose `commondir` names the repository's own."""
    try:
        git_dir = checkout / _read_path(checkout / ".git").removeprefix("gitdir:").strip()
        common_dir = (git_dir / _read_path(git_dir / "commondir")).resolve()
    except OSError:  # not a linked worktree
        return checkout
    is_bare = common_dir.name != ".git"
    return common_dir if is_bare else common_dir.parent


def _read_path(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip()


def _is_nowhere(folder: Path) -> bool:
    """Whether it is a root, the home folder, or a folder of the system or of installed programs."""
    is_root = folder == folder.parent
    if is_root or folder == Path.home().resolve() or folder in _system_folders():
        return True
    return any(folder.is_relative_to(tree) for tree in _program_trees())


@cache
def _system_folders() -> frozenset[Path]:
    """Resolved, because on macOS /tmp, /var and /etc are links."""
    return frozenset(Path(name).resolve() for name in _SYSTEM_FOLDERS)


def _program_trees() -> list[Path]:
    if sys.platform == "win32":
        trees = [Path(os.environ[name]) for name in _WINDOWS_TREES if name in os.environ]
        return trees + [Path.home() / "AppData/Local" / name for name in _WINDOWS_APPS]
    return [Path(tree) for tree in _SYSTEM_TREES]
