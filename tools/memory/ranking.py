"""Score entries for a question by their words, their neighbours, their dates and, with a model, their meaning."""

import sqlite3
from typing import NamedTuple

import numpy as np

from ctxledger.tools.memory.dates import Period, period_in
from ctxledger.tools.memory.index import MemoryIndex
from ctxledger.tools.memory.rows import speaker_term
from ctxledger.tools.search.analyser import query_terms, terms
from ctxledger.tools.search.embedder import Embedder
from ctxledger.tools.search.ranker import Array, Posting, blend, bm25, rarity

# Shares of an entry's score that pass along its thread. An answer often lacks the words of its question.
_TO_ANSWER = 0.7
_TO_NEIGHBOUR = 0.25
_TWO_ON = 0.25
_TWO_BACK = 0.1

_THREAD_WEIGHT = 0.5  # of the whole thread's match, against the best entry's
_SPEAKER_BONUS = 0.5  # for an entry by someone whom the question names
_DATE_WEIGHT = 1.5  # of a matching date, against a word that is as rare
_TOLD_LATER = 7 * 86400  # an event is often written down some days after it
_MEANING_WEIGHT = 0.4  # against 0.6 for the words
_UNRELATED_COSINE = 0.1  # what any two texts reach
_CLOSE_COSINE = 0.25  # from here, meaning alone makes a match
MOST_TERMS = 100  # each costs two look-ups


class _QueryPostings(NamedTuple):
    topics: dict[str, Posting]
    names: dict[str, Posting]  # terms that mostly occur as a speaker's name
    by_named_speaker: Array  # a mask


def score_entries(
    db: sqlite3.Connection, index: MemoryIndex, query: str, visible: Array, model: Embedder | None
) -> Array:
    """A score for each row. Statistics come from the visible entries, so other projects cannot change the order."""
    total = int(visible.sum())
    lengths = index.lengths * visible
    postings = _look_up(db, index, query, visible)

    scores = _spread(bm25(postings.topics.values(), lengths, total), index)
    scores += bm25(postings.names.values(), lengths, total)
    if asked := period_in(query):
        dated = visible & index.during(Period(asked.start, asked.end + _TOLD_LATER))
        scores[dated] += _DATE_WEIGHT * rarity(int(dated.sum()), total)
    _favour_matching_threads(scores, list(postings.topics.values()), index.threads * visible, lengths)
    if model:
        cosines = index.vectors(db, model) @ model.embed(_without_names(query, postings)) * visible
        nearness = _spread(np.maximum(cosines - _UNRELATED_COSINE, 0), index)
        scores = blend(scores, nearness, cosines >= _CLOSE_COSINE, _MEANING_WEIGHT)
    scores[postings.by_named_speaker] *= 1 + _SPEAKER_BONUS
    return np.where(visible, scores, 0)


def _look_up(db: sqlite3.Connection, index: MemoryIndex, query: str, visible: Array) -> _QueryPostings:
    found = _QueryPostings(topics={}, names={}, by_named_speaker=np.zeros(index.size, bool))
    for term in query_terms(query)[:MOST_TERMS]:
        posting = index.posting(db, term, visible)
        spoken = index.posting(db, speaker_term(term), visible).documents
        found.by_named_speaker[spoken] = True
        if len(spoken) > len(posting.documents) / 2:
            found.names[term] = posting
        else:
            found.topics[term] = posting
    return found


def _without_names(query: str, postings: _QueryPostings) -> str:
    """A speaker's name has its own signal, and would pull the vector towards greetings."""
    words = [word for word in query.split() if postings.names.keys().isdisjoint(terms(word))]
    return " ".join(words) or query


def _spread(scores: Array, index: MemoryIndex) -> Array:
    """Add shares of each entry's score to the two entries on either side of it."""
    rows = np.flatnonzero((scores > 0) & (index.threads > 0))
    own, before, after = scores[rows], index.before[rows], index.after[rows]
    spread = scores.copy()
    spread[after] += own * np.where(index.asks[rows], _TO_ANSWER, _TO_NEIGHBOUR)
    spread[before] += own * _TO_NEIGHBOUR
    spread[index.after[after]] += own * _TWO_ON
    spread[index.before[before]] += own * _TWO_BACK
    spread[0] = 0  # it collected the shares of neighbours that do not exist
    return spread


def _favour_matching_threads(scores: Array, postings: list[Posting], threads: Array, lengths: Array) -> None:
    """Raise the entries that match at all by how well their thread matches as a whole."""
    if not threads.any():
        return
    thread_scores = _thread_scores(postings, threads, lengths)
    if thread_scores.any():
        bonuses = _THREAD_WEIGHT * scores.max() * (thread_scores / thread_scores.max())
        matching = scores > 0
        scores[matching] += bonuses[threads[matching]]


def _thread_scores(postings: list[Posting], threads: Array, lengths: Array) -> Array:
    """BM25 with each thread as one document. Number 0 holds the entries that are in none, and is left out."""
    thread_lengths = np.bincount(threads, lengths)
    thread_lengths[0] = 0
    thread_postings = []
    for rows, counts in postings:
        thread_counts = np.bincount(threads[rows], counts)
        holding = np.flatnonzero(thread_counts[1:]) + 1
        thread_postings.append(Posting(holding, thread_counts[holding]))
    return bm25(thread_postings, thread_lengths, int(np.count_nonzero(thread_lengths)))
