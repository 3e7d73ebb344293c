import numpy as np

from ctxledger.tools.search.ranker import Posting, best, blend, bm25


def test_a_rare_term_counts_for_more_than_a_common_one():
    common, rare = Posting.of(np.array([0, 1])), Posting.of(np.array([2]))
    assert best(bm25([common, rare], np.ones(3)), 1) == [2]


def test_a_short_document_beats_a_long_one_with_the_same_count():
    assert best(bm25([Posting.of(np.array([0, 1]))], np.array([100.0, 5.0])), 2) == [1, 0]


def test_the_earlier_document_wins_a_tie_at_the_limit():
    assert best(np.array([1.0, 2.0, 1.0, 1.0]), 2) == [1, 0]


def test_a_document_with_no_score_is_never_among_the_best():
    assert best(np.array([0.0, 1.0]), 5) == [1]


def test_meaning_alone_makes_a_match_only_where_it_is_close():
    scores = blend(np.zeros(2), np.array([0.2, 0.6]), np.array([False, True]), 0.5)
    assert best(scores, 2) == [1]
