"""Score entries for a question by their words, their neighbours, their dates and, with a model, their meaning."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.memory.entry import period
from ctxledger.tools.memory.index import MemoryIndex
from ctxledger.tools.memory.store import BY
from ctxledger.tools.search.analyser import query_terms, terms
from ctxledger.tools.search.ranker import Array, Posting, blend, bm25, rarity

# Shares of an entry's score that pass along its thread. An answer often lacks the words of its question.
TO_ANSWER, TO_NEIGHBOUR, TWO_ON, TWO_BACK = 0.7, 0.25, 0.25, 0.1
THREAD = 0.5  # the weight of the whole thread's match
SPEAKER = 0.5  # the bonus for an entry by someone whom the question names
DATE = 1.5
TOLD_LATER = 7 * 86400  # an event is often written down some days after it
MEANING = 0.4
UNRELATED, CLOSE = 0.1, 0.25  # cosines
_MOST_TERMS = 100
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_WORDED = re.compile(rf"\b(?:{_DAY} (?:of )?)?({'|'.join(_MONTHS)})[a-z]*\.?(?: {_DAY})?,? ?(\d{{4}})\b", re.I)
_NUMERIC = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[-/年]\d\d?(?:[-/月]\d\d?)?)?(?!\d)")


def rank(
    db: sqlite3.Connection, index: MemoryIndex, query: str, visible: Array, meaning: Callable[[str], Array] | None
) -> Array:
    """Statistics come from the visible entries alone, so that other projects cannot change the order."""
    total, lengths = int(visible.sum()), index.columns["length"] * visible
    threads = index.columns["thread"] * visible
    topics: dict[str, Posting] = {}
    names: dict[str, Posting] = {}
    by_named = np.zeros(len(visible), bool)
    for term in query_terms(query)[:_MOST_TERMS]:
        posting = index.posting(db, term, visible)
        spoken = index.posting(db, BY + term, visible).documents
        by_named[spoken] = True
        (names if 2 * len(spoken) > len(posting.documents) else topics)[term] = posting
    scores = _spread(bm25(topics.values(), lengths, total), index) + bm25(names.values(), lengths, total)
    if span := _period_in(query):
        times = index.columns["time"]
        dated = visible & (times >= span[0]) & (times < span[1] + TOLD_LATER)
        scores += DATE * rarity(int(dated.sum()), total) * dated
    if threads.any() and (whole := _thread_scores(list(topics.values()), threads, lengths)).any():
        scores += THREAD * scores.max() * (whole / whole.max())[threads] * (scores > 0)
    if meaning is not None:
        # A speaker's name has its own signal, and would pull the vector towards greetings.
        topic = " ".join(word for word in query.split() if not names.keys() & terms(word)) or query
        cosines = meaning(topic) * visible
        scores = blend(scores, _spread(np.maximum(cosines - UNRELATED, 0), index), cosines >= CLOSE, MEANING)
    return scores * (1 + SPEAKER * by_named) * visible  # type: ignore[no-any-return]


def _spread(scores: Array, index: MemoryIndex) -> Array:
    rows = np.flatnonzero((scores > 0) & (index.columns["thread"] > 0))
    spread, own, before, after = scores.copy(), scores[rows], index.before[rows], index.after[rows]
    spread[after] += own * np.where(index.columns["asks"][rows], TO_ANSWER, TO_NEIGHBOUR)
    spread[before] += own * TO_NEIGHBOUR
    spread[index.after[after]] += own * TWO_ON
    spread[index.before[before]] += own * TWO_BACK
    spread[0] = 0
    return spread


def _thread_scores(postings: list[Posting], threads: Array, lengths: Array) -> Array:
    sizes = np.bincount(threads, lengths)
    sizes[0] = 0
    merged = []
    for rows, counts in postings:
        sums = np.bincount(threads[rows], counts)
        holding = np.flatnonzero(sums[1:]) + 1
        merged.append(Posting(holding, sums[holding]))
    return bm25(merged, sizes, int(np.count_nonzero(sizes)))


def _period_in(query: str) -> tuple[float, float] | None:
    with suppress(LedgerError):
        if worded := _WORDED.search(query):
            day, month, day_after, year = worded.groups()
            return period("-".join(filter(None, (year, str(_MONTHS.index(month.lower()) + 1), day or day_after))))
        if numeric := _NUMERIC.search(query):
            return period(numeric[0])
    return None
