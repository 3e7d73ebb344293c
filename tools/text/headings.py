"""The headings of a Markdown or reStructuredText text, with their lines and levels."""

import re
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from ctxledger.tools.text.frontmatter import front_matter

_LINE_END = re.compile(r"\r\n|\r|\n")
_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1*")  # one punctuation mark, repeated
_SURE_ADORNMENT = 4  # docutils takes an underline this long even if it is shorter than its title


class Heading(NamedTuple):
    """Lines count from 1. They include a title's overline and underline."""

    first_line: int
    last_line: int
    level: int  # 1 is the outermost
    title: str


def split_lines(text: str) -> list[str]:
    """The lines as headings count them: unlike `str.splitlines`, only CR and LF end one."""
    return _LINE_END.split(text)


def find_headings(text: str, file_name: str = "") -> list[Heading]:
    """The text is read as Markdown unless its file's name ends in .rst."""
    if file_name.lower().endswith(".rst"):
        return rst_headings(text)
    return markdown_headings(text)


def markdown_headings(text: str) -> list[Heading]:
    """The document's own headings: none from code, front matter, quotations or list items."""
    text = _LINE_END.sub("\n", text)
    if front := front_matter(text):
        blank_lines = "\n" * text.count("\n", 0, front.end)
        text = blank_lines + text[front.end :]
    # Titles are wanted as they are written, and parsing inline markup would take most of the time.
    tokens = MarkdownIt("commonmark").disable("inline").parse(text)
    headings = []
    for opening, content in pairwise(tokens):
        if opening.type == "heading_open" and opening.level == 0 and opening.map:
            start, end = opening.map
            level = int(opening.tag.removeprefix("h"))
            headings.append(Heading(start + 1, end, level, content.content.replace("\n", " ")))
    return headings


def rst_headings(text: str) -> list[Heading]:
    """Underlined titles. Each style of adornment takes the next level when it first appears."""
    lines = [line.rstrip() for line in split_lines(text)]
    levels: dict[tuple[str, bool], int] = {}
    headings: list[Heading] = []
    taken = 0  # the lines before this index belong to earlier headings
    for index, (title, underline) in enumerate(pairwise(lines)):
        if not _is_underlined(title, underline):
            continue
        overlined = index > taken and lines[index - 1] == underline
        start = index - 1 if overlined else index
        follows_text = start > taken and lines[start - 1] != ""
        indented = title[0].isspace()
        if follows_text or (indented and not overlined):
            continue
        level = levels.setdefault((underline[0], overlined), len(levels) + 1)
        taken = index + 2
        headings.append(Heading(start + 1, taken, level, title.strip()))
    return headings


def _is_underlined(title: str, underline: str) -> bool:
    if not title or not _ADORNMENT.fullmatch(underline) or _ADORNMENT.fullmatch(title):
        return False
    return len(underline) >= min(len(title), _SURE_ADORNMENT)
