"""Cut a spill into passages and find which may hold each term. It is a plain search, so that no index is built."""

import json
import re
from typing import NamedTuple

import numpy as np

from ctxledger.tools.search.analyser import spellings, terms
from ctxledger.tools.search.ranker import Array, Posting
from ctxledger.tools.spill.querying.identifiers import identifier_patterns
from ctxledger.tools.storage.blocks import BLOCK, Spill
from ctxledger.tools.text.severity import ANSI_BYTES
from ctxledger.tools.text.unicode import char_start, encode

# Bytes in a passage.
_SHORT_PASSAGE = 200
TYPICAL_PASSAGE = 300
_LONGEST_PASSAGE = 500
_BREAKS = ("。".encode(), b". ", b"},", b", ", b" ")  # where to cut a long line, best first


class PassageScan(NamedTuple):
    bounds: Array  # the byte at which each passage starts, then the spill's size
    postings: list[Posting]  # for each term, the passages with a word that starts as the term does
    identifiers: Array  # for each passage, how many of the question's identifiers it holds


def scan_passages(spill: Spill, wanted: list[str], question: str) -> PassageScan:
    has_escapes = b"\\u" in spill.read(0, BLOCK)
    accented = _accented_words(question)
    patterns = [_patterns(term, accented.get(term), has_escapes=has_escapes) for term in wanted]
    patterns += ([pattern] for pattern in identifier_patterns(question))
    bounds: list[int] = []
    found: list[list[Array]] = [[np.zeros(0, np.int64)] for _ in patterns]
    for mark, block in spill.blocks():
        starts = _passage_starts(block)
        for passages, positions in zip(found, _word_starts(block, patterns), strict=True):
            passages.append(len(bounds) + np.searchsorted(starts, positions, "right") - 1)
        bounds.extend(mark.bytes + start for start in starts)
    postings = [Posting.of(np.concatenate(passages)) for passages in found]
    identifiers = np.zeros(len(bounds), np.int64)
    for posting in postings[len(wanted) :]:
        identifiers[posting.documents] += 1
    return PassageScan(np.array([*bounds, spill.size]), postings[: len(wanted)], identifiers)


def _accented_words(question: str) -> dict[str, str]:
    """How the question writes the terms that lost their accents, such as "café" for "cafe"."""
    words = {}
    for word in re.findall(r"\w+", question):
        word_terms = terms(word)
        if word_terms and word_terms[-1].isascii() and not word.isascii():
            words[word_terms[-1]] = word.lower()
    return words


def _patterns(term: str, accented: str | None, *, has_escapes: bool) -> list[re.Pattern[bytes]]:
    """One pattern for each way to spell a term. Separate literals are found faster than their alternation."""
    needles = set(spellings(term))
    if accented:
        needles.add(accented)
    if has_escapes:
        needles |= {json.dumps(needle)[1:-1] for needle in needles}
    return [re.compile(re.escape(encode(needle))) for needle in sorted(needles)]


def _word_starts(block: bytes, patterns: list[list[re.Pattern[bytes]]]) -> list[Array]:
    """For each term, where its patterns match in a block, other than in the middle of a word."""
    if b"\x1b" in block:  # a colour code ends in a letter, which would seem to start the word after it
        block = ANSI_BYTES.sub(lambda code: b" " * len(code[0]), block)
    lowered = block.lower()
    codes = np.frombuffer(b" " + block, np.uint8)  # shifted by one, so that codes[n] is the byte before block[n]
    is_lower_case = (codes >= ord("a")) & (codes <= ord("z"))
    found = []
    for spelled in patterns:
        positions = np.array([match.start() for pattern in spelled for match in pattern.finditer(lowered)], np.int64)
        inside_a_word = is_lower_case[positions] & is_lower_case[positions + 1]
        found.append(positions[~inside_a_word])
    return found


def _passage_starts(block: bytes) -> list[int]:
    starts, start = [], 0
    while start < len(block):
        starts.append(start)
        # Nearly every passage ends at the first line end that makes it long enough.
        newline = block.find(b"\n", start + _SHORT_PASSAGE, start + _LONGEST_PASSAGE)
        start = newline + 1 if newline >= 0 else _end_near_long_line(block, start)
    return starts


def _end_near_long_line(block: bytes, start: int) -> int:
    """End the passage with the block, else before the long line, else at a break inside that line."""
    low, high = start + _SHORT_PASSAGE, start + _LONGEST_PASSAGE
    if high >= len(block):
        return len(block)
    newline = block.rfind(b"\n", start + 1, low)
    if newline >= 0:
        return newline + 1
    for mark in _BREAKS:
        cut = block.rfind(mark, low, high)
        if cut >= 0:
            return cut + len(mark)
    return char_start(block, high)
