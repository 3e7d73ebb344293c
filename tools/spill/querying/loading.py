"""Load tables with the same columns as one raw table. They may differ in column order, dialect and form."""

from collections.abc import Hashable
from itertools import groupby

from ctxledger.tools.spill.formats.column_types import COMMA_NUMBER
from ctxledger.tools.spill.formats.json_value import JsonTable
from ctxledger.tools.spill.formats.sql_names import literal
from ctxledger.tools.spill.formats.tables import Table, TextTable
from ctxledger.tools.spill.querying.json_rows import load_json_rows
from ctxledger.tools.spill.querying.raw import ColumnChoice, RawColumn, RawTable, Workspace, numbered_cells
from ctxledger.tools.spill.querying.text_rows import load_text_rows


def load_rows(workspace: Workspace, tables: list[Table], choice: ColumnChoice) -> RawTable:
    """The tables' cells are all text or all JSON."""
    batches = [_load_batch(workspace, list(batch), choice) for _, batch in groupby(tables, key=_layout)]
    return batches[0] if len(batches) == 1 else _joined(workspace, batches)


def _layout(table: Table) -> Hashable:
    """Neighbours that agree on this can be read from one file, so a thousand pages cost no more than one."""
    if isinstance(table, JsonTable):
        return table.is_sequence, tuple(table.columns) if table.by_position else None
    assert isinstance(table, TextTable)
    return table.dialect, tuple(table.columns)


def _load_batch(workspace: Workspace, tables: list[Table], choice: ColumnChoice) -> RawTable:
    if records := [table for table in tables if isinstance(table, JsonTable)]:
        return load_json_rows(workspace, records, choice)
    return load_text_rows(workspace, [table for table in tables if isinstance(table, TextTable)], choice)


def _joined(workspace: Workspace, batches: list[RawTable]) -> RawTable:
    columns: dict[str, RawColumn] = {}
    for batch in batches:
        for column in batch.columns:
            columns.setdefault(column.name.lower(), column)
    joined = RawTable(
        name="",
        columns=list(columns.values()),
        width=max(len(columns), *(batch.width for batch in batches)),
        is_json=batches[0].is_json,
        decimal_mark=_common_mark({batch.decimal_mark for batch in batches}),
        null_words=frozenset.intersection(*(batch.null_words for batch in batches)),
        notes=tuple(note for batch in batches for note in batch.notes),
    )
    name = workspace.store(_query_as(joined, batches[0]))
    for batch in batches[1:]:
        workspace.db.execute(f"INSERT INTO {name} {_query_as(joined, batch)}")
    return joined._replace(name=name)


def _common_mark(marks: set[str]) -> str:
    """The empty mark is that of a table that does not settle it."""
    return "." if "." in marks else max(marks)


def _query_as(joined: RawTable, batch: RawTable) -> str:
    """A batch's rows, with the columns of the joined table and its decimal mark."""
    own = {column.name.lower(): f"c{number}" for number, column in enumerate(batch.columns)}
    cells = []
    for column in joined.columns:
        cell = own.get(column.name.lower(), "NULL::VARCHAR")
        if batch.decimal_mark == "," and joined.decimal_mark == ".":
            is_number = f"regexp_full_match(trim({cell}), {literal(COMMA_NUMBER)})"
            cell = f"CASE WHEN {is_number} THEN translate({cell}, ',.', '.') ELSE {cell} END"
        cells.append(cell)
    return f"SELECT {numbered_cells(cells)} FROM {batch.name}"
