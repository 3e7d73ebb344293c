"""Make a typed table from a raw one."""

from collections.abc import Iterator

from ctxledger.tools.spill.formats.column_types import TEXT
from ctxledger.tools.spill.formats.sql_names import quoted
from ctxledger.tools.spill.querying.cells import RawCells
from ctxledger.tools.spill.querying.json_columns import read_json_column
from ctxledger.tools.spill.querying.nulls import with_nulls
from ctxledger.tools.spill.querying.raw import RawColumn, RawTable, Workspace
from ctxledger.tools.spill.querying.text_columns import TypedColumn, read_column, reading_of, trimmed

# With no rows nothing shows a column's type, and both `sum` and `LIKE` should work on it.
_ANY_TYPE = TypedColumn("NULL", "NULL")
_NARROW = 50  # columns


def create_table(workspace: Workspace, name: str, raw: RawTable) -> dict[str, TypedColumn]:
    """Gives the new table's columns, by name."""
    columns = {}
    has_rows = bool(workspace.db.execute(f"FROM {raw.name} LIMIT 1").fetchall())
    for column, cells in zip(raw.columns, _cells_by_column(workspace, raw), strict=True):
        is_left_by_trailing_separator = column.is_unnamed and not cells.sample
        if not is_left_by_trailing_separator:
            columns[column.name] = _typed(workspace, raw, column, cells) if has_rows else _ANY_TYPE
    selected = ", ".join(f"{column.sql} AS {quoted(own_name)}" for own_name, column in columns.items())
    workspace.db.execute(f"CREATE TABLE {quoted(name)} AS SELECT {selected or '1 AS _'} FROM {raw.name}")
    workspace.drop_all()
    return columns


def _cells_by_column(workspace: Workspace, raw: RawTable) -> Iterator[RawCells]:
    """Planning a query takes time by its table's width, so a wide table is examined in narrow copies, one at a time."""
    names = [f"c{number}" for number in range(len(raw.columns))]
    if len(names) <= _NARROW:
        yield from (RawCells(workspace.db, raw.name, name) for name in names)
        return
    for start in range(0, len(names), _NARROW):
        some = names[start : start + _NARROW]
        copy = workspace.store(f"SELECT {', '.join(some)} FROM {raw.name}")
        yield from (RawCells(workspace.db, copy, name) for name in some)
        workspace.drop(copy)


def _typed(workspace: Workspace, raw: RawTable, column: RawColumn, cells: RawCells) -> TypedColumn:
    if not raw.is_json:
        cells = trimmed(cells)
        typed = read_column(cells, column.name, reading_of(cells, raw.decimal_mark))
        return with_nulls(typed, cells, raw.null_words) if typed.type == TEXT.type else typed
    typed = read_json_column(workspace, cells, column.name)
    return typed._replace(notes=(column.note, *typed.notes)) if column.note else typed
