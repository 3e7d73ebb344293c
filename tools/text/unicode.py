"""Text to bytes and back, keeping what is not valid Unicode."""

import re

_ENCODED_SURROGATE = re.compile(rb"(\xed[\xa0-\xbf][\x80-\xbf])")
_STRAY_BYTE = re.compile("([\udc80-\udcff])")  # as surrogateescape decodes one
_SUBSTITUTE = b"\x1a"  # ASCII's own mark for a character that is not valid
MOST_CONTINUATION_BYTES = 3  # after the first of a UTF-8 character


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    """Spills hold lone surrogates from JSON and stray bytes from files; no built-in error handler takes both."""
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeError:
        pieces = []
        for number, piece in enumerate(_ENCODED_SURROGATE.split(data)):
            is_surrogate = number % 2 == 1  # split gives what it matched between the other pieces
            pieces.append(piece.decode("utf-8", "surrogatepass" if is_surrogate else "surrogateescape"))
        return "".join(pieces)


def split_at_stray_bytes(data: bytes) -> list[bytes]:
    """Valid UTF-8, perhaps empty, and one byte that is not, by turns."""
    pieces = _STRAY_BYTE.split(data.decode("utf-8", "surrogateescape"))
    return [piece.encode("utf-8", "surrogateescape") for piece in pieces]


def has_stray_bytes(data: bytes) -> bool:
    """Whether it has bytes that are neither UTF-8 nor a lone surrogate."""
    if data.isascii():
        return False
    try:
        data.decode("utf-8", "surrogatepass")
    except UnicodeError:
        return True
    return False


def mask_stray_bytes(data: bytes) -> bytes:
    """The same length, with a control character for each stray byte."""
    if not has_stray_bytes(data):
        return data
    pieces = _ENCODED_SURROGATE.split(data)
    pieces[::2] = [_SUBSTITUTE.join(split_at_stray_bytes(piece)[::2]) for piece in pieces[::2]]
    return b"".join(pieces)


def sendable(text: str) -> str:
    """Spell out lone surrogates, which hosts and model APIs reject."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def char_start(data: bytes, position: int) -> int:
    """The nearest position at or before this one that does not split a UTF-8 character."""
    if position >= len(data):
        return position
    earliest = max(position - MOST_CONTINUATION_BYTES, 0)
    for at in range(position, earliest - 1, -1):
        continues_character = 0x80 <= data[at] < 0xC0
        if not continues_character:
            return at
    return position
