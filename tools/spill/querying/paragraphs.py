"""Move the ends of a passage, which is cut by size, to the ends of paragraphs or sentences."""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from ctxledger.tools.storage.blocks import Text

# Bytes. A longer paragraph is shown by whole sentences, and what has no sentence this short is not prose.
LONGEST_PARAGRAPH = 1500
_LONGEST_SENTENCE = 700
_REACH = 2 * LONGEST_PARAGRAPH  # a heading at the end brings the paragraph after it

_CLOSERS = r"""(?:["')\]*]|”|’|）|」)*"""
_PARAGRAPH_END = re.compile(
    rb"""
      \n(?:[ \t\r]*\n)+ | (?:\\n){2,}                  # blank lines, also in a JSON string
    | </(?:p|li|tr|h[1-6])>(?:\r?\n)*
    | \n(?= [ ]*(?:[-*+]|\d+[.)]|\#+)[ ]               # before a list item or a heading
          | [ ]*(?:[{}|]|"[^"\n]{0,80}":)              # before a line of JSON or of a table
          | [^\s,;]*[,;\t]\S                           # before a row of CSV
          | [A-Z]{4,}\b | [^\n]{0,30}\d\d:\d\d:\d\d )  # before an entry of a log
    """,
    re.VERBOSE,
)
# Where no blank lines are left between paragraphs, each is a line.
_LINE_END_AFTER_SENTENCE = re.compile(rf"(?:[.!?]|。|！|？){_CLOSERS} *(?:\r?\n|\\n)+".encode())
_SENTENCE_END = re.compile(rf"(?<!\b\w)[.!?]{_CLOSERS}\s+(?![a-z\s])|(?:。|！|？){_CLOSERS}\s*|\}},\s*|\n\n+".encode())
# A heading, or a line that ends in a colon, says little without what follows.
_INTRODUCTION = re.compile(r"(?:\A#+ [^\n]*|\n[-=~^]{3,}|</h[1-6]>|:|：)\s*\Z".encode())


class ByteRange(NamedTuple):
    start: int
    end: int


class _Surroundings:
    """The text around a passage, divided in each way from the coarsest to the finest."""

    def __init__(self, text: Text, passage: ByteRange) -> None:
        self._base = max(passage.start - _REACH, 0)
        self._data = text.read(self._base, passage.end + _REACH - self._base)
        self._divisions = [
            (self._bounds(_PARAGRAPH_END), LONGEST_PARAGRAPH),
            (self._bounds(_PARAGRAPH_END, _LINE_END_AFTER_SENTENCE), LONGEST_PARAGRAPH),
            (self._bounds(_PARAGRAPH_END, _SENTENCE_END), _LONGEST_SENTENCE),
        ]

    def read(self, piece: ByteRange) -> bytes:
        return self._data[piece.start - self._base : piece.end - self._base]

    def piece_at(self, byte: int) -> ByteRange | None:
        """The paragraph that holds a byte; if that is too long, the sentence."""
        for bounds, longest in self._divisions:
            after = bisect_right(bounds, byte)
            if after < len(bounds) and bounds[after] - bounds[after - 1] <= longest:
                return ByteRange(bounds[after - 1], bounds[after])
        return None

    def _bounds(self, *patterns: re.Pattern[bytes]) -> list[int]:
        ends = {match.end() for pattern in patterns for match in pattern.finditer(self._data)}
        return [self._base + end for end in sorted({0, *ends, len(self._data)})]


def whole_paragraphs(text: Text, passage: ByteRange, is_relevant: Callable[[bytes], bool]) -> ByteRange:
    """A paragraph that the passage only reaches into is completed if it is relevant, and otherwise left out."""
    around = _Surroundings(text, passage)
    start, end = passage
    if first := around.piece_at(start):
        is_stray = first.start < start and first.end < end and not is_relevant(around.read(first))
        start = first.end if is_stray else first.start
    if last := around.piece_at(end - 1):
        introduces = bool(_INTRODUCTION.search(around.read(last)))
        is_unfinished = last.end > end or introduces
        if is_unfinished and last.start > start and not is_relevant(around.read(last)):
            end = last.start
        elif introduces and (following := around.piece_at(last.end)):
            end = following.end
        else:
            end = last.end
    return ByteRange(start, end)
