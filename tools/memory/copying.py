"""All of a tenant's memory, from one storage to another. Vectors and the sections of files are made again there."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ctxledger.tools.memory.editor import Editor, editing
from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.history import every_row
from ctxledger.tools.memory.storage.interface import Stored
from ctxledger.tools.memory.store import MEMORY_FILE, MemoryStore
from ctxledger.tools.memory.writing import restore_entry
from ctxledger.tools.storage.homes import tenants_with

_BATCH = 200


class Intake(Struct):
    added: int = 0
    clashes: list[str] = []  # ids that stand for another memory here, as after an export was edited and imported


def memory_tenants(url: str, home: Path) -> list[str]:
    """Those that have a memory. `home` is the owner's, whose name is empty."""
    if url:
        from ctxledger.tools.memory.storage.postgres import postgres_tenants  # psycopg is an extra

        return postgres_tenants(url)
    return tenants_with(home, MEMORY_FILE)


def give_out(store: MemoryStore) -> Iterator[Stored]:
    """Every value of every memory, by row, as they stood at one moment."""
    with store.storage.reading() as db:
        yield from every_row(db)


def entry_ids(store: MemoryStore) -> set[str]:
    return {stored.entry.id for stored in give_out(store)}


def forgotten_ids(store: MemoryStore) -> set[str]:
    """What a copy must not bring back. One that an import has brought back since is left out."""
    with store.storage.reading() as db:
        return {id for id in db.forgotten_ids() if not db.with_id(id)}


def take_in(store: MemoryStore, records: Iterable[Stored]) -> Intake:
    """Add what `give_out` gave, all or nothing, but for clashes. `max_store` does not hold it back.

    An empty store becomes an exact copy. With any other, the entries are merged as those of an import are, except
    that each keeps its id, and that what was forgotten here is passed over.
    """
    with store.storage.writing() as db, editing(db) as editor:
        forgotten = db.forgotten_ids()
        wanted = (each for each in records if each.entry.id not in forgotten or db.with_id(each.entry.id))
        return _merge(editor, wanted) if editor.last_row else Intake(added=_fill(editor, wanted))


def _fill(editor: Editor, records: Iterator[Stored]) -> int:
    added = 0
    while batch := list(islice(records, _BATCH)):
        editor.append(batch)
        added += len(batch)
    return added


def _merge(editor: Editor, records: Iterable[Stored]) -> Intake:
    intake, shift = Intake(), 0
    for row, place, entry in records:
        here = editor.db.with_id(entry.id)
        if here and not _is_same_memory(here.entry, entry):
            intake.clashes.append(entry.id)  # under a new id, every copy would add it again, even after a forget
            continue
        if here:
            entry = replace(entry, key=here.entry.key or entry.key)
        # New rows must come after those that are here. Their places move with them, so that threads keep their order.
        needed_shift = max(shift, editor.last_row + 1 - row)
        keeps_place = needed_shift == 0 or not entry.key  # otherwise it takes the place that its key has here
        new_place = place + needed_shift if keeps_place else None
        if restore_entry(editor, entry, new_place, row + needed_shift, keeps_repeats=True):
            intake.added += 1
            if editor.last_row == row + needed_shift:  # and not if it only updated an entry
                shift = needed_shift
    return intake


def _is_same_memory(one: Entry, other: Entry) -> bool:
    """Their keys may differ, since a memory gains the key of one that it replaces."""
    return replace(one, key=other.key).content == other.content
