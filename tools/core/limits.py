"""How large a reply may be."""

from collections.abc import Callable
from typing import NamedTuple

from ctxledger.tools.text.unicode import encode
from ctxledger.tools.text.wording import clip
from ctxledger.tools.tokens.estimate import estimate_tokens

UNLIMITED = 2**62


class Limits(NamedTuple):
    chars: int = UNLIMITED
    tokens: int = UNLIMITED
    bytes: int = UNLIMITED

    def lower(self, chars: int | None = None, tokens: int | None = None, bytes: int | None = None) -> "Limits":
        others = (chars, tokens, bytes)
        return Limits(*(own if other is None else min(own, other) for own, other in zip(self, others, strict=True)))

    def share(self, part: float) -> "Limits":
        return Limits(*(int(limit * part) for limit in self))

    def minus(self, text: str) -> "Limits":
        return Limits(self.chars - len(text), self.tokens - estimate_tokens(text), self.bytes - len(encode(text)))

    def fit(self, text: str) -> bool:
        if len(text) > self.chars:
            return False
        size = len(text) if text.isascii() else len(encode(text))
        return size <= self.bytes and (size <= self.tokens or estimate_tokens(text) <= self.tokens)

    def clip(self, text: str) -> str:
        """As much of the text's start as fits."""
        return self.largest(lambda width: clip(text, width), len(text))

    def largest(self, render: Callable[[int], str], most: int, least: int = 0) -> str:
        """`render(n)` for the largest n that fits, or for `least` if none does."""
        if self.fit(text := render(most)) or most <= least:
            return text
        while most - least > max(1, least // 50):
            middle = (least + most) // 2
            least, most = (middle, most) if self.fit(render(middle)) else (least, middle)
        return render(least)
