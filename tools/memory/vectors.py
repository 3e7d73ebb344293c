"""Keep the entries' vectors up to date, off the path of writes."""

import sqlite3
import threading
from functools import lru_cache

import numpy as np

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.tools.memory.store import OPEN_STORES, MemoryStore
from ctxledger.tools.search.analyser import split_speaker
from ctxledger.tools.search.embedder import Embedder

_BATCH = 16  # a search embeds one batch itself, so this bounds its delay
_WITHOUT_VECTOR = """SELECT row, text, thread FROM entries WHERE row > ? AND current
                     AND NOT EXISTS(SELECT 1 FROM vectors WHERE vectors.row = entries.row AND model=?)
                     ORDER BY row LIMIT ?"""
# It selects from the entries, since the row may have been forgotten meanwhile, or be another's in a replaced file.
_INSERT = """INSERT OR IGNORE INTO vectors(model, vector, row)
             SELECT ?, ?, row FROM entries WHERE row=? AND text=? AND current"""


class Filler:
    """Gives one store's entries their vectors from one model. Its thread lives only while there is work."""

    def __init__(self, store: MemoryStore, model: Embedder) -> None:
        self._store = store
        self._model = model
        # The row up to which all have vectors, and the connection that said so: a replaced file starts again.
        self._progress: tuple[sqlite3.Connection | None, int] = (None, 0)
        self._lock = threading.Lock()  # guards the two flags
        self._wanted = False
        self._running = False

    def wake(self) -> None:
        """Embed whatever is new, in the background."""
        with self._lock:
            self._wanted = True
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, daemon=True).start()

    def catch_up(self) -> bool:
        """Embed the next few entries that lack a vector; true once none is left."""
        with self._store.database.transaction(write=False) as db:
            known_db, done_to = self._progress
            if db is not known_db:
                done_to = 0
            newest = db.execute("SELECT max(row) FROM entries").fetchone()[0] or 0
            batch = db.execute(_WITHOUT_VECTOR, (done_to, self._model.name, _BATCH)).fetchall()
        vectors = [(self._model.name, self._vector(text, thread), row, text) for row, text, thread in batch]
        if vectors:
            with self._store.database.transaction() as writer:
                writer.executemany(_INSERT, vectors)
        finished = len(batch) < _BATCH
        self._progress = (db, newest if finished else batch[-1][0])
        return finished

    def _vector(self, text: str, thread: str) -> bytes:
        if thread:
            _, text = split_speaker(text)
        return self._model.embed(text).astype(np.float16).tobytes()

    def _run(self) -> None:
        self._model.settled.wait()
        while self._take_request():
            try:
                while self._model.ready and not self.catch_up():
                    pass
            except LedgerError as error:
                warn(f"could not store vectors: {error}")

    def _take_request(self) -> bool:
        """Whether `wake` was called since the last time. If not, the thread counts as ended."""
        with self._lock:
            self._running = self._wanted
            self._wanted = False
            return self._running


@lru_cache(OPEN_STORES)
def filler(store: MemoryStore, model: Embedder) -> Filler:
    return Filler(store, model)
