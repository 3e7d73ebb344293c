"""Keep the entries' vectors up to date, off the path of writes."""

import threading
from functools import lru_cache

import numpy as np

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.tools.memory.columns import MOST_KEPT
from ctxledger.tools.memory.editor import editing
from ctxledger.tools.memory.storage.interface import Commit, Storage, retired_since
from ctxledger.tools.memory.store import MemoryStore
from ctxledger.tools.search.analyser import split_speaker
from ctxledger.tools.search.embedder import Embedder

_BATCH = 16  # a search embeds one batch itself, so this bounds its delay


class Filler:
    """Gives one store's entries their vectors from one model. Its thread lives only while there is work."""

    def __init__(self, store: MemoryStore, model: Embedder) -> None:
        self._store = store
        self._model = model
        # The row up to which all have vectors, and the commit that said so: a restored database starts again.
        self._progress: dict[Storage, tuple[Commit, int]] = {}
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
        finished = self._embed_batch(self._store.storage)
        return finished and (self._store.sections.is_missing() or self._embed_batch(self._store.sections))

    def _embed_batch(self, storage: Storage) -> bool:
        known, done_to = self._progress.get(storage, (Commit(), 0))
        with storage.reading() as db:
            if retired_since(db, known) is None:
                done_to = 0
            head, newest = db.head, db.head.last_row
            batch = db.without_vector(self._model.name, done_to, _BATCH) if done_to < newest else []
        vectors = {(row, entry): self._vector(entry.text, entry.thread) for row, _, entry in batch}
        if vectors:
            with storage.writing(durable=False) as db, editing(db) as editor:
                # A row may have been forgotten meanwhile, or be another's in a restored database.
                standing = {(row, entry) for row, _, entry in db.at([stored.row for stored in batch])}
                kept = [(row, vector) for (row, entry), vector in vectors.items() if (row, entry) in standing]
                editor.add_vectors(self._model.name, kept)
            if len(kept) < len(vectors):  # so what was read says nothing of the rows that are there now
                return False
            head = editor.commit  # if a crash undoes this commit, its rows are embedded again
        finished = len(batch) < _BATCH
        self._progress[storage] = (head, newest if finished else batch[-1].row)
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


@lru_cache(MOST_KEPT)
def filler(store: MemoryStore, model: Embedder) -> Filler:
    return Filler(store, model)
