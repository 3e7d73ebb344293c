"""Choose the parser for a piece of code, and remember what it found, since a model reads one function after another."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

from cachetools import LRUCache, cached
from xxhash import xxh3_128_digest

from ctxledger.tools.spill.outlines.definitions import Definition, ParsedCode
from ctxledger.tools.spill.outlines.languages import Language
from ctxledger.tools.text.unicode import encode

_NEGLIGIBLE_ERRORS = 0.0002  # as where a large file is cut; the wrong parser would take seconds to do no better
_REMEMBERED_DEFINITIONS = 200_000  # about 50 MB, and more than the densest code that is parsed at once


class Code(NamedTuple):
    language: Language
    definitions: list[Definition]


def _weight(code: Code | None) -> int:
    return 1 + len(code.definitions) if code else 1


def _key(lines: list[str], languages: list[Language], most_errors: float) -> Hashable:
    return xxh3_128_digest(encode("\n".join(lines))), most_errors, *(each.grammar for each in languages)


@cached(LRUCache(_REMEMBERED_DEFINITIONS, getsizeof=_weight), key=_key, lock=threading.Lock())
def parse_code(lines: list[str], languages: list[Language], most_errors: float) -> Code | None:
    """By the parser that finds the fewest errors, unless even that finds over `most_errors` for each line."""
    best = None
    # Blanking macros helps in most headers, but not in all, so the text is also tried as it stands.
    for language in [*languages, *(each._replace(noise="") for each in languages if each.noise)]:
        parsed = ParsedCode(lines, language)
        if best is None or parsed.errors < best.errors:
            best = parsed
        if best.errors <= _NEGLIGIBLE_ERRORS * len(lines):
            break
    if best is None or best.errors > most_errors * len(lines):
        return None
    return Code(best.language, best.definitions())
