"""Several files in one result, each under a heading such as `/d/a.csv:` or `==> a.csv <==`."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.unicode import decode

_FIRST_HEADING_WITHIN = 1024  # bytes
_MOST_FILES = 5000
_LINE_BEFORE = 8  # bytes of the last block that a heading may start in
_NAME = r'(?P<name>(?:[A-Za-z]:)?[^\s:*?"<>|=,#-][^\n:*?"<>|=,]{0,250}?\.[A-Za-z]\w{0,7}|/[^\s:]{1,250})'
_STYLES = [
    # Each starts with the line end before it, which the regular expression engine can skip to.
    re.compile(rf"\n{pattern}\r?(?=\n|\Z)".encode())
    for pattern in (
        rf"---\r?\n{_NAME}:(?= Error - |\r?\n)[^\r\n]*",  # the filesystem server
        rf"==> {_NAME} <==",  # head and tail
        rf"(?P<mark>[-=]{{3,}}) ?(?:(?:File|FILE|文件)(?::|：) ?)?{_NAME} ?(?P=mark)",
        rf"(?:#+ )?(?:File|FILE|文件)(?::|：) ?{_NAME}",
        rf'<file (?:path|name)="{_NAME}">',
    )
]
_AS_IF_AFTER_ANOTHER = b"\n---\n"  # the filesystem server has no rule above its first file


class File(NamedTuple):
    name: str
    heading_start: int
    start: int
    end: int


def find_files(text: Text) -> list[File]:
    """None unless there are two or more, and the first is near the start."""
    style = _style_of(text)
    headings = list(islice(_headings(text, style), _MOST_FILES)) if style else []
    if len(headings) < 2:
        return []
    ends = [*(heading.heading_start for heading in headings[1:]), text.size]
    return [heading._replace(end=max(end, heading.start)) for heading, end in zip(headings, ends, strict=True)]


def opens_with_file(text: Text) -> bool:
    return _style_of(text) is not None


def _style_of(text: Text) -> re.Pattern[bytes] | None:
    head = _AS_IF_AFTER_ANOTHER + text.read(0, _FIRST_HEADING_WITHIN)
    return next((style for style in _STYLES if style.search(head)), None)


def _headings(text: Text, style: re.Pattern[bytes]) -> Iterator[File]:
    before = _AS_IF_AFTER_ANOTHER
    for mark, block in text.blocks():
        base = mark.bytes - len(before)
        for match in style.finditer(before + block):
            if match.end() > len(before):
                start = min(base + match.end() + 1, text.size)
                yield File(decode(match["name"]), max(base + match.start() + 1, 0), start, start)
        before = block[-_LINE_BEFORE:]
