"""Tell what a query asks to be done from the values that it is to be done with."""

import re
from typing import NamedTuple

from ctxledger.tools.search.analyser import CJK

_CHUNK = re.compile(rf"[^\s{CJK},;()\"'`，。；：？！（）、]+")
# A digit, a sign within a word as in a path or an address, or the joint of an identifier.
_SIGN_OF_VALUE = re.compile(r"\d|\w[._/\\@:]+\w|[a-z][A-Z]|^[~.]*/\w")
_URL = re.compile(r"https?://")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{0,4}\W?$")


class QueryWords(NamedTuple):
    words: str  # the query without its values
    kinds: str  # what tools call such values: "file" for src/main.py


def read_query(query: str) -> QueryWords:
    values = filter(_SIGN_OF_VALUE.search, _CHUNK.findall(query))
    words = _CHUNK.sub(lambda chunk: " " if _SIGN_OF_VALUE.search(chunk[0]) else chunk[0], query)
    return QueryWords(words, " ".join(map(_kind, values)))


def _kind(value: str) -> str:
    if _URL.match(value):
        return "url"
    has_folder = "/" in value or "\\" in value  # without one, it may be example.com or Node.js
    return "file" if has_folder and _FILE_NAME.search(value) else ""
