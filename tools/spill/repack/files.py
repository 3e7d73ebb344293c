"""Whether a call may give the content of a file. A model edits a file by matching its text, so that must stay exact.

Nothing in MCP says so. A wrong yes costs a few tokens and a wrong no a failed edit, so any sign counts.
"""

import re
from collections.abc import Iterator
from typing import Any

from ctxledger.tools.text.identifiers import words_of_name
from ctxledger.tools.text.jsonvalues import Json

_FILE_WORDS = {"file", "files", "blob", "cat", "source", "raw", "gist", "snippet", "editor", "buffer", "diff", "patch"}
_LISTING_WORDS = {"list", "ls", "tree", "glob", "find", "info", "stat", "metadata"}
_PATH_WORDS = {"path", "paths", "file", "files", "filepath", "filename", "filenames", "uri"}
# Tools give these converted, so no edit can match their text.
_BINARY_FILE = re.compile(r"(?i)\.(?:xls[xmb]?|ods|docx?|pptx?|pdf|db|sqlite3?|duckdb|parquet|png|jpe?g)$")
# The kinds of file in which there may be something to repack.
_FILE_NAME = re.compile(
    r"(?i)\.(?:(?:geo|nd)?json[cl5]?|ipynb|lock|ya?ml|toml|md|mdx|rst|txt|py|[jt]sx?|tfstate|har|snap|conf|\w+rc)\b(?!\()"
)
_PRINTS_A_FILE = re.compile(
    r"(?i)(?:^|[;&(\n\"'])[^\S\n]*+(?:sudo )?(?:cat|bat|head|tail|sed|less|more|type|gc|Get-Content|git show) "
    r"|\bopen\(|read_?(?:text|file)"
)


def may_give_a_file(tool: str, arguments: Json) -> bool:
    """`tool` is the name without its server."""
    name = _words(tool)
    if name & _LISTING_WORDS and "read" not in name:
        return False
    texts = list(_named_texts("", arguments))
    paths = [text for key, text in texts if _words(key) & _PATH_WORDS]
    if paths:
        return not all(map(_BINARY_FILE.search, paths))
    return bool(name & _FILE_WORDS) or any(_FILE_NAME.search(text) or _PRINTS_A_FILE.search(text) for _, text in texts)


def _words(name: str) -> set[str]:
    return set(words_of_name(name))


def _named_texts(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each string, with the nearest key above it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _named_texts(key, item)
    elif isinstance(value, dict):
        for inner_key, item in value.items():
            yield from _named_texts(inner_key, item)
