"""Pages of a spill. A page is one header line, then the text exactly as stored."""

import re

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import call, plural

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def page(header: str, body: str) -> str:
    shown = sendable(body)
    note = "" if len(shown) == len(body) else "; \\udxxx marks invalid Unicode"
    return f"[{header}{note}]\n{shown}"


def counted(offset: int, end: int, least: int) -> int:
    """A negative offset counts from the end."""
    return max(offset + end * (offset < 0), least)


def by_lines(spill: Spill, first: int, limit: int | None, limits: Limits, max_chars: int | None) -> str:
    total = spill.lines
    first = counted(first, total + 1, 1)
    if first > max(total, 1):
        raise LedgerError(f"offset {first} is past the end: spill://{spill.id} has {plural(total, 'line')}.")
    start, reach = spill.line_start(first), _reach(limits)
    lines = _LINE.findall(spill.text(start, reach))
    if start + reach < spill.size and not lines[-1].endswith("\n"):
        lines.pop()

    def render(count: int) -> str:
        last = first + count - 1
        more = call("spill_read", id=spill.id, offset=last + 1, limit=limit, max_chars=max_chars)
        return page(
            f"lines {first}-{last} of {total}; {f'next: {more}' if last < total else 'end'}", "".join(lines[:count])
        )

    if lines and limits.fit(render(1)):
        return limits.largest(render, min(len(lines), limit or len(lines)), 1)
    return by_chars(spill, spill.position(start)[1], None, limits, max_chars)


def by_chars(spill: Spill, first: int, limit: int | None, limits: Limits, max_chars: int | None) -> str:
    first = counted(first, spill.chars, 0)
    if first >= max(spill.chars, 1):
        raise LedgerError(f"char_offset {first} is past the end: spill://{spill.id} has {spill.chars:,} chars.")
    text = spill.text(spill.char_byte(first), _reach(limits))[:limit]

    def render(count: int) -> str:
        end = first + count
        more = call("spill_read", id=spill.id, char_offset=end, max_chars=max_chars)
        return page(
            f"chars {first}-{end} of {spill.chars}; {f'next: {more}' if end < spill.chars else 'end'}", text[:count]
        )

    return limits.largest(render, len(text), min(len(text), 1))


def _reach(limits: Limits) -> int:
    return min(limits.bytes, 4 * limits.chars)
