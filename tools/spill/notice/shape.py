"""What a notice says about each form of content."""

from collections.abc import Callable
from typing import NamedTuple

from ctxledger.tools.text.wording import clip

DETAIL = 40
TABLE_TOKENS = 450
OTHER_TOKENS = 900


class Shape(NamedTuple):
    kind: str
    body: Callable[[int], list[str]]  # the lines to show at a level of detail from 1 to DETAIL
    calls: list[str]
    tokens: int = OTHER_TOKENS


def some(items: list[str], count: int, separator: str = ", ") -> str:
    more = len(items) - count
    return separator.join(items[:count] + ([f"… {more:,} more"] if more > 0 else []))


def one_line(text: str, width: int) -> str:
    return clip(" ".join(text[: 8 * width].split()), width)
