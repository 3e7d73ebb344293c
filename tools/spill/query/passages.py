"""Rank a spill's passages for a question. A plain search shortlists them, so that no index is built."""

import json
import re
from collections import Counter

import numpy as np

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.search.analyser import query_terms, spellings, terms
from ctxledger.tools.search.ranker import Array, Posting, best, bm25, rarity, saturation
from ctxledger.tools.storage.blocks import BLOCK, Spill
from ctxledger.tools.text.unicode import char_start, decode, encode, sendable

_SHORTEST, _LONGEST = 200, 500  # bytes in a passage
_SHORTLIST = 200
_MOST_TERMS = 64
_BREAKS = ("。".encode(), b". ", b"},", b", ", b" ")


def search(spill: Spill, question: str, limit: int | None, limits: Limits) -> str:
    wanted = query_terms(question)[:_MOST_TERMS]
    if not wanted:
        raise LedgerError("search needs words. To find marks or symbols, use grep.")
    bounds, postings = _scan(spill, wanted, question)
    lengths = np.diff(bounds)
    weights = {term: rarity(len(each.documents), len(lengths)) for term, each in zip(wanted, postings, strict=True)}
    scored = []
    for number in sorted(best(bm25(postings, lengths), _SHORTLIST)):
        start, text = int(bounds[number]), _unescaped(decode(spill.read(int(bounds[number]), int(lengths[number]))))
        lines = [(line, Counter(terms(line, keep_common=True))) for line in text.split("\n")]
        counts = sum((each for _, each in lines), Counter[str]())
        score = sum(
            weight * saturation(counts[term], lengths[number] / _SHORTEST / 1.5) for term, weight in weights.items()
        )
        # Words that share a line say more than words that are only near each other.
        together = [sum(weight for term, weight in weights.items() if term in each) for _, each in lines]
        if score:
            scored.append((score + max(together), start, text))
    scored.sort(key=lambda each: -each[0])
    if not scored:
        return "[No passage has these words. Try other words, or grep for part of one.]"
    if limit is None:
        scored = [each for each in scored if each[0] >= 0.7 * scored[0][0]]
    shown = [_show(spill, start, text) for _, start, text in scored[: limit or 3]]
    reply = limits.largest(lambda count: sendable("\n".join(shown[:count])), len(shown), 1)
    return limits.clip(reply)


def _unescaped(text: str) -> str:
    """JSON often spells Chinese as escapes."""
    return re.sub(r"(?<!\\)(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+", lambda run: json.loads(f'"{run[0]}"'), text)


def _show(spill: Spill, start: int, text: str) -> str:
    line, char = spill.position(start)
    text = text.rstrip()
    whole_lines = not start or spill.read(start - 1, 1) == b"\n"
    last = line + text.count("\n")
    place = f"lines {line}-{last}" if last > line else f"line {line}"
    return f"[{place}{'' if whole_lines and not spill.long_lines else f', char {char}'}]\n{text}"


def _scan(spill: Spill, wanted: list[str], question: str) -> tuple[Array, list[Posting]]:
    """The passages' bounds and, for each term, the passages with a word that starts as it does."""
    written = {term: word for word in re.findall(r"\w+", question) for term in terms(word)[-1:] if not word.isascii()}
    needles = [
        {*spellings(term), *([written[term].lower()] if term.isascii() and term in written else [])} for term in wanted
    ]
    if b"\\u" in spill.read(0, BLOCK):
        needles = [each | {json.dumps(needle)[1:-1] for needle in each} for each in needles]
    patterns = [[re.compile(re.escape(encode(needle))) for needle in sorted(each)] for each in needles]
    bounds: list[int] = []
    found: list[list[Array]] = [[np.zeros(0, np.int64)] for _ in wanted]
    for mark, block in spill.blocks():
        starts, lowered = _starts(block), block.lower()
        codes = np.frombuffer(b" " + block, np.uint8)
        small = (codes >= ord("a")) & (codes <= ord("z"))
        for hits, each in zip(found, patterns, strict=True):
            at = np.array([match.start() for pattern in each for match in pattern.finditer(lowered)], np.int64)
            at = at[~(small[at] & small[at + 1])]  # not the middle of a word
            hits.append(np.searchsorted(starts, at, "right") - 1 + len(bounds))
        bounds += (mark.bytes + start for start in starts)
    return np.array([*bounds, spill.size]), [Posting.of(np.concatenate(hits)) for hits in found]


def _starts(block: bytes) -> list[int]:
    starts, at = [], 0
    while at < len(block):
        starts.append(at)
        low, high = at + _SHORTEST, at + _LONGEST
        end = block.find(b"\n", low, high) + 1 or (high if high >= len(block) else block.rfind(b"\n", at + 1, low) + 1)
        if not end:
            breaks = (cut + len(mark) for mark in _BREAKS if (cut := block.rfind(mark, low, high)) >= 0)
            end = next(breaks, char_start(block, high))
        at = end
    return starts
