"""What ranking needs to know of every entry, as arrays by row that follow the database."""

import sqlite3
from functools import cache

import numpy as np

from ctxledger.tools.memory.store import Memory
from ctxledger.tools.search.ranker import Array, Posting

_FIELDS = [("scope", "i4"), ("thread", "i4"), ("place", "i8"), ("length", "f4"), ("time", "f8"), ("asks", "?")]


class MemoryIndex:
    """Use it inside a transaction, whose lock also guards it. Row 0 is never an entry."""

    def __init__(self) -> None:
        self._reset(None)

    def _reset(self, db: sqlite3.Connection | None) -> None:
        self._db = db
        self.columns: dict[str, Array] = {name: np.zeros(1, kind) for name, kind in _FIELDS}
        self.scopes: dict[str, int] = {}
        self._threads: dict[tuple[str, str], int] = {}
        self._retired = self._serial = 0
        self._model = ""
        self._vectors: Array = np.zeros((0, 0), np.float32)
        self.before = self.after = np.zeros(1, np.intp)

    def refresh(self, db: sqlite3.Connection) -> None:
        if db is not self._db:  # the file was replaced
            self._reset(db)
        known = len(self.before)
        query = "SELECT row, scope, thread, place, length, time, asks FROM entries WHERE row >= ? AND current"
        new = db.execute(query, (known,)).fetchall()
        gone = db.execute("SELECT rowid, row FROM retired WHERE rowid > ? ORDER BY 1", (self._retired,)).fetchall()
        if new:
            rows, scopes, threads, *rest = zip(*new, strict=True)
            codes = [self.scopes.setdefault(scope, len(self.scopes) + 1) for scope in scopes]
            pairs = zip(scopes, threads, strict=True)
            strands = [self._threads.setdefault(pair, len(self._threads) + 1) if pair[1] else 0 for pair in pairs]
            for (name, kind), values in zip(_FIELDS, (codes, strands, *rest), strict=True):
                self.columns[name] = np.concatenate([self.columns[name], np.zeros(max(rows) + 1 - known, kind)])
                self.columns[name][list(rows)] = values
        if gone:
            self._retired = gone[-1][0]
            for name in ("scope", "thread", "length"):
                self.columns[name][[row for _, row in gone if row < len(self.columns[name])]] = 0
        if new or gone:
            self._link()

    def _link(self) -> None:
        thread = self.columns["thread"]
        rows = np.flatnonzero(thread)
        rows = rows[np.argsort((thread[rows].astype(np.int64) << 36) + self.columns["place"][rows], kind="stable")]
        joined = thread[rows[1:]] == thread[rows[:-1]]
        self.before, self.after = np.zeros((2, len(thread)), np.intp)
        self.before[rows[1:][joined]], self.after[rows[:-1][joined]] = rows[:-1][joined], rows[1:][joined]

    def within(self, scopes: list[str]) -> Array:
        allowed = np.zeros(len(self.scopes) + 1, bool)
        allowed[[self.scopes[scope] for scope in scopes if scope in self.scopes]] = True
        return allowed[self.columns["scope"]]

    def posting(self, db: sqlite3.Connection, term: str, visible: Array) -> Posting:
        text = db.execute("SELECT group_concat(doc) FROM postings WHERE term=?", (term,)).fetchone()[0]
        rows = np.fromstring(text, np.intp, sep=",") if text else np.zeros(0, np.intp)
        return Posting.of(rows[visible[rows]])

    def vectors(self, db: sqlite3.Connection, model: str, size: int) -> Array:
        """One unit vector for each row; zeros where there is none yet."""
        if model != self._model:
            self._model, self._serial, self._vectors = model, 0, np.zeros((0, size), np.float32)
        if (short := len(self.before) - len(self._vectors)) > 0:
            self._vectors = np.concatenate([self._vectors, np.zeros((short + 1024, size), np.float32)])
        query = "SELECT serial, row, vector FROM vectors WHERE serial > ? AND model=? ORDER BY serial"
        for self._serial, row, vector in db.execute(query, (self._serial, model)):  # noqa: B020
            self._vectors[row] = np.frombuffer(vector, np.float16)
        return self._vectors[: len(self.before)]


@cache
def index_of(_memory: Memory) -> MemoryIndex:
    return MemoryIndex()
