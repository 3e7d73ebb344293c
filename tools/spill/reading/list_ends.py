"""Make the first and last records of a list compare as they would in its middle.

Otherwise an appended record would seem to change the one before it, whose `]` becomes a comma.
"""

import re
from typing import NamedTuple

from ctxledger.tools.storage.blocks import Text

_REACH = 4096  # bytes read at each end
_OPENING = re.compile(rb"\A[^\[\n]*\[")
_CLOSING = re.compile(rb"\][^\[\]]*\Z")
_CLOSING_LINES = re.compile(rb"\r?\n *\][^\[\]]*\Z")
_SEPARATOR = re.compile(rb"(?<=[}\]]), ?(?=[{\[])")


class ListEnds(NamedTuple):
    """What both texts have around their records. It is the same in both, so leaving it out hides no change."""

    opening: bytes
    closing: bytes
    separator: bytes

    def as_inner(self, piece: bytes, start: int, text_size: int) -> bytes:
        """The piece, which is at the byte `start`, as it would be with records before and after it."""
        before_closing = text_size - len(self.closing) - start
        if self.closing and 0 < before_closing < len(piece):
            piece = piece[:before_closing] + self.separator
        return piece.removeprefix(self.opening) if start == 0 else piece


def shared_ends(old: Text, new: Text) -> ListEnds:
    heads = [text.read(0, _REACH) for text in (old, new)]
    tails = [text.read(max(text.size - _REACH, 0), _REACH) for text in (old, new)]
    if old.lines > 1 or new.lines > 1:
        closing = _shared(_CLOSING_LINES, tails)
        return ListEnds(b"", closing, b",\r\n" if closing.startswith(b"\r") else b",\n")
    separator = _SEPARATOR.search(b"".join(heads))
    return ListEnds(_shared(_OPENING, heads), _shared(_CLOSING, tails), separator[0] if separator else b",")


def _shared(pattern: re.Pattern[bytes], texts: list[bytes]) -> bytes:
    old, new = (pattern.search(text) for text in texts)
    return old[0] if old and new and old[0] == new[0] else b""
