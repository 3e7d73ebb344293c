"""How many lines of a log have each level."""

import re
from collections import Counter
from typing import NamedTuple

from ctxledger.tools.storage.blocks import count

LOG_LEVELS = ("FATAL", "CRITICAL", "SEVERE", "ERROR", "WARNING", "WARN", "NOTICE", "INFO", "DEBUG", "TRACE")
TEST_OUTCOMES = ("FAILED", "PASSED", "SKIPPED")

_ALWAYS_SOUGHT = {"FATAL", "ERROR", "WARN"}  # rare enough to be missing from a sample
_CAPITALS = "|".join(LOG_LEVELS + TEST_OUTCOMES).encode()
# In capitals, a level counts anywhere near the start of a line. Otherwise it could be a word of a sentence, so it must
# follow "[" or "level=", or be a whole field between bars or tabs.
_LEVEL = re.compile(
    rb"""^[^\n]{0,200}?(?:
          (?<![A-Za-z_]) (%(capitals)b) (?!\w)
        | (?:\[|level="?) (%(others)b) \b
        | [|\t][ ]? (%(others)b) [ ]*[|\t]
    )"""
    % {b"capitals": _CAPITALS, b"others": _CAPITALS.lower() + b"|" + _CAPITALS.title()},
    re.MULTILINE | re.VERBOSE,
)


class WrittenLevel(NamedTuple):
    """The level of one line."""

    before: bytes  # the byte in front of it; a line end if it starts the line
    word: bytes

    @property
    def name(self) -> str:
        return self.word.decode().upper()


def find_levels(lines: bytes) -> list[WrittenLevel]:
    """The first level of each line that has one."""
    levels = []
    for match in _LEVEL.finditer(lines):
        assert match.lastindex
        start = match.start(match.lastindex)
        levels.append(WrittenLevel(lines[max(start - 1, 0) : start] or b"\n", match[match.lastindex]))
    return levels


def level_needles(sample: list[WrittenLevel]) -> dict[str, bytes]:
    """Each level as this log writes it, such as "[error" for ERROR, so that a large log is counted by plain search."""
    before = Counter(level.before for level in sample).most_common(1)[0][0]
    names = {level.name for level in sample} | _ALWAYS_SOUGHT
    needles = {name: before + _in_case_of(sample[0].word, name.encode()) for name in names}
    if "WARNING" in needles:
        needles["WARNING"] = needles.pop("WARN")  # the shorter finds both
    return needles


def count_levels(block: bytes, needles: dict[str, bytes]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, needle in needles.items():
        counts[name] = count(block, needle)
        if needle.startswith(b"\n") and block.startswith(needle[1:]):
            counts[name] += 1  # the line end before it is in the previous block
    return counts


def _in_case_of(example: bytes, word: bytes) -> bytes:
    if example.isupper():
        return word.upper()
    if example.islower():
        return word.lower()
    return word.title()
