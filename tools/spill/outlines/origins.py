"""Which file, commit or sheet a line is in, where one result holds several."""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from ctxledger.tools.spill.formats.files import find_files, opens_with_file
from ctxledger.tools.spill.formats.views import view_of
from ctxledger.tools.spill.outlines.diff import DIFF
from ctxledger.tools.spill.outlines.sections import HEAD, Region, RegionLines, Section
from ctxledger.tools.storage.blocks import Text

_MOST_READ = 32 * 1024 * 1024  # bytes, as for an outline; the lines are held in memory
_HEADER_LINES = 10  # a diff may name a file this far below the line that opens it
_SHEET = re.compile(r"(?:[-=#]+ )?(?:Sheet|工作表)(?::|：) ?(?P<marked>.+?)(?: [-=]+)?$|#{1,3} (?P<heading>.+)")
_OPENS_WITH_SHEET = re.compile(r"\s*(?:(?:[-=#]+ )?(?:Sheet|工作表)[:：]|#{1,3} .+\n\s*\|)")


class LineOrigin(NamedTuple):
    """It lasts until the next one starts."""

    first_line: int
    name: str


_UNNAMED = LineOrigin(1, "")  # all of a plain text, or what comes before the first file


class Origins:
    """Those of the lines up to `last_line`. Of a plain text, only the head is read."""

    def __init__(self, text: Text, last_line: int) -> None:
        self._origins = [_UNNAMED, *_find_origins(text, last_line)]
        self._first_lines = [origin.first_line for origin in self._origins]

    def of(self, line: int) -> LineOrigin:
        return self._origins[bisect_right(self._first_lines, line) - 1]


def _find_origins(text: Text, last_line: int) -> list[LineOrigin]:
    head = _plain_region(text, min(text.size, HEAD))
    finders = _finders_for(head)
    if not finders or head.text.lines > text.lines:  # old Mac line ends, which a grep does not count
        return []
    is_near_end = last_line + _HEADER_LINES >= text.lines
    end = text.size if is_near_end else text.line_start(last_line + _HEADER_LINES)
    region = _plain_region(text, min(end, _MOST_READ))
    origins: list[LineOrigin] = []
    for find in finders:
        origins = origins or find(region)
    if origins and end > _MOST_READ:
        cut = text.position(_MOST_READ).line
        origins = [origin for origin in origins if origin.first_line < cut]
        origins.append(LineOrigin(cut, "a part too far in to be named"))
    return origins


def _plain_region(text: Text, end: int) -> Region:
    """The start of a text, without colour codes or line numbers."""
    view = view_of(text)
    if view is None:
        return Region(text, text, 0, end)
    plain = text.derive(view.apply(text.chunks(0, end)))
    return Region(plain, text, 0, plain.size)


def _finders_for(head: Region) -> list[Callable[[Region], list[LineOrigin]]]:
    """The first that finds something wins: one heading of a file may be only a line of a commit's message."""
    finders: list[Callable[[Region], list[LineOrigin]]] = []
    if opens_with_file(head.text):
        finders.append(_files)
    if DIFF.recognises(head):
        finders.append(_changes)
    if _OPENS_WITH_SHEET.match(head.head):
        finders.append(_sheets)
    return finders


def _files(region: Region) -> list[LineOrigin]:
    return [LineOrigin(region.line_of(file.heading_start), file.name) for file in find_files(region.text)]


def _changes(region: Region) -> list[LineOrigin]:
    outline = DIFF.outline(region)
    sections = outline.sections if outline else []
    return [LineOrigin(region.line_of(section.start), _change_name(section)) for section in sections]


def _change_name(section: Section) -> str:
    if section.noun == "commit":
        return f"commit {section.name}"
    if section.parents:
        return f"{section.name}, commit {section.parents[0]}"
    return section.name


def _sheets(region: Region) -> list[LineOrigin]:
    origins = []
    for number, line in enumerate(RegionLines(region).lines, 1):
        if title := _SHEET.match(line):
            origins.append(LineOrigin(number, title["marked"] or title["heading"]))
    return origins
