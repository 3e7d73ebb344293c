"""Documents with headings: Markdown, reStructuredText, LaTeX, and the marked pages of a PDF."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ctxledger.tools.spill.outlines.sections import Outline, OutlineKind, Region, RegionLines, Section, nest_headings
from ctxledger.tools.text.wording import plural

# Comments in scripts also start with #, but seldom stand between blank lines.
_HASH_HEADING = re.compile(r"(?:\A|\n\r?\n)#{1,3} \S.*\n\r?\n|^#{2,4} [*_`\[]*\w", re.M)
_SCRIPT = re.compile(r'#!|(?:#.*\n|\n)*(?:import |from \S+ import |""")')
_UNDERLINED = re.compile(r"(?:\A|\n\r?\n)(?:[-=~^*#]{3,}\r?\n *)?[^\s=-].{0,100}\n([-=~^*#])\1{2,}\r?$", re.M)
_LATEX_LEVELS = ["part", "chapter", "section", "subsection", "subsubsection"]
_LATEX_HEADING = re.compile(rf"^ *\\({'|'.join(_LATEX_LEVELS)})\*?(?:\[[^]]*\])?\{{((?:[^{{}}]|\{{[^{{}}]*\}})+)", re.M)
_PAGE_MARK = re.compile(r"^(?:[-=]{2,}|<!--) ?((?:Page|Slide)(?: number:)? \d+|第 ?\d+ ?页) ?(?:[-=]{2,}|-->)", re.M)
_LOG_LINE = re.compile(r"^.{0,30}(?:\d\d:\d\d:\d\d|\b(?:DEBUG|INFO|WARN|ERROR)\b)", re.M)
_LOGGED_SHARE_OF_A_LOG = 0.3
_STATEMENT = re.compile(r"^(?! {4}|\t).*[;{}]\r?$", re.M)  # not indented, as a manual's examples are
_STATEMENT_SHARE_OF_CODE = 0.08
_LINK = re.compile(r"!?\[([^][]*)\]\([^()]*\)")


class _Title(NamedTuple):
    first_line: int  # from 0
    level: int
    text: str


def _may_be_document(head: str) -> bool:
    """The banners of logs and the comments of scripts also look like headings."""
    lines = head.count("\n")
    is_log = len(_LOG_LINE.findall(head)) > _LOGGED_SHARE_OF_A_LOG * lines
    is_code = "```" not in head and len(_STATEMENT.findall(head)) > _STATEMENT_SHARE_OF_CODE * lines
    return not (is_log or is_code or _SCRIPT.match(head))


def _is_markdown(region: Region) -> bool:
    if region.file.lower().endswith(".md"):
        return True
    return bool(_HASH_HEADING.search(region.head)) and _may_be_document(region.head)


def _has_underlined_titles(region: Region) -> bool:
    if region.file.lower().endswith(".rst"):
        return True
    return len(_UNDERLINED.findall(region.head)) >= 2 and _may_be_document(region.head)


def _is_latex(region: Region) -> bool:
    return "\\documentclass" in region.head or bool(_LATEX_HEADING.search(region.head))


def _has_page_marks(region: Region) -> bool:
    return bool(_PAGE_MARK.search(region.head))


def _parsed_titles(file_name: str, lines: list[str]) -> list[_Title]:
    from ctxledger.tools.text.headings import find_headings  # markdown-it is slow to import

    text = "\n".join(lines).replace("\r", " ")  # the parser would count a lone CR as a line end
    return [
        _Title(heading.first_line - 1, heading.level, _LINK.sub(r"\1", heading.title).strip())
        for heading in find_headings(text, file_name)
    ]


def _latex_titles(lines: list[str]) -> list[_Title]:
    matches = [(index, match) for index, match in enumerate(map(_LATEX_HEADING.match, lines)) if match]
    top = min((_LATEX_LEVELS.index(match[1]) for _, match in matches), default=0)
    return [_Title(index, _LATEX_LEVELS.index(match[1]) - top + 1, match[2]) for index, match in matches]


def _page_titles(lines: list[str]) -> list[_Title]:
    return [_Title(index, 1, match[1]) for index, match in enumerate(map(_PAGE_MARK.match, lines)) if match]


def _outline(form: str, find_titles: Callable[[list[str]], list[_Title]], region: Region) -> Outline:
    lines = RegionLines(region)
    headings = [
        Section(
            region=region,
            start=lines.start_of(title.first_line),
            end=region.end,
            noun="heading",
            name=title.text,
            label=f"{'#' * title.level} {title.text}",
            rank=title.level,
        )
        for title in find_titles(lines.lines)
        if title.text
    ]
    nest_headings(headings, region.end)
    return Outline(f"{form}, {plural(len(headings), 'heading')}", headings)


MARKDOWN = OutlineKind(_is_markdown, partial(_outline, "Markdown", partial(_parsed_titles, ".md")), is_slow=True)
UNDERLINED = OutlineKind(
    _has_underlined_titles, partial(_outline, "Document", partial(_parsed_titles, ".rst")), is_slow=True
)
LATEX = OutlineKind(_is_latex, partial(_outline, "LaTeX", _latex_titles))
MARKED_PAGES = OutlineKind(_has_page_marks, partial(_outline, "Document", _page_titles))
