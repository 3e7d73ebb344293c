"""Column names that a database sends apart from its rows, and the cells that they name."""

import re
from typing import Any

from ctxledger.tools.spill.formats.header import unique
from ctxledger.tools.text.jsonspan import Span

_LARGEST_SCHEMA = 512 * 1024  # bytes
_SCHEMA_KEY = re.compile(
    r"(?i)(?:col(?:umn)?s?|fields?|headers?|meta|schema|keys)(?:_?(?:names?|headers|info|metadata))?"
    r"|manifest|(?:result_?set_?)?metadata|row_?type|列名?|表头"
)
_NAME_KEYS = ("name", "Name", "field", "column_name", "ColumnName", "columnName", "label", "title", "text")


def names_in(key: str, member: Span) -> list[str] | None:
    """The names in a member such as `"columns": ["id"]` or `"schema": {"fields": [{"name": "id"}]}`."""
    if not _SCHEMA_KEY.fullmatch(key) or member.size > _LARGEST_SCHEMA:
        return None
    return _names(member.load())


def _names(schema: Any) -> list[str] | None:
    if isinstance(schema, dict):
        inner = (_names(value) for key, value in schema.items() if _SCHEMA_KEY.fullmatch(key))
        return next(filter(None, inner), None)
    if not isinstance(schema, list) or not schema:
        return None
    names = [_name_of(column) for column in schema]
    return unique(map(str, names)) if all(isinstance(name, str | int) for name in names) else None


def _name_of(column: Any) -> Any:
    """From `"id"`, `{"name": "id"}` or `["id", "int"]`."""
    if isinstance(column, dict):
        return next((column[key] for key in _NAME_KEYS if key in column), None)
    return column[0] if isinstance(column, list) and column else column


def boxed_cells(row: Any) -> list[Any] | None:
    """The values of a row whose cells are each an object, as in BigQuery's `{"f": [{"v": "1"}]}`; else None."""
    if isinstance(row, dict) and len(row) == 1:
        (row,) = row.values()
    if not isinstance(row, list) or not all(isinstance(cell, dict) and len(cell) <= 1 for cell in row):
        return None
    return [None if cell.get("isNull") else next(iter(cell.values()), None) for cell in row]
