"""Sizes and durations as people write them."""

import re
from typing import ClassVar, Self

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_AMOUNT = re.compile(r"(?P<number>\d{1,18}(?:\.\d+)?) ?(?P<unit>[a-z]*)")
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d)[,_](?=\d{3}(?!\d))")


class Quantity(int):
    units: ClassVar[dict[str, int]]  # "" if it may be written without one
    example: ClassVar[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read an amount such as "2,500" or "1.5 gb"."""
        units = {name.lower(): factor for name, factor in cls.units.items()}
        amount = _AMOUNT.fullmatch(_THOUSANDS_SEPARATOR.sub("", text.lower()))
        if amount and amount["unit"] in units:
            value = round(float(amount["number"]) * units[amount["unit"]])
            if value > 0:
                return cls(value)
        raise ValueError(f"expected an amount above zero such as {cls.example}, got {text!r}")

    def human(self) -> str | int:
        """In the largest unit that divides it, under the first of that unit's names."""
        exact = (name for name, factor in self.units.items() if self % factor == 0)
        unit = max(exact, key=lambda name: self.units[name])
        return f"{self // self.units[unit]}{unit}" if unit else int(self)


class Count(Quantity):
    units: ClassVar = {"": 1, "k": 10**3, "M": 10**6}
    example = "8000 or 50k"

    def human(self) -> int:
        return int(self)


class Size(Quantity):
    """Bytes."""

    units: ClassVar = {
        "B": 1, "KB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12,
        "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40,
        "": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12,
    }  # fmt: skip
    example = "500MB or 2GB"


class Duration(Quantity):
    """Seconds. The unit is required, since a bare 7 could mean days."""

    units: ClassVar = {
        **dict.fromkeys(("s", "sec", "second", "seconds"), 1),
        **dict.fromkeys(("m", "min", "minute", "minutes"), MINUTE),
        **dict.fromkeys(("h", "hour", "hours"), HOUR),
        **dict.fromkeys(("d", "day", "days"), DAY),
        **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
    }
    example = "30s, 12h or 7d"
