"""Read and write JSON in Python without rounding a number that has more digits than a float."""

from decimal import Decimal
from typing import Any, Self

from ctxledger.tools.text.jsonvalues import to_json

_LONGEST_EXPONENT = 9  # characters; Decimal refuses much longer ones


class LongNumber(float):
    """A float to whatever checks its type, but it is compared and written with all its digits."""

    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written
        return number

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | float) and _exact(self) == _exact(other)

    def __lt__(self, other: float) -> bool:
        return not _exact(other).is_nan() and _exact(self) < _exact(other)

    def __gt__(self, other: float) -> bool:
        return not _exact(other).is_nan() and _exact(self) > _exact(other)

    __hash__ = float.__hash__


def _exact(number: float) -> Decimal:
    if isinstance(number, LongNumber):
        return Decimal(number.written)
    return Decimal(number if isinstance(number, int) else repr(number))


def parse_fraction(written: str) -> float:
    """For `parse_float`."""
    number = float(written)
    if repr(number) == written or len(written.lower().partition("e")[2]) > _LONGEST_EXPONENT:
        return number
    return number if _exact(number) == Decimal(written) else LongNumber(written)


def exact_json(value: Any) -> str:
    """On one line, with no spaces."""
    if not _has_long_number(value):
        return to_json(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{exact_json(key)}:{exact_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(exact_json, value)) + "]"
    return str(value.written)


def _has_long_number(value: Any) -> bool:
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, dict):
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each
        elif isinstance(each, LongNumber):
            return True
    return False
