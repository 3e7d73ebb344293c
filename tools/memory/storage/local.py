"""Memory in a SQLite file, which any number of processes on one machine can write."""

import json
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import asdict

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.storage.interface import (
    KEPT_COMMITS,
    Commit,
    Holders,
    Identity,
    NewRow,
    Stored,
    Traits,
    Transaction,
)
from ctxledger.tools.memory.storage.local_schema import MEMORY_MIGRATIONS
from ctxledger.tools.memory.storage.scrubber import Scrubber
from ctxledger.tools.storage.database import Database

if TYPE_CHECKING:
    from ctxledger.tools.search.ranker import Posting

_HELD_BY_A_READER = "Another program is reading memory.db, so the text leaves the disk after that ends."
_MOST_OPEN = 256  # databases. One that is closed keeps its arrays for ranking, so opening it again costs little
_FILES_FOR_EACH = 8  # of the process's limit: three for the database, and the rest for other work
_ENTRY_COLUMNS = Entry.__struct_fields__
_COLUMNS = (*_ENTRY_COLUMNS, "row", "place", "length", "asks", "chinese", "digest", "time")
_INSERT = f"INSERT INTO entries({', '.join(_COLUMNS)}) VALUES({', '.join(f':{name}' for name in _COLUMNS)})"
_LISTED = "(SELECT value FROM json_each(?))"
# A process of the release before may still be running, and it adds rows without a commit.
_HEAD = """SELECT number, stamp, max(last_row, (SELECT coalesce(max(row), 0) FROM entries)), bytes
           FROM commits ORDER BY number DESC LIMIT 1"""


class LocalTransaction:
    index_growth = 0  # FTS5 packs its index, and does not say what one row takes

    def __init__(self, db: sqlite3.Connection, scrubber: Scrubber) -> None:
        self._db = db
        self._scrubber = scrubber
        self.head = Commit(*db.execute(_HEAD).fetchone())

    def with_id(self, id: str) -> Stored | None:
        return self._first("id=?", id)

    def with_key(self, scope: str, key: str, limit: int | None = None) -> list[Stored]:
        return self._select("scope=? AND key=? ORDER BY current DESC, row DESC LIMIT ?", scope, key, limit or -1)

    def with_digest(self, scope: str, digest: int) -> Stored | None:
        return self._first("scope=? AND key='' AND current=1 AND digest=? ORDER BY row", scope, digest)

    def are_taken(self, identities: Sequence[Identity]) -> list[bool]:
        return [
            bool(self.with_id(id) or (self.with_key(scope, key, 1) if key else self.with_digest(scope, digest)))
            for id, scope, key, digest in identities
        ]

    def last_in_thread(self, scope: str, thread: str) -> Stored | None:
        # `thread <> ''` lets SQLite use the partial index.
        return self._first("scope=? AND thread=? AND thread <> '' AND current ORDER BY row DESC", scope, thread)

    def replaced_by(self, id: str) -> list[Stored]:
        return self._select("replaced_by=? AND replaced_by <> '' ORDER BY row", id)

    def rules(self, scopes: Sequence[str]) -> list[Stored]:
        return [rule for scope in set(scopes) for rule in self._select("scope=? AND always AND current", scope)]

    def at(self, rows: Sequence[int]) -> list[Stored]:
        return self._select(f"row IN {_LISTED}", json.dumps(rows))

    def after(self, row: int, limit: int) -> list[Stored]:
        return self._select("row > ? ORDER BY row LIMIT ?", row, limit)

    def postings(self, terms: Sequence[str]) -> "list[Posting]":
        # Hooks read the standing rules, and must not wait for numpy.
        import numpy as np

        from ctxledger.tools.search.ranker import Posting

        found = []
        for term in terms:
            # One string for numpy to parse is much faster than a Python tuple for each occurrence.
            (listed,) = self._db.execute("SELECT group_concat(doc) FROM postings WHERE term=?", (term,)).fetchone()
            found.append(Posting.of(np.fromstring(listed, np.intp, sep=",") if listed else np.zeros(0, np.intp)))
        return found

    def counts_after(self, term: str, row: int) -> list[tuple[int, int]]:
        # The table `postings` cannot start at a row. `highlight` adds one character for each occurrence.
        query = """SELECT rowid, length(highlight(words, 0, '*', '')) - length(terms) FROM words
                   WHERE words MATCH ? AND rowid > ?"""
        return self._db.execute(query, (f'"{term}"', row)).fetchall()

    def latest_holders(self, terms: Sequence[str], limit: int, scopes: Sequence[str]) -> list[Holders]:
        query = f"""SELECT row, thread = '' AND scope IN ({",".join("?" for _ in scopes)}) FROM entries
                    WHERE row IN (SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?)"""
        return [Holders.of(self._db.execute(query, (*scopes, f'"{term}"', limit)).fetchall()) for term in terms]

    def traits_from(self, row: int) -> list[Traits]:
        query = f"SELECT {', '.join(Traits._fields)} FROM entries WHERE row >= ? AND current"
        return list(map(Traits._make, self._db.execute(query, (row,))))

    def commits_from(self, number: int) -> list[tuple[int, list[int]]]:
        found = self._db.execute("SELECT stamp, retired FROM commits WHERE number >= ? ORDER BY number", (number,))
        return [(stamp, json.loads(retired)) for stamp, retired in found]

    def without_vector(self, model: str, after_row: int, limit: int) -> list[Stored]:
        lacking = "NOT EXISTS(SELECT 1 FROM vectors WHERE vectors.row = entries.row AND model=?)"
        return self._select(f"row > ? AND current AND {lacking} ORDER BY row LIMIT ?", after_row, model, limit)

    def vectors_after(self, model: str, serial: int) -> Iterable[tuple[int, int, bytes]]:
        query = "SELECT serial, row, vector FROM vectors WHERE serial > ? AND model=? ORDER BY serial"
        return self._db.execute(query, (serial, model))

    def insert(self, rows: Sequence[NewRow]) -> None:
        for new in rows:
            derived = {"tags": json.dumps(new.entry.tags), "time": new.entry.time}
            self._db.execute(_INSERT, new._asdict() | asdict(new.entry) | derived)
            if new.terms:
                self._db.execute("INSERT INTO words(rowid, terms) VALUES(?,?)", (new.row, " ".join(new.terms)))

    def update(self, stored: Stored) -> None:
        values = (stored.place, stored.entry.current, stored.entry.replaced_by, stored.row)
        self._db.execute("UPDATE entries SET place=?, current=?, replaced_by=? WHERE row=?", values)

    def retire(self, row: int) -> None:
        self._db.execute("DELETE FROM words WHERE rowid=?", (row,))
        self._db.execute("DELETE FROM vectors WHERE row=?", (row,))

    def delete(self, row: int) -> None:
        self._db.execute("DELETE FROM entries WHERE row=?", (row,))

    def add_vectors(self, model: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        insert = "INSERT OR IGNORE INTO vectors(model, row, vector) VALUES(?,?,?)"
        self._db.executemany(insert, [(model, row, vector) for row, vector in vectors])

    def add_commit(self, commit: Commit, retired: Sequence[int]) -> None:
        self._db.execute("INSERT INTO commits VALUES(?,?,?,?,?)", (*commit, json.dumps(retired)))
        self._db.execute("DELETE FROM commits WHERE number <= ?", (commit.number - KEPT_COMMITS,))

    def forgotten_ids(self) -> set[str]:
        return {id for (id,) in self._db.execute("SELECT id FROM forgotten")}

    def mark_forgotten(self, ids: Sequence[str]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO forgotten VALUES(?)", [(id,) for id in ids])
        self._db.execute("INSERT INTO words(words) VALUES('optimize')")  # deleted words stay until the index is merged
        self._scrubber.mark()

    # The rest is for project files, which are always indexed on this machine.

    def file_stamps(self, scope: str) -> dict[str, str]:
        return dict(self._db.execute("SELECT path, stamp FROM files WHERE scope=?", (scope,)))

    def set_file_stamp(self, scope: str, path: str, stamp: str | None) -> None:
        if stamp:
            self._db.execute("INSERT OR REPLACE INTO files VALUES(?,?,?)", (scope, path, stamp))
        else:
            self._db.execute("DELETE FROM files WHERE scope=? AND path=?", (scope, path))

    def sections_of(self, scope: str, path: str) -> list[Stored]:
        # ";" sorts right after ":", so this range is every key that starts with `path:`, and it can use the index.
        return self._select("scope=? AND key > ? AND key < ?", scope, f"{path}:", f"{path};")

    def _first(self, where: str, *values: Any) -> Stored | None:
        return next(iter(self._select(f"{where} LIMIT 1", *values)), None)

    def _select(self, where: str, *values: Any) -> list[Stored]:
        found = []
        query = f"SELECT row, place, {', '.join(_ENTRY_COLUMNS)} FROM entries WHERE {where}"
        for row, place, *columns in self._db.execute(query, values):
            fields = dict(zip(_ENTRY_COLUMNS, columns, strict=True))
            fields["tags"] = tuple(json.loads(fields["tags"]))
            fields["current"] = bool(fields["current"])
            fields["always"] = bool(fields["always"])
            found.append(Stored(row, place, Entry(**fields)))
        return found


class LocalStorage(NamedTuple):
    path: Path

    def is_missing(self) -> bool:
        return not self.path.exists()

    @contextmanager
    def reading(self, beside: Transaction | None = None) -> Iterator[LocalTransaction]:
        database, scrubber = _opened(self.path)
        with database.transaction(write=False) as db:
            yield LocalTransaction(db, scrubber)

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[LocalTransaction]:
        database, scrubber = _opened(self.path)
        with database.durable_transaction() if durable else database.transaction() as db:
            yield LocalTransaction(db, scrubber)

    def scrub(self) -> str:
        _, scrubber = _opened(self.path)
        return "" if scrubber.scrub() else _HELD_BY_A_READER

    def resume_scrubbing(self) -> None:
        _, scrubber = _opened(self.path)
        scrubber.resume()

    def check(self) -> int:
        database, _ = _opened(self.path)
        with database.connection() as db:
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise LedgerError(verdict)
            return int(db.execute("SELECT count(*) FROM entries WHERE current").fetchone()[0])


def _most_open() -> int:
    if sys.platform == "win32":
        return _MOST_OPEN
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _MOST_OPEN if limit == resource.RLIM_INFINITY else min(limit // _FILES_FOR_EACH, _MOST_OPEN)


@lru_cache(_most_open())
def _opened(path: Path) -> tuple[Database, Scrubber]:
    # Without fullfsync, a sync on macOS reaches only the drive's cache. Other systems ignore it.
    database = Database(path, MEMORY_MIGRATIONS, "secure_delete=ON", "fullfsync=ON")
    return database, Scrubber(database)
