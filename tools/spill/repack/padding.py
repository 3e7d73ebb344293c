"""Take the padding out of tables that are drawn with bars, as Markdown, psql and mysql draw them."""

import re
from itertools import groupby

from ctxledger.tools.text.slack import TABLE_RULE

_RULE = re.compile(TABLE_RULE)
_BAR = re.compile(r"(?<!\\)\|")
_NUMBER = re.compile(r" *[-+$€£¥(]*\d[\d,. %)]*")
_DASHES = re.compile("-{4,}")


def repack_padding(text: str) -> str:
    if "|" not in text or "---" not in text:
        return text
    lines: list[str] = []
    for _, run in groupby(text.split("\n"), _is_drawn):
        lines += _unpadded(list(run))
    return "\n".join(lines)


def _is_drawn(line: str) -> bool:
    return "|" in line or bool(_RULE.fullmatch(line))


def _unpadded(lines: list[str]) -> list[str]:
    """Only a table with a rule and as many cells in every row. Otherwise a bar may be part of a value."""
    rows = [_BAR.split(line) for line in lines if not _RULE.fullmatch(line)]
    has_rule = any(_RULE.fullmatch(line) and ("|" in line or "+" in line) for line in lines)  # not a bare `---`
    if not has_rule or len({len(cells) for cells in rows}) != 1:
        return lines
    return [_shortened_rule(line) if _RULE.fullmatch(line) else _row(line) for line in lines]


def _shortened_rule(line: str) -> str:
    return _DASHES.sub("---", line).replace(" ", "")


def _row(line: str) -> str:
    return "|".join(map(_cell, _BAR.split(line)))


def _cell(cell: str) -> str:
    """Spaces before a text may be part of it, as in the tree of a query plan. Before a number they align it."""
    bare = cell.strip(" ")
    if bare.endswith("\\"):  # it would escape the next bar
        return cell
    return cell.rstrip(" ") if cell.startswith("  ") and not _NUMBER.fullmatch(cell) else bare
