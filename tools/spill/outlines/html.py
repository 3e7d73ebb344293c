"""An HTML page: its title, headings and main elements. HTML parsers give no positions, so the tags are matched."""

import re
from collections import defaultdict

from ctxledger.tools.spill.outlines.sections import MINOR_RANK, Outline, OutlineKind, Region, Section, nest_headings
from ctxledger.tools.text.unicode import decode
from ctxledger.tools.text.wording import plural

_PAGE = re.compile(r"(?i)<(?:!doctype html|html|body)\b")
_PAGE_TAG_WITHIN = 2000  # characters
_TAG = re.compile(
    rb"""<(?:
        !--.*?(?:-->|\Z) | (?P<code>script|style)\b.*?(?:</(?P=code)|\Z)  # no tag in these counts
      | (?P<heading>title|h[1-6])\b[^>]{0,500}>(?P<text>.{0,1000}?)</(?P=heading)\s*>
      | (?P<closing>/)?(?P<element>main|article|nav|table|form)(?P<attributes>\s[^<>]{0,2000})?>
    )""",
    re.S | re.I | re.X,
)
_ID = re.compile(rb"""\sid=["']?([^\s"'>]+)""")


def _is_html(region: Region) -> bool:
    return bool(_PAGE.search(region.head, 0, _PAGE_TAG_WITHIN)) or region.head.lstrip().startswith("<div")


def _outline(region: Region) -> Outline:
    sections = []
    unclosed: dict[bytes, list[Section]] = defaultdict(list)
    for tag in _TAG.finditer(region.read()):
        element = (tag["element"] or b"").lower()
        if tag["heading"]:
            sections.append(_heading(region, tag))
        elif element and not tag["closing"]:
            sections.append(_element(region, tag))
            unclosed[element].append(sections[-1])
        elif unclosed[element]:
            unclosed[element].pop().end = region.start + tag.end()
    nest_headings([section for section in sections if section.noun == "heading"], region.end)
    named = [section for section in sections if section.name]
    return Outline(f"HTML, {plural(len(named), 'landmark')}", named)


def _heading(region: Region, tag: re.Match[bytes]) -> Section:
    from html import unescape  # its table of entities is slow to import

    kind = decode(tag["heading"]).lower()
    text = " ".join(unescape(re.sub("<[^<>]*>", "", decode(tag["text"]))).split())
    is_title = kind == "title"
    return Section(
        region=region,
        start=region.start + tag.start(),
        end=region.start + tag.end(),
        noun="title" if is_title else "heading",
        name=f"<title> {text}" if is_title else text,  # a page's first heading often repeats its title
        label=f"<{kind}> {text}",
        rank=1 if is_title else int(kind[1]),
    )


def _element(region: Region, tag: re.Match[bytes]) -> Section:
    kind = decode(tag["element"]).lower()
    ids = [decode(id) for id in _ID.findall(tag["attributes"] or b"")]
    return Section(
        region=region,
        start=region.start + tag.start(),
        end=region.end,
        noun="element",
        name=kind,
        label=" ".join([f"<{kind}>", *ids]),
        aliases=ids,
        rank=1 if kind == "main" else MINOR_RANK,
    )


HTML = OutlineKind(_is_html, _outline)
