"""An entry's way into and out of storage: its row, its place in a thread, the terms that find it, and its size."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.units import Size
from ctxledger.tools.memory.entry import Entry, is_chinese, new_entry_id
from ctxledger.tools.memory.storage.interface import Commit, NewRow, Stored, Transaction
from ctxledger.tools.memory.team import author_name
from ctxledger.tools.search.analyser import split_speaker, terms

_QUESTION_REACH = 200  # an entry asks if a question mark is within this many characters of its end
_SCRIPT_REACH = 80  # an entry's script is judged by this many characters
_ROW_BYTES = 200  # what an entry counts as, beside its fields


class Editor:
    """Makes the changes of one transaction. Get it from `editing`."""

    def __init__(self, db: Transaction) -> None:
        self.db = db
        self.commit = db.head  # at the end, the one that was recorded
        self.last_row = db.head.last_row
        self.bytes = db.head.bytes
        self.retired: list[int] = []
        self.changed = False

    def insert(self, entry: Entry, place: int | None = None, row: int | None = None) -> Entry:
        """Store an entry, superseding its key's value if it is current. It gets a new id if its own is taken.

        By default it takes the next row, and its key's place or else the last.
        """
        while self.db.with_id(entry.id):
            entry = replace(entry, id=new_entry_id())
        row = row or self.last_row + 1
        for earlier in self.db.with_key(entry.scope, entry.key, limit=1) if entry.key else ():
            place = place or earlier.place
            if entry.current and earlier.entry.current:
                self._supersede(earlier, replaced_by="")
        self.append([Stored(row, place or row, entry)])
        return entry

    def append(self, entries: Sequence[Stored]) -> None:
        """Store entries as they are. Their rows must rise from the last, and their ids and keys must be free."""
        self.db.insert([_new_row(*stored) for stored in entries])
        self.last_row = entries[-1].row
        self.bytes += sum(size_of(stored.entry) for stored in entries)
        self.changed = True

    def mark_replaced(self, id: str, replaced_by: str) -> None:
        """Move an entry into the history of another."""
        self._supersede(self.stored(id), replaced_by)

    def rewrite(self, entry: Entry) -> Entry:
        """Store an entry over the one with its id. It gets a new row, so that running processes see the change."""
        old = self.stored(entry.id)
        self.delete(old)
        return self.insert(entry, old.place)

    def take_place(self, id: str, other_id: str) -> None:
        """Put an entry where another stands in its thread. Only for an entry that this transaction added."""
        self.db.update(self.stored(id)._replace(place=self.stored(other_id).place))

    def delete(self, stored: Stored) -> None:
        self._retire(stored)
        self.db.delete(stored.row)
        self.bytes -= size_of(stored.entry)

    def forget(self, ids: Sequence[str]) -> None:
        """Delete entries for good. Their ids are kept, so that no copy brings them back, and so they still count."""
        for id in ids:
            self.delete(self.stored(id))
            self.bytes += len(id.encode())
        self.db.mark_forgotten(ids)

    def add_vectors(self, model: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        self.db.add_vectors(model, vectors)
        self.changed = True

    def stored(self, id: str) -> Stored:
        """An entry that this transaction has seen."""
        found = self.db.with_id(id)
        assert found
        return found

    def _supersede(self, stored: Stored, replaced_by: str) -> None:
        self.db.update(stored._replace(entry=replace(stored.entry, current=False, replaced_by=replaced_by)))
        self._retire(stored)

    def _retire(self, stored: Stored) -> None:
        """Take a row out of search, here and in every running process."""
        if stored.entry.current:
            self.db.retire(stored.row)
            self.retired.append(stored.row)
        self.changed = True


@contextmanager
def editing(db: Transaction, max_store: Size | None = None) -> Iterator[Editor]:
    """Records the commit at its end. It refuses a change that grows the store past `max_store`."""
    editor = Editor(db)
    yield editor
    size = editor.bytes + db.index_growth
    if max_store is not None and size > max(max_store, db.head.bytes):
        raise LedgerError(
            f"Memory would pass its limit of {max_store.human()}, history included. Nothing was saved. "
            "Forget some entries, or raise the policy's memory.max_store."
        )
    if editor.changed:
        editor.commit = Commit(db.head.number + 1, secrets.randbits(63), editor.last_row, size)
        db.add_commit(editor.commit, editor.retired)


def size_of(entry: Entry) -> int:
    """What an entry counts towards `memory.max_store`, beside its share of the search index."""
    texts = (entry.id, entry.scope, entry.key, entry.thread, entry.at, json.dumps(entry.tags), entry.text, entry.author)
    return _ROW_BYTES + sum(len(text.encode()) for text in texts)


def tag_term(tag: str) -> str:
    """The term under which a whole tag is indexed, whatever characters it holds."""
    return f"#{xxh3_64_intdigest(tag.casefold().encode('utf-8', 'replace')):x}"


def speaker_term(term: str) -> str:
    """The term under which a word of a speaker's name is indexed."""
    return f"@{term}"


def content_digest(entry: Entry) -> int:
    return xxh3_64_intdigest(json.dumps(entry.content).encode()) >> 1  # SQLite's integers are signed


def _new_row(row: int, place: int, entry: Entry) -> NewRow:
    text_terms = terms(entry.text)
    ending = entry.text[-_QUESTION_REACH:]
    return NewRow(
        row=row,
        place=place,
        entry=entry,
        length=len(text_terms),
        asks="?" in ending or "？" in ending,
        chinese=is_chinese(entry.text[:_SCRIPT_REACH]),
        digest=content_digest(entry),
        terms=_index_terms(entry, text_terms) if entry.current else [],
    )


def _index_terms(entry: Entry, text_terms: list[str]) -> list[str]:
    """Every term that finds the entry."""
    found = text_terms + terms(" ".join((entry.key, *entry.tags, author_name(entry))))
    found += [tag_term(tag) for tag in entry.tags]
    # Common words are indexed too, once each: "Will" may be a name.
    found += sorted(set(terms(entry.text, keep_common=True)) - set(found))
    if not entry.from_file:
        speaker, _ = split_speaker(entry.text)
        found += [speaker_term(term) for term in terms(speaker)]
    return found
