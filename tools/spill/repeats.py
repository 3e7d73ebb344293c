"""Whether `structuredContent` only says again what the text says."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from xxhash import xxh3_128

from ctxledger.tools.spill.spiller import Chunks
from ctxledger.tools.text.jsonspan import Span, unescape, whole_escapes
from ctxledger.tools.text.unicode import decode

_PARSE_UP_TO = 256 * 1024


def repeats(structured: Span, texts: Sequence[Chunks], content: Span | None) -> bool:
    """SDKs send the text's JSON value, or wrap the text, its value or the blocks in a one-key object."""
    if not texts or content is None:
        return False
    members = list(islice(structured.members(), 2)) if structured.kind == b"{" else []
    wrapped = [members[0][1]] if len(members) == 1 else []
    for value in (*wrapped, structured):
        if value.kind == b'"':
            if len(texts) == 1 and _digest(value.text()) == _digest(texts[0]()):
                return True
        elif value.size + content.size <= _PARSE_UP_TO:
            if _equal_when_parsed(value, texts, content):
                return True
        elif _equal_when_streamed(value, texts, content):
            return True
    return False


def _equal_when_parsed(value: Span, texts: Sequence[Chunks], content: Span) -> bool:
    """For small results, where key order and number spelling may differ too."""
    strings = [decode(b"".join(text())) for text in texts]
    values = [_parsed(string) for string in strings]
    try:
        candidates = [content.load(), strings, values, *(values if len(values) == 1 else ())]
        wanted = value.load()
        # True == 1 in Python, so the words are compared as well.
        return any(wanted == each and _booleans(wanted) == _booleans(each) for each in candidates)
    except (ValueError, RecursionError):
        return False


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _booleans(value: Any) -> tuple[int, int]:
    text = json.dumps(value)
    return text.count("true"), text.count("false")


def _equal_when_streamed(value: Span, texts: Sequence[Chunks], content: Span) -> bool:
    candidates = [texts[0]()] if len(texts) == 1 else []
    if value.kind == b"[" and value.length == len(texts):
        separated = chain.from_iterable(chain([b","] if index else [], text()) for index, text in enumerate(texts))
        candidates += [chain([b"["], separated, [b"]"]), content.raw()]
    for candidate in candidates:
        try:
            if _same(_canonical(value.raw()), _canonical(candidate)):
                return True
        except ValueError:
            continue
    return False


def _digest(chunks: Iterable[bytes]) -> bytes:
    digest = xxh3_128()
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()


def _same(left: Iterator[bytes], right: Iterator[bytes]) -> bool:
    """Compare two streams that are chunked differently, stopping at the first difference."""
    ours = theirs = b""
    left, right = filter(None, left), filter(None, right)
    while True:
        ours, theirs = ours or next(left, b""), theirs or next(right, b"")
        shared = min(len(ours), len(theirs))
        if not shared or ours[:shared] != theirs[:shared]:
            return ours == theirs
        ours, theirs = ours[shared:], theirs[shared:]


def _canonical(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """JSON text without the space between tokens, and with one spelling of each character in strings."""
    quoted, rest = False, b""
    for chunk in chain(chunks, [None]):
        rest += chunk or b""
        if chunk is not None and len(rest) < 4096:
            continue
        cut = len(rest) if chunk is None else whole_escapes(rest)
        ready, rest = rest[:cut], rest[cut:]
        # An escaped quote or backslash must stay unlike the quote that ends a string.
        parts = ready.replace(b"\\\\", b"\\u005c\\u005c").replace(b'\\"', b"\\u005c\\u0022").split(b'"')
        if outside := parts[quoted::2]:
            parts[quoted::2] = b'"'.join(outside).translate(None, b" \t\r\n").split(b'"')
        quoted ^= len(parts) % 2 == 0
        yield unescape(b'\\"'.join(parts))
