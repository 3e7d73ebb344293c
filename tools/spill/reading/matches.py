"""Find where a pattern matches in a spill. RE2 finds each match in linear time, whatever the pattern."""

import json
import re
from collections.abc import Iterator
from mmap import mmap
from threading import Event
from typing import Any, NamedTuple

import re2

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.outlines.sections import line_of
from ctxledger.tools.spill.reading.visible import visible_lines
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.unicode import decode, encode

MAX_PATTERN = 2000
_CONTINUATION_BYTES = range(0x80, 0xC0)  # in UTF-8, no character starts with one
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


def find_matches(spill: Spill, pattern: str, start: int, cancelled: Event) -> Iterator[GrepMatch]:
    """The matches at or after the byte `start`. Colour codes are passed over, as they are on a screen."""
    regex = _compile(pattern)
    for first, end in _runs_of_lines(spill, spill.line_start(line_of(spill, start))):
        _stop_if(cancelled)
        # With the line end before it, the run's start is not taken for the spill's by \A.
        with visible_lines(spill, max(first - 1, 0), end) as lines:
            for span in _spans(regex, lines.data, lines.visible_offset(max(start, first))):
                _stop_if(cancelled)
                match_start, match_end = lines.stored_span(*span)
                yield GrepMatch(line_of(spill, match_start), match_start, match_end)


def _runs_of_lines(spill: Spill, start: int) -> Iterator[tuple[int, int]]:
    """Each is about a block, or one longer line. No line is divided, since a match may depend on all of it."""
    while start < spill.size:
        block_end = spill.marks[spill.block_at(start) + 1].bytes
        end = spill.line_end(block_end - 1)
        yield start, end
        start = end


def _spans(regex: Any, data: bytes | mmap, start: int) -> Iterator[tuple[int, int]]:
    previous_end = -1
    for match in regex.finditer(data, start):
        first, last = match.span()
        if first < last or (first != previous_end and _is_place_in_a_line(data, first)):
            yield first, last
        previous_end = last


def _is_place_in_a_line(data: bytes | mmap, offset: int) -> bool:
    """RE2 also finds empty matches inside a character, and after the last line end."""
    if offset == len(data):
        return data[-1:] != b"\n"
    return data[offset] not in _CONTINUATION_BYTES


def _stop_if(cancelled: Event) -> None:
    if cancelled.is_set():
        raise LedgerError("Cancelled.")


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
