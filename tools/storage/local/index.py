"""The spill index's tables, and every statement that is run on them."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from typing import Any

from ctxledger.tools.storage.blocks import WrittenBlocks, last_mark
from ctxledger.tools.storage.clock import CLOCK_TABLE, read_clock, tick
from ctxledger.tools.storage.records import CallRecord, Label, Origin, RecentSpill, StoreUsage, WholeSpill
from ctxledger.tools.storage.retention import UNKNOWN_TERMS, Lease, Terms
from ctxledger.tools.text.unicode import decode, encode, sendable

MIGRATIONS = [
    [
        # `blocks` is NULL once the file is gone; the row stays to tell the model which tool to run again.
        "CREATE TABLE spills(id TEXT PRIMARY KEY, digest TEXT, size INT, chars INT, used REAL, blocks BLOB)",
        "CREATE INDEX live ON spills(used) WHERE blocks IS NOT NULL",
        "CREATE INDEX gone ON spills(used) WHERE blocks IS NULL",
        """CREATE TABLE origins(id TEXT REFERENCES spills ON DELETE CASCADE, host TEXT, project TEXT, upstream TEXT,
           tool TEXT, at REAL, PRIMARY KEY(id, host, project, upstream)) WITHOUT ROWID""",
        "CREATE INDEX recent ON origins(host, project, at)",
        "CREATE TABLE total(size INT)",
        "INSERT INTO total VALUES(0)",
        "CREATE TRIGGER added AFTER INSERT ON spills BEGIN UPDATE total SET size = size + new.size; END",
        "CREATE TRIGGER resized AFTER UPDATE OF size ON spills"
        " BEGIN UPDATE total SET size = size + new.size - old.size; END",
    ],
    [
        # New tables and no new columns, so that a process of the release before, which is still running, can go on.
        """CREATE TABLE calls(id TEXT, host TEXT, project TEXT, upstream TEXT, fingerprint TEXT, subject TEXT,
           UNIQUE(id, host, project, upstream, fingerprint))""",
        "CREATE INDEX same_call ON calls(fingerprint)",
        "CREATE TABLE caveats(id TEXT PRIMARY KEY, caveat TEXT) WITHOUT ROWID",
        "CREATE TABLE leases(id TEXT PRIMARY KEY, used REAL, keep_for REAL, max_store REAL) WITHOUT ROWID",
        "CREATE INDEX oldest ON leases(used)",
        """CREATE TRIGGER expired AFTER UPDATE OF blocks ON spills WHEN new.blocks IS NULL BEGIN
           DELETE FROM calls WHERE id = new.id; DELETE FROM caveats WHERE id = new.id;
           DELETE FROM leases WHERE id = new.id; END""",
        CLOCK_TABLE,
        "CREATE TABLE swept(at REAL)",  # when the index was last compared with the folder
        "INSERT INTO swept VALUES(NULL)",
    ],
]
_LEASES = "SELECT id, size, leases.used, keep_for, max_store FROM leases JOIN spills USING(id)"


class SpillIndex:
    """The index during one transaction. A spill is *live* while it has a file."""

    def __init__(self, db: sqlite3.Connection, *, write: bool) -> None:
        self._db = db
        self.now = tick(db) if write else read_clock(db).now

    def block_index(self, id: str) -> bytes | None:
        """None unless the spill is live."""
        row = self._db.execute("SELECT blocks FROM spills WHERE id=?", (id,)).fetchone()
        return row[0] if row else None

    def digest(self, id: str) -> str | None:
        """None unless the spill is live or remembered."""
        row = self._db.execute("SELECT digest FROM spills WHERE id=?", (id,)).fetchone()
        return row[0] if row else None

    def live_ids(self) -> set[str]:
        return {id for (id,) in self._db.execute("SELECT id FROM spills WHERE blocks IS NOT NULL")}

    def all_ids(self) -> list[str]:
        """Of spills that are live or remembered, the least recently used first."""
        return [id for (id,) in self._db.execute("SELECT id FROM spills ORDER BY used")]

    def whole(self, id: str) -> WholeSpill | None:
        """All but the content."""
        row = self._db.execute("SELECT digest, size, used FROM spills WHERE id=?", (id,)).fetchone()
        if row is None:
            return None
        digest, size, expired_at = row
        used = expired_at if self.block_index(id) is None else self.lease(id).used
        return WholeSpill(id, digest, self.now - used, self.label(id), self.calls(id), size, chunks=None)

    def remember_expired(self, spill: WholeSpill) -> None:
        values = (spill.id, spill.digest, self.now - spill.idle)
        self._db.execute("INSERT INTO spills VALUES(?,?,0,0,?,NULL)", values)

    def usage(self) -> StoreUsage:
        query = "SELECT count(*), (SELECT size FROM total) FROM spills WHERE blocks IS NOT NULL"
        return StoreUsage._make(self._db.execute(query).fetchone())

    def add(self, id: str, written: WrittenBlocks) -> None:
        totals = last_mark(written.block_index)
        self._db.execute(
            """INSERT INTO spills VALUES(?,?,?,?,?,?)
               ON CONFLICT DO UPDATE SET size=excluded.size, chars=excluded.chars, used=excluded.used,
               blocks=excluded.blocks""",
            (id, written.digest, totals.bytes, totals.chars, time.time(), written.block_index),
        )

    def origins(self, id: str) -> list[tuple[Origin, float]]:
        query = "SELECT host, project, upstream, tool, at FROM origins WHERE id=? ORDER BY at DESC"
        return [(Origin(*origin), at) for *origin, at in map(_restored, self._db.execute(query, (id,)))]

    def add_origin(self, id: str, origin: Origin, at: float) -> None:
        self._db.execute("INSERT OR REPLACE INTO origins VALUES(?,?,?,?,?,?)", (id, *_storable(origin), at))

    def recent(self, host: str, project: str) -> Iterator[RecentSpill]:
        query = """SELECT id, tool, coalesce((
                       SELECT subject FROM calls
                       WHERE (id, host, project, upstream) = (o.id, o.host, o.project, o.upstream)
                       ORDER BY rowid DESC LIMIT 1
                   ), ''), chars, at
                   FROM origins AS o JOIN spills USING(id)
                   WHERE host=? AND project=? AND blocks IS NOT NULL ORDER BY at DESC"""
        return (RecentSpill(*_restored(row)) for row in self._db.execute(query, _storable([host, project])))

    def record_call(self, id: str, origin: Origin, call: CallRecord) -> str | None:
        same_call = _storable([*origin.maker, call.fingerprint])
        query = """SELECT id FROM calls WHERE host=? AND project=? AND upstream=? AND fingerprint=?
                   ORDER BY rowid DESC LIMIT 1"""
        last = self._db.execute(query, same_call).fetchone()
        if self.block_index(id) is not None:  # a purge may have come between
            values = (id, *same_call, *_storable([call.subject]))
            self._db.execute("INSERT OR REPLACE INTO calls VALUES(?,?,?,?,?,?)", values)
        return str(last[0]) if last else None

    def keep_latest_calls(self, id: str, most: int) -> None:
        older = "SELECT rowid FROM calls WHERE id=? ORDER BY rowid DESC LIMIT -1 OFFSET ?"
        self._db.execute(f"DELETE FROM calls WHERE rowid IN ({older})", (id, most))

    def calls(self, id: str) -> list[tuple[Origin, CallRecord]]:
        query = """SELECT host, project, upstream, tool, fingerprint, subject
                   FROM calls JOIN origins USING(id, host, project, upstream) WHERE id=? ORDER BY calls.rowid"""
        rows = map(_restored, self._db.execute(query, (id,)))
        return [(Origin(*origin), CallRecord(fingerprint, subject)) for *origin, fingerprint, subject in rows]

    def caveat(self, id: str) -> str:
        row = self._db.execute("SELECT caveat FROM caveats WHERE id=?", (id,)).fetchone()
        return str(_restored(row)[0]) if row else ""

    def set_caveat(self, id: str, caveat: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO caveats VALUES(?,?)", _storable([id, caveat]))

    def label(self, id: str) -> Label:
        return Label(self.lease(id).terms, self.origins(id), self.caveat(id))

    def restore(self, id: str, label: Label) -> None:
        self.renew(id, label.terms)
        for origin, at in label.origins:
            self.add_origin(id, origin, at)
        if label.caveat:
            self.set_caveat(id, label.caveat)

    def lease(self, id: str) -> Lease:
        """Of a live spill. One that was written in format 1 has none on record until the next sweep."""
        row = self._db.execute(f"{_LEASES} WHERE id=?", (id,)).fetchone()
        return _lease(*row) if row else Lease(id, 0, self.now, UNKNOWN_TERMS)

    def oldest_first(self) -> Iterator[Lease]:
        return (_lease(*row) for row in self._db.execute(f"{_LEASES} ORDER BY leases.used"))

    def renew(self, id: str, terms: Terms, idle: float = 0) -> None:
        self._db.execute("INSERT OR REPLACE INTO leases VALUES(?,?,?,?)", (id, self.now - idle, *terms))
        self._db.execute("UPDATE spills SET used=? WHERE id=?", (time.time() - idle, id))  # format 1 goes by this

    def excess_over(self, max_store: float) -> float:
        """How far the spills whose own cap is no larger than this one are over it."""
        if self._db.execute("SELECT size FROM total").fetchone()[0] <= max_store:
            return 0
        query = "SELECT total(size) FROM leases JOIN spills USING(id) WHERE max_store <= ?"
        return float(self._db.execute(query, (max_store,)).fetchone()[0]) - max_store

    def expire(self, id: str) -> None:
        self._db.execute("UPDATE spills SET blocks=NULL, size=0, used=? WHERE id=?", (self.now, id))

    def forget_expired(self, before: float) -> None:
        self._db.execute("DELETE FROM spills WHERE blocks IS NULL AND used < ?", (before,))

    def forget_origins(self, id: str | None) -> None:
        """Of one spill that is gone, or of all that are."""
        gone = "SELECT id FROM spills WHERE blocks IS NULL AND id = coalesce(?, id)"
        self._db.execute(f"DELETE FROM origins WHERE id IN ({gone})", (id,))

    def swept_at(self) -> float | None:
        at: float | None = self._db.execute("SELECT at FROM swept").fetchone()[0]
        return at

    def finish_sweep(self) -> None:
        """Note the time, and start a lease for each spill that has none."""
        self._db.execute("UPDATE swept SET at=?", (self.now,))
        statement = "INSERT OR IGNORE INTO leases SELECT id, ?, ?, ? FROM spills WHERE blocks IS NOT NULL"
        self._db.execute(statement, (self.now, *UNKNOWN_TERMS))


def scrub(db: sqlite3.Connection) -> bool:
    """Rid the file and its write-ahead log of deleted rows. False if a reader kept the log from being emptied."""
    db.execute("VACUUM")
    is_busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    return not is_busy


def _lease(id: str, size: int, used: float, keep_for: float, max_store: float) -> Lease:
    return Lease(id, size, used, Terms(keep_for, max_store))


def _storable(texts: Iterable[str]) -> list[str | bytes]:
    """SQLite takes no lone surrogates in text, so a text that has one is kept as bytes."""
    return [text if sendable(text) == text else encode(text) for text in texts]


def _restored(row: Iterable[Any]) -> list[Any]:
    return [decode(value) if isinstance(value, bytes) else value for value in row]
