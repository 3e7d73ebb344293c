"""Data that is dressed up for a screen: with colour codes, with numbered lines, or with old Mac line ends."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.tables import TextTable
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.severity import ANSI_BYTES

_HEAD = 16 * 1024
_FIRST_NUMBER_WITHIN = 5  # lines
_NUMBER = re.compile(r"^(?P<padding> *)(?P<number>\d{1,9})(?:\t|→|: ?| ?\| ?| ?│ ?|\r?$)".encode(), re.M)

# Under a table's rule or the header of a TOON array, the numbers are its first column.
_ABOVE_ROWS = re.compile(rb"(?:[-+|: ]+|.*\]\{.*\}:)\r?")


class View(NamedTuple):
    removed: list[re.Pattern[bytes]]
    ends_lines_with_cr: bool
    needs_header: bool  # the numbers could as well be a first column of ids

    def apply(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            if self.ends_lines_with_cr:
                chunk = chunk.replace(b"\r", b"\n")
            for pattern in self.removed:
                chunk = pattern.sub(b"", chunk)
            yield chunk

    def reveals_data(self, sample: Document) -> bool:
        if self.needs_header and sample.tables and isinstance(sample.tables[0], TextTable):
            return bool(sample.tables[0].header.rows and sample.tables[0].header.typed)
        return bool(sample.tables)


def view_of(text: Text) -> View | None:
    head = text.read(0, _HEAD)
    removed = [ANSI_BYTES] if ANSI_BYTES.search(head) else []
    lines = ANSI_BYTES.sub(b"", head).split(b"\n")[:-1]
    numbered = _numbered(lines)
    if numbered:
        removed.append(_NUMBER)
    ends_lines_with_cr = not lines and head.count(b"\r") > 1
    if not removed and not ends_lines_with_cr:
        return None
    is_doubtful = bool(numbered) and not numbered[0]["padding"] and "→".encode() not in numbered[0][0]
    if is_doubtful and not _NUMBER.match(lines[0]):
        return None  # rows with ids, under a header
    return View(removed, ends_lines_with_cr, needs_header=is_doubtful)


def _numbered(lines: list[bytes]) -> list[re.Match[bytes]]:
    """The numbers, if the lines from near the start are numbered one by one, as `cat -n` does."""
    matches = [_NUMBER.match(line) for line in lines[: 10 * _FIRST_NUMBER_WITHIN]]
    first = next((index for index, match in enumerate(matches[:_FIRST_NUMBER_WITHIN]) if match), len(matches))
    numbers = [match for match in matches[first:] if match]
    are_consecutive = all(int(after["number"]) == int(before["number"]) + 1 for before, after in pairwise(numbers))
    is_most = len(numbers) >= max(2, len(matches) - 2 * _FIRST_NUMBER_WITHIN)
    if not are_consecutive or not is_most or (first > 0 and _heads_a_table(lines[first - 1], lines[first])):
        return []
    return numbers


def _heads_a_table(line: bytes, first_numbered: bytes) -> bool:
    """Under a rule or a header, as one with as many tabs is, the numbers are a first column of ids."""
    return bool(_ABOVE_ROWS.fullmatch(line)) or line.count(b"\t") == first_numbered.count(b"\t") > 0
