"""The words in the name of a tool or an argument."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def words_of_name(name: str) -> list[str]:
    """`getHTMLFile` and `get_html_file` both give get, html and file."""
    return [word.lower() for word in _WORD.findall(name)]
