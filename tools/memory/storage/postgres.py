"""Memory in PostgreSQL, which any number of replicas can write."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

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
from ctxledger.tools.memory.storage.postgres_schema import MEMORY_TABLES
from ctxledger.tools.memory.storage.postgres_turns import busy_error, turn_in_process
from ctxledger.tools.storage.postgres.database import Connection, database_at

# isort: split
import psycopg  # last, so that `database` is the one to say how to install it
from psycopg import sql

if TYPE_CHECKING:
    from ctxledger.tools.search.ranker import Posting

_COPIES_STAY = "PostgreSQL's dead rows, log and backups may hold it until they are overwritten."
_LARGE_LOAD = 5000  # entries. Until their postings are vacuumed, a search reads them several times more slowly
_POSTING_BYTES = 140  # measured: its row, its place in the index and in `terms`, but not the tenant's name
# Every statement here is written for an index. Statistics from when a table was small would have it scanned whole.
_USE_INDEXES = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off;"
_BEGIN_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_USE_INDEXES}"
# Each statement takes a new snapshot, so those after the lock see all that its last holder committed.
# The timeouts keep a replica that freezes from holding up the others for good.
_BEGIN_WRITING = f"""BEGIN ISOLATION LEVEL READ COMMITTED; {_USE_INDEXES}
    SET LOCAL lock_timeout = {{patience}}; SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT pg_advisory_xact_lock({{lock}});"""
_BE_DURABLE = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';"
_HEAD = """SELECT number, stamp, last_row, bytes FROM ctxledger.memory_commits
           WHERE tenant = {tenant} ORDER BY number DESC LIMIT 1"""
_INSERT = """
    WITH entry AS (
        INSERT INTO ctxledger.memories VALUES(
            %(tenant)s, %(row)s, %(place)s, %(current)s, %(by_id)s, %(by_key)s, %(by_digest)s, %(by_thread)s,
            %(by_replacement)s, %(by_rule)s, %(length)s, %(time)s, %(written)s, %(asks)s, %(chinese)s, %(scope)s,
            %(thread)s, %(entry)s, %(terms)s::bigint[])
        RETURNING tenant, row, terms)
    INSERT INTO ctxledger.memory_postings
    SELECT tenant, term, row, count FROM entry, unnest(terms, %(counts)s::int[]) AS listed(term, count)"""
_ARE_TAKEN = """
    SELECT (SELECT true FROM ctxledger.memories WHERE tenant || '' = %(tenant)s
            AND (by_id = asked.id OR by_key = asked.content OR by_digest = asked.content) LIMIT 1) IS NOT NULL
    FROM unnest(%(ids)s::bytea[], %(contents)s::bytea[]) WITH ORDINALITY AS asked(id, content, place) ORDER BY place"""
_RETIRE = """
    WITH vectors AS (DELETE FROM ctxledger.memory_vectors WHERE row = %(row)s AND tenant || '' = %(tenant)s),
         postings AS (
             DELETE FROM ctxledger.memory_postings WHERE tenant = %(tenant)s AND row = %(row)s AND term = ANY(
                 (SELECT terms FROM ctxledger.memories WHERE tenant = %(tenant)s AND row = %(row)s)::bigint[])
             RETURNING term)
    UPDATE ctxledger.memories SET terms = '{}', by_digest = NULL, by_thread = NULL, by_rule = NULL
    WHERE tenant = %(tenant)s AND row = %(row)s RETURNING (SELECT count(*) FROM postings)"""
# Packed numbers, since numpy reads those far faster than Python reads a row for each.
_POSTINGS = """
    SELECT rows, counts FROM unnest(%(terms)s::bigint[]) WITH ORDINALITY AS asked(term, place), LATERAL (
        SELECT coalesce(string_agg(int8send(row), ''), '') AS rows,
               coalesce(string_agg(int4send(count), ''), '') AS counts
        FROM ctxledger.memory_postings WHERE tenant = %(tenant)s AND term = asked.term) AS found
    ORDER BY place"""
_LATEST_HOLDERS = """
    SELECT asked.place, found.row, (
        SELECT thread = '' AND scope = ANY(%(scopes)s::bytea[]) FROM ctxledger.memories
        WHERE tenant = %(tenant)s AND row = found.row)
    FROM unnest(%(terms)s::bigint[]) WITH ORDINALITY AS asked(term, place), LATERAL (
        SELECT row FROM ctxledger.memory_postings WHERE tenant = %(tenant)s AND term = asked.term
        ORDER BY row DESC LIMIT %(limit)s) AS found"""
_WITHOUT_VECTOR = """row > %(row)s AND current AND (
    SELECT true FROM ctxledger.memory_vectors AS vectors
    WHERE vectors.row = memories.row AND vectors.tenant || '' = %(tenant)s AND model = %(model)s) IS NULL
    ORDER BY row LIMIT %(limit)s"""
_ADD_COMMIT = """
    WITH dropped AS (DELETE FROM ctxledger.memory_commits WHERE tenant = %(tenant)s AND number = %(dropped)s)
    INSERT INTO ctxledger.memory_commits
    VALUES(%(tenant)s, %(number)s, %(stamp)s, %(last_row)s, %(bytes)s, %(retired)s::bigint[])"""

_decode_entry = msgspec.json.Decoder(Entry).decode


class PostgresTransaction:
    """`tenant || ''` in a statement hides the tenant from the planner.

    To its statistics a new tenant has no rows, and it would read all of them rather than use the index that fits.
    """

    def __init__(self, db: Connection, tenant: str, begin: str = "", patience: int = 0) -> None:
        self.connection = db
        self.inserted = 0
        self.index_growth = 0
        self._tenant = tenant
        self._posting_bytes = _POSTING_BYTES + 2 * len(tenant)  # the name is in the row and in the index
        # Several statements go in one round trip only if they have no parameters.
        lock = _number(f"memory of {tenant}")
        statements = sql.SQL(begin + _HEAD).format(tenant=tenant, lock=lock, patience=patience)
        results = db.execute(statements, prepare=False)
        while results.nextset():
            pass
        self.head = Commit(*results.fetchone() or ())

    def with_id(self, id: str) -> Stored | None:
        return next(iter(self._look_up("by_id", self._hash(id), limit=1)), None)

    def with_key(self, scope: str, key: str, limit: int | None = None) -> list[Stored]:
        return self._look_up("by_key", self._hash(scope, key), "current DESC, row DESC", limit)

    def with_digest(self, scope: str, digest: int) -> Stored | None:
        return next(iter(self._look_up("by_digest", self._hash(scope, digest), limit=1)), None)

    def are_taken(self, identities: Sequence[Identity]) -> list[bool]:
        ids = [self._hash(each.id) for each in identities]
        contents = [self._hash(each.scope, each.key or each.digest) for each in identities]
        return [is_taken for (is_taken,) in self._run(_ARE_TAKEN, ids=ids, contents=contents)]

    def last_in_thread(self, scope: str, thread: str) -> Stored | None:
        return next(iter(self._look_up("by_thread", self._hash(scope, thread), "row DESC", 1)), None)

    def replaced_by(self, id: str) -> list[Stored]:
        return self._look_up("by_replacement", self._hash(id))

    def rules(self, scopes: Sequence[str]) -> list[Stored]:
        hashes = [self._hash(scope) for scope in scopes]
        return self._select("tenant || '' = %(tenant)s AND by_rule = ANY(%(hashes)s::bytea[])", hashes=hashes)

    def at(self, rows: Sequence[int]) -> list[Stored]:
        return self._select("tenant = %(tenant)s AND row = ANY(%(rows)s::bigint[])", rows=_array(rows))

    def after(self, row: int, limit: int) -> list[Stored]:
        return self._select("tenant = %(tenant)s AND row > %(row)s ORDER BY row LIMIT %(limit)s", row=row, limit=limit)

    def postings(self, terms: Sequence[str]) -> "list[Posting]":
        # Hooks read the standing rules, and must not wait for numpy.
        import numpy as np

        from ctxledger.tools.search.ranker import Posting

        return [
            Posting(np.frombuffer(rows, ">i8").astype(np.intp), np.frombuffer(counts, ">i4").astype(np.intp))
            for rows, counts in self._run(_POSTINGS, terms=_array(map(_number, terms)))
        ]

    def counts_after(self, term: str, row: int) -> list[tuple[int, int]]:
        query = """SELECT row, count FROM ctxledger.memory_postings
                   WHERE tenant = %(tenant)s AND term = %(term)s AND row > %(row)s"""
        return self._run(query, term=_number(term), row=row).fetchall()

    def latest_holders(self, terms: Sequence[str], limit: int, scopes: Sequence[str]) -> list[Holders]:
        rows: list[list[tuple[int, bool]]] = [[] for _ in terms]
        encoded = [scope.encode() for scope in scopes]
        found = self._run(_LATEST_HOLDERS, terms=_array(map(_number, terms)), limit=limit, scopes=encoded)
        for place, row, is_fact in found.fetchall():
            rows[place - 1].append((row, is_fact))
        return list(map(Holders.of, rows))

    def traits_from(self, row: int) -> list[Traits]:
        query = """SELECT row, scope, thread, place, length, time, asks, by_rule IS NOT NULL, written, chinese
                   FROM ctxledger.memories WHERE tenant = %(tenant)s AND row >= %(row)s AND current"""
        found = self._run(query, row=row).fetchall()
        return [Traits(number, scope.decode(), thread.decode(), *rest) for number, scope, thread, *rest in found]

    def commits_from(self, number: int) -> list[tuple[int, list[int]]]:
        query = """SELECT stamp, retired FROM ctxledger.memory_commits
                   WHERE tenant = %(tenant)s AND number >= %(number)s ORDER BY number"""
        return self._run(query, number=number).fetchall()

    def without_vector(self, model: str, after_row: int, limit: int) -> list[Stored]:
        return self._select(f"tenant = %(tenant)s AND {_WITHOUT_VECTOR}", row=after_row, model=model, limit=limit)

    def vectors_after(self, model: str, serial: int) -> Iterable[tuple[int, int, bytes]]:
        query = """SELECT serial, row, vector FROM ctxledger.memory_vectors
                   WHERE tenant = %(tenant)s AND serial > %(serial)s AND model = %(model)s ORDER BY serial"""
        return self._run(query, serial=serial, model=model)

    def insert(self, rows: Sequence[NewRow]) -> None:
        self.inserted += len(rows)
        self.index_growth += self._posting_bytes * sum(len(set(new.terms)) for new in rows)
        if len(rows) == 1:  # a pipeline would cost it a second round trip
            self._run(_INSERT, **self._columns(rows[0]))
        else:
            self.connection.cursor().executemany(_INSERT, map(self._columns, rows))

    def update(self, stored: Stored) -> None:
        statement = """UPDATE ctxledger.memories
                       SET place = %(place)s, current = %(current)s, by_replacement = %(by_replacement)s,
                           entry = %(entry)s
                       WHERE tenant = %(tenant)s AND row = %(row)s"""
        self._run(statement, row=stored.row, place=stored.place, **self._changing_columns(stored.entry))

    def retire(self, row: int) -> None:
        [(postings,)] = self._run(_RETIRE, row=row).fetchall()
        self.index_growth -= self._posting_bytes * postings

    def delete(self, row: int) -> None:
        self._run("DELETE FROM ctxledger.memories WHERE tenant = %(tenant)s AND row = %(row)s", row=row)

    def add_vectors(self, model: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        insert = "INSERT INTO ctxledger.memory_vectors VALUES(%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING"
        values = [(self._tenant, row, model, self.head.number + 1, vector) for row, vector in vectors]
        self.connection.cursor().executemany(insert, values)

    def add_commit(self, commit: Commit, retired: Sequence[int]) -> None:
        self._run(_ADD_COMMIT, **commit._asdict(), retired=_array(retired), dropped=commit.number - KEPT_COMMITS)

    def forgotten_ids(self) -> set[str]:
        return {
            id.decode() for (id,) in self._run("SELECT id FROM ctxledger.memory_forgotten WHERE tenant = %(tenant)s")
        }

    def mark_forgotten(self, ids: Sequence[str]) -> None:
        insert = """INSERT INTO ctxledger.memory_forgotten SELECT %(tenant)s, unnest(%(ids)s::bytea[])
                    ON CONFLICT DO NOTHING"""
        self._run(insert, ids=[id.encode() for id in ids])

    def _columns(self, new: NewRow) -> dict[str, Any]:
        entry, counts = new.entry, Counter(map(_number, new.terms))
        derived = {
            "tenant": self._tenant,
            "by_id": self._hash(entry.id),
            "by_key": self._hash(entry.scope, entry.key) if entry.key else None,
            "by_digest": self._hash(entry.scope, new.digest) if entry.current and not entry.key else None,
            "by_thread": self._hash(entry.scope, entry.thread) if entry.current and entry.thread else None,
            "by_rule": self._hash(entry.scope) if entry.current and entry.always else None,
            "time": entry.time,
            "written": entry.written,
            "scope": entry.scope.encode(),
            "thread": entry.thread.encode(),
            "terms": _array(counts),
            "counts": _array(counts.values()),
        }
        return new._asdict() | derived | self._changing_columns(entry)

    def _changing_columns(self, entry: Entry) -> dict[str, Any]:
        return {
            "current": entry.current,
            "by_replacement": self._hash(entry.replaced_by) if entry.replaced_by else None,
            "entry": msgspec.json.encode(entry),
        }

    def _hash(self, *values: str | int) -> bytes:
        return blake2b(msgspec.json.encode([self._tenant, *values]), digest_size=16).digest()

    def _look_up(self, column: str, hash: bytes, order: str = "row", limit: int | None = None) -> list[Stored]:
        where = f"tenant || '' = %(tenant)s AND {column} = %(hash)s ORDER BY {order} LIMIT {limit or 'ALL'}"
        return self._select(where, hash=hash)

    def _select(self, where: str, **values: Any) -> list[Stored]:
        found = self._run(f"SELECT row, place, entry FROM ctxledger.memories WHERE {where}", **values)
        return [Stored(row, place, _decode_entry(entry)) for row, place, entry in found.fetchall()]

    def _run(self, statement: str, **values: Any) -> psycopg.Cursor[Any]:
        return self.connection.execute(statement, values | {"tenant": self._tenant}, binary=True)


class PostgresStorage(NamedTuple):
    url: str
    tenant: str

    def __repr__(self) -> str:
        return f"PostgresStorage(tenant={self.tenant!r})"  # the URL may hold a password

    def is_missing(self) -> bool:
        return False

    @contextmanager
    def reading(self, beside: Transaction | None = None) -> Iterator[Transaction]:
        # If each search held one connection while it waited for a second, a full pool would stop them all.
        if isinstance(beside, PostgresTransaction):
            yield PostgresTransaction(beside.connection, self.tenant)
            return
        with self._connection() as db:
            yield PostgresTransaction(db, self.tenant, _BEGIN_READING)
            db.commit()

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[Transaction]:
        with turn_in_process(self.url, self.tenant) as patience, self._connection() as db:
            begin = _BEGIN_WRITING + (_BE_DURABLE if durable else "")
            try:
                transaction = PostgresTransaction(db, self.tenant, begin, patience)
            except psycopg.errors.LockNotAvailable:
                raise busy_error() from None
            yield transaction
            try:
                db.commit()
            except psycopg.OperationalError:
                raise LedgerError(
                    "Lost PostgreSQL during the commit, so the change may or may not be saved. "
                    "Repeating a write is safe."
                ) from None
            if transaction.inserted >= _LARGE_LOAD:
                with suppress(psycopg.Error):  # the entries are saved, and autovacuum does this later
                    db.execute("VACUUM ctxledger.memory_postings")

    def scrub(self) -> str:
        return _COPIES_STAY

    def resume_scrubbing(self) -> None:
        """A client cannot reach the server's files."""

    def check(self) -> int:
        with self._connection() as db:
            query = "SELECT count(*) FROM ctxledger.memories WHERE tenant = %s AND current"
            return int(db.execute(query, [self.tenant]).fetchall()[0][0])

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with database_at(self.url).connection(MEMORY_TABLES, self.tenant) as db:
            try:
                yield db
            except BaseException:
                with suppress(psycopg.Error):  # a lost connection has rolled back by itself
                    db.rollback()
                raise


def postgres_tenants(url: str) -> list[str]:
    with database_at(url).connection(MEMORY_TABLES) as db:
        return [tenant for (tenant,) in db.execute("SELECT DISTINCT tenant FROM ctxledger.memory_commits ORDER BY 1")]


def _number(text: str) -> int:
    return xxh3_64_intdigest(text.encode()) - 2**63  # bigint is signed


def _array(numbers: Iterable[int]) -> str:
    """psycopg takes several times as long over a list."""
    return "{" + ",".join(map(str, numbers)) + "}"
