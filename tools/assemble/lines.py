"""The lines in which outside text is shown to a model, and what each costs."""

import re

from ctxledger.tools.assemble.values import without_surrogates
from ctxledger.tools.tokens import count_tokens


def list_item(text: str, source: str) -> str:
    """Its later lines are indented, so that none of them can pass for another item."""
    if source:
        text = f"[{source}] {text}"
    return "- " + inert(text).replace("\n", "\n  ")


def inert(text: str) -> str:
    """Outside text must not be able to close the `<context>` tag around it."""
    return re.sub(r"(?i)<(?=\s*+/?\s*+context)", "&lt;", without_surrogates(text))


def line_tokens(line: str) -> int:
    return count_tokens(line) + 1  # with its line break
