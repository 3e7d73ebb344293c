"""Walk JSON of any size in flat memory, by finding where values start and end without building them."""

import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice
from typing import Any, NamedTuple

import msgspec

from ctxledger.tools.text.unicode import char_start, encode

CHUNK = 256 * 1024
_NEAR = 4096  # a token this short is matched in one step
_WALK_DEPTH = 8
_WALK_MEMBERS = 64

_SPACE = re.compile(rb"[ \t\r\n]*")
_SHORT_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"', re.S)
_ATOM = re.compile(rb"-?(?:[0-9][0-9.eE+-]*|Infinity)|true|false|null|NaN")
_HIGH_SURROGATE = re.compile(rb"\\u[dD][89abAB][0-9a-fA-F]{2}")
_ITEM_OPENING = re.compile(rb',\s*(?:\{\s*"[^"]{0,40}"|[\["])?')
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_decode_string = msgspec.json.Decoder(str).decode
_decode_raw = msgspec.json.Decoder(msgspec.Raw).decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Source:
    """Bytes behind a `read(start, count)` function, with the ends of large values remembered."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self.read = read
        self.size = size
        self._window = b""
        self._base = 0
        self._extents: dict[int, tuple[int, int]] = {}

    @classmethod
    def of(cls, data: bytes) -> "Source":
        return cls(lambda start, count: data[start : start + count], len(data))

    def value(self, position: int = 0) -> "Span":
        return Span(self, self.skip_space(position))

    def slice(self, start: int, count: int) -> bytes:
        if count > _NEAR:
            return self.read(start, min(count, self.size - start))
        at = self._near(start)
        return self._window[at : at + count]

    def skip_space(self, position: int) -> int:
        while (end := self._match(_SPACE, position)) - position == _NEAR:
            position = end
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
        if known := self._extents.get(start):
            return known
        first, count = self.slice(start, 1), 0
        if first == b'"':
            end = self._string_end(start)
        elif first not in (b"[", b"{"):
            if (end := self._match(_ATOM, start)) < 0:
                raise ValueError(f"expected a JSON value at byte {start}")
        elif depth > _WALK_DEPTH:
            end = self._closing(start + 1)
        elif first == b"[":
            end, count = self._array_extent(start, depth)
        else:
            end = self._object_end(start, depth)
        if end - start > CHUNK // 4 and depth <= _WALK_DEPTH:
            self._extents[start] = end, count
        return end, count

    def _near(self, position: int) -> int:
        at = position - self._base
        if at < 0 or (at + _NEAR > len(self._window) and self._base + len(self._window) < self.size):
            self._window, self._base, at = self.slice(position, 16 * _NEAR), position, 0
        return at

    def _match(self, pattern: re.Pattern[bytes], position: int) -> int:
        at = self._near(position)
        match = pattern.match(self._window, at, at + _NEAR)
        return position + match.end() - match.start() if match else -1

    def _chunk(self, position: int, count: int) -> bytes:
        if position >= self.size:
            raise ValueError("the JSON stops in the middle of a value")
        chunk = self.slice(position, count)
        return chunk if position + len(chunk) >= self.size else chunk[: whole_escapes(chunk)]

    def _string_end(self, start: int) -> int:
        if (end := self._match(_SHORT_STRING, start)) >= 0:
            return end
        position, count = start + 1, 2 * _NEAR
        while True:
            chunk = self._chunk(position, count)
            if b'"' in chunk and not _is_string_body(chunk) and (quote := _masked(chunk).find(b'"')) >= 0:
                return position + quote + 1
            position, count = position + len(chunk), min(2 * count, CHUNK)

    def _object_end(self, start: int, depth: int) -> int:
        position = self.skip_space(start + 1)
        for _ in range(_WALK_MEMBERS):
            if self.slice(position, 1) != b'"':
                break
            _, position = self.after(self._string_end(position), b":")
            end = self.extent(position, depth + 1)[0]
            mark, position = self.after(end, b",}")
            if mark == b"}":
                return self.skip_space(end) + 1
        return self._closing(position)

    def _array_extent(self, start: int, depth: int) -> tuple[int, int]:
        position, count, single_until = self.skip_space(start + 1), 0, start + _NEAR
        if self.slice(position, 1) == b"]":
            return position + 1, 0
        while True:
            end = self.skip_space(self.extent(position, depth + 1)[0])
            count += 1
            while end > single_until and self.slice(end, 1) == b",":
                reach = min(end - start, CHUNK)
                length, items = _leading_items(self.slice(end, reach))
                end, count = end + length, count + items
                if not items:
                    single_until = end + reach // 4
            mark, position = self.after(end, b",]")
            if mark == b"]":
                return end + 1, count

    def _closing(self, position: int) -> int:
        """Just past the bracket that closes the container around `position`, at any nesting."""
        depth, quoted, count, found = 1, False, 256, False
        while True:
            chunk = self._chunk(position, count) if count > 16 else self._one_mark(position)
            depths, ends_quoted = _depths(chunk, depth, quoted)
            if 0 not in depths:
                position, depth, quoted = position + len(chunk), depths[-1], ends_quoted
                count = count if found else min(2 * count, CHUNK)
            elif count <= 16 or len(chunk) == 1:
                return position + len(chunk)
            else:
                count, found = len(chunk) // 2, True

    def _one_mark(self, position: int) -> bytes:
        pair = self._chunk(position, 32)[:2]
        return pair if pair[:1] == b"\\" else pair[:1]


class Span(NamedTuple):
    """One JSON value in a source. Malformed JSON raises ValueError when it is reached."""

    source: Source
    start: int

    @property
    def kind(self) -> bytes:
        return self.source.slice(self.start, 1)

    @property
    def end(self) -> int:
        return self.source.extent(self.start)[0]

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def length(self) -> int:
        return self.source.extent(self.start)[1]

    def load(self) -> Any:
        try:
            return json.loads(self.source.slice(self.start, self.size).decode("utf-8", "replace"), strict=False)
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None

    def members(self) -> Iterator[tuple[str, "Span"]]:
        for key in self._children(b"{", b"}"):
            yield key.load(), Span(self.source, self.source.after(key.end, b":")[1])

    def fields(self, most: int = 1000) -> dict[str, "Span"]:
        fields = dict(islice(self.members(), most + 1))
        if len(fields) > most:
            raise ValueError(f"an object has over {most} keys")
        return fields

    def items(self) -> Iterator["Span"]:
        return self._children(b"[", b"]")

    def values(self) -> Iterator[Any]:
        """An array's items, loaded a chunk at a time."""
        source, end = self.source, self.end
        position = source.skip_space(self.start + 1)
        while position < end - 1:
            yield (item := Span(source, position)).load()
            after = source.skip_space(item.end)
            chunk = source.slice(after, min(CHUNK // 4, end - after))
            length = _leading_items(chunk)[0]
            yield from Source.of(b"[%b]" % chunk[1:length]).value().load()
            position = source.after(after + length, b",]")[1]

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

    def _children(self, opening: bytes, closing: bytes) -> Iterator["Span"]:
        source = self.source
        mark, position = source.after(self.start, opening)
        if source.slice(position, 1) == closing:
            return
        while mark != closing:
            child = Span(source, position)
            if opening == b"{" and child.kind != b'"':
                raise ValueError(f"expected a key at byte {position}")
            yield child
            end = child.end if opening == b"[" else source.extent(source.after(child.end, b":")[1])[0]
            mark, position = source.after(end, b"," + closing)


def serialise(value: Any) -> Iterator[bytes]:
    """JSON for a value that may hold spans and streams of JSON, which are copied as they are."""
    if isinstance(value, Iterator):
        yield from value
    elif isinstance(value, Span):
        for chunk in value.raw():
            yield chunk if chunk.isascii() else chunk.decode("utf-8", "replace").encode()
    elif isinstance(value, dict | list) and value:
        keyed = isinstance(value, dict)
        for index, item in enumerate(value):
            yield b"," if index else b"{" if keyed else b"["
            if keyed:
                yield json.dumps(item).encode() + b":"
            yield from serialise(value[item] if keyed else item)
        yield b"}" if keyed else b"]"
    else:
        yield json.dumps(value).encode()


def unescape(body: bytes) -> bytes:
    """The UTF-8 that a string's body stands for. Invalid bytes become U+FFFD, as they do in hosts."""
    quoted = b'"%b"' % body
    try:
        return _decode_string(quoted).encode()
    except ValueError:  # msgspec rejects lone surrogates and raw control characters
        return encode(json.loads(quoted.decode("utf-8", "replace"), strict=False))


def whole_escapes(chunk: bytes) -> int:
    """A length near the chunk's own that splits no escape, surrogate pair or character."""
    end = len(chunk)
    if (slash := chunk.rfind(b"\\", max(end - 6, 0))) >= 0:
        end = slash if _opens_escape(chunk, slash) else slash + 1
    elif chunk[-1] >= 0x80:
        end = char_start(chunk, end - 1)
    if end >= 6 and _HIGH_SURROGATE.match(chunk, end - 6, end) and _opens_escape(chunk, end - 6):
        end -= 6
    return end


def _opens_escape(chunk: bytes, slash: int) -> bool:
    return chunk[slash - 1 : slash] != b"\\" or (slash - len(chunk[:slash].rstrip(b"\\"))) % 2 == 0


def nests_deeper(chunks: Iterable[bytes], most: int) -> bool:
    """For JSON in chunks that split no escape."""
    depths, quoted = [0], False
    for chunk in chunks:
        depths, quoted = _depths(chunk, depths[-1], quoted)
        if max(depths) > most:
            return True
    return False


def _depths(chunk: bytes, depth: int, quoted: bool) -> tuple[list[int], bool]:
    """The nesting after each bracket, and whether the chunk ends inside a string."""
    parts = _masked(chunk).translate(_STEPS, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')
    return list(accumulate(array("b", b"".join(parts[quoted::2])), initial=depth)), quoted ^ (len(parts) % 2 == 0)


def _masked(chunk: bytes) -> bytes:
    return chunk.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in chunk else chunk


def _is_string_body(chunk: bytes) -> bool:
    try:
        return len(_decode_raw(b'"%b"' % chunk)) == len(chunk) + 2
    except ValueError:
        return False


def _leading_items(chunk: bytes) -> tuple[int, int]:
    """Bytes and count of whole array items in a chunk that starts at a comma; zeros if no cut is found.

    It guesses that a later item opens as the first does. Only a right guess parses.
    """
    opening = _ITEM_OPENING.match(chunk)
    cut = len(chunk)
    for _ in range(6):
        if not opening or (cut := chunk.rfind(opening[0], 1, cut)) < 0:
            break
        try:
            return cut, len(_decode_items(b"[%b]" % chunk[1:cut]))
        except (ValueError, RecursionError):
            continue
    return 0, 0
