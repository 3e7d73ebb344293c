"""Walk JSON of any size in flat memory, by finding where values start and end.

Python is slow for each step and C is quick for each byte. So only the top levels of a large value are walked. Short
containers go to a parser whole, and long runs go in chunks to `bytes` methods and to msgspec. Positions are in bytes.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from ctxledger.tools.text.jsonescapes import closing_quote, unescape, whole_escapes
from ctxledger.tools.text.jsonnesting import closing_bracket

CHUNK = 256 * 1024  # the most that is read at once
_NEAR = 4096  # a token this short is matched in one step
_SHORT_CONTAINER = 4  # times that, which holds most records
_WINDOW = 64 * 1024  # kept in memory, so that short reads need no call to the source
_LARGE_VALUE = 64 * 1024  # the end of a larger value is remembered
_LOADED_AT_ONCE = 64 * 1024  # of an array's items, which take many times their size as objects
# Deeper down, or past this many members of an object, brackets are counted and nothing is walked.
_WALK_DEPTH = 8
_WALK_MEMBERS = 64
_CUT_ATTEMPTS = 6  # guesses at where an array's item starts
_NO_MATCH = -1
_MOST_RECENT = 4096  # small values whose ends are remembered
_MOST_FIELDS = 1000  # of an object that is taken whole, such as a message or a content block

_SPACE = re.compile(rb"[ \t\r\n]*")
_SHORT_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"', re.S)
_ATOM = re.compile(rb"-?(?:[0-9][0-9.eE+-]*|Infinity)|true|false|null|NaN")
# A comma and how the next item opens: with its first key, a bracket or a quote.
_ITEM_OPENING = re.compile(rb',\s*(?:\{\s*"[^"]{0,40}"|[\["])?')
_decode_leading = json.JSONDecoder(strict=False).raw_decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class ByteSource:
    """Bytes behind a `read(start, count)` function, with the ends of large values remembered."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self.read = read
        self.size = size
        self._window = b""
        self._window_start = 0
        self._extents: dict[int, tuple[int, int]] = {}
        self._recent: dict[int, tuple[int, int]] = {}  # of small values, which a visitor asks about again and again

    @classmethod
    def of(cls, data: bytes) -> "ByteSource":
        return cls(lambda start, count: data[start : start + count], len(data))

    def value(self, position: int = 0) -> "Span":
        """The first value at or after a position."""
        return Span(self, self.skip_space(position))

    def slice(self, start: int, count: int) -> bytes:
        if count > _NEAR:
            return self.read(start, min(count, self.size - start))
        at = self._in_window(start)
        return self._window[at : at + count]

    def skip_space(self, position: int) -> int:
        end = self._match(_SPACE, position)
        while end - position == _NEAR:  # the match stopped at its limit, so more may follow
            position = end
            end = self._match(_SPACE, position)
        return end

    def after(self, position: int, allowed: bytes) -> tuple[bytes, int]:
        """The next mark, which must be one of `allowed`, and where the value after it starts."""
        position = self.skip_space(position)
        mark = self.slice(position, 1)
        if not mark or mark not in allowed:
            raise ValueError(f"expected one of {allowed.decode()} at byte {position}")
        return mark, self.skip_space(position + 1)

    def extent(self, start: int, depth: int = 0) -> tuple[int, int]:
        """Where the value at `start` ends and, for an array, how many items it has."""
        if known := self._extents.get(start) or self._recent.get(start):
            return known
        first = self.slice(start, 1)
        count = 0
        if first == b'"':
            end = self._string_end(start)
        elif first not in (b"[", b"{"):
            end = self._atom_end(start)
        elif depth > _WALK_DEPTH:
            end = closing_bracket(self._chunk, start + 1, CHUNK)
        elif parsed := self._parsed_extent(start):
            end, count = parsed
        elif first == b"[":
            end, count = self._array_extent(start, depth)
        else:
            end = self._object_end(start, depth)
        if depth <= _WALK_DEPTH:  # deeper down, the count is not known
            self._remember(start, end, count)
        return end, count

    def _remember(self, start: int, end: int, count: int) -> None:
        if end - start > _LARGE_VALUE:
            self._extents[start] = end, count
            return
        if len(self._recent) >= _MOST_RECENT:
            self._recent.clear()
        self._recent[start] = end, count

    def _in_window(self, position: int) -> int:
        """A position's index in the window, which is moved if it lacks the `_NEAR` bytes from there on."""
        at = position - self._window_start
        runs_past_window = at + _NEAR > len(self._window)
        if at < 0 or (runs_past_window and self._window_start + len(self._window) < self.size):
            self._window = self.slice(position, _WINDOW)
            self._window_start = position
            return 0
        return at

    def _match(self, pattern: re.Pattern[bytes], position: int) -> int:
        """Where a match of at most `_NEAR` bytes ends, or `_NO_MATCH`."""
        at = self._in_window(position)
        match = pattern.match(self._window, at, at + _NEAR)
        return self._window_start + match.end() if match else _NO_MATCH

    def _chunk(self, position: int, count: int) -> bytes:
        """About `count` bytes, cut so as to split no escape."""
        if position >= self.size:
            raise ValueError("the JSON stops in the middle of a value")
        chunk = self.slice(position, count)
        is_last = position + len(chunk) >= self.size
        return chunk if is_last else chunk[: whole_escapes(chunk)]

    def _atom_end(self, start: int) -> int:
        end = self._match(_ATOM, start)
        if end == _NO_MATCH:
            raise ValueError(f"expected a JSON value at byte {start}")
        if end - start == _NEAR:  # the match stopped at its limit
            raise ValueError(f"the number at byte {start} has {_NEAR:,} digits or more")
        return end

    def _string_end(self, start: int) -> int:
        end = self._match(_SHORT_STRING, start)
        if end != _NO_MATCH:
            return end
        position, stride = start + 1, 2 * _NEAR
        while True:
            chunk = self._chunk(position, stride)
            quote = closing_quote(chunk)
            if quote >= 0:
                return position + quote + 1
            position += len(chunk)
            stride = min(2 * stride, CHUNK)

    def _parsed_extent(self, start: int) -> tuple[int, int] | None:
        """Of a container that is short and valid, which is many times as quick to parse as to walk."""
        at = self._in_window(start)
        ahead = self._window[at : at + _SHORT_CONTAINER * _NEAR].decode("latin-1")  # one character for each byte
        try:
            value, length = _decode_leading(ahead)
        except (ValueError, RecursionError):
            return None
        return start + length, len(value) if isinstance(value, list) else 0

    def _object_end(self, start: int, depth: int) -> int:
        position = self.skip_space(start + 1)
        for _ in range(_WALK_MEMBERS):
            if self.slice(position, 1) != b'"':
                break
            _, position = self.after(self._string_end(position), b":")
            end, _ = self.extent(position, depth + 1)
            mark, position = self.after(end, b",}")
            if mark == b"}":
                return self.skip_space(end) + 1
        return closing_bracket(self._chunk, position, CHUNK)

    def _array_extent(self, start: int, depth: int) -> tuple[int, int]:
        """Walk the items singly at first, and in ever larger batches once the array has proved long."""
        position = self.skip_space(start + 1)
        if self.slice(position, 1) == b"]":
            return position + 1, 0
        count = 0
        singly_until = start + _NEAR
        while True:
            end, _ = self.extent(position, depth + 1)
            end = self.skip_space(end)
            count += 1
            while end > singly_until and self.slice(end, 1) == b",":
                reach = min(end - start, CHUNK)
                length, items = _leading_items(self.slice(end, reach))
                end += length
                count += items
                if not items:  # walk a part of this stretch before paying for another guess
                    singly_until = end + reach // 4
            mark, position = self.after(end, b",]")
            if mark == b"]":
                return end + 1, count


class Span(NamedTuple):
    """One JSON value in a source. Malformed JSON raises ValueError when it is reached."""

    source: ByteSource
    start: int

    @property
    def kind(self) -> bytes:
        """The value's first byte, such as a bracket or a quote."""
        return self.source.slice(self.start, 1)

    @property
    def end(self) -> int:
        return self.source.extent(self.start)[0]

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def length(self) -> int:
        """How many items an array has."""
        return self.source.extent(self.start)[1]

    def load(self) -> Any:
        try:
            return json.loads(self.source.slice(self.start, self.size).decode("utf-8", "replace"), strict=False)
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None

    def members(self) -> Iterator[tuple[str, "Span"]]:
        """An object's keys and values, in order."""
        source = self.source
        mark, position = source.after(self.start, b"{")
        if source.slice(position, 1) == b"}":
            return
        while mark != b"}":
            key = Span(source, position)
            if key.kind != b'"':
                raise ValueError(f"expected a key at byte {position}")
            _, position = source.after(key.end, b":")
            value = Span(source, position)
            yield key.load(), value
            mark, position = source.after(value.end, b",}")

    def fields(self) -> dict[str, "Span"]:
        fields = dict(islice(self.members(), _MOST_FIELDS + 1))
        if len(fields) > _MOST_FIELDS:
            raise ValueError(f"an object has over {_MOST_FIELDS} keys")
        return fields

    def items(self) -> Iterator["Span"]:
        """An array's items, in order."""
        source = self.source
        mark, position = source.after(self.start, b"[")
        if source.slice(position, 1) == b"]":
            return
        while mark != b"]":
            item = Span(source, position)
            yield item
            mark, position = source.after(item.end, b",]")

    def values(self) -> Iterator[Any]:
        """An array's items, loaded a chunk at a time."""
        source, end = self.source, self.end
        position = source.skip_space(self.start + 1)
        while position < end - 1:
            # One item of any size, and then as many more as a chunk holds whole.
            item = Span(source, position)
            yield item.load()
            comma = source.skip_space(item.end)
            chunk = source.slice(comma, min(_LOADED_AT_ONCE, end - comma))
            length, _ = _leading_items(chunk)
            yield from ByteSource.of(b"[%b]" % chunk[1:length]).value().load()
            _, position = source.after(comma + length, b",]")

    def raw(self) -> Iterator[bytes]:
        """The value as written, in chunks that split no character."""
        return self._chunks(self.start, self.end)

    def text(self) -> Iterator[bytes]:
        """A string's content as UTF-8, in chunks that split no character."""
        return map(unescape, self._chunks(self.start + 1, self.end - 1))

    def _chunks(self, position: int, end: int) -> Iterator[bytes]:
        while position < end:
            chunk = self.source.slice(position, min(CHUNK, end - position))
            if position + len(chunk) < end:
                chunk = chunk[: whole_escapes(chunk)]
            position += len(chunk)
            yield chunk


def serialise(value: Any) -> Iterator[bytes]:
    """JSON for a value that may hold spans and streams of JSON, which are copied as they are.

    This is for sending, so a span's stray bytes become U+FFFD, as they would in a host.
    """
    if isinstance(value, Iterator):
        yield from value
    elif isinstance(value, Span):
        for chunk in value.raw():
            yield chunk if chunk.isascii() else chunk.decode("utf-8", "replace").encode()
    elif isinstance(value, dict):
        yield b"{"
        separator = b""
        for key, item in value.items():
            yield separator + json.dumps(key).encode() + b":"
            yield from serialise(item)
            separator = b","
        yield b"}"
    elif isinstance(value, list):
        yield b"["
        for index, item in enumerate(value):
            if index > 0:
                yield b","
            yield from serialise(item)
        yield b"]"
    else:
        yield json.dumps(value).encode()


def _leading_items(chunk: bytes) -> tuple[int, int]:
    """Bytes and count of whole array items in a chunk that starts at a comma; zeros if no cut is found.

    It guesses that a later item opens as the first does. Only a right guess parses.
    """
    opening = _ITEM_OPENING.match(chunk)
    if not opening:
        return 0, 0
    cut = len(chunk)
    for _ in range(_CUT_ATTEMPTS):
        cut = chunk.rfind(opening[0], 1, cut)
        if cut < 0:
            break
        try:
            return cut, len(_decode_items(b"[%b]" % chunk[1:cut]))
        except (ValueError, RecursionError):
            continue
    return 0, 0
