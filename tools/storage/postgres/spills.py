"""Spills in PostgreSQL, as rows of blocks that every replica can read."""

import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import SpillPolicy
from ctxledger.tools.storage import retention
from ctxledger.tools.storage.blocks import Spill, WrittenBlocks
from ctxledger.tools.storage.ids import check_same_content, choose_id, expired_spill, parse_id, unknown_spill
from ctxledger.tools.storage.postgres.copies import Copies, SharedSpill
from ctxledger.tools.storage.postgres.database import database_at
from ctxledger.tools.storage.postgres.handover import delete_expired_facts
from ctxledger.tools.storage.postgres.ledger import delete_expired_totals
from ctxledger.tools.storage.postgres.spill_rows import TABLES, SpillRow, SpillRows, all_tenants, still_live
from ctxledger.tools.storage.records import CallRecord, Label, Origin, RecentSpill, StoreUsage, WholeSpill
from ctxledger.tools.storage.retention import Terms, check_room, tenant_limit, to_delete
from ctxledger.tools.text.files import try_to_remove

_RENEW_AFTER = 1e-5  # of `keep_for`, so six seconds of a week; pages that follow each other need no write each
# A pointer must outlast a crash even where the server's default is not to wait for its disk. And no write waits for
# ever for another's rows.
_WRITE_SETTINGS = """SELECT set_config('lock_timeout', '20s', true),
    set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), true)"""


class _Timer:
    """For a chore that is done now and then."""

    def __init__(self, *, starts_due: bool = True) -> None:
        self._done_at = float("-inf") if starts_due else time.monotonic()

    def take_turn(self, every: float) -> bool:
        is_due = time.monotonic() - self._done_at >= every
        if is_due:
            self._done_at = time.monotonic()
        return is_due


class _Chores(NamedTuple):
    """Those that a process does for all tenants at once."""

    tidying: _Timer
    sweeping_when_pruning: _Timer
    sweeping_when_storing: _Timer  # not due at first, or every short command would wait for it


class SharedSpills:
    """The `SpillStore` of one tenant. A spill is stored in one transaction, so nobody ever sees a part of one."""

    def __init__(self, url: str, root: Path, tenant: str) -> None:
        """`root` is the folder of local copies."""
        self.root = root
        self._url = url
        self._database = database_at(url)
        self._tenant = tenant
        self._copies = Copies(root)
        self._pruning = _Timer()
        self._chores = _chores_of(url, root)

    def put(self, chunks: Iterable[bytes], origin: Origin, policy: SpillPolicy, keep: Collection[str] = ()) -> Spill:
        terms = Terms.of(policy)
        with self._copies.drafts.of(chunks) as (draft, written):  # its id is known only once all of it has been read
            with self._write() as rows:
                id = choose_id(written.digest, partial(rows.claim, digest=written.digest))
                rows.claim(id, written.digest)
                content = self._upload(rows, id, draft, written, tenant_limit(self._tenant, policy))
                rows.renew(id, terms)
                rows.add_origin(id, origin)
            spill = self._spill(id, written.block_index, content, terms.max_store)
            with suppress(OSError):  # it can be read from the database
                spill.adopt(draft)
        with suppress(LedgerError, OSError):  # the spill is stored, whatever becomes of the others
            if self._pruning.take_turn(min(retention.PRUNE_EVERY, terms.keep_for)):
                self._prune_batch(terms, {id, *keep})
            if self._chores.sweeping_when_storing.take_turn(retention.SWEEP_EVERY):
                self._sweep(terms)
        self._tidy_if_due()
        return spill

    def open(self, pointer: str, policy: SpillPolicy) -> Spill:
        id, terms = parse_id(pointer), Terms.of(policy)
        with self._read() as rows:
            row = rows.find(id)
        self._tidy_if_due()
        if row is None:
            raise unknown_spill(id)
        if row.content is None or row.lease.has_expired(row.now, terms) or not self._renew(row, terms):
            raise expired_spill(id, self.origins(id))
        return self._spill(id, row.block_index, row.content, terms.max_store)

    def draft(self) -> AbstractContextManager[Path]:
        return self._copies.drafts.new()

    def origins(self, id: str) -> list[Origin]:
        with self._read() as rows:
            return [origin for origin, _ in rows.origins(id)]

    def recent(self, host: str, project: str, policy: SpillPolicy, limit: int) -> list[RecentSpill]:
        with self._read() as rows:
            return rows.recent(host, project, Terms.of(policy), limit)

    def record_call(self, id: str, origin: Origin, call: CallRecord) -> str | None:
        with self._write() as rows:
            last = rows.last_made_by(origin, call)
            if rows.lock_live(id):  # a purge may have come between
                rows.add_call(id, origin, call)
                rows.keep_latest_calls(id, retention.MOST_CALLS)
        return last

    def set_caveat(self, id: str, caveat: str) -> None:
        with self._write() as rows:
            rows.set_caveat(id, caveat)

    def caveat(self, id: str) -> str:
        with self._read() as rows:
            return rows.caveat(id)

    def usage(self) -> StoreUsage:
        with self._read() as rows:
            return rows.usage()

    def prune(self, policy: SpillPolicy, keep: Collection[str] = ()) -> None:
        with suppress(LedgerError, OSError):  # the next spill reports a store that cannot be written
            while self._prune_batch(Terms.of(policy), keep):
                pass
            # On a team's server, the owner may never call.
            if not self._tenant or self._chores.sweeping_when_pruning.take_turn(retention.SWEEP_EVERY):
                self._sweep(Terms.of(policy))
            self._tidy()

    def purge(self, pointer: str | None) -> int:
        id = None if pointer is None else parse_id(pointer)
        with self._write() as rows:
            contents = rows.expire(None if id is None else [id])
            rows.forget_origins(id)
        if stuck := [path for path in map(self._copies.path, contents) if not try_to_remove(path)]:
            raise LedgerError(f"Cannot delete {stuck[0]}: it is in use or protected. Free it, and purge again.")
        return len(contents)

    def give_out(self) -> Iterator[WholeSpill]:
        with self._read() as rows:
            ids = rows.all_ids()
        for id in ids:
            with self._read() as rows:
                spill = self._whole(rows, id)
            if spill:
                yield spill

    def take_in(self, spill: WholeSpill) -> bool:
        id = spill.id
        with self._read() as rows:
            before = rows.find(id)
        lacks_content = spill.chunks is not None and not (before and before.content)
        chunks = spill.chunks() if spill.chunks and lacks_content else []
        with self._copies.drafts.of(chunks) as (draft, written), self._write() as rows:
            check_same_content(id, spill.digest, rows.claim(id, spill.digest, spill.idle))
            known = self._whole(rows, id)
            new = spill.lacking_in(known) if known else spill
            if lacks_content:
                self._upload(rows, id, draft, written, limit=None)
            for origin, at in new.label.origins:
                rows.add_origin(id, origin, at)
            if new.chunks and rows.renew(id, new.label.terms, new.idle):
                rows.set_caveat(id, new.label.caveat)
                for origin, call in new.calls:
                    rows.add_call(id, origin, call)
        return lacks_content or before is None

    def close(self) -> None:
        """The connections are the process's, and stay."""

    @contextmanager
    def _read(self) -> Iterator[SpillRows]:
        with self._database.connection(TABLES, self._tenant) as db:
            yield SpillRows(db, self._tenant)

    @contextmanager
    def _write(self) -> Iterator[SpillRows]:
        """It ends once the commit is durable."""
        with self._database.transaction(TABLES, self._tenant) as db:
            db.execute(_WRITE_SETTINGS)
            yield SpillRows(db, self._tenant)

    def _upload(self, rows: SpillRows, id: str, draft: Path, written: WrittenBlocks, limit: int | None) -> UUID:
        """Give a claimed row its blocks, unless it has them."""
        row = rows.find(id)
        if row and row.content:
            return row.content
        with Spill(id, draft, written.block_index) as source:
            if limit is not None:  # so as not to upload in vain
                usage = rows.usage()
                check_room(usage.spills + 1, usage.bytes + source.size, limit)
            content = rows.upload(id, written, source.chunks())
        usage = rows.add_to_usage(1, source.size)
        if limit is not None:  # another replica may have taken the room
            check_room(usage.spills, usage.bytes, limit)
        return content

    def _spill(self, id: str, block_index: bytes, content: UUID, most_copied: float) -> SharedSpill:
        def read_blocks(first: int, count: int) -> list[bytes]:
            with self._read() as rows:
                return rows.blocks(content, first, count)

        return SharedSpill(id, block_index, content, read_blocks, self._copies, most_copied)

    def _whole(self, rows: SpillRows, id: str) -> WholeSpill | None:
        row = rows.find(id)
        if row is None:
            return None

        def chunks() -> Iterator[bytes]:
            assert row.content
            with self._spill(id, row.block_index, row.content, most_copied=0) as spill:
                yield from spill.download_blocks()

        terms = row.lease.terms if row.content else retention.UNKNOWN_TERMS
        label = Label(terms, rows.origins(id), rows.caveat(id))
        idle = row.now - row.lease.used
        return WholeSpill(id, row.digest, idle, label, rows.calls(id), row.lease.size, chunks if row.content else None)

    def _renew(self, row: SpillRow, own: Terms) -> bool:
        """False if it has just been deleted."""
        lease = row.lease
        if lease.terms.widened(own) == lease.terms and row.now - lease.used < _RENEW_AFTER * own.keep_for:
            return True
        with suppress(LedgerError), self._write() as rows:  # a store that cannot be written can still be read
            return rows.renew(lease.id, own)
        return True

    def _prune_batch(self, terms: Terms, keep: Collection[str]) -> bool:
        """Says whether more may be due."""
        with self._write() as rows:
            now = rows.start_pruning()
            if now is None:
                return False
            rows.forget_expired(before=now - retention.REMEMBER_EXPIRED)
            excess = rows.excess_over(terms.max_store)
            used_before = now - (min(terms.keep_for, retention.IN_USE_FOR) if excess > 0 else terms.keep_for)
            leases = (lease for lease in rows.oldest_first(used_before) if lease.id not in keep)
            due = list(islice(to_delete(leases, now, terms, excess), retention.PRUNE_BATCH))
            contents = rows.expire(due, used_before) if due else []
        for content in contents:
            self._copies.evict(content)
        return len(contents) == retention.PRUNE_BATCH

    def _sweep(self, terms: Terms) -> None:
        """Nothing else visits the rows of someone who has left."""
        for tenant in shared_tenants(self._url):
            store = SharedSpills(self._url, self.root, tenant)
            while tenant != self._tenant and store._prune_batch(terms, ()):
                pass
        delete_expired_totals(self._url)
        delete_expired_facts(self._url)

    def _tidy_if_due(self) -> None:
        if self._chores.tidying.take_turn(retention.PRUNE_EVERY):
            with suppress(LedgerError, OSError):
                self._tidy()

    def _tidy(self) -> None:
        """Delete the copies of spills that another replica has purged or pruned."""
        self._copies.drafts.delete_abandoned()
        if copied := self._copies.contents():
            with self._database.connection(TABLES) as db:
                live = still_live(db, copied)
            for content in set(copied) - live:
                self._copies.evict(content)


def shared_tenants(url: str) -> list[str]:
    with database_at(url).connection(TABLES) as db:
        return all_tenants(db)


@cache
def _chores_of(url: str, root: Path) -> _Chores:
    return _Chores(tidying=_Timer(), sweeping_when_pruning=_Timer(), sweeping_when_storing=_Timer(starts_due=False))
