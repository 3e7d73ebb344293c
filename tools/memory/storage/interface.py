"""The plain operations that a storage gives to memory.

An entry has a *row*, a number that is never used again. A tenant's writers take turns, and each ends by recording a
`Commit`. So rows and commits rise in the order in which they become visible, and a reader can follow them by number.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ctxledger.tools.memory.entry import Entry

if TYPE_CHECKING:
    from ctxledger.tools.search.ranker import Posting

KEPT_COMMITS = 1000  # a process that is further behind reads every entry again


class Commit(NamedTuple):
    """How a tenant's memory stands after a change. The defaults are those of one that has never changed."""

    number: int = 0
    stamp: int = 0  # random, since a database that was restored or made again uses its numbers a second time
    last_row: int = 0
    bytes: int = 0


class Stored(NamedTuple):
    row: int
    place: int  # orders a thread. A new value for a key keeps the old one's place
    entry: Entry


class NewRow(NamedTuple):
    row: int
    place: int
    entry: Entry
    length: int  # of the text, in terms
    asks: bool
    chinese: bool
    digest: int  # finds a repeated write
    terms: list[str]  # all that find it, with repeats. None find an entry that is not current


class Identity(NamedTuple):
    """What an entry shares with any that it could repeat or supersede."""

    id: str
    scope: str
    key: str
    digest: int


class Traits(NamedTuple):
    """What ranking knows of a current entry."""

    row: int
    scope: str
    thread: str
    place: int
    length: int
    time: float
    asks: bool
    always: bool
    written: float
    chinese: bool


class Holders(NamedTuple):
    """The last entries that hold a term."""

    total: int
    facts: list[int]  # the rows of those that have no thread, and are in one of the scopes that were asked for

    @classmethod
    def of(cls, rows: list[tuple[int, bool]]) -> "Holders":
        """From each row, and whether it is a fact."""
        return cls(len(rows), [row for row, is_fact in rows if is_fact])


class Transaction(Protocol):
    """One tenant's memory. Changes go through an `Editor`, which records the commit."""

    head: Commit  # the last one before this transaction
    index_growth: int  # bytes that it added to the search index, or freed if negative, where the storage counts them

    def with_id(self, id: str) -> Stored | None: ...

    def with_key(self, scope: str, key: str, limit: int | None = None) -> list[Stored]:
        """The key's current value, then its others from the last row to the first."""

    def with_digest(self, scope: str, digest: int) -> Stored | None:
        """The first current entry that has this digest and no key."""

    def are_taken(self, identities: Sequence[Identity]) -> list[bool]:
        """For each, whether `with_id` finds anything, or `with_key` does, or with no key `with_digest`."""

    def last_in_thread(self, scope: str, thread: str) -> Stored | None:
        """The current entry with the last row."""

    def replaced_by(self, id: str) -> list[Stored]:
        """The entries that name this id in their `replaced_by`, by row."""

    def rules(self, scopes: Sequence[str]) -> list[Stored]: ...

    def at(self, rows: Sequence[int]) -> list[Stored]:
        """Those that exist, in any order."""

    def after(self, row: int, limit: int) -> list[Stored]:
        """The next entries, current or not, by row."""

    def postings(self, terms: Sequence[str]) -> "list[Posting]":
        """For each term, the rows that hold it, in any order."""

    def counts_after(self, term: str, row: int) -> list[tuple[int, int]]:
        """For a term that `postings` has found, each later row that holds it, and how often."""

    def latest_holders(self, terms: Sequence[str], limit: int, scopes: Sequence[str]) -> list[Holders]:
        """For each term, the last rows that hold it, in any scope. Its time does not grow with the store."""

    def traits_from(self, row: int) -> list[Traits]:
        """Of each current entry at this row or a later one."""

    def commits_from(self, number: int) -> list[tuple[int, list[int]]]:
        """The stamp and the retired rows of this commit and each later one that is still kept, in order."""

    def without_vector(self, model: str, after_row: int, limit: int) -> list[Stored]:
        """The next current entries that lack this model's vector, by row."""

    def vectors_after(self, model: str, serial: int) -> Iterable[tuple[int, int, bytes]]:
        """The serial number, row and bytes of each vector that was stored later, in that order."""

    def insert(self, rows: Sequence[NewRow]) -> None: ...

    def update(self, stored: Stored) -> None:
        """Store the row's place, and its entry's `current` and `replaced_by`."""

    def retire(self, row: int) -> None:
        """Remove a row's terms and vectors."""

    def delete(self, row: int) -> None:
        """Remove a row that has been retired."""

    def add_vectors(self, model: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        """A row that has one already keeps it."""

    def add_commit(self, commit: Commit, retired: Sequence[int]) -> None:
        """It drops those before the last KEPT_COMMITS."""

    def forgotten_ids(self) -> set[str]:
        """Of every entry that was ever forgotten here."""

    def mark_forgotten(self, ids: Sequence[str]) -> None:
        """Say that what this transaction deletes must leave the disk too. `Storage.scrub` sees to that."""


class Storage(Protocol):
    """A light value that names one tenant's memory. Two that name the same are equal. Failures are LedgerErrors."""

    def __hash__(self) -> int: ...

    def is_missing(self) -> bool:
        """Whether reading would create it."""

    def reading(self, beside: Transaction | None = None) -> AbstractContextManager[Transaction]:
        """One unchanging view. If `beside` reads the same database, the two share a connection and a moment."""

    def writing(self, *, durable: bool = True) -> AbstractContextManager[Transaction]:
        """All or nothing, after the tenant's other writers. Unless `durable`, a power cut may undo it."""

    def scrub(self) -> str:
        """Take forgotten text off the disk. If some stays, give a sentence that says so."""

    def resume_scrubbing(self) -> None:
        """Finish what any process left undone."""

    def check(self) -> int:
        """Raise if it is damaged or out of reach. Otherwise, count the current entries."""


def retired_since(db: Transaction, known: Commit) -> list[int] | None:
    """The rows that left search after a commit. None if that commit is too old, or no part of this history."""
    if db.head == known:
        return []
    commits = db.commits_from(known.number) if known.number else []
    if not commits or commits[0][0] != known.stamp:
        return None
    return [row for _, retired in commits[1:] for row in retired]
