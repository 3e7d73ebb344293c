"""Text for a terminal."""

from collections.abc import Iterable, Sequence
from unicodedata import east_asian_width


def printable(text: str) -> str:
    """Outside text must not move the cursor or start a new row."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    values = list(rows)
    numeric = [
        any(isinstance(row[n], int) or str(row[n]).endswith("%") for row in values) for n in range(len(headings))
    ]
    cells = [
        [f"{each:,}" if isinstance(each, int) else printable(str(each)) for each in row] for row in (headings, *values)
    ]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, right: bool) -> str:
        gap = " " * (width - _width(cell))
        return gap + cell if right else cell + gap

    return "\n".join("  ".join(map(padded, row, widths, numeric)).rstrip() for row in cells)


def _width(text: str) -> int:
    return sum(1 + (east_asian_width(char) in "WF") for char in text)
