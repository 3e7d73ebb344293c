"""Which project a folder belongs to."""

import os
import sys
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ctxledger.tools.text.unicode import sendable

GLOBAL = "global"
_SYSTEM_TREES = ("/bin", "/sbin", "/usr/bin", "/usr/lib", "/usr/share", "/usr/local/bin", "/System", "/Applications")
_SYSTEM_FOLDERS = ("/usr", "/usr/local", "/etc", "/opt", "/var", "/tmp", "/home", "/Users", "/Library")
_WINDOWS_TREES = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMFILES(X86)")


class Project(NamedTuple):
    name: str = GLOBAL  # the main checkout's path, which a repository's worktrees share
    folder: Path | None = None  # this checkout


def current_project() -> Project:
    try:
        return project_of(Path.cwd())
    except OSError:  # the working directory was deleted
        return Project()


@lru_cache(64)
def project_of(folder: Path) -> Project:
    """The repository, else the folder; `global` for the places where desktop hosts start servers."""
    folder = folder.resolve()
    if _is_nowhere(folder):
        return Project()
    # A home folder kept in git is not the project of all that lies under it.
    checkouts = (each for each in (folder, *folder.parents) if os.path.exists(each / ".git") and not _is_nowhere(each))
    folder = next(checkouts, folder)
    return Project(sendable(str(_main_checkout(folder))), folder)


def _main_checkout(checkout: Path) -> Path:
    try:
        git_dir = checkout / os.fsdecode((checkout / ".git").read_bytes()).removeprefix("gitdir:").strip()
        common = (git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()).resolve()
    except OSError:  # not a linked worktree
        return checkout
    return common.parent if common.name == ".git" else common


def _is_nowhere(folder: Path) -> bool:
    trees = [Path(tree) for tree in _SYSTEM_TREES]
    if sys.platform == "win32":
        trees = [Path(os.environ[name]) for name in _WINDOWS_TREES if name in os.environ]
        trees += [Path.home() / "AppData/Local" / app for app in ("Programs", "AnthropicClaude", "Packages")]
    return (
        folder in (folder.parent, Path.home().resolve())
        or any(folder == Path(name).resolve() for name in _SYSTEM_FOLDERS)
        or any(folder.is_relative_to(tree) for tree in trees)
    )
