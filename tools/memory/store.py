"""The memory database. Every change is one transaction, so any number of processes can write."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.search.analyser import split_speaker, terms
from ctxledger.tools.storage.database import Database

FILE_SCOPE = "file:"  # a section of a project file; the rest of the scope is its folder
BY = "@"  # marks the terms of a speaker's name
_COLUMNS = "id, scope, key, text, tags, thread, at, written, current"
_MIGRATIONS = [
    [
        # `place` orders a thread; a new value for a key keeps the old one's place.
        """CREATE TABLE entries(row INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, scope TEXT, key TEXT, tags TEXT,
           thread TEXT, at TEXT, written REAL, current INT, time REAL, place INT, length INT, asks INT, digest INT,
           text TEXT)""",
        "CREATE INDEX by_key ON entries(scope, key, current, digest)",
        "CREATE INDEX by_thread ON entries(scope, thread) WHERE thread <> '' AND current",
        """CREATE VIRTUAL TABLE words USING fts5(terms, tokenize="ascii tokenchars '+#@'", columnsize=0)""",
        "CREATE VIRTUAL TABLE postings USING fts5vocab(words, instance)",
        "CREATE TABLE retired(row INT)",  # tells running processes which rows to drop
        """CREATE TABLE vectors(serial INTEGER PRIMARY KEY AUTOINCREMENT, row INT, model TEXT, vector BLOB,
           UNIQUE(row, model))""",
        "CREATE TABLE files(scope TEXT, path TEXT, stamp TEXT, PRIMARY KEY(scope, path))",
    ]
]


def tag_term(tag: str) -> str:
    return f"#{xxh3_64_intdigest(tag.casefold().encode('utf-8', 'replace')):x}"


class Memory:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, _MIGRATIONS, "secure_delete=ON")

    def write(self, entry: Entry) -> tuple[Entry, Entry | None]:
        """The entry that now stands, and the one that stood before: the same one, if the write changed nothing."""
        entry.check()
        with self.database.transaction() as db:
            before = _standing(db, entry)
            if before and before.content == entry.content:
                return before, before
            return add(db, entry), before if entry.key else None

    def restore(self, entries: Iterable[Entry]) -> int:
        """Add entries with their own ids and times, and say how many were new. The later value of a key stands."""
        added = 0
        with self.database.transaction() as db:
            for entry in entries:
                if any(known.content == entry.content for known in select(db, "id=?", entry.id)):
                    continue
                before = _standing(db, entry) if entry.current and (entry.key or not entry.thread) else None
                if not before or before.content != entry.content:
                    add(db, replace(entry, current=False) if before and before.written > entry.written else entry)
                    added += 1
        return added

    def versions(self, name: str, scopes: Sequence[str]) -> tuple[Entry, list[Entry]]:
        """The entry with this id, or with this key in the first scope that has it, and its key's other values."""
        with self.database.transaction(write=False) as db:
            return _versions(db, name, scopes)

    def forget(self, name: str, scopes: Sequence[str]) -> list[Entry]:
        with self.database.connection() as db:
            with self.database.transaction():
                entry, others = _versions(db, name, scopes)
                if entry.scope.startswith(FILE_SCOPE):
                    raise LedgerError(f"{entry.key} is part of a project file, which is read-only here. Edit the file.")
                doomed = [entry, *others] if entry.current else [entry]
                for each in doomed:
                    remove(db, "id=?", each.id)
                # Deleted words stay in the index until it is merged, and old pages in the file and its log.
                db.execute("INSERT INTO words(words) VALUES('optimize')")
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise LedgerError("Forgotten, but a reader kept the old text in the database's log until it finishes.")
        return doomed

    def entries(self, scopes: Sequence[str] | None = None) -> Iterator[Entry]:
        """Every value of every memory, in thread order."""
        where = f"scope NOT LIKE '{FILE_SCOPE}%'" if scopes is None else f"scope IN ({marks(scopes)})"
        with self.database.transaction(write=False) as db:
            yield from select(db, f"{where} ORDER BY place, row", *(scopes or ()))


@cache
def memory_at(home: Path) -> Memory:
    return Memory(home / "memory.db")


def marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def select(db: sqlite3.Connection, where: str, *values: Any) -> Iterator[Entry]:
    for id, scope, key, text, tags, thread, at, written, current in db.execute(
        f"SELECT {_COLUMNS} FROM entries WHERE {where}", values
    ):
        tags = tuple(json.loads(tags))
        yield Entry(
            id=id,
            scope=scope,
            key=key,
            text=text,
            tags=tags,
            thread=thread,
            at=at,
            written=written,
            current=bool(current),
        )


def add(db: sqlite3.Connection, entry: Entry) -> Entry:
    while db.execute("SELECT 1 FROM entries WHERE id=?", (entry.id,)).fetchone():
        entry = replace(entry, id=Entry(text="").id)
    earlier = "SELECT row, place FROM entries WHERE scope=? AND key=? AND key <> '' ORDER BY current DESC LIMIT 1"
    old, place = (entry.key and db.execute(earlier, (entry.scope, entry.key)).fetchone()) or (None, None)
    if old and entry.current:
        db.execute("UPDATE entries SET current=0 WHERE row=?", (old,))
        _retire(db, old)
    words = terms(entry.text)
    row = db.execute(
        f"INSERT INTO entries({_COLUMNS}, time, place, length, asks, digest) VALUES({marks(range(14))})",
        (
            *(entry.id, entry.scope, entry.key, entry.text, json.dumps(entry.tags), entry.thread, entry.at),
            *(entry.written, entry.current, entry.time, place, len(words)),
            *(any(mark in entry.text[-200:] for mark in "?？"), _digest(entry)),
        ),
    ).lastrowid
    db.execute("UPDATE entries SET place=row WHERE row=? AND place IS NULL", (row,))
    if entry.current:
        words += [*terms(" ".join((entry.key, *entry.tags))), *map(tag_term, entry.tags)]
        words += sorted(set(terms(entry.text, keep_common=True)) - set(words))  # "Will" may be a name
        words += [BY + term for term in terms(split_speaker(entry.text)[0]) if entry.thread]
        db.execute("INSERT INTO words(rowid, terms) VALUES(?,?)", (row, " ".join(words)))
    return entry


def remove(db: sqlite3.Connection, where: str, *values: Any) -> None:
    for (row,) in db.execute(f"SELECT row FROM entries WHERE {where}", values).fetchall():
        db.execute("DELETE FROM entries WHERE row=?", (row,))
        _retire(db, row)


def _retire(db: sqlite3.Connection, row: int) -> None:
    db.execute("DELETE FROM words WHERE rowid=?", (row,))
    db.execute("DELETE FROM vectors WHERE row=?", (row,))
    db.execute("INSERT INTO retired VALUES(?)", (row,))


def _digest(entry: Entry) -> int:
    return xxh3_64_intdigest(json.dumps(entry.content).encode()) >> 1


def _standing(db: sqlite3.Connection, entry: Entry) -> Entry | None:
    """The entry that a write could repeat. In a thread only the last counts: people do say the same thing twice."""
    if entry.key:
        found = select(db, "scope=? AND key=? AND current=1", entry.scope, entry.key)
    elif entry.thread:
        last = "scope=? AND thread=? AND thread <> '' AND current ORDER BY row DESC LIMIT 1"
        found = select(db, last, entry.scope, entry.thread)
    else:
        found = select(db, "scope=? AND key='' AND current=1 AND digest=?", entry.scope, _digest(entry))
    return next(iter(list(found)), None)


def _versions(db: sqlite3.Connection, name: str, scopes: Sequence[str]) -> tuple[Entry, list[Entry]]:
    found = list(select(db, "id=?", name))
    for scope in scopes if name else ():
        found = found or list(select(db, "scope=? AND key=? AND current=1", scope, name))
    if not found:
        raise LedgerError(f"No memory has the id or key {name[:80]!r} here. memory_search shows ids and keys.")
    entry = found[0]
    others = "scope=? AND key=? AND key <> '' AND id <> ? ORDER BY written DESC"
    return entry, list(select(db, others, entry.scope, entry.key, entry.id)) if entry.key else []
