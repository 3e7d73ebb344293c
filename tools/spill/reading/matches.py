"""Find where a pattern matches in a spill. RE2 finds each match in linear time, whatever the pattern."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from mmap import mmap
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import re2

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.reading.visible import joined, visible_lines
from ctxledger.tools.storage.blocks import BLOCK, Spill
from ctxledger.tools.storage.counting import line_numbers
from ctxledger.tools.text.unicode import decode, encode

MAX_PATTERN = 2000
_MOST_REGEX_MEMORY = 64 * 1024 * 1024  # bytes; a class of all letters is large, and \w{1000} has a thousand of them
_ABOUT_WORDS = re.compile(r"\\[wWbB]")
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
    finder = _Finder(pattern, spill.folder)
    line_number = line_numbers(spill)
    for first, end in _runs_of_lines(spill, spill.line_start(line_number.at(start))):
        _stop_if(cancelled)
        # With the line end before it, the run's start is not taken for the spill's by \A.
        with visible_lines(spill, max(first - 1, 0), end) as lines:
            for span in finder.spans(lines.data, lines.visible_offset(max(start, first))):
                _stop_if(cancelled)
                match_start, match_end = lines.stored_span(*span)
                yield GrepMatch(line_number.at(match_start), match_start, match_end)


class _Finder:
    """Searches plain ASCII with RE2's own \\w and \\b, and other text with those of `words`.

    That module is imported only when it is needed, since numpy takes longer to import than most greps take.
    """

    def __init__(self, pattern: str, folder: Path) -> None:
        if len(pattern) > MAX_PATTERN:
            raise LedgerError(f"grep may be at most {MAX_PATTERN:,} characters.")
        self._pattern = _TOKEN.sub(_adapt, pattern)
        self._regex = _compile(self._pattern)
        self._is_about_words = bool(_ABOUT_WORDS.search(pattern))
        self._folder = folder

    def spans(self, data: bytes | mmap, start: int) -> Iterator[tuple[int, int]]:
        if not self._is_about_words or _is_plain_ascii(data):
            yield from _spans(self._regex, data, start)
        elif self._framed_regex is None:
            yield from _spans(self._unbounded_regex, data, start)
        elif self._unbounded_regex.search(data, start):  # this spares most text the framing
            yield from self._framed_spans(data, start)

    def _framed_spans(self, data: bytes | mmap, start: int) -> Iterator[tuple[int, int]]:
        from ctxledger.tools.spill.reading.words import FramedText

        text = FramedText(data)
        with joined(text.chunks(), len(data), self._folder) as framed:
            for framed_span in _spans(self._framed_regex, framed, text.framed_offset(start)):
                first, last = map(text.plain_offset, framed_span)
                if first is not None and last is not None:
                    yield first, last

    @cached_property
    def _unbounded_regex(self) -> Any:
        from ctxledger.tools.spill.reading.words import with_all_letters, without_boundaries

        return _compile(with_all_letters(without_boundaries(self._pattern)))

    @cached_property
    def _framed_regex(self) -> Any:
        """None if the pattern needs no frames."""
        from ctxledger.tools.spill.reading.words import has_boundary, with_all_letters, with_frames

        return _compile(with_all_letters(with_frames(self._pattern))) if has_boundary(self._pattern) else None


def _is_plain_ascii(data: bytes | mmap) -> bool:
    """Whether it has no other character, not even as a JSON escape."""
    is_ascii = all(data[at : at + BLOCK].isascii() for at in range(0, len(data), BLOCK))
    return is_ascii and (data.find(b"\\", 0) < 0 or data.find(b"\\u", 0) < 0)  # one byte is far quicker to seek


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
    options = re2.Options()
    options.max_mem = _MOST_REGEX_MEMORY
    options.log_errors = False
    options.never_nl = True
    options.never_capture = True
    try:
        return re2.compile(encode("(?m)" + pattern), options)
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
