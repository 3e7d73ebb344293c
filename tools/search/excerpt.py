"""The part of a text that best shows why it matched."""

import re
from collections import Counter

from ctxledger.tools.search.analyser import query_terms, spellings
from ctxledger.tools.text.wording import clip


def excerpt(text: str, query: str, width: int) -> str:
    text = " ".join(text.split())
    if len(text) <= width:
        return text
    needles = sorted(
        {needle for term in query_terms(query)[:50] for needle in spellings(term)}, key=lambda each: (-len(each), each)
    )
    pattern = "|".join(rf"(?<![a-z])(?i:{re.escape(needle)})" for needle in needles)
    hits = [(match.start(), match[0].lower()) for match in re.finditer(pattern, text)] if needles else []
    totals, inside = Counter(word for _, word in hits), Counter[str]()
    start, most, left = 0, 0.0, 0
    for position, word in hits:
        inside[word] += 1
        while position - hits[left][0] > width * 2 // 3:
            inside[hits[left][1]] -= 1
            left += 1
        if (score := sum(totals[each] ** -0.5 for each in +inside)) > most:
            start, most = 0 if position < width * 2 // 3 else max(hits[left][0] - width // 6, 0), score
    start = min(start, len(text) - width + 1)
    return clip("…" + text[text.find(" ", start, start + 12) + 1 or start :] if start else text, width)
