"""A spill's bytes, as checksummed blocks whose index makes any line or character one read away."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple, Self

import stringzilla
from xxhash import xxh3_64_intdigest, xxh3_128

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.unicode import MOST_CONTINUATION_BYTES, char_start, decode

BLOCK = 256 * 1024
_MARK = struct.Struct("<4Q")  # an index is one packed Mark for the end of each block
_DERIVED_IN_MEMORY = 1024 * 1024
_LONG_LINE = 2000  # characters, on average


class Mark(NamedTuple):
    """Totals before a block, and the checksum of the block that ends there."""

    bytes: int = 0
    chars: int = 0
    newlines: int = 0
    checksum: int = 0


class WrittenBlocks(NamedTuple):
    digest: str
    block_index: bytes


class SpillPosition(NamedTuple):
    line: int  # from 1
    char: int  # from 0, counted from the start of the spill


def count(data: bytes, needle: bytes, start: int = 0, end: int | None = None) -> int:
    """As `bytes.count`, but several times faster."""
    return int(stringzilla.count(data, needle, start, len(data) if end is None else end))


def count_chars(data: bytes) -> int:
    return len(data) if data.isascii() else len(decode(data))


def read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The rest of a file, without holding all of it in memory."""
    while chunk := file.read(BLOCK):
        yield chunk


def write_blocks(chunks: Iterable[bytes], file: IO[bytes]) -> WrittenBlocks:
    """Write the chunks; give the content's digest and block index, which do not depend on the chunking."""
    digest, mark, index = xxh3_128(), Mark(), bytearray()
    for block in _blocks(chunks):
        file.write(block)
        digest.update(block)
        mark = Mark(
            bytes=mark.bytes + len(block),
            chars=mark.chars + count_chars(block),
            newlines=mark.newlines + count(block, b"\n"),
            checksum=xxh3_64_intdigest(block),
        )
        index += _MARK.pack(*mark)
    return WrittenBlocks(digest.hexdigest(), bytes(index))


def last_mark(index: bytes) -> Mark:
    return Mark(*_MARK.unpack(index[-_MARK.size :])) if index else Mark()


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks end at a line's end unless the line is longer than a block."""
    waiting: list[bytes] = []
    size = 0
    for chunk in chunks:
        waiting.append(chunk)
        size += len(chunk)
        if size > BLOCK:
            data, start = b"".join(waiting), 0
            while size - start > BLOCK:
                newline = data.rfind(b"\n", start, start + BLOCK)
                end = newline + 1 if newline >= 0 else char_start(data, start + BLOCK)
                yield data[start:end]
                start = end
            waiting, size = [data[start:]], size - start
    if size:
        yield b"".join(waiting)


class Text:
    """Bytes in a file, read by blocks: a spill's own, or a form of them made for reading, such as a JSON string's."""

    def __init__(self, name: str, file: IO[bytes], index: bytes, folder: Path) -> None:
        """`name` is for error messages. A large text that is derived from this one goes to `folder`."""
        self.marks = [Mark(), *map(Mark._make, _MARK.iter_unpack(index))]
        self.size = self.marks[-1].bytes
        self.chars = self.marks[-1].chars
        self.block_count = len(self.marks) - 1
        self._name = name
        self._file = file
        self.folder = folder
        self._starts = [mark.bytes for mark in self.marks]
        self._newlines = self.marks[-1].newlines
        self._cached_number: int | None = None
        self._cached_block = b""
        self._derived: list[Text] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()
        for text in self._derived:
            text.close()

    def derive(self, chunks: Iterable[bytes]) -> "Text":
        """Another text, which is closed with this one."""
        file = SpooledTemporaryFile(_DERIVED_IN_MEMORY, dir=str(self.folder))  # noqa: SIM115
        self._derived.append(Text(self._name, file, write_blocks(chunks, file).block_index, self.folder))
        return self._derived[-1]

    @cached_property
    def lines(self) -> int:
        if self.size > 0 and self.read(self.size - 1, 1) != b"\n":
            return self._newlines + 1  # the last line has no line end
        return self._newlines

    @property
    def long_lines(self) -> bool:
        """Whether reading by lines would be of no use."""
        return self.chars > _LONG_LINE * self.lines

    def block(self, number: int) -> bytes:
        if self._cached_number != number:
            self._cached_number, self._cached_block = number, self._load(number)
        return self._cached_block

    def _load(self, number: int) -> bytes:
        start, end = self.marks[number].bytes, self.marks[number + 1].bytes
        self._file.seek(start)
        return self._checked(number, self._file.read(end - start))

    def _checked(self, number: int, data: bytes) -> bytes:
        if xxh3_64_intdigest(data) != self.marks[number + 1].checksum:
            raise LedgerError(f"{self._name} is damaged on disk. Run its tool again if that is safe to repeat.")
        return data

    def blocks(self, first: int = 0) -> Iterator[tuple[Mark, bytes]]:
        return ((self.marks[number], self.block(number)) for number in range(first, self.block_count))

    def chunks(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        end = self.size if end is None else min(end, self.size)
        for number in range(self.block_at(start), self.block_count):
            base = self.marks[number].bytes
            if base >= end:
                break
            yield self.block(number)[max(start - base, 0) : end - base]

    def read(self, start: int, size: int) -> bytes:
        return b"".join(self.chunks(start, start + size))

    def text(self, start: int, size: int) -> str:
        """About `size` bytes from `start`, both moved back to whole characters."""
        lead = min(start, MOST_CONTINUATION_BYTES)
        data = self.read(start - lead, lead + size + 1)
        return decode(data[char_start(data, lead) : char_start(data, lead + size)])

    def line_at(self, start: int, most: int) -> bytes:
        """From `start` to the end of its line, line end included, but at most `most` bytes."""
        if start >= self.size:
            return b""
        number = self.block_at(start)
        block, at = self.block(number), start - self._starts[number]
        newline = block.find(b"\n", at, at + most)
        if newline >= 0:
            return block[at : newline + 1]
        return self.read(start, min(self.line_end(start) - start, most))

    def line_end(self, byte: int) -> int:
        """Where the next line starts. Blocks with no line end in them are not read."""
        for number in range(self.block_at(byte), self.block_count):
            mark = self.marks[number]
            if self.marks[number + 1].newlines > mark.newlines:
                newline = self.block(number).find(b"\n", max(byte - mark.bytes, 0))
                if newline >= 0:
                    return mark.bytes + newline + 1
        return self.size

    def find(self, needle: bytes, start: int = 0, end: int | None = None) -> int:
        """As `bytes.find`."""
        before = b""  # the end of the last chunk, where a match may start
        for chunk in self.chunks(start, end):
            at = (before + chunk[: len(needle) - 1]).find(needle)
            if at >= 0:
                return start - len(before) + at
            at = stringzilla.find(chunk, needle)
            if at >= 0:
                return start + int(at)
            start += len(chunk)
            before = chunk[max(len(chunk) - len(needle) + 1, 0) :]
        return -1

    def block_at(self, byte: int) -> int:
        """The number of the block that holds a byte; the last block, for a byte past the end."""
        number = bisect_right(self._starts, byte) - 1
        return max(min(number, self.block_count - 1), 0)

    def line_start(self, line: int) -> int:
        """The byte at which a line starts; the first line is 1."""
        if line <= 1:
            return 0
        if line > self._newlines + 1:
            return self.size
        number = bisect_left(self.marks, line - 1, key=lambda mark: mark.newlines) - 1
        mark, data = self.marks[number], self.block(number)
        wanted = line - 1 - mark.newlines
        return mark.bytes + bisect_left(range(len(data)), wanted, key=lambda end: count(data, b"\n", 0, end))

    def char_byte(self, char: int) -> int:
        """The byte at which a character starts; the first character is 0."""
        if char >= self.chars:
            return self.size
        number = bisect_right(self.marks, char, key=lambda mark: mark.chars) - 1
        mark, data = self.marks[number], self.block(number)
        if data.isascii():
            return mark.bytes + char - mark.chars
        return mark.bytes + _bytes_in_chars(data, char - mark.chars)

    def position(self, byte: int) -> SpillPosition:
        if not self.size:
            return SpillPosition(line=1, char=0)
        number = self.block_at(byte)
        mark = self.marks[number]
        before = self.block(number)[: byte - mark.bytes]
        return SpillPosition(line=mark.newlines + count(before, b"\n") + 1, char=mark.chars + count_chars(before))


class Spill(Text):
    """An open spill. It stays readable if it is pruned meanwhile."""

    def __init__(self, id: str, path: Path, index: bytes) -> None:
        super().__init__(f"spill://{id}", path.open("rb", buffering=0), index, path.parent)
        self.id = id
        self.index = index
        self.path: Path | None = path  # of a file that is there for as long as the spill is kept, if it has one

    def local_file(self) -> Path:
        """A file with all of it, for a worker. From here on, reading the open spill needs only this machine."""
        assert self.path
        return self.path


def _bytes_in_chars(data: bytes, chars: int) -> int:
    """How many bytes the first `chars` characters take."""
    end = 0
    while chars > 0:
        step = char_start(data, end + chars)  # a character takes at least one byte, so this never overshoots
        if step <= end:  # that was still inside the next character, so take just that one
            step = end + 1
            while char_start(data, step) < step:
                step += 1
        chars -= count_chars(data[end:step])
        end = step
    return end
