"""Spills on disk: one read-only file each, named by content, and an index shared by every process."""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from ctxledger.policies.errors import LedgerError, UnknownSpillError, warn
from ctxledger.policies.model import SpillPolicy
from ctxledger.tools.storage.blocks import Spill, WrittenBlocks, write_blocks
from ctxledger.tools.storage.database import CorruptError, Database
from ctxledger.tools.storage.folder import INDEX, Folder, remove
from ctxledger.tools.storage.index import MIGRATIONS, SpillIndex, scrub
from ctxledger.tools.storage.records import CallRecord, Label, Origin, RecentSpill, StoreUsage
from ctxledger.tools.storage.retention import REMEMBER_EXPIRED, UNKNOWN_TERMS, Terms, to_delete
from ctxledger.tools.text.files import private_opener
from ctxledger.tools.text.wording import clip

__all__ = ["CallRecord", "Origin", "Store", "parse_id", "store_at"]

T = TypeVar("T")
_ID_DIGITS = 12  # of the digest; all of it is the id if these are taken
_POINTER = re.compile(r"(?:\{\{)?(?:spill://)?([0-9a-f]{1,32})(?:\}\})?")
_LONGEST_QUOTE = 60  # characters of a mistaken pointer, in the error
_OPEN_STORES = 256  # each holds three files open
_PRUNE_BATCH = 200  # bounds the wait of the call that finds a whole store expired
_PRUNE_EVERY = 60  # seconds; a process that spills more often does not prune each time
_SWEEP_EVERY = 3600  # seconds between listings of the folder, other than at start-up


def parse_id(pointer: str) -> str:
    """The id in `ID`, `spill://ID` or `{{spill://ID}}`."""
    match = _POINTER.fullmatch(pointer.strip().lower())
    if not match:
        raise LedgerError(f"{clip(pointer, _LONGEST_QUOTE)!r} is not a pointer. Use the spill://ID from the notice.")
    return match[1]


class Store:
    """The spills of one home. Get it with `store_at`, so that a process opens the index once.

    The files are the truth: whatever the index lacks is adopted from them. They change only under its write lock.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._folder = Folder(root)
        self._database = Database(root / INDEX, MIGRATIONS, "foreign_keys=ON", "cache_size=-500")
        self._pruned_at = 0.0

    def put(self, chunks: Iterable[bytes], origin: Origin, policy: SpillPolicy, keep: Collection[str] = ()) -> Spill:
        """Store content and prune, sparing it and `keep`. Raises OSError or LedgerError if it cannot be stored."""
        terms = Terms.of(policy)
        with self.draft() as draft:
            with open(draft, "xb", opener=private_opener) as file:
                written = write_blocks(chunks, file)
            spill = self._write(lambda index: self._add(index, draft, written, origin, terms))
        if abs(time.time() - self._pruned_at) >= min(_PRUNE_EVERY, terms.keep_for):
            with suppress(LedgerError, OSError):  # the spill is stored, whatever becomes of the others
                if self._is_sweep_due():
                    self._sweep()
                    self._prune_tokens(policy)
                self._prune_batch(terms, {spill.id, *keep})
        return spill

    def draft(self) -> AbstractContextManager[Path]:
        """A name for a temporary file. If a kill leaves the file behind, a later prune removes it."""
        return self._folder.draft()

    def open(self, pointer: str, policy: SpillPolicy) -> Spill:
        id, terms = parse_id(pointer), Terms.of(policy)
        spill = self._open(id, terms)
        if spill is None and self._adopt(id):
            spill = self._open(id, terms)
        if spill is not None:
            with suppress(LedgerError):  # a store that cannot be written can still be read
                self._write(lambda index: self._renew(index, id, terms))
            return spill
        if self._read(lambda index: index.digest(id)) is None:
            raise UnknownSpillError(f"There is no spill://{id}. Check the id; spill_read() lists recent spills.")
        source = next((f"It came from {origin.tool}: run that" for origin in self.origins(id)), "Run its tool")
        raise LedgerError(f"spill://{id} has expired. {source} again if it is safe to repeat.")

    def origins(self, id: str) -> list[Origin]:
        return [origin for origin, _ in self._read(lambda index: index.origins(id))]

    def recent(self, host: str, project: str, policy: SpillPolicy, limit: int) -> list[RecentSpill]:
        """The newest spills of one host and project."""
        terms = Terms.of(policy)

        def newest(index: SpillIndex) -> list[RecentSpill]:
            spills = index.recent(host, project)
            kept = (spill for spill in spills if not index.lease(spill.id).has_expired(index.now, terms))
            return list(islice(kept, limit))

        self._fill_new_index()
        return self._read(newest)

    def record_call(self, id: str, origin: Origin, call: CallRecord) -> str | None:
        """Note that a call made this spill. Gives the spill that the same call made last, if that is still kept."""
        return self._write(lambda index: index.record_call(id, origin, call))

    def set_caveat(self, id: str, caveat: str) -> None:
        """Keep a warning that came with a spill but is not in its text."""

        def keep(index: SpillIndex) -> None:
            if index.block_index(id) is not None:
                index.set_caveat(id, caveat)
                self._folder.write_label(id, index.label(id))

        self._write(keep)

    def caveat(self, id: str) -> str:
        return self._read(lambda index: index.caveat(id))

    def prune(self, policy: SpillPolicy, keep: Collection[str] = ()) -> None:
        """Delete all that is due, here and in the stores of this home's tokens."""
        with suppress(LedgerError, OSError):  # the next spill reports a store that cannot be written
            while self._prune_batch(Terms.of(policy), keep):
                pass
            self._sweep()  # second, because on a full disk it needs the room that pruning makes
        self._prune_tokens(policy)

    def usage(self) -> StoreUsage:
        self._fill_new_index()
        return self._read(SpillIndex.usage)

    def purge(self, pointer: str | None) -> int:
        """Delete one spill, or all of them, with every trace, and say how many there were."""
        id = None if pointer is None else parse_id(pointer)
        if id and not self._folder.path(id).exists() and self._read(lambda index: index.digest(id)) is None:
            return 0
        count, stuck = self._write(lambda index: self._purge(index, id))
        # Nothing tells which spill a draft, or an index that was set aside, has a part of.
        leftovers = [*self._folder.drafts(), *self.root.glob(f"{INDEX}.corrupt*")]
        stuck += [path for path in leftovers if not remove(path)]
        with self._database.connection() as db:
            if not scrub(db):
                stuck.append(self.root / f"{INDEX}-wal")
        if stuck:
            raise LedgerError(f"Cannot delete {stuck[0]}: it is in use or protected. Free it, and purge again.")
        return count

    def token_stores(self) -> Iterator["Store"]:
        """The store of each HTTP token that this home has ever had. Each is closed when the next is taken."""
        for root in sorted(self.root.parent.glob(f"tokens/*/{self.root.name}")):
            with closing(Store(root)) as store:
                yield store

    def close(self) -> None:
        self._database.close()

    def _read(self, action: Callable[[SpillIndex], T]) -> T:
        return self._run(action, write=False)

    def _write(self, action: Callable[[SpillIndex], T]) -> T:
        return self._run(action, write=True)

    def _run(self, action: Callable[[SpillIndex], T], *, write: bool) -> T:
        """Run an action in a transaction, and once more on a new index if this one is corrupt."""
        self._folder.clear_lost_index()
        try:
            with self._database.transaction(write=write) as db:
                return action(SpillIndex(db, write=write))
        except CorruptError:
            warn(f"{self._database.path} is corrupt; rebuilding it from the spills.")
            self._database.set_aside()
        with self._database.transaction(write=write) as db:
            return action(SpillIndex(db, write=write))

    def _add(self, index: SpillIndex, draft: Path, written: WrittenBlocks, origin: Origin, terms: Terms) -> Spill:
        id = written.digest[:_ID_DIGITS]
        if index.digest(id) not in (None, written.digest):
            id = written.digest
        if self._folder.path(id).exists():
            self._enter_found(index, id, written)
            terms = terms.widened(index.lease(id).terms)
        index.add(id, written)
        index.renew(id, terms)
        index.add_origin(id, origin, time.time())
        self._folder.write_label(id, index.label(id))  # first, so that a kill leaves no file without its terms
        self._folder.place(id, draft, written.block_index)
        return Spill(id, self._folder.path(id), written.block_index)

    def _open(self, id: str, terms: Terms) -> Spill | None:
        def find(index: SpillIndex) -> bytes | None:
            return None if index.lease(id).has_expired(index.now, terms) else index.block_index(id)

        block_index = self._read(find)
        try:
            return None if block_index is None else Spill(id, self._folder.path(id), block_index)
        except FileNotFoundError:
            return None

    def _renew(self, index: SpillIndex, id: str, own: Terms) -> None:
        if index.block_index(id) is None:
            return  # it was deleted since it was opened
        terms = index.lease(id).terms
        index.renew(id, terms.widened(own))
        if terms.widened(own) != terms:
            self._folder.write_label(id, index.label(id))

    def _adopt(self, id: str) -> bool:
        """Index a file that the index may not know, and say whether it is sound."""
        try:
            written = self._folder.measure(id)  # outside the lock, since a file may be large
        except OSError:
            return False
        if written is not None:
            self._write(lambda index: self._enter_found(index, id, written))
        return written is not None

    def _enter_found(self, index: SpillIndex, id: str, written: WrittenBlocks) -> None:
        if index.block_index(id) is None and self._folder.path(id).exists():
            index.add(id, written)
            index.restore(id, self._folder.read_label(id) or Label(UNKNOWN_TERMS, origins=[]))

    def _delete_if_unsound(self, id: str, index: SpillIndex) -> None:
        if index.block_index(id) is None and self._folder.measure(id) is None:
            self._folder.delete(id)

    def _is_sweep_due(self) -> bool:
        return self._read(lambda index: index.now - (index.swept_at() or 0) >= _SWEEP_EVERY)

    def _fill_new_index(self) -> None:
        if self._read(SpillIndex.swept_at) is None:
            self._sweep()

    def _sweep(self) -> None:
        """Adopt each file that the index does not know, or delete it if it is damaged."""
        for id in self._folder.ids() - self._read(SpillIndex.live_ids):
            if not self._adopt(id):
                with suppress(LedgerError):  # one file that cannot be read must not stop all pruning
                    self._write(partial(self._delete_if_unsound, id))
        self._write(SpillIndex.finish_sweep)

    def _prune_batch(self, terms: Terms, keep: Collection[str]) -> bool:
        """Says whether more may be due."""

        def prune(index: SpillIndex) -> int:
            index.forget_expired(before=index.now - REMEMBER_EXPIRED)
            leases = (lease for lease in index.oldest_first() if lease.id not in keep)
            due = list(islice(to_delete(leases, index.now, terms, index.excess_over(terms.max_store)), _PRUNE_BATCH))
            return sum(self._delete(index, id) for id in due)

        self._folder.delete_abandoned_drafts()
        has_more = self._write(prune) == _PRUNE_BATCH
        if not has_more:
            self._pruned_at = time.time()
        return has_more

    def _prune_tokens(self, policy: SpillPolicy) -> None:
        for store in self.token_stores():  # nothing else visits the store of a token that was revoked
            store.prune(policy)

    def _delete(self, index: SpillIndex, id: str) -> bool:
        if is_deleted := self._folder.delete(id):
            index.expire(id)
        return is_deleted

    def _purge(self, index: SpillIndex, only: str | None) -> tuple[int, list[Path]]:
        """How many spills there were, and the files that would not go."""
        ids = {only} if only else self._folder.ids() | index.live_ids()
        count = sum(self._folder.path(id).exists() for id in ids)
        stuck = [self._folder.path(id) for id in ids if not self._delete(index, id)]
        index.forget_origins(only)
        return count, stuck


@lru_cache(_OPEN_STORES)
def store_at(root: Path) -> Store:
    return Store(root)
