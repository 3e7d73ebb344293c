"""Entries that are worded apart and may still be on one subject, because they share rare words or a name."""

from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.snapshot import Snapshot
from ctxledger.tools.memory.subjects import count_words, subject_of

# How many entries may hold a word, or a name, for it to be rare.
_RARE_WORD = 5
_RARE_NAME = 20
_ROWS_COUNTED = 40


class Links:
    def __init__(self, snapshot: Snapshot, scopes: list[str]) -> None:
        self._snapshot = snapshot
        self._scopes = scopes
        self._holders: dict[str, int] = {}

    def may_update(self, newer: Entry, older: Entry) -> bool:
        """Whether the newer tells of a change to the same things, or both are rules about one thing."""
        if newer.always and older.always:  # rules are few, so any word that two of them share is rare
            return bool(subject_of(newer.text).shared_with(subject_of(older.text)))
        return subject_of(newer.text).tells_of_change and count_words(self._rare_terms(newer, older)) > 1

    def may_repeat_or_update(self, newer: Entry, older: Entry) -> bool:
        """Two rare words are enough too, and so is one where something has changed."""
        needed = 1 if subject_of(newer.text).tells_of_change else 2
        return self.may_update(newer, older) or count_words(self._rare_terms(newer, older)) >= needed

    def bears_on(self, newer: Entry, older: Entry) -> bool:
        """The loosest link: one name is enough, or the word with which the newer opens, as in "Alice has left"."""
        new, old = subject_of(newer.text), subject_of(older.text)
        named = self._rare_terms(newer, older) & (new.names | old.names | {new.opening})
        return bool(named) or self.may_repeat_or_update(newer, older)

    def _rare_terms(self, newer: Entry, older: Entry) -> set[str]:
        new, old = subject_of(newer.text), subject_of(older.text)
        names = new.names | old.names
        shared = new.shared_with(old)
        self._count([term for term in shared if term not in self._holders])
        return {term for term in shared if self._holders[term] <= (_RARE_NAME if term in names else _RARE_WORD)}

    def _count(self, terms: list[str]) -> None:
        for term, holders in zip(terms, self._snapshot.latest_holders(terms, _ROWS_COUNTED, self._scopes), strict=True):
            self._holders[term] = len(holders.facts)
