"""The ledger in PostgreSQL, to which any number of replicas add at once."""

from collections.abc import Sequence
from typing import Any

from ctxledger.tools.storage.ledger import LedgerRecord, Total
from ctxledger.tools.storage.postgres.database import Tables, database_at

TABLES = Tables(
    "ledger",
    [
        [
            # A tool's name is bytes, since text cannot hold a NUL. `expires` is in seconds, by the database's clock.
            """CREATE TABLE ctxledger.totals(tenant text NOT NULL, id text NOT NULL DEFAULT gen_random_uuid(),
               copied boolean NOT NULL, day text NOT NULL, kind text NOT NULL, tool bytea NOT NULL,
               events bigint NOT NULL, whole bigint NOT NULL, sent bigint NOT NULL, largest bigint NOT NULL,
               expires float8 NOT NULL, PRIMARY KEY(tenant, id))""",
            "CREATE UNIQUE INDEX own_totals ON ctxledger.totals(tenant, day, kind, tool) WHERE NOT copied",
        ]
    ],
)
_COLUMNS = "day, kind, tool, events, whole, sent, largest"
_NOW = "date_part('epoch', now())"
_ADD = f"""INSERT INTO ctxledger.totals AS old(tenant, copied, {_COLUMNS}, expires)
           VALUES(%s, false, %s, %s, %s, %s, %s, %s, %s, {_NOW} + %s)
           ON CONFLICT(tenant, day, kind, tool) WHERE NOT copied DO UPDATE SET events = old.events + excluded.events,
           whole = old.whole + excluded.whole, sent = old.sent + excluded.sent,
           largest = greatest(old.largest, excluded.largest), expires = greatest(old.expires, excluded.expires)"""
_TAKE_IN = f"""INSERT INTO ctxledger.totals AS old(tenant, copied, id, {_COLUMNS}, expires)
               VALUES(%s, true, %s, %s, %s, %s, %s, %s, %s, %s, {_NOW} + %s)
               ON CONFLICT(tenant, id) DO UPDATE SET events = excluded.events, whole = excluded.whole,
               sent = excluded.sent, largest = excluded.largest, expires = greatest(old.expires, excluded.expires)
               WHERE excluded.events > old.events"""
# It passes over rows that another replica holds, so it never waits and cannot be part of a deadlock.
_PRUNE = f"""DELETE FROM ctxledger.totals WHERE tenant = %(tenant)s AND id IN (
                 SELECT id FROM ctxledger.totals WHERE tenant = %(tenant)s AND day IN (
                     SELECT day FROM ctxledger.totals WHERE tenant = %(tenant)s
                     GROUP BY day HAVING max(expires) < {_NOW})
                 FOR UPDATE SKIP LOCKED)"""
# A day's totals go together, when the last of them expires.
_RECORDS = f"""SELECT id, time_left, {_COLUMNS} FROM (
                   SELECT *, max(expires) OVER (PARTITION BY day) - {_NOW} AS time_left
                   FROM ctxledger.totals WHERE tenant = %s) AS ours
               WHERE time_left > 0"""


class SharedLedger:
    def __init__(self, url: str, tenant: str) -> None:
        self._database = database_at(url)
        self._tenant = tenant

    def add(self, totals: Sequence[Total], keep_for: float) -> None:
        # Sorted, so that all replicas lock their rows in one order.
        rows = [(self._tenant, *_to_row(total), float(keep_for)) for total in sorted(totals)]
        with self._database.transaction(TABLES) as db:
            db.cursor().executemany(_ADD, rows)
            db.execute(_PRUNE, {"tenant": self._tenant})

    def totals(self, since: str) -> list[Total]:
        select = f"SELECT {_COLUMNS} FROM ctxledger.totals WHERE tenant = %s AND day >= %s"
        with self._database.connection(TABLES) as db:
            return [_from_row(row) for row in db.execute(select, [self._tenant, since])]

    def records(self) -> list[LedgerRecord]:
        with self._database.connection(TABLES) as db:
            rows = db.execute(_RECORDS, [self._tenant])
            return [LedgerRecord(record_id, _from_row(total), keep_for) for record_id, keep_for, *total in rows]

    def take_in(self, record: LedgerRecord) -> bool:
        with self._database.connection(TABLES) as db:
            return db.execute(_TAKE_IN, [self._tenant, record.id, *_to_row(record.total), record.keep_for]).rowcount > 0


def tenants(url: str) -> list[str]:
    with database_at(url).connection(TABLES) as db:
        return [tenant for (tenant,) in db.execute("SELECT DISTINCT tenant FROM ctxledger.totals ORDER BY 1")]


def delete_expired_totals(url: str) -> None:
    """Of every tenant."""
    for tenant in tenants(url):
        with database_at(url).connection(TABLES) as db:
            db.execute(_PRUNE, {"tenant": tenant})


def _to_row(total: Total) -> tuple[object, ...]:
    day, kind, tool, *figures = total
    return day, kind, tool.encode(), *figures


def _from_row(row: Sequence[Any]) -> Total:
    day, kind, tool, *figures = row
    return Total(day, kind, tool.decode(), *figures)
