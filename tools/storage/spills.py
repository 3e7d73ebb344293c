"""Spills on disk: one read-only file each, named by content, and an index shared by every process."""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.model import SpillPolicy
from ctxledger.policies.paths import private_dir
from ctxledger.tools.storage.blocks import Spill, last_mark, write_blocks
from ctxledger.tools.storage.database import CorruptError, Database
from ctxledger.tools.storage.files import read_chunks
from ctxledger.tools.text.files import private_opener
from ctxledger.tools.text.wording import clip

T = TypeVar("T")
_ID_DIGITS = 12  # of the digest; all of it is the id if these are taken
_POINTER = re.compile(r"(?:\{\{)?(?:spill://)?([0-9a-f]{1,32})(?:\}\})?")
_LONGEST_QUOTE = 60  # characters of a mistaken pointer, in the error
_REMEMBER_EXPIRED = 90 * 86400  # seconds for which an expired pointer still names its tool
_PRUNE_BATCH = 200  # bounds the wait of the call that finds a whole store expired
_ABANDONED_AFTER = 600  # seconds without a write, after which a draft's process is taken for dead
_MIGRATIONS = [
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
        """CREATE TRIGGER expired AFTER UPDATE OF blocks ON spills WHEN new.blocks IS NULL
           BEGIN DELETE FROM calls WHERE id = new.id; DELETE FROM caveats WHERE id = new.id; END""",
    ],
]


class Origin(NamedTuple):
    """Who made a spill. `upstream` identifies the server, which cannot choose it; `tool` is `server/tool`."""

    host: str
    project: str
    upstream: str
    tool: str


class CallRecord(NamedTuple):
    """What is kept of the call that made a spill. Its arguments are not, since they may hold secrets."""

    fingerprint: str  # the same for a call that is repeated
    subject: str  # the path or URL that it asked for, or ""


class RecentSpill(NamedTuple):
    id: str
    tool: str
    subject: str
    chars: int
    made_at: float


class StoreUsage(NamedTuple):
    spills: int
    bytes: int


def parse_id(pointer: str) -> str:
    """The id in `ID`, `spill://ID` or `{{spill://ID}}`."""
    match = _POINTER.fullmatch(pointer.strip().lower())
    if not match:
        raise LedgerError(f"{clip(pointer, _LONGEST_QUOTE)!r} is not a pointer. Use the spill://ID from the notice.")
    return match[1]


class Store:
    """The spills of one home. Get it with `store_at`, so that a process opens the index once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._index = Database(root / "index.db", _MIGRATIONS, "foreign_keys=ON", "cache_size=-500")

    def put(self, chunks: Iterable[bytes], origin: Origin, policy: SpillPolicy, keep: Collection[str] = ()) -> Spill:
        """Store content and prune, sparing it and `keep`. Raises OSError or LedgerError if it cannot be stored."""
        with self.draft() as draft:
            with open(draft, "xb", opener=private_opener) as file:
                digest, index = write_blocks(chunks, file)
            # The row comes first: a kill then leaves a pointer that nobody has seen, not a file that nobody prunes.
            id = self._write(lambda db: self._record(db, digest, index, origin))
            spill = self._write(lambda db: self._place(db, id, draft, index))
        self.prune(policy, {id, *keep})
        return spill

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A name for a temporary file. If a kill leaves the file behind, a later prune removes it."""
        path = private_dir(self.root / "drafts") / os.urandom(8).hex()
        try:
            yield path
        finally:
            _remove(path)

    def open(self, pointer: str, policy: SpillPolicy) -> Spill:
        id = parse_id(pointer)
        row = self._run(lambda db: db.execute("SELECT blocks, used FROM spills WHERE id=?", (id,)).fetchone())
        if row is None:
            raise LedgerError(f"There is no spill://{id}. Check the id; spill_read() lists recent spills.")
        index, used = row
        if index is not None and used > time.time() - policy.keep_for:
            with suppress(FileNotFoundError):
                spill = Spill(id, self._path(id), index)
                with suppress(LedgerError):  # a store that cannot be written can still be read
                    self._write(lambda db: db.execute("UPDATE spills SET used=? WHERE id=?", (time.time(), id)))
                return spill
        tool = next((origin.tool for origin in self.origins(id)), "the tool that made it")
        raise LedgerError(f"spill://{id} has expired. It came from {tool}: run that again if it is safe to repeat.")

    def origins(self, id: str) -> list[Origin]:
        query = "SELECT host, project, upstream, tool FROM origins WHERE id=? ORDER BY at DESC"
        return self._run(lambda db: list(map(Origin._make, db.execute(query, (id,)))))

    def recent(self, host: str, project: str, policy: SpillPolicy, limit: int) -> list[RecentSpill]:
        """The newest spills of one host and project."""
        query = """SELECT id, tool, coalesce((
                       SELECT subject FROM calls
                       WHERE (id, host, project, upstream) = (o.id, o.host, o.project, o.upstream)
                       ORDER BY rowid DESC LIMIT 1
                   ), ''), chars, at
                   FROM origins AS o JOIN spills USING(id)
                   WHERE host=? AND project=? AND blocks IS NOT NULL AND used > ? ORDER BY at DESC LIMIT ?"""
        values = host, project, time.time() - policy.keep_for, limit
        return self._run(lambda db: list(map(RecentSpill._make, db.execute(query, values))))

    def record_call(self, id: str, origin: Origin, call: CallRecord) -> str | None:
        """Note that a call made this spill. Gives the spill that the same call made last, if that is still kept."""
        same_call = _storable([origin.host, origin.project, origin.upstream, call.fingerprint])

        def record(db: sqlite3.Connection) -> str | None:
            query = """SELECT id FROM calls WHERE host=? AND project=? AND upstream=? AND fingerprint=?
                       ORDER BY rowid DESC LIMIT 1"""
            last = db.execute(query, same_call).fetchone()
            db.execute("INSERT OR REPLACE INTO calls VALUES(?,?,?,?,?,?)", (id, *same_call, *_storable([call.subject])))
            return str(last[0]) if last else None

        return self._write(record)

    def set_caveat(self, id: str, caveat: str) -> None:
        """Keep a warning that came with a spill but is not in its text."""
        self._write(lambda db: db.execute("INSERT OR REPLACE INTO caveats VALUES(?,?)", _storable([id, caveat])))

    def caveat(self, id: str) -> str:
        row = self._run(lambda db: db.execute("SELECT caveat FROM caveats WHERE id=?", (id,)).fetchone())
        return str(row[0]) if row else ""

    def prune(self, policy: SpillPolicy, keep: Collection[str] = ()) -> None:
        with suppress(LedgerError):  # the next spill reports a store that cannot be written
            self._write(lambda db: self._prune(db, policy, keep))

    def usage(self) -> StoreUsage:
        query = "SELECT count(*), (SELECT size FROM total) FROM spills WHERE blocks IS NOT NULL"
        return self._run(lambda db: StoreUsage._make(db.execute(query).fetchone()))

    def purge(self, pointer: str | None) -> int:
        """Delete one spill, or all of them, and say how many there were."""

        def delete(db: sqlite3.Connection) -> int:
            query = "SELECT id FROM spills WHERE blocks IS NOT NULL"
            rows = db.execute(query) if pointer is None else db.execute(f"{query} AND id=?", (parse_id(pointer),))
            deleted = [id for (id,) in rows.fetchall() if self._expire(db, id)]
            return len(deleted)

        self._sweep_drafts()
        return self._write(delete)

    def _path(self, id: str) -> Path:
        return self.root / f"{id}.txt"

    def _write(self, action: Callable[[sqlite3.Connection], T]) -> T:
        return self._run(action, write=True)

    def _run(self, action: Callable[[sqlite3.Connection], T], *, write: bool = False) -> T:
        """Run an action in a transaction, and once more on a rebuilt index if this one is corrupt."""
        try:
            with self._index.transaction(write=write) as db:
                return action(db)
        except CorruptError:
            warn(f"{self._index.path} is corrupt; rebuilding it from the spills.")
            self._index.set_aside()
        with self._index.transaction() as db:
            self._rebuild(db)
            return action(db)

    def _rebuild(self, db: sqlite3.Connection) -> None:
        """Index each file whose content still matches its name, and delete the others."""
        for path in self.root.glob("*.txt"):
            with suppress(OSError), path.open("rb") as file, open(os.devnull, "wb") as nowhere:
                digest, index = write_blocks(read_chunks(file), nowhere)
                if digest.startswith(path.stem):
                    self._upsert(db, path.stem, digest, index)
                else:
                    _remove(path)

    def _record(self, db: sqlite3.Connection, digest: str, index: bytes, origin: Origin) -> str:
        id = digest[:_ID_DIGITS]
        if db.execute("SELECT 1 FROM spills WHERE id=? AND digest<>?", (id, digest)).fetchone():
            id = digest
        self._upsert(db, id, digest, index)
        db.execute("INSERT OR REPLACE INTO origins VALUES(?,?,?,?,?,?)", (id, *_storable(origin), time.time()))
        return id

    def _upsert(self, db: sqlite3.Connection, id: str, digest: str, index: bytes) -> None:
        totals = last_mark(index)
        db.execute(
            """INSERT INTO spills VALUES(?,?,?,?,?,?)
               ON CONFLICT DO UPDATE SET size=excluded.size, used=excluded.used, blocks=excluded.blocks""",
            (id, digest, totals.bytes, totals.chars, time.time(), index),
        )

    def _place(self, db: sqlite3.Connection, id: str, draft: Path, index: bytes) -> Spill:
        """Make the draft the spill's file, unless a sound copy is there already."""
        path = self._path(id)
        # Another process may have pruned the row since it was recorded.
        db.execute("UPDATE spills SET blocks=?, size=? WHERE id=?", (index, last_mark(index).bytes, id))
        if not _is_intact(id, path, index):
            _remove(path)
            draft.chmod(0o400)
            draft.replace(path)
        return Spill(id, path, index)

    def _prune(self, db: sqlite3.Connection, policy: SpillPolicy, keep: Collection[str]) -> None:
        now = time.time()
        excess = db.execute("SELECT size FROM total").fetchone()[0] - policy.max_store
        doomed: list[str] = []
        for id, size, used in db.execute("SELECT id, size, used FROM spills WHERE blocks IS NOT NULL ORDER BY used"):
            is_fresh = used > now - policy.keep_for
            if excess <= 0 and (is_fresh or len(doomed) >= _PRUNE_BATCH):
                break
            if id not in keep:
                doomed.append(id)
                excess -= size
        for id in doomed:
            self._expire(db, id)
        db.execute("DELETE FROM spills WHERE blocks IS NULL AND used < ?", (now - policy.keep_for - _REMEMBER_EXPIRED,))
        self._sweep_drafts()

    def _expire(self, db: sqlite3.Connection, id: str) -> bool:
        if removed := _remove(self._path(id)):
            db.execute("UPDATE spills SET blocks=NULL, size=0 WHERE id=?", (id,))
        return removed

    def _sweep_drafts(self) -> None:
        for draft in self.root.glob("drafts/*"):
            with suppress(OSError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    _remove(draft)


@cache
def store_at(root: Path) -> Store:
    return Store(root)


def _storable(texts: Iterable[str]) -> list[str]:
    """SQLite takes no lone surrogates."""
    return [text.encode("utf-8", "replace").decode() for text in texts]


def _is_intact(id: str, path: Path, index: bytes) -> bool:
    try:
        with Spill(id, path, index) as spill:
            return path.stat().st_size == spill.size == sum(map(len, spill.chunks()))
    except (OSError, LedgerError):
        return False


def _remove(path: Path) -> bool:
    """Windows refuses to delete a file that is read-only, or open; the next prune tries that one again."""
    try:
        if os.name == "nt":
            path.chmod(0o600)
        path.unlink()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True
