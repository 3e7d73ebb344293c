"""A browser's accessibility snapshot, as Playwright prints it: one node a line, nested by indentation."""

import re

from ctxledger.tools.spill.formats.indented import indent_of
from ctxledger.tools.spill.outlines.sections import (
    MINOR_RANK,
    Outline,
    OutlineKind,
    Region,
    RegionLines,
    Section,
    nest_headings,
)
from ctxledger.tools.text.wording import plural

_MARKED_NODE = re.compile(r"^ *- '?\w+.*(?:\[ref=\w+\]|\[level=\d\])", re.M)
_FEWEST_MARKED_NODES = 3
NODE = re.compile(r""" *- '?(?P<role>\w+)(?: "(?P<name>(?:[^"\\]|\\.)*)")?(?P<attributes>(?: \[[^]]*\])*)""")
_REF = re.compile(r"\[ref=(\w+)\]")
_LEVEL = re.compile(r"\[level=(\d)\]")
_CHILD_TEXT = re.compile(r'"(.+)"|: (.+)')
_LANDMARK_RANKS = {
    **dict.fromkeys(["main", "banner", "contentinfo", "dialog", "alertdialog", "alert"], 1),
    **dict.fromkeys(["navigation", "complementary", "search", "form", "region", "table", "grid"], MINOR_RANK),
}


def _is_snapshot(region: Region) -> bool:
    return len(_MARKED_NODE.findall(region.head)) >= _FEWEST_MARKED_NODES


def _outline(region: Region) -> Outline:
    lines = RegionLines(region)
    sections = []
    enclosing: list[tuple[int, Section]] = []  # each with its indentation
    for index, line in enumerate(lines.lines):
        start, indentation = lines.start_of(index), indent_of(line)
        while enclosing and enclosing[-1][0] >= indentation:
            enclosing.pop()[1].end = start
        match = NODE.match(line)
        if not match:
            continue
        if heading := _heading(region, start, match, lines.lines[index + 1 : index + 2]):
            sections.append(heading)
        if node := _node(region, start, match):
            sections.append(node)
            enclosing.append((indentation, node))
    nest_headings([section for section in sections if section.noun == "heading"], region.end)
    listed = sum(section.is_listed for section in sections)
    return Outline(f"Page snapshot, {plural(listed, 'landmark')}", sections, is_snapshot=True)


def _heading(region: Region, start: int, match: re.Match[str], next_line: list[str]) -> Section | None:
    """By its title, a heading is all that stands under it. By its ref, it is only the node."""
    level = _LEVEL.search(match["attributes"])
    if match["role"] != "heading" or not level:
        return None
    title = match["name"]
    if not title and (child := _CHILD_TEXT.search("".join(next_line))):
        title = child[1] or child[2]
    return Section(
        region=region,
        start=start,
        end=region.end,
        noun="heading",
        name=title or f"h{level[1]}",
        label=f'h{level[1]} "{title or ""}"',
        rank=int(level[1]),
    )


def _node(region: Region, start: int, match: re.Match[str]) -> Section | None:
    """A landmark, which outlines list, or any other node that has a ref."""
    role, refs = match["role"], _REF.findall(match["attributes"])
    is_landmark = role in _LANDMARK_RANKS
    if not refs and not is_landmark:
        return None
    described = f'{role} "{match["name"]}"' if match["name"] else role
    return Section(
        region=region,
        start=start,
        end=region.end,
        noun="landmark",
        name=refs[0] if refs else described,
        label=" ".join([described, *refs]),
        aliases=[role, described, match["name"] or role] if is_landmark else [],
        rank=_LANDMARK_RANKS.get(role, MINOR_RANK),
        is_listed=is_landmark,
    )


SNAPSHOT = OutlineKind(_is_snapshot, _outline)
