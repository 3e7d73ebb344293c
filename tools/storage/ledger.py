"""What a ledger must do, wherever it is kept."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Total(NamedTuple):
    """Events of one kind and tool on one day."""

    day: str
    kind: str
    tool: str
    events: int
    whole: int  # tokens that the model would have got
    sent: int  # tokens that it did get
    largest: int  # characters


class LedgerRecord(NamedTuple):
    """A total as it is copied. Only the ledger that began it adds to it, so the copy with more events is the later.

    Each machine's total for a day has an id of its own, and they stand side by side. So no copy counts an event twice.
    """

    id: str
    total: Total
    keep_for: float  # seconds that are left


class Ledger(Protocol):
    """One tenant's totals. Every failure is a LedgerError."""

    def add(self, totals: Sequence[Total], keep_for: float) -> None:
        """Count these, and drop the days that have had the longest time that any of their writers asked."""

    def totals(self, since: str) -> list[Total]:
        """From that day on. Several may have the same day, kind and tool."""

    def records(self) -> list[LedgerRecord]:
        """The totals of each day that has time left, for another ledger to take in."""

    def take_in(self, record: LedgerRecord) -> bool:
        """False if it held no event that is new here."""
