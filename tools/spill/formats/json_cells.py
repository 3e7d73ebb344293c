"""Tables whose JSON holds plain cells in place of records: by row, as a sheet's values are, or by column."""

import json
from itertools import chain, islice
from typing import Any

from ctxledger.tools.spill.formats.json_names import boxed_cells
from ctxledger.tools.spill.formats.json_value import preview
from ctxledger.tools.spill.formats.tables import CellTable, Table
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import decode

_SAMPLED_ROWS = 1000  # of a table that is not read whole


def table_of_grid(form: str, array: Span, *, is_whole: bool) -> Table:
    """Rows with no names beside them. One of them may be the header."""
    rows = _load(array, is_whole=is_whole)
    table = CellTable(form, map(_cells, rows), array.size)
    table.is_marked = bool(table.header.rows)
    table.scale = array.length / len(rows)
    return table


def table_of_boxed_rows(form: str, array: Span, names: list[str], *, is_whole: bool) -> Table:
    rows = _load(array, is_whole=is_whole)
    cells = (_cells(boxed_cells(row) or [row]) for row in rows)
    table = CellTable(form, chain([names], cells), array.size, has_header=True)
    table.scale = array.length / len(rows)
    return table


def table_of_columns(form: str, columns: dict[str, Span], size: int, *, is_whole: bool) -> Table:
    """Each column is an array, or an object from the row's number to its value."""
    loaded = [_load(column, is_whole=is_whole) for column in columns.values()]
    cells = [_cells(list(column.values()) if isinstance(column, dict) else column) for column in loaded]
    table = CellTable(form, chain([list(columns)], map(list, zip(*cells, strict=False))), size, has_header=True)
    if not is_whole:
        first, sample = next(iter(columns.values())), loaded[0]
        table.scale = first.length / len(sample) if first.length else first.size / len(to_json(sample))
    return table


def _load(span: Span, *, is_whole: bool) -> Any:
    """A whole value has its numbers as text, so that none loses a digit."""
    if is_whole:
        return json.loads(decode(b"".join(span.raw())), strict=False, parse_float=str, parse_int=str)
    if span.kind == b"[":
        return list(islice(span.values(), _SAMPLED_ROWS))
    return {key: preview(child) for key, child in islice(span.members(), _SAMPLED_ROWS)}


def _cells(row: Any) -> list[str]:
    if not isinstance(row, list):
        row = [row]
    return [cell.strip() if isinstance(cell, str) else _written(cell) for cell in row]


def _written(cell: Any) -> str:
    return "" if cell is None else to_json(cell)
