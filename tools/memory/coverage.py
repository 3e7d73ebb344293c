"""How much of a question the entries speak of at all, so that a stray shared word is not taken for an answer."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ctxledger.tools.memory.subjects import topic_terms
from ctxledger.tools.search.analyser import CJK
from ctxledger.tools.search.ranker import Array, Posting

# Characters that a sentence on any subject may hold.
_COMMON_CHARACTERS = "用在为从把都要不有和与或就也还会能可以我你他她它们这那个上下中到做一几次时"
_PAIR = re.compile(f"[{CJK}]{{2}}")
_WORD = re.compile(rf"([{CJK}]+)|([^\W{CJK}]+(?:['’]\w+|\+\+|#)?)")
_ASKING = re.compile("为什么|什么时候|什么|哪[些个里一]?|怎么样?|怎样|如何|多[少久]|请问|[吗呢吧谁的了是]")


class Doubt(NamedTuple):
    """Why the matches may be no answer."""

    weak: bool = False
    unknown: tuple[str, ...] = ()  # if most of the question's main words are in no entry, those words


def telling_rows(postings: Mapping[str, Posting], size: int) -> Array:
    """A mask of the rows that share more with the question than a stray Chinese character.

    A character is stray if it is common, or if it is half of a pair that occurs: 缓存 does not ask for 存储.
    """
    pairs = [term for term, posting in postings.items() if _PAIR.fullmatch(term) and len(posting.documents)]
    stray = set(_COMMON_CHARACTERS).union(*pairs)
    telling = np.zeros(size, bool)
    telling_terms = postings.keys() - stray
    for term in telling_terms or postings:  # a question of nothing but stray characters does ask for them
        telling[postings[term].documents] = True
    return telling


def doubt_about(query: str, postings: Mapping[str, Posting]) -> Doubt:
    """Matches are weak if at least half of the main words are in no entry, or if no entry has two of them."""
    held = {term: posting.documents for term, posting in postings.items() if len(posting.documents)}
    known: dict[str, Array] = {}
    unknown: list[str] = []
    for run, word in _WORD.findall(_ASKING.sub(" ", query)):
        topics = [term for term in topic_terms(run or word) if term in postings]
        found = [term for term in topics if term in held]
        if run:
            known |= {pair: held[pair] for pair in found}
            unknown += _unknown_stretches(run, held) if topics else []
        elif found:
            known[found[-1]] = held[found[-1]]
        elif topics:
            unknown.append(word)
    unknown = list(dict.fromkeys(unknown))
    if unknown and len(unknown) >= len(known):
        return Doubt(weak=True, unknown=tuple(unknown))
    if len(known) < 2:
        return Doubt()
    words_in_each_row = np.bincount(np.concatenate(list(known.values())))
    return Doubt(weak=bool(words_in_each_row.max() == 1))


def _unknown_stretches(run: str, held: Mapping[str, Array]) -> list[str]:
    """Chinese has no spaces, so a word is unknown if it lies between the pairs that occur."""
    left = list(run)
    for place, pair in enumerate(pairwise(run)):
        if "".join(pair) in held:
            left[place] = left[place + 1] = " "
    stretches = [stretch.strip(_COMMON_CHARACTERS) for stretch in "".join(left).split()]
    return [stretch for stretch in stretches if len(stretch) > 1]
