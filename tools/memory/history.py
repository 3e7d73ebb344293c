"""Finding an entry by its id or key, with its history, and erasing it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ctxledger.tools.memory.editor import Editor
from ctxledger.tools.memory.entry import Entry, UnknownMemoryError
from ctxledger.tools.memory.results import Versions
from ctxledger.tools.memory.storage.interface import Stored, Transaction
from ctxledger.tools.memory.team import is_by
from ctxledger.tools.text.unicode import sendable

_PAGE = 200  # entries that are read at a time


def entry_of(stored: Stored | None) -> Entry | None:
    return stored.entry if stored else None


def current_value(db: Transaction, scope: str, key: str) -> Entry | None:
    values = db.with_key(scope, key, limit=1) if key else []
    return values[0].entry if values and values[0].entry.current else None


def every_row(db: Transaction) -> Iterator[Stored]:
    last_row = 0
    while page := db.after(last_row, _PAGE):
        yield from page
        last_row = page[-1].row


def versions_of(db: Transaction, id_or_key: str, scopes: Sequence[str]) -> Versions:
    entry = _named(db, sendable(id_or_key), scopes)  # no storage takes a lone surrogate
    if not entry:
        raise UnknownMemoryError(
            f"No memory has the id or key {id_or_key[:80]!r} here. memory_search shows ids and keys."
        )
    return Versions(entry=entry, others=history_of(db, entry))


def history_of(db: Transaction, entry: Entry) -> list[Entry]:
    """Every other entry that keys and replacements link to this one, the newest first."""
    found, waiting = {entry.id: entry}, [entry]
    keys_seen = set()
    while waiting:
        each = waiting.pop()
        linked = db.replaced_by(each.id)
        if each.replaced_by and (successor := db.with_id(each.replaced_by)):
            linked.append(successor)
        if each.key and (each.scope, each.key) not in keys_seen:
            keys_seen.add((each.scope, each.key))
            linked += db.with_key(each.scope, each.key)
        for _, _, other in linked:
            if other.id not in found:
                found[other.id] = other
                waiting.append(other)
    del found[entry.id]
    return sorted(found.values(), key=lambda other: other.written, reverse=True)


def erase(editor: Editor, versions: Versions) -> Versions:
    entry = versions.entry
    earlier_values = [other for other in versions.others if not other.current] if entry.current else []
    history = [other for other in earlier_values if is_by(other, entry.author)]
    if not entry.current:  # what it replaced stays in the history of what came after it
        successor = entry.replaced_by or next((other.id for other in versions.others if other.current), "")
        for earlier in editor.db.replaced_by(entry.id):
            editor.db.update(earlier._replace(entry=replace(earlier.entry, replaced_by=successor)))
    editor.forget([each.id for each in (entry, *history)])
    return Versions(entry=entry, others=history)


def _named(db: Transaction, id_or_key: str, scopes: Sequence[str]) -> Entry | None:
    if id_or_key and (stored := db.with_id(id_or_key)):
        return stored.entry
    for scope in scopes:
        if entry := current_value(db, scope, id_or_key):
            return entry
    return None
