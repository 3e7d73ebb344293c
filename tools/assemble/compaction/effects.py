"""Whether a tool only reads: by its own hint, MCP's `readOnlyHint`, or else by its name."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

from ctxledger.tools.text.identifiers import words_of_name
from ctxledger.tools.text.jsonvalues import Json

ReadOnlyHints = tuple[tuple[str, bool], ...]  # for each tool that says so, its name and whether it only reads
Effect = Literal["reads", "writes", "runs", "unknown"]


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READING = names(
    "get list read search find fetch view show describe query retrieve lookup look inspect check count grep glob ls "
    "cat status info details diff stat preview browse navigate snapshot screenshot wait extract recall think calculate"
)
_WRITING = names(
    "create add insert write update edit set put patch replace modify change delete remove drop clear move rename copy "
    "send reply submit publish upload download import export save commit push merge apply install deploy start stop "
    "cancel close approve assign pay refund transfer book append"
)
_WRITING_STATEMENT = re.compile(
    r"\s*(?:insert\s+into|update\s+\S+\s+set|delete\s+from|merge\s+into|truncate\s+table|mutation\s*\w*\s*[({]"
    r"|(?:create|drop|alter)\s+(?:or replace\s+)?(?:table|view|index|schema|database))",
    re.I,
)


def read_hints(tools: Iterable[Json]) -> ReadOnlyHints:
    hints = {}
    for tool in tools:
        definition = tool["function"] if isinstance(tool.get("function"), dict) else tool
        annotations = tool.get("annotations") or definition.get("annotations")
        if isinstance(annotations, dict) and isinstance(annotations.get("readOnlyHint"), bool):
            hints[str(definition.get("name"))] = annotations["readOnlyHint"]
    return tuple(sorted(hints.items()))


def effect_of(name: str, statement: str, hint: bool | None) -> Effect:
    """`statement` is the call's query, if it has one. A tool's own hint outranks the verb in its name."""
    if hint is not None:
        return "reads" if hint else "writes"
    if _WRITING_STATEMENT.match(statement):
        return "writes"
    words = words_of_name(name.rpartition("__")[2])  # not the MCP server's name
    for word in words:
        if word in _READING:
            return "writes" if _joins_a_write(words) else "reads"
        if word in _WRITING:
            return "writes"
    if "post" in words:  # last, since searches are posted too
        return "writes"
    return "unknown"


def _joins_a_write(words: list[str]) -> bool:
    """As in find_and_replace or get_or_create."""
    return any(word in ("and", "or") and following in _WRITING for word, following in pairwise(words))
