"""Text to bytes and back, keeping what is not valid Unicode."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")
_ENCODED_SURROGATE = re.compile(rb"(\xed[\xa0-\xbf][\x80-\xbf])")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    """Spills hold lone surrogates from JSON and stray bytes from files; no built-in error handler takes both."""
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeError:
        pieces = _ENCODED_SURROGATE.split(data)
        handlers = ("surrogateescape", "surrogatepass")
        return "".join(piece.decode("utf-8", handlers[number % 2]) for number, piece in enumerate(pieces))


def sendable(text: str) -> str:
    """Spell out lone surrogates, which hosts and model APIs reject."""
    return text if text.isascii() else _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def char_start(data: bytes, position: int) -> int:
    """The nearest position at or before this one that does not split a UTF-8 character."""
    starts = (at for at in range(position, max(position - 4, -1), -1) if at >= len(data) or data[at] & 0xC0 != 0x80)
    return next(starts, position)
