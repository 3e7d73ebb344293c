"""Rank a spill's passages for a question."""

import json
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.search.analyser import cut_note, query_terms, terms, words_outside
from ctxledger.tools.search.ranker import Array, best, bm25, rarity, saturation
from ctxledger.tools.spill.outlines.sections import Section
from ctxledger.tools.spill.querying.heading_paths import HeadingPaths
from ctxledger.tools.spill.querying.identifiers import identifier_patterns
from ctxledger.tools.spill.querying.paragraphs import ByteRange, whole_paragraphs
from ctxledger.tools.spill.querying.scan import TYPICAL_PASSAGE, scan_passages
from ctxledger.tools.spill.querying.whole_rows import row_at, whole_rows
from ctxledger.tools.spill.reading.nothing_found import nothing_found
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.severity import without_colour
from ctxledger.tools.text.unicode import decode, encode, sendable
from ctxledger.tools.text.wording import NOTE, clip

_SHORTLIST = 200  # passages that are analysed word by word, which is slow
LONGEST_QUESTION = 2000  # characters
MOST_TERMS = 64  # each costs a pass over the spill
_DEFAULT_LIMIT = 3
_NEARLY_AS_GOOD = 0.7  # of the best score; with no limit given, a weaker passage is not worth its tokens
_RELEVANT = 0.3  # of the weight of a passage's terms; a paragraph at its edge that has less is not completed
_MOST_HEADINGS = 3  # above a passage; the innermost say the most
_LONGEST_HEADING = 60
_MOST_ABSENT_WORDS = 5
_LONGEST_WORD = 30
_NON_ASCII_ESCAPES = re.compile(r"(?<!\\)(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")


class Passage(NamedTuple):
    identifiers: int  # how many of the question's it holds exactly
    score: float
    extent: ByteRange
    best_lines: ByteRange  # from the first to the last of those that match best

    @property
    def merit(self) -> tuple[int, float]:
        return self.identifiers, self.score


class Question:
    def __init__(self, words: str, weights: dict[str, float], absent: set[str]) -> None:
        """`absent` holds the terms that were sought, and are nowhere in the spill."""
        self.absent_words = words_outside(words, set(terms(words)) - absent)
        self._identifiers = identifier_patterns(words)
        self._weights = weights

    def weight_in(self, data: bytes) -> float:
        """Of the terms that the text has."""
        return self._weight_of(_term_counts(data))

    def judge(self, data: bytes, start: int, heading: bytes = b"") -> Passage:
        """BM25, plus the weight of the best line: words that share a line say more than words that are only near.

        Each line counts as having the words of `heading`, if the passage has one of the question's other words.
        """
        if heading and self.weight_in(heading + b" " + data) == self.weight_in(heading):
            heading = b""
        heading_counts = _term_counts(heading)
        counts = heading_counts.copy()
        best_merit, best_lines, position = (0, 0.0), ByteRange(start, start), start
        for line in data.split(b"\n"):
            line_counts = _term_counts(line)
            counts.update(line_counts)
            end = position + len(line) + 1
            merit = self._identifiers_in(heading + b" " + line), self._weight_of(line_counts | heading_counts)
            if merit > best_merit:
                best_merit, best_lines = merit, ByteRange(position, end)
            elif merit == best_merit:
                best_lines = best_lines._replace(end=end)
            position = end
        length = len(data) / TYPICAL_PASSAGE
        whole: float = sum(weight * saturation(counts[term], length) for term, weight in self._weights.items())
        _, best_weight = best_merit
        extent = ByteRange(start, start + len(data))
        return Passage(self._identifiers_in(heading + b" " + data), whole + best_weight, extent, best_lines)

    def is_relevant(self, paragraph: bytes, least_weight: float) -> bool:
        return bool(self._identifiers_in(paragraph)) or self.weight_in(paragraph) >= least_weight

    def _identifiers_in(self, data: bytes) -> int:
        lowered = without_colour(data).lower()
        return sum(bool(pattern.search(lowered)) for pattern in self._identifiers)

    def _weight_of(self, counts: Counter[str]) -> float:
        return sum(weight for term, weight in self._weights.items() if term in counts)


def best_passages(spill: Spill, words: str, limit: int | None, limits: Limits) -> str:
    if note := cut_note(words, LONGEST_QUESTION, MOST_TERMS):
        note = NOTE + note
    return _reply(spill, words[:LONGEST_QUESTION], limit, limits.minus(note)) + note


def _reply(spill: Spill, words: str, limit: int | None, limits: Limits) -> str:
    headings = HeadingPaths(spill)
    question, passages = ranked_passages(spill, words, headings)
    if not passages:
        return nothing_found(spill, "No passage has these words. Try other words, or grep for part of one.", limits)
    note = _absent_words_note(question.absent_words)
    return _shown(spill, question, passages, headings, limit, limits.minus(note)) + note


def _absent_words_note(words: list[str]) -> str:
    """Passages that match only a question's lesser words look like an answer, or like proof that there is none."""
    if not words:
        return ""
    quoted = ", ".join(f'"{clip(word, _LONGEST_WORD)}"' for word in words[:_MOST_ABSENT_WORDS])
    return sendable(f"{NOTE}No match for {quoted}. The text may use other words.")


def _shown(
    spill: Spill, question: Question, passages: list[Passage], headings: HeadingPaths, limit: int | None, limits: Limits
) -> str:
    if limit is None:
        least_score = _NEARLY_AS_GOOD * passages[0].score
        passages = [passage for passage in passages if passage.score >= least_score]
    whole = [completed(spill, passage, question) for passage in passages[: limit or _DEFAULT_LIMIT]]

    def render(shown: list[Passage]) -> str:
        return sendable("\n".join(_show(spill, passage, headings) for passage in _joined(shown)))

    reply = limits.largest(lambda count: render(whole[:count]), len(whole), 1)
    if limits.fit(reply):
        return reply
    # Cutting a whole paragraph short could lose the very words that were found.
    first = passages[0]
    return limits.clip(render([first._replace(extent=row_at(spill, first.best_lines.start) or first.extent)]))


def ranked_passages(spill: Spill, words: str, headings: HeadingPaths | None = None) -> tuple[Question, list[Passage]]:
    """The passages that hold any of the question's terms, best first."""
    wanted = query_terms(words)[:MOST_TERMS]
    if not wanted:
        raise LedgerError("search needs words. To find marks or symbols, use grep.")
    scan = scan_passages(spill, wanted, words)
    lengths = np.diff(scan.bounds)
    rarities = [rarity(len(posting.documents), len(lengths)) for posting in scan.postings]
    absent = {term for term, posting in zip(wanted, scan.postings, strict=True) if not len(posting.documents)}
    question = Question(words, dict(zip(wanted, rarities, strict=True)), absent)
    scores = bm25(scan.postings, lengths)
    named = _named_headings(scan.bounds, headings.named(identifier_patterns(words))) if headings else {}
    identifiers = scan.identifiers.copy()
    identifiers[[number for number in named if scores[number] and not identifiers[number]]] = 1
    exact_first = scores + identifiers * scores.max(initial=0)
    passages = []
    for number in sorted(best(exact_first, _SHORTLIST)):
        start = int(scan.bounds[number])
        passage = question.judge(spill.read(start, int(lengths[number])), start, named.get(number, b""))
        if passage.score:
            passages.append(passage)
    return question, _best_first(passages)


def _named_headings(bounds: Array, sections: list[Section]) -> dict[int, bytes]:
    """For each passage that starts in one of the sections, the name of the innermost."""
    names: dict[int, bytes] = {}
    for section in sections:
        first, end = np.searchsorted(bounds[:-1], [section.start, min(section.end, section.region.end)])
        names |= dict.fromkeys(range(first, end), encode(section.name))
    return names


def _best_first(passages: list[Passage]) -> list[Passage]:
    return sorted(passages, key=lambda passage: passage.merit, reverse=True)


def completed(spill: Spill, passage: Passage, question: Question) -> Passage:
    start, end = passage.extent
    least_weight = _RELEVANT * question.weight_in(spill.read(start, end - start))
    extent = whole_paragraphs(spill, passage.extent, lambda paragraph: question.is_relevant(paragraph, least_weight))
    return passage._replace(extent=whole_rows(spill, extent, passage.best_lines))


def _joined(passages: list[Passage]) -> list[Passage]:
    """Passages that overlap become one, in the place of the best of them."""
    joined: list[Passage] = []
    for passage in sorted(passages, key=lambda passage: passage.extent):
        if joined and passage.extent.start < joined[-1].extent.end:
            previous = joined.pop()
            extent = ByteRange(previous.extent.start, max(previous.extent.end, passage.extent.end))
            joined.append(max(previous, passage, key=lambda each: each.merit)._replace(extent=extent))
        else:
            joined.append(passage)
    return _best_first(joined)


def _term_counts(data: bytes) -> Counter[str]:
    return Counter(terms(readable(data), keep_common=True))


def readable(data: bytes) -> str:
    return _unescaped(decode(without_colour(data)))


def _unescaped(text: str) -> str:
    """JSON often spells Chinese as escapes."""
    return _NON_ASCII_ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text)


def _show(spill: Spill, passage: Passage, headings: HeadingPaths) -> str:
    start, end = passage.extent
    text = readable(spill.read(start, end - start)).rstrip()
    return f"[{place_of(spill, passage, text, headings)}]\n{text}"


def place_of(spill: Spill, passage: Passage, text: str, headings: HeadingPaths) -> str:
    """Where a passage that is shown as `text` stands, such as "lines 3-9 in Setup > Linux"."""
    start = passage.extent.start
    position = spill.position(start)
    last_line = position.line + text.count("\n")
    place = f"lines {position.line}-{last_line}" if last_line > position.line else f"line {position.line}"
    starts_a_line = start == 0 or spill.read(start - 1, 1) == b"\n"
    if spill.long_lines or not starts_a_line:
        place += f", char {position.char}"
    if path := headings.at(max(passage.best_lines.start, start)):
        place += " in " + " > ".join(clip(_unescaped(name), _LONGEST_HEADING) for name in path[-_MOST_HEADINGS:])
    return place
