"""The ledger in a file on this machine."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.tools.storage.clock import CLOCK_TABLE, read_clock, tick
from ctxledger.tools.storage.database import CorruptError, Database
from ctxledger.tools.storage.homes import tenant_home, tenants_with
from ctxledger.tools.storage.ledger import LedgerRecord, Total
from ctxledger.tools.storage.retention import UNKNOWN_TERMS

LEDGER_FILE = "ledger.db"
_COLUMNS = "day, kind, tool, count, whole, sent, largest"
_MIGRATIONS = [
    [
        """CREATE TABLE totals(day TEXT, kind TEXT, tool TEXT, count INT, whole INT, sent INT, largest INT,
           PRIMARY KEY(day, kind, tool)) WITHOUT ROWID"""
    ],
    [
        # A day's name comes from the system's clock, which may be wrong, so the ledger's own clock says when it goes.
        CLOCK_TABLE,
        "CREATE TABLE days(day TEXT PRIMARY KEY, expires REAL) WITHOUT ROWID",
        "ALTER TABLE totals RENAME TO old_totals",
        """CREATE TABLE totals(day TEXT, kind TEXT, tool TEXT, count INT, whole INT, sent INT, largest INT,
           id TEXT UNIQUE DEFAULT (hex(randomblob(16))), copied INT DEFAULT 0)""",
        f"INSERT INTO totals({_COLUMNS}) SELECT * FROM old_totals",
        "DROP TABLE old_totals",
        "CREATE INDEX totals_by_day ON totals(day)",
        "CREATE UNIQUE INDEX own_totals ON totals(day, kind, tool) WHERE NOT copied",
    ],
]
_ADD = f"""INSERT INTO totals({_COLUMNS}) VALUES(?,?,?,?,?,?,?) ON CONFLICT DO UPDATE SET
           count = count + excluded.count, whole = whole + excluded.whole, sent = sent + excluded.sent,
           largest = max(largest, excluded.largest)"""
_TAKE_IN = f"""INSERT INTO totals({_COLUMNS}, id, copied) VALUES(?,?,?,?,?,?,?,?,1) ON CONFLICT DO UPDATE SET
               count = excluded.count, whole = excluded.whole, sent = excluded.sent, largest = excluded.largest
               WHERE excluded.count > count"""
_KEEP_DAY = "INSERT INTO days VALUES(?,?) ON CONFLICT DO UPDATE SET expires = max(expires, excluded.expires)"


class LocalLedger:
    def __init__(self, home: Path) -> None:
        self._database = Database(home / LEDGER_FILE, _MIGRATIONS, "cache_size=-200")

    def add(self, totals: Sequence[Total], keep_for: float) -> None:
        try:
            with self._database.transaction() as db:
                now = tick(db)
                db.executemany(_ADD, totals)
                db.executemany(_KEEP_DAY, {(total.day, now + keep_for) for total in totals})
                _start_time_of_old_days(db, now, keep_for)
                _delete_expired(db, now)
        except CorruptError:
            warn(f"{self._database.path} is corrupt; the report starts again from the next event.")
            self._database.set_aside()

    def totals(self, since: str) -> list[Total]:
        try:
            with self._database.transaction(write=False) as db:
                return list(map(Total._make, db.execute(f"SELECT {_COLUMNS} FROM totals WHERE day >= ?", (since,))))
        except CorruptError:
            warn(f"{self._database.path} is corrupt, so its totals are left out.")
            return []

    def records(self) -> list[LedgerRecord]:
        with self._database.transaction(write=False) as db:
            rows = db.execute(
                f"""SELECT id, coalesce(expires - ?, ?) AS time_left, {_COLUMNS}
                    FROM totals LEFT JOIN days USING(day) WHERE time_left > 0""",
                (read_clock(db).now, UNKNOWN_TERMS.keep_for),
            )
            return [LedgerRecord(record_id, Total(*total), keep_for) for record_id, keep_for, *total in rows]

    def take_in(self, record: LedgerRecord) -> bool:
        with self._database.transaction() as db:
            is_new = db.execute(_TAKE_IN, (*record.total, record.id)).rowcount > 0
            if is_new:
                db.execute(_KEEP_DAY, (record.total.day, tick(db) + record.keep_for))
        return is_new

    def delete_expired(self) -> None:
        with self._database.transaction() as db:
            _delete_expired(db, tick(db))

    def close(self) -> None:
        self._database.close()


def delete_expired_totals(owners_home: Path) -> None:
    """Of every tenant. A ledger that cannot be written is left for the next time."""
    for tenant in tenants_with(owners_home, LEDGER_FILE):
        with suppress(LedgerError), closing(LocalLedger(tenant_home(owners_home, tenant))) as ledger:
            ledger.delete_expired()


def _start_time_of_old_days(db: sqlite3.Connection, now: float, keep_for: float) -> None:
    """Format 1 did not record when a day expires."""
    unknown_expires = now + max(keep_for, UNKNOWN_TERMS.keep_for)
    db.execute("INSERT OR IGNORE INTO days SELECT DISTINCT day, ? FROM totals", (unknown_expires,))


def _delete_expired(db: sqlite3.Connection, now: float) -> None:
    db.execute("DELETE FROM totals WHERE day IN (SELECT day FROM days WHERE expires < ?)", (now,))
    db.execute("DELETE FROM days WHERE expires < ?", (now,))
