"""What one caller can do with memory. The tools, the command line and the Python API all come through here."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.arguments import MemorySearchArguments, MemoryWriteArguments, SearchScope
from ctxledger.tools.memory.dates import iso
from ctxledger.tools.memory.entry import TEAM, Entry, UnknownMemoryError, is_entry_id
from ctxledger.tools.memory.folders import index_folders
from ctxledger.tools.memory.overlaps import overlapping
from ctxledger.tools.memory.recall import recall, scopes_named, start_embedding
from ctxledger.tools.memory.results import Matches, Versions, WriteOutcome
from ctxledger.tools.memory.standing import standing_rules
from ctxledger.tools.memory.store import MemoryStore, memory_of, team_memory
from ctxledger.tools.memory.team import author_of, cited, is_by, may, require
from ctxledger.tools.memory.vectors import filler
from ctxledger.tools.search.embedder import embedder

_MODEL_WAIT = 30  # seconds; a slower download goes on in the background, and the search says so


def shared_store(caller: Caller, scope: SearchScope | None = None) -> MemoryStore | None:
    """The team's store, if the scope covers it and the caller may read it."""
    if scope == TEAM:
        require(caller, "read")
    return team_memory(caller) if scope in (None, TEAM, "all") and may(caller, "read") else None


class Memories:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._own = memory_of(caller)
        self._team = shared_store(caller)
        self._stores = [self._own, self._team] if self._team else [self._own]
        for store in self._stores:
            store.resume_scrubbing()

    def write(self, arguments: MemoryWriteArguments) -> WriteOutcome:
        is_shared = arguments.scope == TEAM
        if is_shared:
            require(self._caller, "write")
        if is_entry_id(arguments.text.strip()) and not arguments.replaces.strip():
            raise LedgerError("text is only an id. Give the words to save. Nothing was saved.")
        tags = {tag.strip() for tag in arguments.tags if tag.strip()}
        entry = Entry(
            scope=self._caller.project.name if arguments.scope == "project" else arguments.scope,
            key=arguments.key.strip(),
            text=arguments.text,
            tags=tuple(sorted(tags)),
            thread=arguments.thread,
            at=iso(arguments.at),
            author=author_of(self._caller) if is_shared else "",
        )
        store = team_memory(self._caller) if is_shared else self._own
        replaces = arguments.replaces.strip()
        try:
            outcome = store.write(entry, replaces=replaces, always=arguments.always, project=self._caller.project.name)
        except UnknownMemoryError:
            raise _across_stores(self.read(replaces).entry) from None
        others = [other for other in self._stores if other != store]
        similar = overlapping(store, outcome.entry, self._readable_scopes(), *others) if outcome.changed else []
        start_embedding(self._caller, load=False, team=self._team)
        return replace(outcome, similar=similar)

    def search(self, arguments: MemorySearchArguments, *, by_meaning: bool = True) -> Matches:
        team = shared_store(self._caller, arguments.scope)
        matches = recall(self._caller, arguments, by_meaning=by_meaning, team=team)
        return replace(matches, rules=standing_rules(self._caller))

    def read(self, id_or_key: str) -> Versions:
        index_folders(self._own, self._caller)  # the id may be that of a section whose file has changed
        try:
            return self._own.versions(id_or_key.strip(), self._own_scopes())
        except UnknownMemoryError:
            if not self._team:
                raise
        return self._team.versions(id_or_key.strip(), [TEAM])

    def forget(self, id_or_key: str) -> Versions:
        try:
            return self._own.forget(id_or_key.strip(), self._own_scopes())
        except UnknownMemoryError:
            if not self._team:
                raise
        return self._forget_shared(self._team, id_or_key.strip())

    def _forget_shared(self, team: MemoryStore, id_or_key: str) -> Versions:
        versions = team.versions(id_or_key, [TEAM])
        entry = versions.entry
        require(self._caller, "write")
        if not is_by(entry, author_of(self._caller)) and not may(self._caller, "manage"):
            raise LedgerError(f"Only its author can forget {cited(entry, entry.id)}. If it is outdated, use replaces.")
        if id_or_key != entry.id:  # or a call that is repeated would erase a private entry, and then the team's
            raise LedgerError(f"That key is the team's. To forget it for everyone, give its id, {entry.id}.")
        erased = team.forget(entry.id, [TEAM])
        kept = [other for other in versions.others if not is_by(other, entry.author)]
        if not entry.current or not kept:
            return erased
        note = f"Values by others stay superseded; the latest is {cited(kept[0], kept[0].id)}. {erased.note}"
        return replace(erased, note=note.strip())

    def entries(self, scope: SearchScope | None) -> list[Entry]:
        """Every value of every memory in the scope, in thread order, and the team's last."""
        team = shared_store(self._caller, scope)
        return self._own_entries(scope) + (team.entries([TEAM]) if team else [])

    def exported(self, scope: SearchScope) -> list[Entry]:
        """One store's entries, so that a file that is passed to the team holds nothing private."""
        return self.entries(scope) if scope == TEAM else self._own_entries(scope)

    def restore(self, entries: Iterable[Entry]) -> int:
        """Add entries from an import, and say how many were new."""
        return self._own.restore(entries)

    def restore_shared(self, entries: Iterable[Entry]) -> int:
        """The same for the team's scope. Entries keep their authors, which is why it takes a manager."""
        require(self._caller, "manage")
        signed = (replace(entry, author=entry.author or author_of(self._caller)) for entry in entries)
        return team_memory(self._caller).restore(signed)

    def embed_all(self, after_batch: Callable[[], object] = lambda: None, *, warns: bool = True) -> None:
        """Wait for the model and for every entry's vector, which a server leaves to the background."""
        model = embedder(self._caller.policy.memory.model, warns=warns)
        if not model:
            return
        model.settled.wait(_MODEL_WAIT)
        if model.ready:
            index_folders(self._own, self._caller)
            for store in self._stores:
                while not filler(store, model).catch_up():
                    after_batch()

    def _own_entries(self, scope: SearchScope | None) -> list[Entry]:
        return self._own.entries(None if scope == "all" else scopes_named(scope, self._caller))

    def _own_scopes(self) -> list[str]:
        return scopes_named(None, self._caller)

    def _readable_scopes(self) -> list[str]:
        return [*self._own_scopes(), TEAM] if self._team else self._own_scopes()


def _across_stores(old: Entry) -> LedgerError:
    """A link between a private entry and a shared one would show in the team's history."""
    if old.is_shared:
        return LedgerError(f'{old.id} is the team\'s. To replace it for everyone, add scope="team". Nothing was saved.')
    return LedgerError(f"{old.id} is private. Leave out replaces, and forget it afterwards. Nothing was saved.")
