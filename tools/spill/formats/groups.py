"""Rows in groups, as in a report: a name that stands only on a group's first row, and a subtotal under its last."""

import re
from contextlib import suppress
from math import isclose

from ctxledger.tools.spill.formats.header import Header, is_missing
from ctxledger.tools.spill.formats.sql_names import quoted

_TOTAL_WORD = re.compile(r"(?i)(?:.* )?(?:sub-?)?total|.*(?:[合总小]计|汇总)")
_LEADING_COLUMNS = 3  # the names of groups stand on the left
_LEAST_ROWS = 4


def columns_with_subtotals(header: Header) -> set[int]:
    """Those in which a label such as `East Total` marks a row whose figure is the sum of the rows above it."""
    proven: set[int] = set()
    disproven: set[int] = set()
    group: list[list[str]] = []
    for row in header.sample:
        labels = [column for column, cell in enumerate(row[:_LEADING_COLUMNS]) if is_total_word(cell)]
        if not labels:
            group.append(row)
            continue
        if len(group) > 1:
            is_sum = any(_is_sum(row, group, column) for column in header.typed)
            (proven if is_sum else disproven).update(labels)
        group = []
    return proven - disproven


def is_total_word(cell: str) -> bool:
    return bool(_TOTAL_WORD.fullmatch(cell.strip("*_:： ")))


def _is_sum(total: list[str], group: list[list[str]], column: int) -> bool:
    with suppress(ValueError):
        figures = [as_number(row[column]) for row in group if not is_missing(row[column])]
        return any(figures) and isclose(sum(figures), as_number(total[column]))
    return False


def as_number(cell: str) -> float:
    return float(cell.replace(",", "").strip("*_ ").lstrip("$€£¥"))


def merged_cells_note(header: Header, rows: list[list[str]]) -> str:
    """`rows` are the first ones, without totals. Empty cells may also be just that, so none is filled in."""
    columns: list[int] = []
    for column in range(min(_LEADING_COLUMNS, len(header.names) - 1) if len(rows) >= _LEAST_ROWS else 0):
        if _names_groups(rows, column, may_repeat=bool(columns)) and (column == 0 or column not in header.typed):
            columns.append(column)
    if not columns:
        return ""
    first = columns[0]
    name = value = quoted(header.names[first])
    gap = next(row[first] for row in rows if is_missing(row[first]))
    if gap and first not in header.typed:
        value = f"nullif({name}, '{gap}')"
    filled = f"last_value({value} IGNORE NULLS) OVER (ROWS UNBOUNDED PRECEDING)"
    names = ", ".join(header.names[column] for column in columns)
    return (
        f"{names} may be merged cells, set only on a group's first row. "
        f"To fill down: FROM (SELECT * REPLACE ({filled} AS {name}) FROM t)"
    )


def _names_groups(rows: list[list[str]], column: int, *, may_repeat: bool) -> bool:
    """The groups inside other groups may have the same names again."""
    names = [row[column] for row in rows if not is_missing(row[column])]
    if is_missing(rows[0][column]) or 3 * len(names) > 2 * len(rows):
        return False
    has_details = all(not all(map(is_missing, row[column + 1 :])) for row in rows)
    return has_details and (may_repeat or column == 0 or len(set(names)) == len(names) > 1)
