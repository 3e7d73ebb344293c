"""BM25 over arrays, and the blending of word scores with meaning."""

from collections.abc import Iterable
from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# BM25's two parameters, lower than the textbook's: on short texts they find more.
K1 = 0.9  # how much a repeated term still adds
B = 0.4  # how much a long document is held back
_NEARLY_ZERO = 1e-9  # stands in for a divisor of 0
_LEAST_SPREAD = 0.25  # of cosines; a smaller one is noise, and is not stretched
Array = NDArray[Any]


class Posting(NamedTuple):
    """The documents that hold one term, each once, and how often each does."""

    documents: Array
    counts: Array

    @classmethod
    def of(cls, occurrences: Array) -> "Posting":
        """From a document's number for each time that the term occurs."""
        return cls(*np.unique(occurrences, return_counts=True))


def rarity(holding: int, total: int) -> float:
    """The inverse document frequency of a term that `holding` of `total` documents hold."""
    return log(1 + (total - holding + 0.5) / (holding + 0.5))


def saturation(counts: Any, relative_lengths: Any) -> Any:
    """What a term's count is worth in a document, given its length against the mean. Takes numbers or arrays."""
    return counts * (K1 + 1) / (counts + K1 * (1 - B + B * relative_lengths))


def bm25(postings: Iterable[Posting], lengths: Array, total: int | None = None) -> Array:
    """A score for each document. `total` counts the documents, where `lengths` has unused places at 0."""
    scores = np.zeros(len(lengths))
    total = len(lengths) if total is None else total
    mean = max(float(lengths.sum()) / max(total, 1), _NEARLY_ZERO)
    for documents, counts in postings:
        scores[documents] += rarity(len(documents), total) * saturation(counts, lengths[documents] / mean)
    return scores


def blend(words: Array, near: Array, close: Array, weight: float) -> Array:
    """Scale both to 0..1 and mix them. Meaning alone makes a hit only where `close`, so "no match" stays possible."""
    by_words = (1 - weight) * words / max(words.max(), _NEARLY_ZERO)
    by_meaning = weight * near / max(near.max(), _LEAST_SPREAD)
    return np.where((words > 0) | close, by_words + by_meaning, 0)


def best(scores: Array, limit: int) -> list[int]:
    """The documents with the highest positive scores; the earlier one wins a tie."""
    chosen = np.flatnonzero(scores > 0)
    if len(chosen) > limit:
        lowest_kept = np.partition(scores[chosen], -limit)[-limit]  # quicker than sorting them all
        chosen = chosen[scores[chosen] >= lowest_kept]
    ranked = chosen[np.argsort(-scores[chosen], kind="stable")]
    return [int(document) for document in ranked[:limit]]
