"""Numbers and days, as both terminals and pages show them."""

import re
from datetime import date, timedelta

_PERCENTAGE = re.compile(r"-?[\d,.]+%")
_UNITS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
_ROUNDS_UP = 0.9995  # from here on, three digits would show 1000 of the smaller unit


def is_figure(value: object) -> bool:
    return isinstance(value, int) or bool(_PERCENTAGE.fullmatch(str(value)))


def short_number(number: float) -> str:
    """Three digits and a unit, as in 1.25M."""
    for size, unit in _UNITS:
        if abs(number) >= size * _ROUNDS_UP:
            return f"{number / size:.3g}{unit}"
    return f"{number:.0f}"


def each_day(first: date, last: date) -> list[date]:
    """With both ends."""
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
