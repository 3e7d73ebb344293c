"""Project files as read-only entries, one for each section, brought up to date before each search."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.store import FILE_SCOPE, Memory, add, remove
from ctxledger.tools.text.unicode import sendable

MAX_FILE = 2_000_000
MAX_FILES = 20_000
_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")
_SKIPPED = ("node_modules", "site-packages", "__pycache__")
_SECTION_CHARS = 2000
_HEADING = re.compile(r"(#{1,6})\s+(.*?)[\s#]*$")


def sync(memory: Memory, caller: Caller) -> list[str]:
    """Index what changed, and give the scopes of this caller's folders."""
    scopes = []
    for root in dict.fromkeys(_roots(caller)):
        scopes.append(scope := FILE_SCOPE + sendable(str(root)))
        on_disk = dict(_files(root))
        with memory.database.transaction(write=False) as db:
            known = dict(db.execute("SELECT path, stamp FROM files WHERE scope=?", (scope,)))
        for path in sorted({path for path, _ in on_disk.items() ^ known.items()}):
            with memory.database.transaction() as db:
                _replace(db, scope, path, on_disk.get(path))
    return scopes


def citation(entry: Entry, caller: Caller) -> str:
    """`path:line`, from the project's folder where the file is inside it."""
    root = Path(entry.scope.removeprefix(FILE_SCOPE))
    inside = caller.project.folder and root.is_relative_to(caller.project.folder)
    base = caller.project.folder if inside else None if caller.local else root.parent
    return (
        Path(entry.key).relative_to(base).as_posix() if base and entry.key.startswith(str(base) + os.sep) else entry.key
    )


def sections(text: str) -> Iterator[tuple[int, list[str], str]]:
    """Each section's first line, the headings that it stands under, and its text. Long ones are split."""
    trail: list[tuple[int, str]] = []
    lines, fence = re.split(r"\r\n|\r|\n", text), ""
    start = size = 0
    for number, line in enumerate([*lines, "# end"]):
        fence = "" if number == len(lines) else fence
        heading = None if fence else _HEADING.match(line[:300])
        level, title = (len(heading[1]), heading[2]) if heading else (0, "")
        if not fence and line.strip() and re.fullmatch(r"={3,}\s*", "".join(lines[number + 1 : number + 2])):
            level, title = 1, line.strip()
        if mark := re.match(r"\s*(```|~~~)", line):
            fence = "" if fence == mark[1] else fence or mark[1]
        if level or size > _SECTION_CHARS * (3 if line.strip() else 1):
            body = [n for n in range(start, number) if lines[n].strip()]
            if body and not (len(body) == 1 and trail and level > trail[-1][0] and lines[body[0]].startswith("#")):
                yield body[0] + 1, [name for _, name in trail], "\n".join(lines[body[0] : body[-1] + 1])
            start, size = number, 0
        if level:
            trail = [*(each for each in trail if each[0] < level), (level, title)]
        size += len(line) + 1


def _roots(caller: Caller) -> Iterator[Path]:
    for name in caller.policy.memory.folders:
        path = Path(name).expanduser()
        if path.is_absolute():
            yield Path(os.path.realpath(path))
        elif caller.project.folder:
            # A repository could make its docs a link to somewhere private.
            real = Path(os.path.realpath(caller.project.folder / path))
            if real.is_relative_to(caller.project.folder) or real == Path(
                os.path.normpath(caller.project.folder / path)
            ):
                yield real


def _files(root: Path) -> Iterator[tuple[str, str]]:
    waiting, seen = [str(root)], 0
    while waiting and (seen := seen + 1) <= MAX_FILES:
        path = waiting.pop()
        with suppress(OSError):
            if os.path.isdir(path):
                with os.scandir(path) as children:
                    waiting += sorted(child.path for child in children if _is_wanted(child, root))
            elif os.path.isfile(path) and (status := os.stat(path)).st_size <= MAX_FILE and sendable(path) == path:
                yield path, f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"


def _is_wanted(child: os.DirEntry[str], root: Path) -> bool:
    if child.name.startswith(".") or child.name in _SKIPPED:
        return False
    if child.is_dir():  # realpath also sees through Windows junctions
        return os.path.realpath(child.path) == child.path
    linked_out = child.is_symlink() and not Path(os.path.realpath(child.path)).is_relative_to(root)
    return child.name.lower().endswith(_SUFFIXES) and not linked_out


def _replace(db: sqlite3.Connection, scope: str, path: str, stamp: str | None) -> None:
    remove(db, "scope=? AND key > ? AND key < ?", scope, f"{path}:", f"{path};")
    db.execute("DELETE FROM files WHERE scope=? AND path=?", (scope, path))
    if stamp:
        with suppress(OSError):
            text, written = Path(path).read_text("utf-8-sig", "replace"), os.stat(path).st_mtime
            for line, headings, body in sections(text):
                add(db, Entry(scope=scope, key=f"{path}:{line}", text=body, tags=tuple(headings), written=written))
        db.execute("INSERT INTO files VALUES(?,?,?)", (scope, path, stamp))
