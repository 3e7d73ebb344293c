"""Text for a terminal."""

from collections.abc import Iterable, Sequence

from ctxledger.server.render.figures import is_figure

PROGRESS_DELAY = 1  # seconds before a progress bar shows


def printable(text: str) -> str:
    """Outside text must not move the cursor or start a new row."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    columns = [_column(heading, values) for heading, *values in zip(headings, *rows, strict=True)]
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def _column(heading: object, values: Sequence[object]) -> list[str]:
    """Its cells, all of one width. Numbers and percentages are set to the right."""
    from wcwidth import wcswidth  # it would be a fifth of the time of each command that draws no table

    is_numeric = any(map(is_figure, values))
    texts = [f"{value:,}" if isinstance(value, int) else printable(str(value)) for value in (heading, *values)]
    width = max(map(wcswidth, texts))
    cells = []
    for text in texts:
        gap = " " * (width - wcswidth(text))
        cells.append(gap + text if is_numeric else text + gap)
    return cells
