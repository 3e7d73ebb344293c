"""The YAML block with which a Markdown file may open."""

import re
from typing import NamedTuple

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|$)", re.S)
_FIRST_STATEMENT = re.compile(r"^[ \t]*[^\s#].*", re.M)  # the first line that is neither blank nor a comment


class FrontMatter(NamedTuple):
    yaml: str
    end: int  # where the rest of the text starts


def front_matter(text: str) -> FrontMatter | None:
    """The front matter of a text whose lines end in \\n. Prose between two horizontal rules is not front matter."""
    block = _BLOCK.match(text)
    if not block:
        return None
    first = _FIRST_STATEMENT.search(block[1])
    if not first or ":" not in first[0]:
        return None
    return FrontMatter(block[1], block.end())
