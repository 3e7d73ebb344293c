"""Pieces of the replies that a model reads."""

from typing import Any

from ctxledger.tools.text.jsonvalues import to_json

_READ_PER_SHOWN = 8  # characters; enough to fill a line after indentation is taken out
NOTE = "\nNote: "  # stands before each of the notes with which a reply ends


def clip(text: str, width: int) -> str:
    """At most `width` characters, of which the last is … if any were cut."""
    return text if len(text) <= width else text[: max(width - 1, 0)] + "…"


def one_line(text: str, width: int) -> str:
    """As `clip`, with each run of white space as one space."""
    start = text[: _READ_PER_SHOWN * width]
    return clip(" ".join(start.split()), width)


def some(items: list[str], count: int, separator: str = ", ") -> str:
    """The first `count`, and how many more there are."""
    more = len(items) - count
    return separator.join(items[:count] + ([f"… {more:,} more"] if more > 0 else []))


def call(tool: str, **arguments: Any) -> str:
    """A tool call, ready for a model to copy."""
    written = [f"{name}={to_json(value)}" for name, value in arguments.items() if value is not None]
    return f"{tool}({', '.join(written)})"


def plural(count: int, noun: str, suffix: str = "s") -> str:
    return f"{count:,} {noun}{'' if count == 1 else suffix}"
