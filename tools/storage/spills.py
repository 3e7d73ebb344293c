"""What a store of spills must do, and which store a caller gets."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from ctxledger.policies.model import SpillPolicy
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.storage.homes import SPILLS, copies_folder, tenants_with
from ctxledger.tools.storage.local.spills import LocalSpills
from ctxledger.tools.storage.records import CallRecord, Origin, RecentSpill, StoreUsage, WholeSpill

_OPEN_STORES = 256  # a local one holds three files open


class SpillStore(Protocol):
    """One tenant's spills. A method raises OSError or LedgerError if the storage cannot be used."""

    root: Path  # its folder on this machine

    def put(self, chunks: Iterable[bytes], origin: Origin, policy: SpillPolicy, keep: Collection[str] = ()) -> Spill:
        """Store content and prune, sparing it and `keep`. Raises StoreFullError if the tenant has no room for it."""

    def open(self, pointer: str, policy: SpillPolicy) -> Spill:
        """Also renews it. Raises UnknownSpillError only if the store has answered that it never issued the pointer."""

    def draft(self) -> AbstractContextManager[Path]:
        """A name for a temporary file."""

    def origins(self, id: str) -> list[Origin]:
        """The latest first."""

    def recent(self, host: str, project: str, policy: SpillPolicy, limit: int) -> list[RecentSpill]:
        """The newest spills of one host and project."""

    def record_call(self, id: str, origin: Origin, call: CallRecord) -> str | None:
        """Note that a call made this spill. Gives the spill that the same call made last, if that is still kept."""

    def set_caveat(self, id: str, caveat: str) -> None:
        """Keep a warning that came with a spill but is not in its text."""

    def caveat(self, id: str) -> str: ...

    def usage(self) -> StoreUsage: ...

    def prune(self, policy: SpillPolicy, keep: Collection[str] = ()) -> None:
        """Delete all that is due. The owner's store also sweeps every tenant's spills and ledger. It never raises."""

    def purge(self, pointer: str | None) -> int:
        """Delete one spill, or all of them, with what is known about them, and say how many there were."""

    def give_out(self) -> Iterator[WholeSpill]:
        """Every spill, and every expired pointer that is remembered. None of them is renewed."""

    def take_in(self, spill: WholeSpill) -> bool:
        """Add what another store gave out, whatever the limits, and say if it was new. A repeat changes nothing."""

    def close(self) -> None: ...


@lru_cache(_OPEN_STORES)
def store_at(url: str, home: Path, tenant: str) -> SpillStore:
    """`url` is the policy's `storage.url`. `home` is the tenant's own, as in `Caller`."""
    if not url:
        return LocalSpills(home / SPILLS, tenant)
    from ctxledger.tools.storage.postgres.spills import SharedSpills  # psycopg is optional, and slow to import

    return SharedSpills(url, copies_folder(home, tenant), tenant)


def spill_tenants(url: str, home: Path) -> list[str]:
    """All who have spills, with "" for the owner. `home` is the owner's."""
    if not url:
        return tenants_with(home, SPILLS)
    from ctxledger.tools.storage.postgres.spills import shared_tenants

    return shared_tenants(url)
