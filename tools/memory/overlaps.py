"""Entries on one subject: naming them at a write, and putting the newer first in a search."""

from collections import defaultdict
from math import sqrt
from typing import NamedTuple

from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.links import Links
from ctxledger.tools.memory.snapshot import Snapshot, snapshot_of
from ctxledger.tools.memory.store import MemoryStore, in_reading_order
from ctxledger.tools.memory.subjects import subject_of

_MOST_NAMED = 3
# These bound the time that it takes to look for entries like one.
_MOST_TERMS = 12
_ROWS_FOR_A_TERM = 40
_MOST_COMPARED = 6
_MOST_RULES = 50


class Ordered(NamedTuple):
    entries: list[Entry]
    newer: dict[str, str]  # an entry's id, and that of the newest one on its subject


def is_fact(entry: Entry) -> bool:
    """A thread's turns record what was said and a file is edited in place, so neither is outdated by an entry."""
    return not entry.thread and not entry.from_file


def rows_like(snapshot: Snapshot, entry: Entry, scopes: list[str]) -> list[int]:
    """The rows of the few facts that share most words with this one, a rare word counting for more."""
    if not is_fact(entry):
        return []
    subject = subject_of(entry.text)
    terms = sorted(subject.terms, key=lambda term: (term not in subject.given_up, -len(term), term))
    weights: defaultdict[int, float] = defaultdict(float)
    for holders in snapshot.latest_holders(terms[:_MOST_TERMS], _ROWS_FOR_A_TERM, scopes):
        for row in holders.facts:
            weights[row] += 1 / sqrt(holders.total)
    return sorted(weights, key=lambda row: (weights[row], row), reverse=True)[:_MOST_COMPARED]


def overlapping(store: MemoryStore, entry: Entry, scopes: list[str], *more: MemoryStore) -> list[Entry]:
    """The entries of these stores that a new one may contradict or repeat, the likeliest first."""
    if not is_fact(entry):
        return []
    stores = (store, *more)
    rules = [rule for each in stores for rule in each.rules(scopes)[:_MOST_RULES]] if entry.always else []
    with snapshot_of(in_reading_order(stores)) as snapshot:
        alike = snapshot.entries_at(rows_like(snapshot, entry, scopes))
        others = [other for other in alike + rules if other.id != entry.id]
        overlaps = {other: subject_of(entry.text).overlap(subject_of(other.text)) for other in others}
        links = Links(snapshot, scopes)
        found = [other for other, overlap in overlaps.items() if overlap or links.may_repeat_or_update(entry, other)]
    return sorted(found, key=lambda other: -overlaps[other])[:_MOST_NAMED]


def newer_first(ranked: list[Entry], others: list[Entry], query: str, links: Links) -> Ordered:
    """Move each entry that updates a match to just before that match. One of `others` comes in only in that way."""
    asked = subject_of(query).terms
    facts = [entry for entry in dict.fromkeys(ranked + others) if is_fact(entry)]
    facts.sort(key=lambda entry: (entry.time, entry.written), reverse=True)
    times = {entry.id: (entry.time, entry.written) for entry in facts}
    placed: dict[str, Entry] = {}
    newer: dict[str, str] = {}

    def place(entry: Entry) -> None:
        if entry.id in placed:
            return
        for other in facts if is_fact(entry) else ():
            if times[other.id] > times[entry.id] and _updates(other, entry, asked, links):
                newer.setdefault(entry.id, other.id)
                place(other)
        placed[entry.id] = entry

    for entry in ranked:
        place(entry)
    return Ordered(list(placed.values()), newer)


def follow_up(hit: Entry, others: list[Entry], links: Links) -> Entry | None:
    """The newest of the later facts that bear on a match. One that tells of a change goes before any other."""
    later = [other for other in others if (other.time, other.written) > (hit.time, hit.written)]
    later.sort(key=lambda other: (subject_of(other.text).tells_of_change, other.time, other.written), reverse=True)
    return next((other for other in later if links.bears_on(other, hit)), None)


def _updates(newer: Entry, older: Entry, asked: frozenset[str], links: Links) -> bool:
    """Asked for the API's port, a newer entry on the proxy's port is no update: it lacks a word that was asked."""
    new, old = subject_of(newer.text), subject_of(older.text)
    if not new.overlap(old) and not links.may_update(newer, older):
        return False
    if new.gives_up(old):
        return True
    answered, unanswered = asked & old.terms & new.terms, (asked & old.terms) - new.terms
    return not unanswered or (new.tells_of_change and len(answered) > len(unanswered))
