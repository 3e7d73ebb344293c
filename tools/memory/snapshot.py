"""Several storages read as one, such as a person's memory, the team's, and the sections of project files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate

from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.storage.interface import Holders, Storage, Transaction


class Snapshot:
    """Each part's rows are numbered on from those of the part before, so a later part wins a tie."""

    def __init__(self, parts: Sequence[Transaction]) -> None:
        self.parts = parts
        self.offsets = list(accumulate((db.head.last_row + 1 for db in parts[:-1]), initial=0))

    def entries_at(self, rows: Sequence[int]) -> list[Entry]:
        found: dict[int, Entry] = {}
        for db, offset in self.filled_parts():
            if own_rows := [row - offset for row in rows if 0 < row - offset <= db.head.last_row]:
                found |= {stored.row + offset: stored.entry for stored in db.at(own_rows)}
        return [found[row] for row in rows]

    def latest_holders(self, terms: Sequence[str], limit: int, scopes: Sequence[str]) -> list[Holders]:
        """For each term, the last `limit` rows of each part that hold it."""
        found = [Holders(0, []) for _ in terms]
        for db, offset in self.filled_parts() if terms else ():
            found = [
                Holders(earlier.total + more.total, earlier.facts + [row + offset for row in more.facts])
                for earlier, more in zip(found, db.latest_holders(terms, limit, scopes), strict=True)
            ]
        return found

    def filled_parts(self) -> list[tuple[Transaction, int]]:
        """Each part that has ever had a row, and what is added to its rows."""
        return [(db, offset) for db, offset in zip(self.parts, self.offsets, strict=True) if db.head.last_row]


@contextmanager
def snapshot_of(storages: Sequence[Storage]) -> Iterator[Snapshot]:
    """Name any sections first, and then the rest `in_reading_order`."""
    with ExitStack() as stack:
        parts: list[Transaction] = []
        for storage in storages:
            parts.append(stack.enter_context(storage.reading(beside=parts[-1] if parts else None)))
        yield Snapshot(parts)
