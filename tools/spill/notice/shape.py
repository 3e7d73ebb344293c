"""What a notice says about each form of content."""

from collections.abc import Callable
from typing import NamedTuple

DETAIL = 40
TABLE_TOKENS = 450
OTHER_TOKENS = 900


class Shape(NamedTuple):
    kind: str
    body: Callable[[int], list[str]]  # the lines to show at a level of detail from 1 to DETAIL
    calls: list[str]
    tokens: int = OTHER_TOKENS
