"""Pages of a spill. A page is one header line, then the text exactly as stored."""

import re

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import call, plural

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MOST_BYTES_IN_A_CHAR = 4


def line_at_offset(spill: Spill, offset: int) -> int:
    """The line, from 1, that an offset means. A negative one counts from the end."""
    if offset < 0:
        offset += spill.lines + 1
    return max(offset, 1)


def char_at_offset(spill: Spill, offset: int) -> int:
    """The character, from 0, that an offset means. A negative one counts from the end."""
    if offset < 0:
        offset += spill.chars
    return max(offset, 0)


def page_of_lines(spill: Spill, offset: int, limit: int | None, limits: Limits, max_chars: int | None) -> str:
    """Whole lines, or a page of characters if not even one line fits. `max_chars` is only repeated in the next call."""
    total = spill.lines
    first = line_at_offset(spill, offset)
    if first > max(total, 1):
        raise LedgerError(f"offset {first} is past the end: spill://{spill.id} has {plural(total, 'line')}.")
    start, reach = spill.line_start(first), _reach(limits)
    lines = _LINE.findall(spill.text(start, reach))
    if start + reach < spill.size and not lines[-1].endswith("\n"):
        lines.pop()  # only its start was read

    def render(count: int) -> str:
        last = first + count - 1
        way_on = "end"
        if last < total:
            way_on = "next: " + call("spill_read", id=spill.id, offset=last + 1, limit=limit, max_chars=max_chars)
        return _page(f"lines {first}-{last} of {total}; {way_on}", "".join(lines[:count]))

    if lines and limits.fit(render(1)):
        return limits.largest(render, len(lines[:limit]), 1)
    return page_of_chars(spill, spill.position(start).char, None, limits, max_chars)


def page_of_chars(spill: Spill, offset: int, limit: int | None, limits: Limits, max_chars: int | None) -> str:
    first = char_at_offset(spill, offset)
    if first >= max(spill.chars, 1):
        raise LedgerError(f"char_offset {first} is past the end: spill://{spill.id} has {spill.chars:,} chars.")
    text = spill.text(spill.char_byte(first), _reach(limits))[:limit]

    def render(count: int) -> str:
        end = first + count
        way_on = "end"
        if end < spill.chars:
            way_on = "next: " + call("spill_read", id=spill.id, char_offset=end, max_chars=max_chars)
        return _page(f"chars {first}-{end} of {spill.chars}; {way_on}", text[:count])

    return limits.largest(render, len(text), min(len(text), 1))


def _page(header: str, body: str) -> str:
    shown = sendable(body)
    if len(shown) != len(body):
        header += "; \\udxxx marks invalid Unicode"
    return f"[{header}]\n{shown}"


def _reach(limits: Limits) -> int:
    """The most bytes that a page could hold."""
    return min(limits.bytes, _MOST_BYTES_IN_A_CHAR * limits.chars)
