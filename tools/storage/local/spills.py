"""Spills on disk: one read-only file each, named by content, and an index shared by every process."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.model import SpillPolicy
from ctxledger.tools.storage.blocks import Spill, WrittenBlocks
from ctxledger.tools.storage.database import CorruptError, Database
from ctxledger.tools.storage.drafts import Drafts
from ctxledger.tools.storage.homes import SPILLS, tenant_home, tenants_with
from ctxledger.tools.storage.ids import check_same_content, choose_id, expired_spill, parse_id, unknown_spill
from ctxledger.tools.storage.local.folder import INDEX, Folder
from ctxledger.tools.storage.local.index import MIGRATIONS, SpillIndex, scrub
from ctxledger.tools.storage.local.ledger import delete_expired_totals
from ctxledger.tools.storage.local.transfer import add_records, whole_spill
from ctxledger.tools.storage.records import CallRecord, Label, Origin, RecentSpill, StoreUsage, WholeSpill
from ctxledger.tools.storage.retention import (
    MOST_CALLS,
    PRUNE_BATCH,
    PRUNE_EVERY,
    REMEMBER_EXPIRED,
    SWEEP_EVERY,
    UNKNOWN_TERMS,
    Terms,
    check_room,
    tenant_limit,
    to_delete,
)
from ctxledger.tools.text.files import try_to_remove

T = TypeVar("T")


class LocalSpills:
    """The `SpillStore` of one home. Get it with `store_at`, so that a process opens the index once.

    The files are the truth: whatever the index lacks is adopted from them. They change only under its write lock.
    """

    def __init__(self, root: Path, tenant: str = "") -> None:
        self.root = root
        self._tenant = tenant
        self._drafts = Drafts(root)
        self._folder = Folder(root)
        self._database = Database(root / INDEX, MIGRATIONS, "foreign_keys=ON", "cache_size=-500")
        self._pruned_at = 0.0

    def put(self, chunks: Iterable[bytes], origin: Origin, policy: SpillPolicy, keep: Collection[str] = ()) -> Spill:
        terms = Terms.of(policy)
        with self._drafts.of(chunks) as (draft, written):
            spill = self._write(lambda index: self._add(index, draft, written, origin, policy))
        if abs(time.time() - self._pruned_at) >= min(PRUNE_EVERY, terms.keep_for):
            with suppress(LedgerError, OSError):  # the spill is stored, whatever becomes of the others
                if self._is_sweep_due():
                    self._sweep()
                    self._prune_others(policy)
                self._prune_batch(terms, {spill.id, *keep})
        return spill

    def draft(self) -> AbstractContextManager[Path]:
        return self._drafts.new()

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
            raise unknown_spill(id)
        raise expired_spill(id, self.origins(id))

    def origins(self, id: str) -> list[Origin]:
        return [origin for origin, _ in self._read(lambda index: index.origins(id))]

    def recent(self, host: str, project: str, policy: SpillPolicy, limit: int) -> list[RecentSpill]:
        terms = Terms.of(policy)

        def newest(index: SpillIndex) -> list[RecentSpill]:
            spills = index.recent(host, project)
            kept = (spill for spill in spills if not index.lease(spill.id).has_expired(index.now, terms))
            return list(islice(kept, limit))

        self._fill_new_index()
        return self._read(newest)

    def record_call(self, id: str, origin: Origin, call: CallRecord) -> str | None:
        def record(index: SpillIndex) -> str | None:
            last = index.record_call(id, origin, call)
            index.keep_latest_calls(id, MOST_CALLS)
            return last

        return self._write(record)

    def set_caveat(self, id: str, caveat: str) -> None:
        def keep(index: SpillIndex) -> None:
            if index.block_index(id) is not None:
                index.set_caveat(id, caveat)
                self._folder.write_label(id, index.label(id))

        self._write(keep)

    def caveat(self, id: str) -> str:
        return self._read(lambda index: index.caveat(id))

    def prune(self, policy: SpillPolicy, keep: Collection[str] = ()) -> None:
        with suppress(LedgerError, OSError):  # the next spill reports a store that cannot be written
            while self._prune_batch(Terms.of(policy), keep):
                pass
            self._sweep()  # second, because on a full disk it needs the room that pruning makes
        with suppress(OSError):  # as when another tenant's folder may not be read
            self._prune_others(policy)

    def usage(self) -> StoreUsage:
        self._fill_new_index()
        return self._read(SpillIndex.usage)

    def purge(self, pointer: str | None) -> int:
        id = None if pointer is None else parse_id(pointer)
        if id and not self._folder.path(id).exists() and self._read(lambda index: index.digest(id)) is None:
            return 0
        count, stuck = self._write(lambda index: self._purge(index, id))
        # Nothing tells which spill a draft, or an index that was set aside, has a part of.
        leftovers = [*self._drafts.paths(), *self.root.glob(f"{INDEX}.corrupt*")]
        stuck += [path for path in leftovers if not try_to_remove(path)]
        with self._database.connection() as db:
            if not scrub(db):
                stuck.append(self.root / f"{INDEX}-wal")
        if stuck:
            raise LedgerError(f"Cannot delete {stuck[0]}: it is in use or protected. Free it, and purge again.")
        return count

    def give_out(self) -> Iterator[WholeSpill]:
        self._sweep()
        for id in self._read(SpillIndex.all_ids):
            if spill := self._read(partial(whole_spill, self._folder, id)):
                yield spill

    def take_in(self, spill: WholeSpill) -> bool:
        def add(index: SpillIndex, content: tuple[Path, WrittenBlocks] | None = None) -> bool:
            check_same_content(spill.id, spill.digest, index.digest(spill.id))
            known = whole_spill(self._folder, spill.id, index)
            if content:
                index.add(spill.id, content[1])
            elif known is None:
                index.remember_expired(spill)
            add_records(spill.lacking_in(known) if known else spill, index)
            if index.block_index(spill.id) is not None:
                self._folder.write_label(spill.id, index.label(spill.id))
            if content:
                self._folder.place(spill.id, content[0], content[1].block_index)
            return known is None or (content is not None and known.chunks is None)

        self._fill_new_index()
        if spill.chunks is None:
            return self._write(add)
        with self._drafts.of(spill.chunks()) as content:
            return self._write(partial(add, content=content))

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

    def _add(
        self, index: SpillIndex, draft: Path, written: WrittenBlocks, origin: Origin, policy: SpillPolicy
    ) -> Spill:
        id, terms = choose_id(written.digest, index.digest), Terms.of(policy)
        if self._folder.path(id).exists():
            self._enter_found(index, id, written)
            terms = terms.widened(index.lease(id).terms)
        elif (limit := tenant_limit(self._tenant, policy)) is not None:
            usage = index.usage()
            check_room(usage.spills + 1, usage.bytes + draft.stat().st_size, limit)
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
        return self._read(lambda index: index.now - (index.swept_at() or 0) >= SWEEP_EVERY)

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
            due = list(islice(to_delete(leases, index.now, terms, index.excess_over(terms.max_store)), PRUNE_BATCH))
            return sum(self._delete(index, id) for id in due)

        self._drafts.delete_abandoned()
        has_more = self._write(prune) == PRUNE_BATCH
        if not has_more:
            self._pruned_at = time.time()
        return has_more

    def _prune_others(self, policy: SpillPolicy) -> None:
        """Nothing else visits the spills or the ledger of a token that was revoked."""
        if self._tenant:
            return
        home = self.root.parent
        for tenant in tenants_with(home, SPILLS):
            if tenant:
                with closing(LocalSpills(tenant_home(home, tenant) / SPILLS, tenant)) as store:
                    store.prune(policy)
        delete_expired_totals(home)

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
