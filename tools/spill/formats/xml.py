"""XML, which is rewritten as JSON. Tags that only wrap something else, and the markup of a web page, are not XML."""

import re
from functools import partial
from typing import NamedTuple

from ctxledger.tools.spill.formats.extent import end_of_unclosed, occurrences, tail_of
from ctxledger.tools.spill.formats.json import cut_off_problem, read_rewritten
from ctxledger.tools.spill.formats.literals import Rewritten
from ctxledger.tools.spill.formats.parts import ContentReader, Part, Place
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import encode

_HEAD = 16 * 1024  # bytes by which it is judged
_PAGE_TAG_WITHIN = 1024  # bytes from the start of a web page
_TAGS_JUDGED = 40
_HTML_SHARE = 1 / 3
_TAGS_WALKED_IN_A_NOTICE = 20_000

_NAME = rb"[A-Za-z_\x80-\xff][\w:.\x80-\xff-]*+"
_ATTRIBUTES = rb"""(?:\s++%b\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'))*+\s*+""" % _NAME
_COMMENTS = rb"(?:\s++|<!--.*?-->)*+"
# It opens a line, or follows a label or a few short values in tags.
_OPENING = re.compile(
    rb"(?:[^<\n]{0,200}(?::|%b))?[ \t]*+(?:<(%b)>[^<\n]{1,100}</\1>)*+(?=<(?:\?xml|!DOCTYPE|%b))"
    % ("：".encode(), _NAME, _NAME)
)
# The DOCTYPE is never shown to the parser, so no entity is fetched or expanded.
_PROLOG = re.compile(rb"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*+)?>)*+", re.S)
# An element with another inside it, or one with attributes that comes again.
_STRUCTURE = re.compile(
    rb"<(%b)(?:%b>%b<%b|(?=\s)%b(?:/>|>[^<]*+</\1>)\s*+<\1\s)" % (_NAME, _ATTRIBUTES, _COMMENTS, _NAME, _ATTRIBUTES),
    re.S,
)
_TAG_NAME = re.compile(rb"<(%b)" % _NAME)
_WEB_PAGE = re.compile(rb"(?i)<!doctype html|<html[\s>]")
# Not those that are also common names of fields, such as `title`, `link` and `code`.
_HTML_TAG = re.compile(
    rb"(?i)html|head|div|span|p|br|hr|h[1-6]|ul|ol|li|dl|dt|dd|tr|td|th|thead|tbody|tfoot|colgroup|img|script|style"
    rb"|nav|button|select|form|em|strong|pre|svg|g|details|picture|figure|iframe|noscript|blockquote"
)
_HTML_ATTRIBUTE = re.compile(rb"<(?:a|link|meta|input|option|path|source)\s")


class _Extent(NamedTuple):
    end: int
    is_closed: bool


def _read(place: Place) -> Part | None:
    opening = _OPENING.match(place.line)
    assert opening
    text, start = place.text, place.start + opening.end()
    head = text.read(start, min(_HEAD, place.end - start))
    prolog = _PROLOG.match(head)
    assert prolog
    root = _STRUCTURE.match(head, prolog.end())
    if not root or _HTML_TAG.fullmatch(root[1]) or _WEB_PAGE.search(text.read(place.section_start, _PAGE_TAG_WITHIN)):
        return None
    if _is_never_closed(root[1], head):
        return None
    root_start = start + prolog.end()
    if not prolog[0].startswith(b"<?xml") and not _is_data(place, root[1], root_start):
        return None
    extent = _extent(place, root[1], root_start, place.end)
    end = extent.end if extent.is_closed else end_of_unclosed(text, root_start, place.end)
    part = read_rewritten(place, root_start, end, partial(_rewrite, place, root_start, end))
    if not part:
        return place.unparsed("XML", start, end)
    return part._replace(start=start, problem=part.problem or _problem(prolog[0], extent))


def _is_never_closed(name: bytes, head: bytes) -> bool:
    """Such as the `<user>` before each turn of a chat."""
    return head.count(b"<%b>" % name) > 1 and b"</%b>" % name not in head


def _problem(prolog: bytes, extent: _Extent) -> str:
    if not extent.is_closed:
        return cut_off_problem("XML")
    return "The XML's own entities (&name;) are left as written" if b"<!ENTITY" in prolog else ""


def _is_data(place: Place, name: bytes, start: int) -> bool:
    from ctxledger.tools.spill.formats.xml_tree import XmlTree  # so that only XML pays for its parser

    extent = _extent(place, name, start, min(start + _HEAD, place.end))
    head = place.text.read(start, extent.end - start)
    names = _TAG_NAME.findall(head)[:_TAGS_JUDGED]
    html_tags = sum(bool(_HTML_TAG.fullmatch(each)) for each in names)
    if _HTML_ATTRIBUTE.match(head) or html_tags >= _HTML_SHARE * len(names):
        return False
    if b"</" not in head and b"/>" not in head:
        return False
    tree = XmlTree(head)
    if tree.only_wraps_text():
        return False
    return tree.has_rows() or (extent.is_closed and not tree.error and place.is_alone(extent.end))


def _extent(place: Place, name: bytes, start: int, limit: int) -> _Extent:
    """Of the element at `start`, and of any of the same name that follow it, as rows with no root do."""
    escaped = re.escape(name)
    tags = re.compile(rb"<(/)?%b%b(/)?>(?=(\s*+<%b[\s/>])?)" % (escaped, _ATTRIBUTES, escaped))
    depth = 0
    for number, tag in enumerate(occurrences(place.text, tags, start, limit)):
        closes, is_empty, comes_again = tag.match.groups()
        if not is_empty:
            depth += -1 if closes else 1
        if depth == 0 and not comes_again:
            return _Extent(tag.end, is_closed=True)
        if number == _TAGS_WALKED_IN_A_NOTICE and not place.is_thorough:
            tail = tail_of(place.text, start, limit)
            last = list(tags.finditer(tail))[-1:]
            if last and (last[0][1] or last[0][2]):
                return _Extent(limit - len(tail) + last[0].end(), is_closed=True)
    return _Extent(limit, is_closed=False)


def _rewrite(place: Place, start: int, end: int, data: bytes) -> Rewritten:
    from ctxledger.tools.spill.formats.xml_tree import XmlTree

    tree = XmlTree(data)
    tree.drop_unfinished_row()
    if len(data) < end - start:
        tree.add_values_after_rows(tail_of(place.text, start, end))
    problem = ""
    if tree.error:
        line = place.text.position(start).line + tree.error_line - 1
        problem = f"The data is partial: its XML was read only up to line {line:,}, where it is broken ({tree.error})"
    return Rewritten(encode(to_json(tree.value())), "XML", problem, is_cut=False)


XML = ContentReader(_OPENING, _read)
