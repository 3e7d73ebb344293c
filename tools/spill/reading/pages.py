"""Pages of a spill or of one section. A page is one header line, then the text exactly as stored."""

import re
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.storage.blocks import Spill, Text
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import call, plural

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MOST_BYTES_IN_A_CHAR = 4


def line_at_offset(spill: Spill, offset: int) -> int:
    """The line, from 1, that an offset means. A negative one counts from the end."""
    return _at_offset(range(1, spill.lines + 1), offset)


def char_at_offset(spill: Spill, offset: int) -> int:
    """The character, from 0, that an offset means. A negative one counts from the end."""
    return _at_offset(range(spill.chars), offset)


def _at_offset(places: range, offset: int) -> int:
    if offset < 0:
        offset += places.stop
    return max(offset, places.start)


class Excerpt(NamedTuple):
    """The bytes that are paged. Lines and characters are still counted from the start of the text."""

    text: Text
    start: int
    end: int
    title: str = ""  # what the header calls it, unless it is the whole spill
    note: str = ""  # what each header must add

    @property
    def lines(self) -> range:
        if not self.title:
            return range(1, self.text.lines + 1)
        return range(self.text.position(self.start).line, self.text.position(max(self.end - 1, 0)).line + 1)

    @property
    def chars(self) -> range:
        if not self.title:
            return range(self.text.chars)
        return range(self.text.position(self.start).char, self.text.position(self.end).char)


class Pager(NamedTuple):
    excerpt: Excerpt
    limits: Limits
    # These are repeated in the next call.
    id: str
    section: str | None
    max_chars: int | None

    def page_of_lines(self, offset: int, limit: int | None) -> str:
        """Whole lines, or a page of characters if not even one line fits."""
        text, numbers = self.excerpt.text, self.excerpt.lines
        first, final = _at_offset(numbers, offset), numbers.stop - 1
        if first > max(final, 1):
            raise LedgerError(f"offset {first} is past the end: {self._ending(final, 'line')}.")
        start = max(text.line_start(first), self.excerpt.start)
        lines = _LINE.findall(self._text_from(start))
        if start + self._reach < self.excerpt.end and not lines[-1].endswith("\n"):
            lines.pop()  # only its start was read
        whole = self._whole(numbers.start, final)

        def render(count: int) -> str:
            last = first + count - 1
            way_on = self._next(offset=last + 1, limit=limit) if last < final else "end"
            return self._page(f"lines {first}-{last} of {whole}; {way_on}", "".join(lines[:count]))

        if lines and self.limits.fit(render(1)):
            return self.limits.largest(render, len(lines[:limit]), 1)
        return self.page_of_chars(text.position(start).char, None)

    def page_of_chars(self, offset: int, limit: int | None) -> str:
        chars = self.excerpt.chars
        first = _at_offset(chars, offset)
        if first >= max(chars.stop, 1):
            raise LedgerError(f"char_offset {first} is past the end: {self._ending(chars.stop, 'char')}.")
        text = self._text_from(self.excerpt.text.char_byte(first))[:limit]
        whole = self._whole(chars.start, chars.stop)

        def render(count: int) -> str:
            end = first + count
            way_on = self._next(char_offset=end) if end < chars.stop else "end"
            return self._page(f"chars {first}-{end} of {whole}; {way_on}", text[:count])

        return self.limits.largest(render, len(text), min(len(text), 1))

    @property
    def _reach(self) -> int:
        """The most bytes that a page could hold."""
        return min(self.limits.bytes, _MOST_BYTES_IN_A_CHAR * self.limits.chars)

    def _text_from(self, start: int) -> str:
        return self.excerpt.text.text(start, min(self._reach, self.excerpt.end - start))

    def _whole(self, first: int, last: int) -> str:
        return f"{self.excerpt.title} ({first}-{last})" if self.excerpt.title else str(last)

    def _ending(self, last: int, unit: str) -> str:
        if self.excerpt.title:
            return f"{self.excerpt.title} ends at {unit} {last}"
        return f"spill://{self.id} has {plural(last, unit)}"

    def _next(self, **where: int | None) -> str:
        return "next: " + call("spill_read", id=self.id, section=self.section, **where, max_chars=self.max_chars)

    def _page(self, header: str, body: str) -> str:
        shown = sendable(body)
        if len(shown) != len(body):
            header += "; \\udxxx marks invalid Unicode"
        if self.excerpt.note:
            header += f"; {self.excerpt.note}"
        return f"[{sendable(header)}]\n{shown}"
