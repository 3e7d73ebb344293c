"""Connections to the shared database, and its versioned schema."""

import atexit
import logging
import re
import selectors
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar

from ctxledger.policies.errors import LedgerError, NewerFormatError, warn
from ctxledger.policies.variables import expand_variables

try:
    import psycopg
    from psycopg.abc import PQGen
    from psycopg.conninfo import conninfo_to_dict
    from psycopg_pool import ConnectionPool, PoolTimeout
except ImportError:
    raise LedgerError("storage.url needs psycopg. Install ctxledger with its `postgres` extra.") from None

T = TypeVar("T")

_MOST_CONNECTIONS = 8  # for each process
_USUAL_WAIT = 0.25  # seconds for a free connection, after which the database is asked whether it is up
_LONGEST_WAIT = 20
_SILENT_AFTER = 2  # seconds without an answer to an empty statement
_SUSPECT_AFTER = 10  # seconds without an answer to any other, after which the database is asked whether it is up
_ABANDONED_AFTER = "20s"  # idle in a transaction, so that a replica which hangs with a lock does not hang the others
_GIVE_UP_AFTER = 1  # seconds of reconnecting. The next call tries afresh, so no back-off delays a recovery
_MIGRATION_LOCK = int.from_bytes(b"ctxledge")
# So that a database which stops answering fails a call, and does not hang it. The URL can set others.
_DEFAULT_PARAMETERS = {
    "application_name": "ctxledger",
    "connect_timeout": "3",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}
# With one of these signs unescaped, a part of the password would be read as the host, and quoted in errors.
_AMBIGUOUS_URL = re.compile(r"\w+://[^@]*[/?#@].*@")


# The pool would warn of every failed attempt, which its callers report already.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


class Tables(NamedTuple):
    """One store's part of the schema `ctxledger`. Migration n, a list of statements, goes from version n to n + 1."""

    name: str
    migrations: Sequence[Sequence[str]]


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """It waits for a slow server, but not for a frozen one, whose kernel still answers keepalives."""

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, operation: PQGen[T]) -> PQGen[T]:
        """psycopg resumes an operation when its socket is ready, and several times a second while it is not."""
        heard_at = time.monotonic()
        try:
            awaited = next(operation)
            while True:
                ready = yield awaited
                if ready:
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > _SUSPECT_AFTER:
                    self._give_up_if_frozen()
                    heard_at = time.monotonic()
                awaited = operation.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _give_up_if_frozen(self) -> None:
        with suppress(psycopg.OperationalError):  # a refusal, as for too many connections, is an answer
            try:
                psycopg.connect(self.info.dsn, password=self.info.password).close()
            except psycopg.errors.ConnectionTimeout:
                self.close()
        if self.closed:
            raise psycopg.OperationalError("the server does not answer")


class _Pool(ConnectionPool[Connection]):
    @staticmethod
    def check_connection(conn: Connection) -> None:
        """The usual check waits for ever on a server that is frozen, since its kernel still answers keepalives."""
        conn.pgconn.send_query(b"")
        with selectors.DefaultSelector() as selector:
            selector.register(conn.fileno(), selectors.EVENT_READ)
            has_answered = bool(selector.select(_SILENT_AFTER))
        statuses = [result.status for result in iter(conn.pgconn.get_result, None)] if has_answered else []
        if statuses != [psycopg.pq.ExecStatus.EMPTY_QUERY]:
            conn.close()
            raise psycopg.OperationalError("the server does not answer")


class SharedDatabase:
    """Get it with `database_at`, so that a process has one pool. Every failure is a LedgerError with no password."""

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = _DEFAULT_PARAMETERS | _parse(url) | {"autocommit": True}
        self.name = f"PostgreSQL ({self._parameters.get('host', 'local')}/{self._parameters.get('dbname', '')})"
        self._migrated: set[str] = set()
        self._last_logged = ""  # so that an outage is not logged again for every call
        self._pool = _Pool(
            connection_class=Connection,
            kwargs=self._parameters,
            min_size=0,
            max_size=_MOST_CONNECTIONS,
            open=True,
            check=_Pool.check_connection,
            reconnect_timeout=_GIVE_UP_AFTER,
        )

    @contextmanager
    def connection(self, tables: Tables, tenant: str = "") -> Iterator[Connection]:
        """Each statement commits by itself, unless it is inside `db.transaction()`.

        `tenant` is who will read an error. Only the owner is told where the database is.
        """
        try:
            if tables.name not in self._migrated:
                self._migrate(tables)
            db = self._take()
            self._last_logged = ""
            try:
                yield db
            finally:
                self._pool.putconn(db)
        except psycopg.Error as error:
            if isinstance(error, psycopg.errors.UndefinedTable):  # a database that was made again
                self._migrated.clear()
            raise self._failure(error, tenant) from None

    @contextmanager
    def transaction(self, tables: Tables, tenant: str = "") -> Iterator[Connection]:
        with self.connection(tables, tenant) as db, _transaction(db):
            yield db

    def close(self) -> None:
        self._pool.close(timeout=0)  # a thread that waits for a silent database must not hold up an exit

    def _failure(self, error: psycopg.Error, tenant: str) -> LedgerError:
        # Only the first line: the rest can quote a row, which is some caller's text.
        cause = str(error).strip().partition("\n")[0]
        in_full = f"Cannot use {self.name}: {cause}."
        if not tenant:
            return LedgerError(in_full)
        if in_full != self._last_logged:
            self._last_logged = in_full
            warn(in_full)
        cause = _cause_without_address(error)
        return LedgerError(f"Cannot use PostgreSQL: {cause}. The call failed; try later. The server's log has more.")

    def _connect(self) -> Connection:
        return Connection.connect(**self._parameters)

    def _take(self) -> Connection:
        try:
            return self._pool.getconn(_USUAL_WAIT)
        except PoolTimeout:
            self._connect().close()  # the pool only logs why it cannot connect, and this raises it
            self._pool.check()  # after a restart, every idle connection is dead
        return self._pool.getconn(_LONGEST_WAIT)

    def _migrate(self, tables: Tables) -> None:
        """Replicas that start together take turns, and each finds the work of the one before."""
        with self._connect() as db, _transaction(db):
            db.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
            version = self._version(db, tables)
            for migration in tables.migrations[version:]:
                for statement in migration:
                    db.execute(statement)
            if version < len(tables.migrations):
                db.execute(
                    "INSERT INTO ctxledger.versions VALUES(%s, %s) ON CONFLICT(name) DO UPDATE SET version = %s",
                    [tables.name, len(tables.migrations), len(tables.migrations)],
                )
        self._migrated.add(tables.name)

    def _version(self, db: Connection, tables: Tables) -> int:
        # Asked first, since `IF NOT EXISTS` needs the right to create even where an administrator has done it.
        if db.execute("SELECT to_regnamespace('ctxledger')").fetchone() == (None,):
            db.execute("CREATE SCHEMA ctxledger")
        db.execute("CREATE TABLE IF NOT EXISTS ctxledger.versions(name text PRIMARY KEY, version int NOT NULL)")
        row = db.execute("SELECT version FROM ctxledger.versions WHERE name = %s", [tables.name]).fetchone()
        version: int = row[0] if row else 0
        if version > len(tables.migrations):
            raise NewerFormatError(
                f"PostgreSQL has {tables.name} in format {version}, from a newer ctxledger. Upgrade to use it."
            )
        return version


@cache
def database_at(url: str) -> SharedDatabase:
    """`url` is as the policy has it, with any `${VAR}`."""
    database = SharedDatabase(expand_variables(url))
    atexit.register(database.close)
    return database


@contextmanager
def _transaction(db: Connection) -> Iterator[None]:
    with db.transaction():
        db.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, true)", [_ABANDONED_AFTER])
        yield


def _cause_without_address(error: psycopg.Error) -> str:
    """libpq's own messages name the host, port and role in many ways and languages, so none of them is quoted."""
    if isinstance(error, PoolTimeout):
        return "all its connections are busy"
    if isinstance(error, psycopg.errors.ConnectionTimeout):
        return "it does not answer"
    return error.diag.message_primary or "the connection was refused or lost"  # the first is for a failed statement


def _parse(url: str) -> dict[str, Any]:
    unreadable = LedgerError(
        "storage.url must look like postgresql://USER:PASSWORD@HOST/DATABASE, with any @, /, ?, # or % in the password "
        "percent-encoded."
    )
    if not url.startswith(("postgresql://", "postgres://")) or _AMBIGUOUS_URL.match(url):
        raise unreadable
    try:
        parameters = dict(conninfo_to_dict(url))
    except (psycopg.Error, UnicodeError):
        raise unreadable from None  # libpq's message quotes the URL
    if not re.fullmatch(r"[\d,]*", str(parameters.get("port", ""))):  # with no @HOST, it is the password
        raise unreadable
    return parameters
