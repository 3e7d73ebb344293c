"""The part of a text that best shows why it matched."""

import re
from collections import Counter
from typing import NamedTuple

from ctxledger.tools.search.analyser import query_terms, spellings
from ctxledger.tools.text.wording import clip

_MOST_TERMS = 50  # keeps the pattern small
_WORD_REACH = 12  # how far the start may move on, so as not to cut a word


class _Hit(NamedTuple):
    position: int
    word: str


def excerpt(text: str, query: str, width: int) -> str:
    """At most `width` characters on one line, with … where text was cut."""
    text = " ".join(text.split())
    if len(text) <= width:
        return text
    latest_start = len(text) - width + len("…")
    start = min(_best_start(_hits(text, query), width), latest_start)
    if start == 0:
        return clip(text, width)
    space = text.find(" ", start, start + _WORD_REACH)
    if space >= 0:
        start = space + 1
    return clip("…" + text[start:], width)


def _hits(text: str, query: str) -> list[_Hit]:
    """Where the query's words start in the text."""
    prefixes = set()
    for term in query_terms(query)[:_MOST_TERMS]:
        prefixes.update(spellings(term))
    if not prefixes:
        return []
    longest_first = sorted(prefixes, key=lambda prefix: (-len(prefix), prefix))
    pattern = "|".join(rf"(?<![a-z])(?i:{re.escape(prefix)})" for prefix in longest_first)
    return [_Hit(match.start(), match[0].lower()) for match in re.finditer(pattern, text)]


def _best_start(hits: list[_Hit], width: int) -> int:
    """Slide a window over the hits, and start just before the one that holds the most distinct and rare words."""
    window = width * 2 // 3  # the rest of the width is context
    lead_in = width // 6
    weights = {word: count**-0.5 for word, count in Counter(hit.word for hit in hits).items()}
    in_window: Counter[str] = Counter()
    first = 0  # the index of the window's first hit
    best_start, best_score = 0, 0.0
    for hit in hits:
        in_window[hit.word] += 1
        while hit.position - hits[first].position > window:
            in_window[hits[first].word] -= 1
            first += 1
        score = sum(weights[word] for word, count in in_window.items() if count)
        if score > best_score:
            best_score = score
            best_start = 0 if hit.position < window else max(hits[first].position - lead_in, 0)
    return best_start
