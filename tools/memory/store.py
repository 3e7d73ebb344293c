"""One tenant's memory, on either kind of storage. Every change is one transaction."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.units import Size
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.editor import editing
from ctxledger.tools.memory.entry import Entry, is_entry_id
from ctxledger.tools.memory.history import current_value, entry_of, erase, every_row, versions_of
from ctxledger.tools.memory.results import Versions, WriteOutcome
from ctxledger.tools.memory.storage.interface import Storage
from ctxledger.tools.memory.storage.local import LocalStorage
from ctxledger.tools.memory.writing import replace_entry, replaceable, restore_entries, write_entry

TEAM_TENANT = ".team"  # no token or person can have this name
MEMORY_FILE = "memory.db"


class MemoryStore(Struct, frozen=True):
    """A light value: connections and arrays are kept elsewhere."""

    storage: Storage
    sections: LocalStorage  # of project files, which differ from one machine to the next and so are never shared
    tenant: str
    max_store: Size | None = None

    def write(self, entry: Entry, *, replaces: str = "", always: bool | None = None, project: str = "") -> WriteOutcome:
        """Store an entry. With no `always`, it is a rule if what it repeats or supersedes is one.

        `replaces` names an entry of the same scope, or of `project`.
        """
        entry.check()
        self._refuse_section(replaces)
        with self.storage.writing() as db, editing(db, self.max_store) as editor:
            if replaces:
                return replace_entry(editor, entry, replaceable(db, replaces, entry.scope, project), always)
            return write_entry(editor, entry, always)

    def restore(self, entries: Iterable[Entry]) -> int:
        """Add entries with their own ids and times, and say how many were new. The later value of a key stands."""
        with self.storage.writing() as db, editing(db, self.max_store) as editor:
            return restore_entries(editor, list(entries))

    def versions(self, id_or_key: str, scopes: Sequence[str]) -> Versions:
        """The entry with this id, or with this key in the first scope that has it, and its history."""
        if section := self._section(id_or_key):
            return Versions(entry=section, others=[])
        with self.storage.reading() as db:
            return versions_of(db, id_or_key, scopes)

    def current_values(self, key: str, scopes: Sequence[str]) -> list[Entry]:
        """The key's value in each of these scopes that has one, in their order."""
        with self.storage.reading() as db:
            return [entry for scope in dict.fromkeys(scopes) if (entry := current_value(db, scope, key))]

    def rules(self, scopes: Sequence[str]) -> list[Entry]:
        """The current standing rules in these scopes, the newest first."""
        if self.storage.is_missing():  # asking must not make a store
            return []
        with self.storage.reading() as db:
            found = [stored.entry for stored in db.rules(scopes)]
        return sorted(found, key=lambda rule: (rule.written, rule.id), reverse=True)

    def forget(self, id_or_key: str, scopes: Sequence[str]) -> Versions:
        """Erase an entry, with its history if it is current, and give what was erased."""
        self._refuse_section(id_or_key)
        with self.storage.writing() as db, editing(db) as editor:
            erased = erase(editor, versions_of(db, id_or_key, scopes))
        try:
            return replace(erased, note=self.storage.scrub())
        except LedgerError as error:
            raise LedgerError(f"Forgotten, but the text stays on disk until this is mended: {error}") from error

    def entries(self, scopes: Sequence[str] | None = None) -> list[Entry]:
        """Every value of every memory in these scopes, or in all, in thread order.

        It is a list, so that no transaction stays open while the caller prints to a pipe that nobody reads.
        """
        with self.storage.reading() as db:
            found = [stored for stored in every_row(db) if scopes is None or stored.entry.scope in scopes]
        return [stored.entry for stored in sorted(found, key=lambda stored: (stored.place, stored.row))]

    def resume_scrubbing(self) -> None:
        self.storage.resume_scrubbing()

    def check(self) -> int:
        """Raise if it is damaged or out of reach. Otherwise, count the current entries."""
        return self.storage.check()

    def _section(self, id: str) -> Entry | None:
        if not is_entry_id(id) or self.sections.is_missing():
            return None
        with self.sections.reading() as db:
            return entry_of(db.with_id(id))

    def _refuse_section(self, id: str) -> None:
        if section := self._section(id):
            raise LedgerError(f"{section.key} is part of a project file, which is read-only here. Edit the file.")


def in_reading_order(stores: Iterable[MemoryStore]) -> list[Storage]:
    """The team's storage, then a person's. Local ones are locked as they are read, so all readers take one order."""
    return [store.storage for store in sorted(stores, key=lambda store: store.tenant != TEAM_TENANT)]


def memory_in(url: str, home: Path, tenant: str, max_store: Size | None = None) -> MemoryStore:
    """`url` is the policy's `storage.url`, and `home` is the tenant's own folder."""
    sections = LocalStorage(home / "sections.db")
    if not url:
        return MemoryStore(LocalStorage(home / MEMORY_FILE), sections, tenant, max_store)
    from ctxledger.tools.memory.storage.postgres import PostgresStorage  # psycopg is an extra

    return MemoryStore(PostgresStorage(url, tenant), sections, tenant, max_store)


def memory_of(caller: Caller) -> MemoryStore:
    return memory_in(caller.policy.storage.url, caller.home, caller.tenant, caller.policy.memory.max_store)


def team_memory(caller: Caller) -> MemoryStore:
    tenants = caller.home.parent if caller.tenant else caller.home / "tokens"
    return memory_in(caller.policy.storage.url, tenants / TEAM_TENANT, TEAM_TENANT, caller.policy.memory.max_store)
