"""Cut a document into the pieces that become entries."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxledger.tools.text.headings import Heading, find_headings, split_lines

# A long section is cut at the first blank line past the one size, and at any line past the other.
_ENOUGH_CHARS = 2000
_MOST_CHARS = 6000


class DocumentSection(NamedTuple):
    line: int  # its first, counted from 1
    titles: tuple[str, ...]  # of the headings that it stands under, outermost first
    text: str


def split_sections(text: str, file_name: str) -> Iterator[DocumentSection]:
    """The text before the first heading, then each heading with its text. Long ones come in several pieces."""
    lines = split_lines(text)
    headings = find_headings(text, file_name)
    starts = [heading.first_line - 1 for heading in headings] + [len(lines)]
    yield from _pieces(lines, 0, starts[0], ())

    trail: list[Heading] = []
    for number, heading in enumerate(headings):
        trail = [outer for outer in trail if outer.level < heading.level] + [heading]
        start, end = starts[number], starts[number + 1]
        has_text = any(line.strip() for line in lines[heading.last_line : end])
        has_subsection = number + 1 < len(headings) and headings[number + 1].level > heading.level
        # A bare heading is found through its subsections, which carry its title.
        if has_text or not has_subsection:
            yield from _pieces(lines, start, end, tuple(each.title for each in trail))


def split_plainly(text: str) -> Iterator[DocumentSection]:
    """The whole text in pieces, with no regard to headings."""
    lines = split_lines(text)
    return _pieces(lines, 0, len(lines), ())


def _pieces(lines: list[str], start: int, end: int, titles: tuple[str, ...]) -> Iterator[DocumentSection]:
    for piece in _cut(lines, start, end):
        filled = [index for index in piece if lines[index].strip()]
        if filled:
            first, last = filled[0], filled[-1]
            yield DocumentSection(first + 1, titles, "\n".join(lines[first : last + 1]))


def _cut(lines: list[str], start: int, end: int) -> Iterator[range]:
    size = 0
    for index in range(start, end):
        limit = _MOST_CHARS if lines[index].strip() else _ENOUGH_CHARS
        if size > limit:
            yield range(start, index)
            start, size = index, 0
        size += len(lines[index]) + 1
    yield range(start, end)
