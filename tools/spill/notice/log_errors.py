"""The distinct error lines of a log, the most telling first."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import stringzilla

from ctxledger.tools.storage.blocks import count
from ctxledger.tools.text.severity import ANSI, FATAL, WORDS, severity
from ctxledger.tools.text.unicode import decode

MOST_DISTINCT_ERRORS = 5000  # so that memory is bounded; as many again are kept if they are fatal
_MOST_REMEMBERED_LINES = 4 * MOST_DISTINCT_ERRORS
_CAREFUL_LINES = 200  # after so many, lines that differ only in digits are taken to be alike, which is much quicker
_HEX_DIGITS = b"0123456789abcdef"
_TO_LOWER_CASE = bytes(range(256)).lower()
_ASCII_WORDS = tuple(word for word in WORDS if word.isascii())  # each word takes a pass over the log
_STEMS = (b"\ne", b"\nf", b'level":')  # each starts several words, so one pass can rule them all out
_LINE_BYTES = 600  # read of a line
_COMPARED_CHARS = 200
_LINES_FOR_A_CAUSE = 2
_NUMBER_OR_ID = re.compile(r"(?<![A-Za-z_])[0-9a-fA-F-]*\d[\w.:-]*|\d+")
# pytest reports a failure as it runs, in its traceback, and in the summary. Only the last two name a cause.
_TEST_FAILURE = re.compile(r"^(?:FAILED .*? - |(?P<traceback>E)   +)(?P<cause>\w+)| FAILED +\[")


@dataclass
class DistinctError:
    """The first of the lines that differ only in their numbers and ids."""

    severity: int
    line: int
    text: str
    count: int = 0


class ErrorCollector:
    def __init__(self, least_severity: int) -> None:
        self._least_severity = least_severity
        self._errors: dict[str, DistinctError] = {}
        self._judged: dict[bytes, DistinctError | None] = {}  # spares a repeated line the regular expressions
        self._lines_seen = 0

    def add_block(self, block: bytes, first_line: int) -> None:
        number, counted_to = first_line, 0
        for start, line in _lines_with_error_words(block):
            self._lines_seen += 1
            key = line if self._lines_seen <= _CAREFUL_LINES else line.translate(None, _HEX_DIGITS)
            if key not in self._judged:
                if len(self._judged) > _MOST_REMEMBERED_LINES:
                    self._judged.clear()
                number += count(block, b"\n", counted_to, start)
                counted_to = start
                self._judged[key] = self._error_for(ANSI.sub("", decode(line)), number)
            if error := self._judged[key]:
                error.count += 1

    def ranked(self) -> list[DistinctError]:
        """The most severe first, then the rarest by order of magnitude: a rare line says more than one that repeats."""
        return sorted(self._errors.values(), key=lambda error: (-error.severity, error.count.bit_length(), error.line))

    def _error_for(self, text: str, line: int) -> DistinctError | None:
        rank = severity(text)
        if rank < self._least_severity:
            return None
        wording = _NUMBER_OR_ID.sub("", text)[:_COMPARED_CHARS]
        room = 2 * MOST_DISTINCT_ERRORS if rank == FATAL else MOST_DISTINCT_ERRORS
        if wording not in self._errors and len(self._errors) < room:
            self._errors[wording] = DistinctError(rank, line, text)
        return self._errors.get(wording)


def with_varied_causes(errors: list[DistinctError]) -> list[DistinctError]:
    """Many tests can fail for one cause; a few lines of each leave room for the other causes."""
    seen: Counter[tuple[str | None, str]] = Counter()
    kept = []
    for error in errors:
        test = _TEST_FAILURE.search(error.text)
        if test is None:
            kept.append(error)
        elif test["cause"]:
            cause = test["traceback"], test["cause"]
            seen[cause] += 1
            if seen[cause] <= _LINES_FOR_A_CAUSE:
                kept.append(error)
    return kept or errors


def _lines_with_error_words(block: bytes) -> Iterator[tuple[int, bytes]]:
    """Each with the byte at which it starts. Of a long line, the part around the word."""
    lowered = stringzilla.translate(block, _TO_LOWER_CASE)  # three times as fast as `block.lower()`
    words = _ASCII_WORDS if block.isascii() else WORDS
    absent = tuple(stem for stem in _STEMS if not stringzilla.contains(lowered, stem))
    starts = set()
    for word in words:
        if word.startswith(b"\n") and lowered.startswith(word[1:]):
            starts.add(0)
        if word.startswith(absent):
            continue
        at = stringzilla.find(lowered, word)
        while at >= 0:
            earliest = max(at - _LINE_BYTES // 2, 0)
            newline = block.rfind(b"\n", earliest, at + 1)  # a word may itself start with a line end
            starts.add(newline + 1 if newline >= 0 else earliest)
            line_end = block.find(b"\n", at + 1)
            if line_end < 0:
                break
            at = stringzilla.find(lowered, word, line_end)
    for start in sorted(starts):
        yield start, block[start : start + _LINE_BYTES].partition(b"\n")[0]
