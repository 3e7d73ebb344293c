"""How large a reply may be."""

from collections.abc import Callable
from typing import NamedTuple

from ctxledger.tools.text.unicode import encode
from ctxledger.tools.text.wording import clip
from ctxledger.tools.tokens.estimate import estimate_tokens

UNLIMITED = 2**62
_PRECISION = 50  # `largest` stops within one part in this many, since each try renders a whole reply


class Limits(NamedTuple):
    """A text must be within all three. `min(limits)` is a size in bytes that fits whatever the text is."""

    chars: int = UNLIMITED
    tokens: int = UNLIMITED
    bytes: int = UNLIMITED

    def lower(self, chars: int | None = None, tokens: int | None = None, bytes: int | None = None) -> "Limits":
        """These limits, or the given ones where those are stricter."""
        return Limits(_stricter(self.chars, chars), _stricter(self.tokens, tokens), _stricter(self.bytes, bytes))

    def share(self, part: float) -> "Limits":
        return Limits(*(int(limit * part) for limit in self))

    def minus(self, text: str) -> "Limits":
        """What is left after a text."""
        return Limits(self.chars - len(text), self.tokens - estimate_tokens(text), self.bytes - len(encode(text)))

    def fit(self, text: str) -> bool:
        if len(text) > self.chars:
            return False
        size = len(text) if text.isascii() else len(encode(text))
        if size > self.bytes:
            return False
        # A token takes at least a byte, so a short text needs no estimate.
        return size <= self.tokens or estimate_tokens(text) <= self.tokens

    def clip(self, text: str) -> str:
        """As much of the text's start as fits."""
        return self.largest(lambda width: clip(text, width), len(text))

    def largest(self, render: Callable[[int], str], most: int, least: int = 0) -> str:
        """`render(n)` for the largest n that fits, or for `least` if none does."""
        text = render(most)
        if most <= least or self.fit(text):
            return text
        while most - least > max(1, least // _PRECISION):
            middle = (least + most) // 2
            if self.fit(render(middle)):
                least = middle
            else:
                most = middle
        return render(least)


def _stricter(limit: int, other: int | None) -> int:
    return limit if other is None else min(limit, other)
