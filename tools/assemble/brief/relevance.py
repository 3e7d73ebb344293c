"""Put the pieces of all sources in one order, and leave out the noise.

Scores of different sources cannot be compared, and the best piece of a useless source scores as high as any. So each
ranking is scaled by how many of the query's words its best pieces hold.
"""

import re

from ctxledger.tools.assemble.brief.pieces import LEAST_RELEVANCE, Piece
from ctxledger.tools.search.analyser import CJK, query_terms, terms
from ctxledger.tools.spill.querying.identifiers import identifier_patterns
from ctxledger.tools.text.unicode import encode

_LEADERS = 5  # pieces by which a ranking is judged
_LONE_CHARACTER = re.compile(f"[{CJK}]")


def query_words(query: str) -> set[str]:
    """One Chinese character is shared by chance as often as a syllable is, so it counts only if there is no more."""
    found = query_terms(query)
    return {term for term in found if not _LONE_CHARACTER.fullmatch(term)} or set(found)


def most_relevant(rankings: list[list[Piece]], query: str) -> list[Piece]:
    """The best first, as each ranking is already. Every ranking's first comes early, lest a large one crowd it out."""
    words = query_words(query)
    strengths = [max((_held(query, words, piece) for piece in ranking[:_LEADERS]), default=0) for ranking in rankings]
    rated = []
    for ranking, strength in zip(rankings, strengths, strict=True):
        for piece in ranking if strength else ():
            relevance = piece.score / ranking[0].score * strength / max(strengths)
            if relevance >= LEAST_RELEVANCE and (piece.is_turn or _held(query, words, piece)):
                rated.append((piece is ranking[0], relevance, piece))
    return [piece for *_, piece in sorted(rated, key=lambda each: each[:2], reverse=True)]


def _held(query: str, words: set[str], piece: Piece) -> int:
    """How many of the query's words and exact identifiers it has. A row has the names of its columns too."""
    text = f"{piece.text}\n{piece.about}\n{piece.found_by}"
    lowered = encode(text).lower()
    identifiers = sum(bool(pattern.search(lowered)) for pattern in identifier_patterns(query))
    return len(words.intersection(terms(text, keep_common=True))) + identifiers
