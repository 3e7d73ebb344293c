"""Find which kind a text is, and outline as much of it as time and memory allow."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ctxledger.tools.spill.formats.views import view_of
from ctxledger.tools.spill.outlines.code import CODE
from ctxledger.tools.spill.outlines.diff import DIFF
from ctxledger.tools.spill.outlines.files import outline_files
from ctxledger.tools.spill.outlines.headings import LATEX, MARKDOWN, MARKED_PAGES, UNDERLINED
from ctxledger.tools.spill.outlines.html import HTML
from ctxledger.tools.spill.outlines.sections import Outline, Region
from ctxledger.tools.spill.outlines.snapshot import SNAPSHOT
from ctxledger.tools.storage.blocks import Text

# The first that finds a section wins. Diffs quote code, code quotes HTML, and all have lines that start with #.
_KINDS = (DIFF, SNAPSHOT, CODE, HTML, LATEX, MARKDOWN, UNDERLINED, MARKED_PAGES)

_KB = 1024
_MB = 1024 * _KB


class _Reach(NamedTuple):
    """How many bytes are outlined. A syntax tree takes about twenty times the memory of its text."""

    scanned: int
    parsed: int


_FOR_READING = _Reach(scanned=32 * _MB, parsed=8 * _MB)
_FOR_A_NOTICE = _Reach(scanned=4 * _MB, parsed=1 * _MB)
_FOR_A_HUGE_NOTICE = _Reach(scanned=256 * _KB, parsed=32 * _KB)
_HUGE = 16 * _MB  # storing a result this large already takes the time and memory that a notice may have


def find_outline(text: Text, *, is_thorough: bool, json_path: str = "") -> Outline | None:
    """A notice must be quick, so without `is_thorough` less of a large text is read. The outline says how much."""
    if is_thorough:
        reach = _FOR_READING
    elif text.size < _HUGE:
        reach = _FOR_A_NOTICE
    else:
        reach = _FOR_A_HUGE_NOTICE
    plain = stored = text
    is_cut = False
    if view := view_of(text):
        plain = text.derive(view.apply(text.chunks(0, reach.scanned)))
        is_cut = text.size > reach.scanned
        if view.ends_lines_with_cr:
            stored = plain
    region = Region(plain, stored, 0, plain.size, json_path=json_path)
    outline = outline_files(region, partial(_outline_region, reach), reach.parsed) or _outline_region(reach, region)
    if outline and is_cut and not outline.read_up_to:
        outline.read_up_to = f"line {plain.lines}"
    return outline


def _outline_region(reach: _Reach, region: Region) -> Outline | None:
    for kind in _KINDS:
        if not kind.recognises(region):
            continue
        end = min(region.end, region.start + (reach.parsed if kind.is_slow else reach.scanned))
        outline = kind.outline(replace(region, end=end))
        if outline and outline.sections:
            if end < region.end:
                _mark_cut(outline, region, end)
            return outline
    return None


def _mark_cut(outline: Outline, region: Region, cut: int) -> None:
    """Where a section that is open at the cut ends is not known, so it takes all the rest rather than lose some."""
    position = region.text.position(cut)
    outline.read_up_to = f"char {position.char}" if region.text.long_lines else f"line {position.line}"
    for section in outline.sections:
        if section.end == cut:
            section.end = region.end
