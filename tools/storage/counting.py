"""The line or character number of many bytes of one text, such as an outline's sections or a grep's matches."""

from collections.abc import Callable

from ctxledger.tools.storage.blocks import Text, count, count_chars

_NEAR = 64 * 1024  # bytes; from further away, it is as quick to count from the start of a block


class RunningCount:
    """Counts from the last place asked for, since thousands of them may lie close together."""

    def __init__(self, text: Text, count_in: Callable[[bytes], int], count_afresh: Callable[[int], int]) -> None:
        self._text = text
        self._count_in = count_in
        self._count_afresh = count_afresh
        self._byte = 0
        self._number = count_afresh(0)

    def at(self, byte: int) -> int:
        distance = byte - self._byte
        if abs(distance) > _NEAR:
            self._number = self._count_afresh(byte)
        else:
            between = self._count_in(self._text.read(min(byte, self._byte), abs(distance)))
            self._number += between if distance > 0 else -between
        self._byte = byte
        return self._number


def char_numbers(text: Text) -> RunningCount:
    """The first character is 0."""
    return RunningCount(text, count_chars, lambda byte: text.position(byte).char)


def line_numbers(text: Text) -> RunningCount:
    """The first line is 1."""

    def line_of(byte: int) -> int:  # quicker than `Text.position`, which also counts characters
        if byte == 0:
            return 1
        number = text.block_at(byte)
        mark = text.marks[number]
        return mark.newlines + count(text.block(number), b"\n", 0, byte - mark.bytes) + 1

    return RunningCount(text, lambda data: count(data, b"\n"), line_of)
