"""Rows in groups, as in a report: a name stands above a group, or only on its first row."""

from ctxledger.tools.spill.formats.header import Header, is_missing, is_value
from ctxledger.tools.spill.formats.sql_names import quoted
from ctxledger.tools.text.wording import clip

_LEADING_COLUMNS = 3  # the names of groups stand on the left
_LEAST_ROWS = 4
_SHOWN_CHARS = 40


def is_heading(row: list[str]) -> bool:
    """As `Travel,,,` is."""
    return len(row) > 2 and not is_missing(row[0]) and not is_value(row[0]) and all(map(is_missing, row[1:]))


def groups_note(header: Header, rows: list[list[str]]) -> str:
    """`rows` are the first ones, without totals. Empty cells may also be just that, so no row is changed."""
    return _merged_cells_note(header, rows) or _headings_note(header, rows)


def _headings_note(header: Header, rows: list[list[str]]) -> str:
    if len(rows) < _LEAST_ROWS or not is_heading(rows[0]) or 2 * sum(map(is_heading, rows)) > len(rows):
        return ""
    note = f"Rows such as {clip(rows[0][0], _SHOWN_CHARS)!r} may be headings of groups, but are counted as rows"
    if all(is_heading(row) or is_missing(row[0]) for row in rows):
        return f"{note}. {_fill_down(header, rows, 0)}"
    return note


def _merged_cells_note(header: Header, rows: list[list[str]]) -> str:
    columns: list[int] = []
    for column in range(min(_LEADING_COLUMNS, len(header.names) - 1) if len(rows) >= _LEAST_ROWS else 0):
        if _names_groups(rows, column, may_repeat=bool(columns)) and (column == 0 or column not in header.typed):
            columns.append(column)
    if not columns:
        return ""
    names = ", ".join(header.names[column] for column in columns)
    return f"{names} may be merged cells, set only on a group's first row. {_fill_down(header, rows, columns[0])}"


def _fill_down(header: Header, rows: list[list[str]], column: int) -> str:
    name = value = quoted(header.names[column])
    gap = next(row[column] for row in rows if is_missing(row[column]))
    if gap and column not in header.typed:
        value = f"nullif({name}, '{gap}')"
    filled = f"last_value({value} IGNORE NULLS) OVER (ROWS UNBOUNDED PRECEDING)"
    return f"To fill down: FROM (SELECT * REPLACE ({filled} AS {name}) FROM t)"


def _names_groups(rows: list[list[str]], column: int, *, may_repeat: bool) -> bool:
    """The groups inside other groups may have the same names again."""
    names = [row[column] for row in rows if not is_missing(row[column])]
    if is_missing(rows[0][column]) or 3 * len(names) > 2 * len(rows):
        return False
    has_details = all(not all(map(is_missing, row[column + 1 :])) for row in rows)
    return has_details and (may_repeat or column == 0 or len(set(names)) == len(names) > 1)
