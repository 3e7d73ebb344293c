"""Project files as read-only entries, one for each section, brought up to date before each search."""

import codecs
import json
import os
from hashlib import blake2b
from pathlib import Path

from msgspec import Struct

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.citations import cite
from ctxledger.tools.memory.editor import editing
from ctxledger.tools.memory.entry import FILE_SCOPE, ID_BYTES, Entry
from ctxledger.tools.memory.scan import LINKED_OUT, UNREADABLE, Scan
from ctxledger.tools.memory.sections import DocumentSection, split_plainly, split_sections
from ctxledger.tools.memory.store import MemoryStore
from ctxledger.tools.text.unicode import sendable

_MAX_PARSED_BYTES = 2_000_000  # finding headings can take hundreds of times a file's size in memory


class IndexedFolders(Struct):
    scopes: list[str] = []
    unsearched: list[str] = []  # each path with its reason, as in "docs/dump.txt (over 10 MB)"


def index_folders(store: MemoryStore, caller: Caller) -> IndexedFolders:
    """Index the files that changed in this caller's folders."""
    folders = IndexedFolders()
    roots, linked_out = _roots(caller)
    folders.unsearched += [f"{name} ({LINKED_OUT})" for name in linked_out]
    for root in roots:
        scope, scan = FILE_SCOPE + sendable(str(root)), Scan(root)
        _index_folder(store, scope, scan)
        folders.scopes.append(scope)
        for path, reason in sorted(scan.left_out.items()):
            folders.unsearched.append(sendable(f"{cite(path, root, caller)} ({reason})"))
    return folders


def _index_folder(store: MemoryStore, scope: str, scan: Scan) -> None:
    """A file that turns out to be unreadable joins those that the scan left out."""
    with store.sections.reading() as db:
        indexed = db.file_stamps(scope)
    changed = [path for path in scan.stamps.keys() | indexed.keys() if scan.stamps.get(path) != indexed.get(path)]
    for path in sorted(changed):
        stamp = scan.stamps.get(path)
        try:
            # Parsed first, so that other writers do not wait for that.
            entries = _file_entries(scope, path) if stamp else []
        except OSError:
            scan.left_out[path] = UNREADABLE
            entries, stamp = [], None  # with no stamp, the next search tries again
        with store.sections.writing(durable=False) as db, editing(db) as editor:
            for section in db.sections_of(scope, path):
                editor.delete(section)
            for entry in entries:
                editor.insert(entry)
            db.set_file_stamp(scope, path, stamp)


def _roots(caller: Caller) -> tuple[list[Path], list[str]]:
    """The real paths of the files and folders that the policy names, and the names that lead out of the project."""
    project = caller.project.folder
    roots, linked_out = [], []
    for name in caller.policy.memory.folders:
        path = Path(name).expanduser()
        if path.is_absolute():
            roots.append(Path(os.path.realpath(path)))
        elif project:
            # A repository could make its docs a link to somewhere private.
            real = Path(os.path.realpath(project / path))
            through_link = real != Path(os.path.normpath(project / path))
            if real.is_relative_to(project) or not through_link:
                roots.append(real)
            else:
                linked_out.append(name)
    return list(dict.fromkeys(roots)), linked_out


def _file_entries(scope: str, path: str) -> list[Entry]:
    data = Path(path).read_bytes()
    modified = os.stat(path).st_mtime
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as Windows PowerShell writes files
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    sections = split_sections(text, path) if len(data) <= _MAX_PARSED_BYTES else split_plainly(text)
    return [_section_entry(scope, path, section, modified) for section in sections]


def _section_entry(scope: str, path: str, section: DocumentSection, modified: float) -> Entry:
    """Its id comes from its place and text, so every replica that has the file gives the same one."""
    key = f"{path}:{section.line}"
    digest = blake2b(json.dumps([scope, key, section.text]).encode(), digest_size=ID_BYTES).hexdigest()
    return Entry(id=f"m{digest}", scope=scope, key=key, text=section.text, tags=section.titles, written=modified)
