"""Find where content ends without holding it in memory."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.unicode import decode

# Most searches end within a few lines, so the window starts small.
_FIRST_WINDOW = 4096
_LARGEST_WINDOW = 512 * 1024
_LONGEST_MATCH = 8192  # with what it looks ahead at; windows overlap by this much
_LOOK_BEHIND = 8
_TAIL = 4096


class Occurrence(NamedTuple):
    start: int
    end: int
    match: re.Match[bytes]  # for its groups; its positions are those of a window


def occurrences(text: Text, pattern: re.Pattern[bytes], start: int, end: int) -> Iterator[Occurrence]:
    size = _FIRST_WINDOW
    while start < end:
        base = max(start - _LOOK_BEHIND, 0)
        window_end = start + size
        window = text.read(base, min(window_end + _LONGEST_MATCH, end) - base)
        for match in pattern.finditer(window, start - base):
            if base + match.start() >= window_end:
                break
            yield Occurrence(base + match.start(), base + match.end(), match)
        start, size = window_end, min(2 * size, _LARGEST_WINDOW)


def read_line(text: Text, start: int, most: int) -> tuple[str, int]:
    """A line without its line end, and where the next starts."""
    line = text.line_at(start, most)
    end = start + len(line) if len(line) < most else text.line_end(start)
    return decode(line).rstrip("\r\n"), end


def read_lines(text: Text, start: int, limit: int, most: int) -> Iterator[tuple[str, int]]:
    """As `read_line`, for each line that starts before `limit`. It is several times as quick as asking for each."""
    while start < limit:
        *whole_lines, _ = text.read(start, min(_FIRST_WINDOW, limit - start)).split(b"\n")
        for line in whole_lines:
            start += len(line) + 1
            yield decode(line).rstrip("\r"), start
        if not whole_lines:
            long_line, start = read_line(text, start, most)
            yield long_line, start


def tail_of(text: Text, start: int, end: int) -> bytes:
    """The last bytes of a value, where a total or a `has_more` stands that a sample of its start would miss."""
    start = max(start, end - _TAIL)
    return text.read(start, end - start)


def end_of_unclosed(text: Text, start: int, limit: int) -> int:
    """Markup that was cut off ends with its last whole tag, before its fence closes."""
    fence = text.find(b"\n```", start, limit)
    end = fence if fence >= 0 else limit
    tail = tail_of(text, start, end)
    if b">" not in tail:
        return end
    return end - len(tail) + tail.rfind(b">") + 1
