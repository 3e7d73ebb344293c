"""The shared spills' tables, and every statement that is run on them."""

import hashlib
import json
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from ctxledger.tools.storage.blocks import WrittenBlocks, last_mark
from ctxledger.tools.storage.postgres.database import Connection, Tables
from ctxledger.tools.storage.records import CallRecord, Origin, RecentSpill, StoreUsage
from ctxledger.tools.storage.retention import Lease, Terms
from ctxledger.tools.text.unicode import decode, encode

# Callers' text is bytea, since `text` takes neither NUL nor lone surrogates. It is indexed by hashes, since an index
# takes no long values: `place` is of the host and project, and `maker` of those and the upstream.
_FIRST = [
    # `content` names this one upload, and its local copies. It is NULL once the blocks are gone; the row stays to tell
    # the model which tool to run again, and `used` then says when they went.
    """CREATE TABLE ctxledger.spills(tenant text, id text, digest text NOT NULL, content uuid UNIQUE, block_index bytea,
       size bigint NOT NULL DEFAULT 0, chars bigint NOT NULL DEFAULT 0, caveat bytea NOT NULL DEFAULT '',
       used float8 NOT NULL, keep_for float8 NOT NULL DEFAULT 0, max_store float8 NOT NULL DEFAULT 0,
       PRIMARY KEY(tenant, id))""",
    "CREATE INDEX spills_oldest ON ctxledger.spills(tenant, (content IS NULL), used)",
    """CREATE TABLE ctxledger.spill_blocks(tenant text, content uuid, number int, data bytea NOT NULL,
       PRIMARY KEY(tenant, content, number))""",
    "ALTER TABLE ctxledger.spill_blocks ALTER data SET STORAGE EXTERNAL",  # the default compression is slow
    """CREATE TABLE ctxledger.spill_origins(tenant text, id text, maker bytea, place bytea, host bytea, project bytea,
       upstream bytea, tool bytea, at float8 NOT NULL, PRIMARY KEY(tenant, id, maker),
       FOREIGN KEY(tenant, id) REFERENCES ctxledger.spills ON DELETE CASCADE)""",
    "CREATE INDEX spill_origins_recent ON ctxledger.spill_origins(tenant, place, at)",
    """CREATE TABLE ctxledger.spill_calls(tenant text, id text, maker bytea, fingerprint text, subject bytea,
       number bigserial, PRIMARY KEY(tenant, id, maker, fingerprint))""",
    "CREATE INDEX spill_calls_same ON ctxledger.spill_calls(tenant, fingerprint, number)",
    "CREATE TABLE ctxledger.spill_totals(tenant text PRIMARY KEY, spills bigint NOT NULL, size bigint NOT NULL)",
]
TABLES = Tables("spills", [_FIRST])

_NOW = "date_part('epoch', statement_timestamp())"  # replicas' clocks differ, so only the database's is used
_OURS = "tenant = %(tenant)s"
_THIS = f"{_OURS} AND id = %(id)s"


class SpillRow(NamedTuple):
    digest: str
    content: UUID | None  # None unless it is live
    block_index: bytes
    lease: Lease
    now: float


class SpillRows:
    """One tenant's rows, on one connection. A spill is *live* while it has blocks.

    A transaction locks its spills' rows first and the tenant's totals last, so no two wait for each other.
    """

    def __init__(self, db: Connection, tenant: str) -> None:
        self._db = db
        self._tenant = tenant

    def find(self, id: str) -> SpillRow | None:
        query = f"SELECT digest, content, block_index, size, used, keep_for, max_store, {_NOW} FROM ctxledger.spills"
        for digest, content, index, size, used, *terms, now in self._run(f"{query} WHERE {_THIS}", id=id):
            return SpillRow(digest, content, index or b"", Lease(id, size, used, Terms(*terms)), now)
        return None

    def claim(self, id: str, digest: str, idle: float = 0) -> str:
        """Lock an id's row, which is added if there is none, and give the digest that it has."""
        statement = f"""INSERT INTO ctxledger.spills AS s(tenant, id, digest, used)
                        VALUES(%(tenant)s, %(id)s, %(digest)s, {_NOW} - %(idle)s)
                        ON CONFLICT(tenant, id) DO UPDATE SET digest = s.digest RETURNING digest"""
        return str(self._run(statement, id=id, digest=digest, idle=idle)[0][0])

    def lock_live(self, id: str) -> bool:
        return bool(self._run(f"SELECT FROM ctxledger.spills WHERE {_THIS} AND content IS NOT NULL FOR UPDATE", id=id))

    def all_ids(self) -> list[str]:
        return [id for (id,) in self._run(f"SELECT id FROM ctxledger.spills WHERE {_OURS} ORDER BY used")]

    def upload(self, id: str, written: WrittenBlocks, blocks: Iterable[bytes]) -> UUID:
        content, totals = uuid4(), last_mark(written.block_index)
        with self._db.cursor().copy("COPY ctxledger.spill_blocks FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["text", "uuid", "int4", "bytea"])
            for number, block in enumerate(blocks):
                copy.write_row((self._tenant, content, number, block))
        statement = f"""UPDATE ctxledger.spills SET content = %(content)s, block_index = %(index)s, size = %(size)s,
                        chars = %(chars)s WHERE {_THIS}"""
        self._run(statement, id=id, content=content, index=written.block_index, size=totals.bytes, chars=totals.chars)
        return content

    def blocks(self, content: UUID, first: int, count: int) -> list[bytes]:
        query = f"""SELECT data FROM ctxledger.spill_blocks WHERE {_OURS} AND content = %(content)s
                    AND number >= %(first)s AND number < %(end)s ORDER BY number"""
        return [data for (data,) in self._run(query, content=content, first=first, end=first + count)]

    def usage(self) -> StoreUsage:
        rows = self._run(f"SELECT spills, size FROM ctxledger.spill_totals WHERE {_OURS}")
        return StoreUsage(*rows[0]) if rows else StoreUsage(0, 0)

    def add_to_usage(self, spills: int, size: int) -> StoreUsage:
        """Gives the new totals, which no other transaction can change until this one ends."""
        statement = """INSERT INTO ctxledger.spill_totals AS t VALUES(%(tenant)s, %(spills)s, %(size)s)
                       ON CONFLICT(tenant) DO UPDATE SET spills = t.spills + excluded.spills,
                       size = t.size + excluded.size RETURNING spills, size"""
        return StoreUsage(*self._run(statement, spills=spills, size=size)[0])

    def renew(self, id: str, terms: Terms, idle: float = 0) -> bool:
        """Its terms only widen. False unless it is live."""
        statement = f"""UPDATE ctxledger.spills SET used = {_NOW} - %(idle)s,
                        keep_for = greatest(keep_for, %(keep_for)s), max_store = greatest(max_store, %(max_store)s)
                        WHERE {_THIS} AND content IS NOT NULL RETURNING id"""
        return bool(self._run(statement, id=id, idle=idle, **terms._asdict()))

    def origins(self, id: str) -> list[tuple[Origin, float]]:
        query = f"SELECT host, project, upstream, tool, at FROM ctxledger.spill_origins WHERE {_THIS} ORDER BY at DESC"
        return [(Origin(*map(decode, origin)), at) for *origin, at in self._run(query, id=id)]

    def add_origin(self, id: str, origin: Origin, at: float | None = None) -> None:
        statement = f"""INSERT INTO ctxledger.spill_origins VALUES(%(tenant)s, %(id)s, %(maker)s, %(place)s, %(host)s,
                        %(project)s, %(upstream)s, %(tool)s, coalesce(%(at)s, {_NOW}))
                        ON CONFLICT(tenant, id, maker) DO UPDATE SET tool = excluded.tool, at = excluded.at"""
        texts = {name: encode(text) for name, text in origin._asdict().items()}
        self._run(statement, id=id, maker=_maker(origin), place=_hash(origin.host, origin.project), at=at, **texts)

    def recent(self, host: str, project: str, terms: Terms, limit: int) -> list[RecentSpill]:
        query = f"""SELECT id, tool, coalesce((
                        SELECT subject FROM ctxledger.spill_calls
                        WHERE (tenant, id, maker) = (o.tenant, o.id, o.maker) ORDER BY number DESC LIMIT 1
                    ), ''), chars, at
                    FROM ctxledger.spill_origins AS o JOIN ctxledger.spills USING(tenant, id)
                    WHERE {_OURS} AND place = %(place)s AND content IS NOT NULL
                    AND {_NOW} - used < greatest(keep_for, %(keep_for)s) ORDER BY at DESC LIMIT %(limit)s"""
        rows = self._run(query, place=_hash(host, project), keep_for=terms.keep_for, limit=limit)
        return [RecentSpill(id, decode(tool), decode(subject), chars, at) for id, tool, subject, chars, at in rows]

    def calls(self, id: str) -> list[tuple[Origin, CallRecord]]:
        query = f"""SELECT host, project, upstream, tool, fingerprint, subject FROM ctxledger.spill_calls
                    JOIN ctxledger.spill_origins USING(tenant, id, maker) WHERE {_THIS} ORDER BY number"""
        rows = self._run(query, id=id)
        return [(Origin(*map(decode, origin)), CallRecord(mark, decode(subject))) for *origin, mark, subject in rows]

    def last_made_by(self, origin: Origin, call: CallRecord) -> str | None:
        query = f"""SELECT id FROM ctxledger.spill_calls WHERE {_OURS} AND maker = %(maker)s
                    AND fingerprint = %(fingerprint)s ORDER BY number DESC LIMIT 1"""
        rows = self._run(query, maker=_maker(origin), fingerprint=call.fingerprint)
        return str(rows[0][0]) if rows else None

    def add_call(self, id: str, origin: Origin, call: CallRecord) -> None:
        statement = """INSERT INTO ctxledger.spill_calls
                       VALUES(%(tenant)s, %(id)s, %(maker)s, %(fingerprint)s, %(subject)s)
                       ON CONFLICT(tenant, id, maker, fingerprint)
                       DO UPDATE SET subject = excluded.subject, number = excluded.number"""
        self._run(statement, id=id, maker=_maker(origin), fingerprint=call.fingerprint, subject=encode(call.subject))

    def keep_latest_calls(self, id: str, most: int) -> None:
        statement = f"""DELETE FROM ctxledger.spill_calls WHERE {_THIS} AND number <= (SELECT number
                        FROM ctxledger.spill_calls WHERE {_THIS} ORDER BY number DESC OFFSET %(most)s LIMIT 1)"""
        self._run(statement, id=id, most=most)

    def caveat(self, id: str) -> str:
        rows = self._run(f"SELECT caveat FROM ctxledger.spills WHERE {_THIS}", id=id)
        return decode(rows[0][0]) if rows else ""

    def set_caveat(self, id: str, caveat: str) -> None:
        statement = f"UPDATE ctxledger.spills SET caveat = %(caveat)s WHERE {_THIS} AND content IS NOT NULL"
        self._run(statement, id=id, caveat=encode(caveat))

    def start_pruning(self) -> float | None:
        """Gives the time, or None if another replica is pruning: both together would evict too much."""
        query = f"SELECT {_NOW} WHERE pg_try_advisory_xact_lock(hashtext('ctxledger.spills'), hashtext(%(tenant)s))"
        return next((now for (now,) in self._run(query)), None)

    def excess_over(self, max_store: float) -> float:
        """How far the spills whose own cap is no larger than this one are over it."""
        if self.usage().bytes <= max_store:
            return 0
        query = f"SELECT coalesce(sum(size), 0) FROM ctxledger.spills WHERE {_OURS} AND max_store <= %(max_store)s"
        return float(self._run(query, max_store=max_store)[0][0]) - max_store

    def oldest_first(self, used_before: float) -> list[Lease]:
        query = f"""SELECT id, size, used, keep_for, max_store FROM ctxledger.spills
                    WHERE {_OURS} AND (content IS NULL) = false AND used <= %(before)s ORDER BY used"""
        return [Lease(id, size, used, Terms(*terms)) for id, size, used, *terms in self._run(query, before=used_before)]

    def expire(self, ids: Collection[str] | None, used_before: float = float("inf")) -> list[UUID]:
        """These spills or all, but none that was used meanwhile. Gives the contents that went."""
        query = f"""SELECT id, content, size FROM ctxledger.spills WHERE {_OURS} AND content IS NOT NULL
                    AND (%(all)s OR id = ANY(%(ids)s)) AND used <= %(before)s ORDER BY id FOR UPDATE"""
        rows = self._run(query, all=ids is None, ids=list(ids or []), before=used_before)
        if not rows:
            return []
        found, contents, sizes = map(list, zip(*rows, strict=True))
        self._run(f"DELETE FROM ctxledger.spill_blocks WHERE {_OURS} AND content = ANY(%(gone)s)", gone=contents)
        self._run(f"DELETE FROM ctxledger.spill_calls WHERE {_OURS} AND id = ANY(%(ids)s)", ids=found)
        statement = f"""UPDATE ctxledger.spills SET content = NULL, block_index = NULL, size = 0, caveat = '',
                        keep_for = 0, max_store = 0, used = {_NOW} WHERE {_OURS} AND id = ANY(%(ids)s)"""
        self._run(statement, ids=found)
        self.add_to_usage(-len(rows), -sum(sizes))
        return contents

    def forget_expired(self, before: float) -> None:
        statement = f"""DELETE FROM ctxledger.spills WHERE {_OURS} AND id IN (SELECT id FROM ctxledger.spills
                        WHERE {_OURS} AND (content IS NULL) = true AND used < %(before)s FOR UPDATE SKIP LOCKED)"""
        self._run(statement, before=before)

    def forget_origins(self, id: str | None) -> None:
        """Of one spill that is gone, or of all that are. One that is locked is being stored again."""
        statement = f"""DELETE FROM ctxledger.spill_origins WHERE {_OURS} AND id IN (SELECT id FROM ctxledger.spills
                        WHERE {_OURS} AND content IS NULL AND id = coalesce(%(id)s, id) FOR UPDATE SKIP LOCKED)"""
        self._run(statement, id=id)

    def _run(self, statement: str, **values: Any) -> list[tuple[Any, ...]]:
        cursor = self._db.execute(statement, values | {"tenant": self._tenant}, binary=True)
        return cursor.fetchall() if cursor.description is not None else []


def all_tenants(db: Connection) -> list[str]:
    return sorted(tenant for (tenant,) in db.execute("SELECT DISTINCT tenant FROM ctxledger.spills"))


def still_live(db: Connection, contents: list[UUID]) -> set[UUID]:
    """Of any tenant, since a replica keeps all its copies in one folder."""
    query = "SELECT content FROM ctxledger.spills WHERE content = ANY(%s)"
    return {content for (content,) in db.execute(query, [contents])}


def _maker(origin: Origin) -> bytes:
    return _hash(*origin.maker)


def _hash(*texts: str) -> bytes:
    return hashlib.sha256(json.dumps(texts).encode()).digest()
