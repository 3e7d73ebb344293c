"""Find the tables of an HTML page. The rest of the page is prose."""

import re

from ctxledger.tools.spill.formats.extent import end_of_unclosed, occurrences, tail_of
from ctxledger.tools.spill.formats.parts import ContentReader, Part, Place

# For a notice, only the start of a larger table is parsed.
_PARSED_UP_TO = 256 * 1024
_PARSED_START = 64 * 1024
_HEADING_REACH = 600  # bytes before a table

# A minified page is one line, of which an opening sees only the start.
_OPENING = re.compile(rb"(?i)(?:[^<]*+<)+?table[\s>]|(?=.{60000})[^<]*+<")
_TABLE_START = re.compile(rb"(?is)<table(?:\s[^<>]*+)?>(?=(?:\s++|<!--.*?-->)*+<(?:tr|thead|tbody|tfoot|caption|col))")
_TABLE_TAG = re.compile(rb"(?i)<(/)?table(?:\s[^<>]*+)?>")
_HEADING = re.compile(rb"(?is).*(<h[1-6][\s>].*?</h[1-6]>)(?!.*</table>)")
_LAST_ROW = re.compile(rb"(?is).*(?=<tr[\s>])")
_FOOTER = re.compile(rb"(?is)<tfoot[\s>].*")


def _read(place: Place) -> Part | None:
    text = place.text
    line_end = min(text.line_end(place.start), place.end)
    # Its first row may be on a later line.
    opening = next(occurrences(text, _TABLE_START, place.start, min(line_end + _HEADING_REACH, place.end)), None)
    if not opening or opening.start >= line_end:
        return None
    from ctxledger.tools.spill.formats.html_table import parse_table  # so that only HTML pays for its parser

    start = opening.start
    closed_at = _closing(place, start)
    end = closed_at or end_of_unclosed(text, start, place.end)
    is_whole = place.is_thorough or end - start <= _PARSED_UP_TO
    markup = text.read(start, end - start if is_whole else _PARSED_START)
    if not (is_whole and closed_at):
        markup = _without_unfinished_row(markup)
    scale = 1 if is_whole else (end - start) / len(markup)
    if not is_whole and (footer := _FOOTER.search(tail_of(text, start, end))):
        markup += footer[0]
    table = parse_table(markup, end - start, _heading_before(place, start))
    if not table:
        return Part(start, opening.end)  # it lays out the page, and the tables inside it are tried next
    table.scale = scale
    problem = "" if closed_at else "The data is partial: its HTML table is cut off, and only whole rows were read"
    return Part(start, end, [table], problem=problem)


def _closing(place: Place, start: int) -> int | None:
    depth = 0
    for tag in occurrences(place.text, _TABLE_TAG, start, place.end):
        depth += -1 if tag.match[1] else 1
        if depth == 0:
            return tag.end
    return None


def _without_unfinished_row(markup: bytes) -> bytes:
    before = _LAST_ROW.match(markup)
    if not before or b"</tr>" in markup[before.end() :].lower():
        return markup
    return before[0]


def _heading_before(place: Place, start: int) -> bytes:
    reach = min(_HEADING_REACH, start - place.section_start)
    found = _HEADING.match(place.text.read(start - reach, reach))
    return found[1] if found else b""


HTML = ContentReader(_OPENING, _read)
