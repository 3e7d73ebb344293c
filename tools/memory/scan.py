"""Find the project files to search, and those that cannot be searched."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ctxledger.tools.text.unicode import sendable

MAX_FILE_BYTES = 10_000_000  # indexing takes a few seconds at this size, and other writers wait for it
MAX_PATHS = 20_000  # looked at under one folder, before every search
UNREADABLE = "unreadable"
LINKED_OUT = "links outside"
_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")
_SKIPPED = ("node_modules", "site-packages", "__pycache__")


class Scan:
    """What is under one root, which is the real path of a file or a folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.stamps: dict[str, str] = {}  # each file's path, and a stamp that changes when the file does
        self.left_out: dict[str, str] = {}  # each path that is not searched, and why
        waiting = [str(root)]
        for _ in range(MAX_PATHS):
            if not waiting:
                break
            path = waiting.pop()
            try:
                waiting += self._visit(path)
            except (FileNotFoundError, NotADirectoryError):
                pass  # a policy names files that not every project has
            except OSError:
                self.left_out[path] = UNREADABLE
        if waiting:
            self.left_out[str(root)] = f"all past its first {MAX_PATHS:,} files and folders"

    def _visit(self, path: str) -> list[str]:
        """Note a file, or give what is in a folder."""
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return sorted(self._children(path))
        if not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
            self.left_out[path] = UNREADABLE
        elif sendable(path) != path:
            self.left_out[path] = "name is not UTF-8"
        elif status.st_size > MAX_FILE_BYTES:
            self.left_out[path] = f"over {MAX_FILE_BYTES // 1_000_000} MB"
        else:
            self.stamps[path] = f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"
        return []

    def _children(self, folder: str) -> Iterator[str]:
        with os.scandir(folder) as children:
            for child in children:
                if child.name.startswith(".") or child.name in _SKIPPED:
                    continue
                is_folder = os.path.isdir(child)  # unlike `child.is_dir`, it does not raise for a loop of links
                if not is_folder and not child.name.lower().endswith(_SUFFIXES):
                    continue
                # realpath also sees through Windows junctions, which are folders and not symlinks.
                real = os.path.realpath(child.path) if is_folder or child.is_symlink() else child.path
                if real == child.path:
                    yield child.path
                elif not Path(real).is_relative_to(self.root):
                    self.left_out[child.path] = LINKED_OUT
                elif not is_folder:  # a linked folder is reached by its real path
                    yield child.path
