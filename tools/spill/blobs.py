"""Text that a server sends as a base64 blob."""

import binascii
import re
import string
from collections.abc import Iterable, Iterator

_TEXT_TYPE = re.compile(
    r"(?:text/[^;]+|application/(?:[^;]+\+|x-)?(?:json|jsonl|ndjson|xml|yaml|toml|csv|sql|javascript|sh))\s*(?:;.*)?",
    re.I,
)
_BASE64 = re.compile(rb"[A-Za-z0-9+/\s]*[=\s]*")
_NOT_DIGITS = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/".encode()))
_GROUP = 4  # digits that are decoded together


def is_text_blob(mime_type: object, start: bytes) -> bool:
    """Whether a blob that starts so is text in base64."""
    return isinstance(mime_type, str) and bool(_TEXT_TYPE.fullmatch(mime_type)) and bool(_BASE64.fullmatch(start))


def decoded(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The bytes that a stream of base64 stands for. It may have line breaks, and may lack its padding."""
    rest = b""
    for chunk in chunks:
        digits = rest + chunk.translate(None, _NOT_DIGITS)
        whole = len(digits) - len(digits) % _GROUP
        yield binascii.a2b_base64(digits[:whole])
        rest = digits[whole:]
    if len(rest) > 1:  # one digit is less than a byte
        yield binascii.a2b_base64(rest.ljust(_GROUP, b"="))
