"""Project files as read-only entries, one for each section, brought up to date before each search."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.entry import FILE_SCOPE, Entry
from ctxledger.tools.memory.rows import delete_entries, insert_entry
from ctxledger.tools.memory.sections import split_sections
from ctxledger.tools.memory.store import MemoryStore
from ctxledger.tools.text.unicode import sendable

_MAX_FILE_BYTES = 2_000_000  # a larger one is data, not documentation
_MAX_PATHS = 20_000  # looked at under one folder, before every search
_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")
_SKIPPED = ("node_modules", "site-packages", "__pycache__")


def index_folders(store: MemoryStore, caller: Caller) -> list[str]:
    """Index the files that changed, and give the scopes of this caller's folders."""
    scopes = []
    for root in dict.fromkeys(_roots(caller)):
        scope = FILE_SCOPE + sendable(str(root))
        _index_folder(store, scope, root)
        scopes.append(scope)
    return scopes


def _index_folder(store: MemoryStore, scope: str, root: Path) -> None:
    on_disk = _stamps(root)
    with store.database.transaction(write=False) as db:
        indexed = dict(db.execute("SELECT path, stamp FROM files WHERE scope=?", (scope,)))
    changed = [path for path in on_disk.keys() | indexed.keys() if on_disk.get(path) != indexed.get(path)]
    for path in sorted(changed):
        # Parsed first, so that other writers do not wait for that.
        entries = _file_entries(scope, path) if path in on_disk else []
        with store.database.transaction() as db:
            _drop_file(db, scope, path)
            for entry in entries:
                insert_entry(db, entry)
            if path in on_disk:
                db.execute("INSERT INTO files VALUES(?,?,?)", (scope, path, on_disk[path]))


def _roots(caller: Caller) -> Iterator[Path]:
    """The real paths of the files and folders that the policy names."""
    project = caller.project.folder
    for name in caller.policy.memory.folders:
        path = Path(name).expanduser()
        if path.is_absolute():
            yield Path(os.path.realpath(path))
        elif project:
            # A repository could make its docs a link to somewhere private.
            real = Path(os.path.realpath(project / path))
            through_link = real != Path(os.path.normpath(project / path))
            if real.is_relative_to(project) or not through_link:
                yield real


def _stamps(root: Path) -> dict[str, str]:
    """Each file's path, and a stamp that changes when the file does."""
    stamps = {}
    waiting = [str(root)]
    for _ in range(_MAX_PATHS):
        if not waiting:
            break
        path = waiting.pop()
        with suppress(OSError):
            if os.path.isdir(path):
                with os.scandir(path) as children:
                    waiting += sorted(child.path for child in children if _is_wanted(child, root))
            elif os.path.isfile(path) and sendable(path) == path:
                status = os.stat(path)
                if status.st_size <= _MAX_FILE_BYTES:
                    stamps[path] = f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"
    return stamps


def _is_wanted(child: os.DirEntry[str], root: Path) -> bool:
    if child.name.startswith(".") or child.name in _SKIPPED:
        return False
    if child.is_dir():  # realpath also sees through Windows junctions
        return os.path.realpath(child.path) == child.path
    linked_out = child.is_symlink() and not Path(os.path.realpath(child.path)).is_relative_to(root)
    return child.name.lower().endswith(_SUFFIXES) and not linked_out


def _file_entries(scope: str, path: str) -> list[Entry]:
    try:
        text = Path(path).read_text("utf-8-sig", "replace")
        modified = os.stat(path).st_mtime
    except OSError:
        return []
    return [
        Entry(scope=scope, key=f"{path}:{section.line}", text=section.text, tags=section.titles, written=modified)
        for section in split_sections(text, path)
    ]


def _drop_file(db: sqlite3.Connection, scope: str, path: str) -> None:
    # ";" sorts right after ":", so this range is every key that starts with `path:`, and it can use the index.
    delete_entries(db, "scope=? AND key > ? AND key < ?", scope, f"{path}:", f"{path};")
    db.execute("DELETE FROM files WHERE scope=? AND path=?", (scope, path))
