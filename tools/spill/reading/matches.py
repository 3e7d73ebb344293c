"""Find where a pattern matches in a spill. RE2 takes linear time, so no pattern can hang the server."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from threading import Event
from typing import Any, NamedTuple

import re2

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.storage.blocks import Spill, count
from ctxledger.tools.text.severity import ANSI_BYTES, without_colour
from ctxledger.tools.text.unicode import decode, encode

MAX_PATTERN = 2000
_OVERLAP = 16 * 1024  # inside a line longer than a block, a match may run this far into the next one
_TOKEN = re.compile(
    r"""
      \\Q.*?(?:\\E|$)                            # quoted text
    | \\u[0-9a-fA-F]{4} | \\.                    # an escape
    | \[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]       # a character class
    | \$
    | [^\0-\x7f]                                 # a character outside ASCII
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\u(?P<code>[0-9a-fA-F]{4})|\\.")


class GrepMatch(NamedTuple):
    line: int
    start: int  # a byte of the spill
    end: int


class _Visible:
    """Stored bytes without their colour codes, and the way between offsets in the two."""

    def __init__(self, stored: bytes) -> None:
        self.data = without_colour(stored)
        self._stored = stored

    def offset_of(self, stored_offset: int) -> int:
        hidden = 0
        for code in self._codes():
            if code.start() >= stored_offset:
                break
            hidden += min(code.end(), stored_offset) - code.start()
        return stored_offset - hidden

    def stored_span(self, start: int, end: int) -> tuple[int, int]:
        """Without the codes just before and after it."""
        if self.data is self._stored:
            return start, end
        places, hidden = self._gaps
        stored_start = start + hidden[bisect_right(places, start)]
        stored_end = end + hidden[bisect_left(places, end)]
        return stored_start, max(stored_start, stored_end)

    @cached_property
    def _gaps(self) -> tuple[list[int], list[int]]:
        """Where in `data` each code was, and how many bytes the first 0, 1, 2... codes take."""
        places, hidden = [], [0]
        for code in self._codes():
            places.append(code.start() - hidden[-1])
            hidden.append(hidden[-1] + len(code[0]))
        return places, hidden

    def _codes(self) -> Iterator[re.Match[bytes]]:
        if len(self.data) < len(self._stored):
            yield from ANSI_BYTES.finditer(self._stored)


def find_matches(spill: Spill, pattern: str, start: int, cancelled: Event) -> Iterator[GrepMatch]:
    """The matches at or after the byte `start`. Colour codes are passed over, as they are on a screen."""
    regex = _compile(pattern)
    for mark, block in spill.blocks(spill.block_at(start)):
        if cancelled.is_set():
            raise LedgerError("Cancelled.")
        # The neighbouring bytes keep ^, $ and \b right where a block starts or ends inside a line.
        lead = min(mark.bytes, 1)
        base = mark.bytes - lead  # where `data` starts in the spill
        data = spill.read(base, lead) + block
        stop = len(data)  # a match that starts here or later belongs to the next block
        if not block.endswith(b"\n"):
            data += spill.read(base + stop, _OVERLAP)
            if base + stop == spill.size:
                stop += 1  # there is no next block, and $ can match at the very end
        visible = _Visible(data)
        line, counted_to, previous_end = mark.newlines + 1, visible.offset_of(lead), -1
        for match in regex.finditer(visible.data, visible.offset_of(max(start - base, lead))):
            first, last = match.span()
            stored_first, stored_last = visible.stored_span(first, last)
            if stored_first >= stop:
                break
            if first == last == previous_end:  # an empty match where the last one ended
                continue
            line += count(visible.data, b"\n", counted_to, first)
            counted_to, previous_end = first, last
            start = base + stored_last  # so that the next block skips what ran into it
            yield GrepMatch(line, base + stored_first, base + stored_last)


def _compile(pattern: str) -> Any:
    if len(pattern) > MAX_PATTERN:
        raise LedgerError(f"grep may be at most {MAX_PATTERN:,} characters.")
    options = re2.Options()
    options.log_errors = False
    options.never_nl = True
    options.never_capture = True
    try:
        return re2.compile(encode("(?m)" + _TOKEN.sub(_adapt, pattern)), options)
    except re2.error as error:
        problem = decode(error.args[0]).replace("(?m)", "")
        raise LedgerError(
            f"grep is not a valid RE2 pattern: {problem}. Escape literal marks with \\; "
            "look-around and back-references are not supported."
        ) from None


def _adapt(match: re.Match[str]) -> str:
    """One token of a pattern, made to mean what its writer expects."""
    token = match[0]
    if token == "$":
        return r"\r?$"
    if len(token) == 1:  # a character outside ASCII, which JSON often spells as an escape
        escaped = json.dumps(token)[1:-1]
        return f"(?:{token}|(?i:{re.escape(escaped)}))"
    return _ESCAPE.sub(_as_re2_escape, token)


def _as_re2_escape(escape: re.Match[str]) -> str:
    """Models write \\u4e00 in ranges of Chinese, and RE2 knows only \\x{4e00}."""
    if escape["code"]:
        return "\\x{" + escape["code"] + "}"
    return escape[0]
