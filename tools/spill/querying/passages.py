"""Rank a spill's passages for a question."""

import json
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.search.analyser import query_terms, terms
from ctxledger.tools.search.ranker import best, bm25, rarity, saturation
from ctxledger.tools.spill.querying.scan import TYPICAL_PASSAGE, scan_passages
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.unicode import decode, sendable

_SHORTLIST = 200  # passages that are analysed word by word, which is slow
_MOST_TERMS = 64  # each costs a pass over the spill
_DEFAULT_LIMIT = 3
_NEARLY_AS_GOOD = 0.7  # of the best score; with no limit given, a weaker passage is not worth its tokens
_NON_ASCII_ESCAPES = re.compile(r"(?<!\\)(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")


class _Passage(NamedTuple):
    score: float
    start: int  # a byte of the spill
    text: str


def best_passages(spill: Spill, question: str, limit: int | None, limits: Limits) -> str:
    passages = _ranked(spill, question)
    if not passages:
        return "[No passage has these words. Try other words, or grep for part of one.]"
    if limit is None:
        least_score = _NEARLY_AS_GOOD * passages[0].score
        passages = [passage for passage in passages if passage.score >= least_score]
    shown = [_show(spill, passage) for passage in passages[: limit or _DEFAULT_LIMIT]]
    reply = limits.largest(lambda count: sendable("\n".join(shown[:count])), len(shown), 1)
    return limits.clip(reply)


def _ranked(spill: Spill, question: str) -> list[_Passage]:
    """The passages that hold any of the question's terms, best first."""
    wanted = query_terms(question)[:_MOST_TERMS]
    if not wanted:
        raise LedgerError("search needs words. To find marks or symbols, use grep.")
    scan = scan_passages(spill, wanted, question)
    lengths = np.diff(scan.bounds)
    weights = {
        term: rarity(len(posting.documents), len(lengths)) for term, posting in zip(wanted, scan.postings, strict=True)
    }
    passages = []
    for number in sorted(best(bm25(scan.postings, lengths), _SHORTLIST)):
        start, size = int(scan.bounds[number]), int(lengths[number])
        text = _unescaped(decode(spill.read(start, size)))
        if score := _score(text, size, weights):
            passages.append(_Passage(score, start, text))
    return sorted(passages, key=lambda passage: -passage.score)


def _score(text: str, size: int, weights: dict[str, float]) -> float:
    """BM25, plus the weight of the best line: words that share a line say more than words that are only near."""
    counts: Counter[str] = Counter()
    best_line = 0.0
    for line in text.split("\n"):
        line_terms = Counter(terms(line, keep_common=True))
        counts.update(line_terms)
        best_line = max(best_line, sum(weight for term, weight in weights.items() if term in line_terms))
    whole: float = sum(weight * saturation(counts[term], size / TYPICAL_PASSAGE) for term, weight in weights.items())
    return whole + best_line


def _unescaped(text: str) -> str:
    """JSON often spells Chinese as escapes."""
    return _NON_ASCII_ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text)


def _show(spill: Spill, passage: _Passage) -> str:
    position = spill.position(passage.start)
    text = passage.text.rstrip()
    last_line = position.line + text.count("\n")
    place = f"lines {position.line}-{last_line}" if last_line > position.line else f"line {position.line}"
    starts_a_line = passage.start == 0 or spill.read(passage.start - 1, 1) == b"\n"
    if spill.long_lines or not starts_a_line:
        place += f", char {position.char}"
    return f"[{place}]\n{text}"
