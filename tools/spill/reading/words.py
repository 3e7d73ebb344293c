r"""Words in any script, for RE2, whose own \w and \b know only ASCII.

\w becomes a larger class. \b cannot be rewritten without look-around, so the text is changed to suit it: each character
gets a frame of two ASCII marks, and each part of the pattern that takes a character takes its frame too. RE2 then tests
\b between one frame and the next, whose marks are chosen so that it gives the right answer. So `né!` is searched as
`0n10é1(!)`, where a digit meets a bracket only after the `é`.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from mmap import mmap
from typing import NamedTuple

import numpy as np
import re2
from numpy.typing import NDArray

from ctxledger.tools.storage.blocks import BLOCK
from ctxledger.tools.text.jsonescapes import whole_escapes
from ctxledger.tools.text.unicode import decode, encode

_OTHER, _LETTER, _UNSPACED = range(3)  # the kinds of character; both of the last two are \w
_LETTERS = r"[\pL\p{Mn}\p{Mc}\p{Nd}_]+"
# No space marks where their words end, so one may end at any character. Korean joins its particles to the word.
_UNSPACED_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+"
_VARIATION_SELECTORS = slice(0xFE00, 0xFE10)  # Unicode counts them with accents, but they end emoji such as ⚠️
_CODE_POINTS = 0x110000
_FIRST_OF_LONGER_UTF8 = [0x80, 0x800, 0x10000]
_JSON_ESCAPE = re.compile(r"\\\\|\\u(?P<code>[0-9a-fA-F]{4})")
_CLASS_MEMBER = re.compile(r"\\[wW]-?|\\.")
_PATTERN_PART = re.compile(
    r"""
      \\Q(?P<quoted>.*?)(?:\\E|\Z)
    | (?P<boundary> \\[bB] )
    | (?P<syntax> \(\?P?<\w+> | \(\?[a-zA-Z-]*[:)] | \{\d+(?:,\d*)?\} | [()|*+?^$] | \\[Az] )
    # Each of the rest takes one character.
    | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]
    | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\. | .
    """,
    re.VERBOSE | re.DOTALL,
)


def has_boundary(pattern: str) -> bool:
    return any(part["boundary"] for part in _PATTERN_PART.finditer(pattern))


def without_boundaries(pattern: str) -> str:
    """A pattern that matches wherever this one does, and perhaps elsewhere."""
    return _PATTERN_PART.sub(lambda part: "(?:)" if part["boundary"] else part[0], pattern)


def with_all_letters(pattern: str) -> str:
    r"""With \w and \W spelled out."""

    def in_class(member: re.Match[str]) -> str:
        if member[0][1] not in "wW":
            return member[0]
        return _ranges(is_word=member[0][1] == "w") + member[0][2:].replace("-", r"\-")

    def widen(part: re.Match[str]) -> str:
        if part[0] in (r"\w", r"\W"):
            return f"[{_CLASS_MEMBER.sub(in_class, part[0])}]"
        return _CLASS_MEMBER.sub(in_class, part[0]) if part[0].startswith("[") else part[0]

    return _PATTERN_PART.sub(widen, pattern)


def with_frames(pattern: str) -> str:
    """The pattern for a `FramedText`. No mark both opens and closes, so a match cannot fall out of step."""

    def frame(part: re.Match[str]) -> str:
        if part["boundary"] or part["syntax"] or part["quoted"] == "":  # an empty \Q\E may keep two repetitions apart
            return part[0]
        characters = [part[0]] if part["quoted"] is None else [f"\\x{{{ord(each):x}}}" for each in part["quoted"]]
        return "".join(f"(?:[0(]{character}[1)])" for character in characters)

    return _PATTERN_PART.sub(frame, pattern)


class _Piece(NamedTuple):
    start: int  # in the plain text
    end: int
    framed_start: int


class _Places(NamedTuple):
    """Where each character of a piece starts, and where the last ends."""

    plain: NDArray[np.int64]
    framed: NDArray[np.int64]


class FramedText:
    """Frames a text piece by piece, however long it is. Offsets can be converted once `chunks` has run."""

    def __init__(self, plain: bytes | mmap) -> None:
        self._plain = plain
        self._pieces: list[_Piece] = []
        self._last_places: dict[_Piece, _Places] = {}

    def chunks(self) -> Iterator[bytes]:
        start = framed_start = 0
        kind_before = _OTHER
        while start < len(self._plain):
            data = self._plain[start : start + 2 * BLOCK]
            if start + len(data) < len(self._plain):
                data = data[: whole_escapes(data)]
            text = decode(data)
            kinds = _kinds()[_code_points(_JSON_ESCAPE.sub(_as_its_character, text))]
            framed = _framed(text, kinds, kind_before)
            self._pieces.append(_Piece(start, start + len(data), framed_start))
            yield framed
            start, framed_start, kind_before = start + len(data), framed_start + len(framed), kinds[-1]

    def framed_offset(self, offset: int) -> int:
        places = self._places(bisect_right(self._pieces, offset, key=lambda piece: piece.start) - 1)
        return int(places.framed[places.plain.searchsorted(offset)])

    def plain_offset(self, offset: int) -> int | None:
        """None for a place inside a frame, where only an empty match can be."""
        places = self._places(bisect_right(self._pieces, offset, key=lambda piece: piece.framed_start) - 1)
        index = places.framed.searchsorted(offset)
        return int(places.plain[index]) if places.framed[index] == offset else None

    def _places(self, number: int) -> _Places:
        piece = self._pieces[number]
        if piece not in self._last_places:
            codes = _code_points(decode(self._plain[piece.start : piece.end]))
            sizes = 1 + np.searchsorted(_FIRST_OF_LONGER_UTF8, codes, side="right")
            framed_sizes = np.where(codes == ord("\n"), sizes, sizes + len("()"))
            places = _Places(
                np.append(piece.start, sizes).cumsum(), np.append(piece.framed_start, framed_sizes).cumsum()
            )
            self._last_places = {piece: places}
        return self._last_places[piece]


def _framed(text: str, kinds: NDArray[np.uint8], kind_before: int) -> bytes:
    before = np.append(np.uint8(kind_before), kinds[:-1])
    is_word = kinds != _OTHER
    adjoins_another_word = (before != _OTHER) & ((kinds == _UNSPACED) | (before == _UNSPACED))
    rows = np.empty((len(text), 3), "<u4")
    rows[:, 0] = np.where(is_word & ~adjoins_another_word, ord("0"), ord("("))
    rows[:, 1] = _code_points(text)
    rows[:, 2] = np.where(is_word, ord("1"), ord(")"))
    return encode(_text(rows)).replace(b"(\n)", b"\n")  # line ends stay bare, for ^ and $


def _as_its_character(escape: re.Match[str]) -> str:
    r"""So that all six characters of \u00e9 are of the kind of é."""
    return chr(int(escape["code"], 16)) * len(escape[0]) if escape["code"] else escape[0]


@cache
def _kinds() -> NDArray[np.uint8]:
    """The kind of each code point, from RE2's own tables."""
    everything = encode(_text(np.arange(_CODE_POINTS, dtype="<u4")))

    def is_in(pattern: str) -> NDArray[np.bool_]:
        found = np.zeros(_CODE_POINTS, bool)
        found[_code_points(decode(b"".join(re2.findall(encode(pattern), everything))))] = True
        return found

    kinds = np.where(is_in(_LETTERS), np.where(is_in(_UNSPACED_SCRIPTS), _UNSPACED, _LETTER), _OTHER)
    kinds[_VARIATION_SELECTORS] = _OTHER
    return kinds.astype(np.uint8)


@cache
def _ranges(*, is_word: bool) -> str:
    is_member = (_kinds() != _OTHER) == is_word
    edges = np.flatnonzero(np.diff(is_member, prepend=False, append=False))
    return "".join(f"\\x{{{first:x}}}-\\x{{{end - 1:x}}}" for first, end in edges.reshape(-1, 2))


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _text(code_points: NDArray[np.uint32]) -> str:
    return code_points.tobytes().decode("utf-32-le", "surrogatepass")
