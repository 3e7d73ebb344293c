"""The identifiers in a question. Ranking by words alone would take ORD-217 for any ORD near any 217."""

import re

_TOKEN = re.compile(r"[A-Za-z0-9]+(?:(?:[-./:]|_+)[A-Za-z0-9]+)*")
# Such as ORD-217, 10.0.0.7, 4f2a9c1, 100234, max_retries, renewCerts and app.config; not 2024, 3rd, e.g or read-only.
_IDENTIFYING = re.compile(r"[A-Za-z].*\d|\d[-./:]\d|\d{5}|_|[a-z][A-Z]|[A-Z]-[A-Z]|\w\w\.\w\w")
_MOST_IDENTIFIERS = 8  # each costs a pass over the spill


def identifier_patterns(question: str) -> list[re.Pattern[bytes]]:
    """Each finds one in lower-case text, unless it is only a part of a longer one, as of ORD-2170."""
    found = dict.fromkeys(token.lower() for token in _TOKEN.findall(question) if _IDENTIFYING.search(token))
    return [_whole(re.escape(identifier)) for identifier in list(found)[:_MOST_IDENTIFIERS]]


def _whole(literal: str) -> re.Pattern[bytes]:
    """The literal comes first, which makes the search quick. JSON's `\\n` before it is no part of a word."""
    return re.compile(rf"{literal}(?:(?<!\w{literal})|(?<=\\[nt]{literal}))(?!\w|[-.]\d)".encode())
