"""Put the pieces of all sources in one order, and leave out the noise.

Scores of different sources cannot be compared, and the best piece of a useless source scores as high as any. So each
ranking is scaled by how many of the query's words its best pieces hold.
"""

import re

from ctxledger.tools.assemble.brief.pieces import LEAST_RELEVANCE, Piece
from ctxledger.tools.search.analyser import CJK, query_terms, terms
from ctxledger.tools.spill.querying.identifiers import identifier_patterns
from ctxledger.tools.text.unicode import encode

_LEADERS = 5  # a ranking's best pieces, by which it is judged; the others are its tail
_LONE_CHARACTER = re.compile(f"[{CJK}]")


def query_words(query: str) -> set[str]:
    """One Chinese character is shared by chance as often as a syllable is, so it counts only if there is no more."""
    found = query_terms(query)
    return {term for term in found if not _LONE_CHARACTER.fullmatch(term)} or set(found)


def most_relevant(rankings: list[list[Piece]], query: str) -> list[Piece]:
    """The relevant rankings' leaders take turns, so that no source crowds out another. Then the tails, best first."""
    words = query_words(query)
    strengths = [max((_held(query, words, piece) for piece in ranking[:_LEADERS]), default=0) for ranking in rankings]
    rated = []
    for ranking, strength in zip(rankings, strengths, strict=True):
        if not strength or strength < LEAST_RELEVANCE * max(strengths):
            continue
        for rank, piece in enumerate(ranking):
            relevance = piece.score / ranking[0].score * strength / max(strengths)
            is_wanted = rank < _LEADERS or relevance >= LEAST_RELEVANCE
            if is_wanted and (piece.is_turn or _held(query, words, piece)):
                turn = min(rank, _LEADERS)
                rated.append((turn, -relevance, piece))
    return [piece for *_, piece in sorted(rated, key=lambda each: each[:2])]


def _held(query: str, words: set[str], piece: Piece) -> int:
    """How many of the query's words and exact identifiers it has. A row has the names of its columns too."""
    text = f"{piece.text}\n{piece.about}\n{piece.found_by}"
    lowered = encode(text).lower()
    identifiers = sum(bool(pattern.search(lowered)) for pattern in identifier_patterns(query))
    return len(words.intersection(terms(text, keep_common=True))) + identifiers
