"""Copy every tenant's spills, memories and ledger between this machine and the database. Nothing is deleted."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct, field

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.memory.copying import entry_ids, forgotten_ids, give_out, memory_tenants, take_in
from ctxledger.tools.memory.storage.interface import Stored
from ctxledger.tools.memory.store import TEAM_TENANT, memory_in
from ctxledger.tools.storage.homes import tenant_home
from ctxledger.tools.storage.ledgers import ledger_at, ledger_tenants
from ctxledger.tools.storage.spills import spill_tenants, store_at


class CopyCount(Struct):
    copied: int = 0
    already_there: int = 0

    def add(self, *, new: int, of: int = 1) -> None:
        self.copied += new
        self.already_there += of - new


class CopySummary(Struct):
    spills: CopyCount = field(default_factory=CopyCount)
    memories: CopyCount = field(default_factory=CopyCount)  # earlier values included
    totals: CopyCount = field(default_factory=CopyCount)
    forgotten_in_target: list[str] = []  # the ids of memories that only the source still has
    forgotten_in_source: list[str] = []  # and the reverse
    failures: list[str] = []  # each names what was not copied, and why


class DatabaseLostError(Exception):
    """It is no LedgerError, so that it ends the whole copy and not one item."""


class StorageCopy:
    """`summary` is also true after an interruption. `advance` is called with each number of items that are done."""

    def __init__(self, url: str, home: Path, *, back: bool, advance: Callable[[int], object]) -> None:
        self.summary = CopySummary()
        self._url = url
        self._source, self._target = (url, "") if back else ("", url)
        self._home = home
        self._advance = advance

    def run(self) -> None:
        """Memories go first, since they are what cannot be fetched again."""
        for what, list_tenants, copy in (
            ("memories", memory_tenants, self._copy_memories),
            ("ledger", ledger_tenants, self._copy_ledger),
            ("spills", spill_tenants, self._copy_spills),
        ):
            with self._attempt(f"the {what}"):
                for tenant in list_tenants(self._source, self._home):
                    with self._attempt(f"the {what} of {name_of(tenant)}"):
                        copy(self._home_of(tenant), tenant)

    def _copy_memories(self, home: Path, tenant: str) -> None:
        source, target = memory_in(self._source, home, tenant), memory_in(self._target, home, tenant)
        forgotten_there = forgotten_ids(target)
        offered = set()

        def records() -> Generator[Stored, None, None]:
            for record in give_out(source):
                offered.add(record.entry.id)
                self._advance(1)
                yield record

        with closing(records()) as stream:  # so that a failure also ends the source's transaction
            intake = take_in(target, stream)
        self.summary.memories.add(new=intake.added, of=len(offered - forgotten_there) - len(intake.clashes))
        self.summary.failures += [
            f"{id} of {name_of(tenant)}: its id stands for another memory on the other side. Save its text there."
            for id in intake.clashes
        ]
        self.summary.forgotten_in_target += sorted(offered & forgotten_there)
        if forgotten_here := forgotten_ids(source):
            self.summary.forgotten_in_source += sorted(forgotten_here & entry_ids(target))

    def _copy_ledger(self, home: Path, tenant: str) -> None:
        target = ledger_at(self._target, home, tenant)
        for record in ledger_at(self._source, home, tenant).records():
            self.summary.totals.add(new=target.take_in(record))
            self._advance(1)

    def _copy_spills(self, home: Path, tenant: str) -> None:
        with (
            closing(store_at(self._source, home, tenant)) as source,
            closing(store_at(self._target, home, tenant)) as target,
        ):
            for spill in source.give_out():
                with self._attempt(f"spill://{spill.id} of {name_of(tenant)}"):
                    is_new = target.take_in(spill)
                    if spill.chunks:  # of an expired one, there is only the name of its tool
                        self.summary.spills.add(new=is_new)
                self._advance(1)

    def _home_of(self, tenant: str) -> Path:
        if Path(tenant).name != tenant or tenant == "..":
            raise LedgerError("No folder can have that name.")
        return tenant_home(self._home, tenant)

    @contextmanager
    def _attempt(self, what: str) -> Iterator[None]:
        """A failure is noted and the copy goes on, unless all the rest would fail too."""
        try:
            yield
        except (LedgerError, OSError) as error:
            self.summary.failures.append(f"{what}: {error}")
            try:
                reach_database(self._url)
            except LedgerError:
                raise DatabaseLostError from None


def reach_database(url: str) -> str:
    """Raise if it cannot be used. Otherwise give its name, which holds no password."""
    from ctxledger.tools.storage.postgres.database import Tables, database_at  # psycopg is an extra

    database = database_at(url)
    with database.connection(Tables("none", migrations=())):
        return database.name


def name_of(tenant: str) -> str:
    return {"": "the owner", TEAM_TENANT: "the team"}.get(tenant, tenant)
