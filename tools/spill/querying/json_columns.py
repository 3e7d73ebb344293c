"""Give a column of JSON values its type. Objects become structs, and numbers sent as strings become numbers."""

import json
import re
from functools import cached_property
from typing import Any

from ctxledger.tools.spill.formats.column_types import EITHER_MARK, MISSING, PLAIN_NUMBER, TEXT, has_decimal_comma
from ctxledger.tools.spill.formats.sql_names import literal
from ctxledger.tools.spill.querying.cells import RawCells
from ctxledger.tools.spill.querying.number_text import (
    has_long_fraction,
    has_long_number,
    with_numbers_marked,
    without_marks,
)
from ctxledger.tools.spill.querying.raw import Workspace
from ctxledger.tools.spill.querying.spelling import DottedName, Spelling
from ctxledger.tools.spill.querying.text_columns import TypedColumn, read_column, reading_of

_MOST_FIELDS = 200  # an object with more is a map, and stays JSON
# Only a string with an escape needs the parser.
_UNQUOTED = """CASE WHEN NOT prefix(V, '"') THEN V WHEN contains(V, '\\') THEN V->>'$' ELSE V[2:-2] END"""
_MAY_BE_NUMBER = re.compile(f"{PLAIN_NUMBER}|{MISSING}|")
# Integers must be signed, to be subtracted.
_SIMPLE_TYPES = {"UBIGINT": "HUGEINT", "NULL": "VARCHAR"}
_KEPT_AS_JSON = "is JSON, to keep every digit of its numbers, so its arrays count from 0 and x->'$[*]' lists one"


def read_json_column(workspace: Workspace, cells: RawCells, name: str) -> TypedColumn:
    (codes,) = cells.aggregate("list(DISTINCT ord(V))")
    starts = {chr(code) for code in codes or ()}
    if starts and starts <= set("{["):
        return _read_nested(workspace, cells)
    if '"' not in starts:
        return read_column(cells, name, reading_of(cells, "."), keeps_zeros=False)
    cells = cells.rewritten(_UNQUOTED)
    reading = reading_of(cells, ".")
    if has_decimal_comma(reading):
        reading = TEXT._replace(note=f"its commas could be decimal marks or separators; {EITHER_MARK}")
    return read_column(cells, name, reading)


def _read_nested(workspace: Workspace, cells: RawCells) -> TypedColumn:
    as_json = TypedColumn(f"{cells.expression}::JSON", "JSON")
    if cells.find(r"regexp_matches(V, '[:,\[]-?[0-9]{20}')") is not None:
        # Integers too long for 64 bits would be rounded inside a struct.
        has_arrays = cells.find("contains(V, '[')") is not None
        return as_json._replace(notes=(_KEPT_AS_JSON,)) if has_arrays else as_json
    (found,) = cells.aggregate("json_group_structure(V::JSON)::VARCHAR")
    fields = _Fields(workspace, cells)
    structure = fields.typed(json.loads(found), "$", (), [json.loads(cell) for cell in cells.sample])
    if structure == "JSON":
        return as_json
    if fields.has_overlong_numbers and structure == ["JSON"]:
        items = f"json_extract({with_numbers_marked(cells.expression)}, '$[*]')"
        exact = f"list_transform({items}, lambda item: nullif({without_marks('item::VARCHAR')}, 'null')::JSON)"
        return TypedColumn(exact, "JSON[]")
    if fields.has_overlong_numbers:
        return as_json._replace(notes=(_KEPT_AS_JSON,))
    sql = f"from_json({cells.expression}, {literal(json.dumps(structure))})"
    return TypedColumn(sql, "STRUCT", tuple(fields.notes), fields.spellings, double_fields=frozenset(fields.doubles))


class _Fields:
    """Types what is inside the objects and arrays of one column."""

    def __init__(self, workspace: Workspace, cells: RawCells) -> None:
        self._workspace = workspace
        self._cells = cells
        self.notes: list[str] = []
        self.spellings: dict[DottedName, Spelling] = {}
        self.doubles: set[str] = set()
        self.has_overlong_numbers = False

    def typed(self, structure: Any, path: str, keys: tuple[str, ...], sample: list[Any]) -> Any:
        """`structure` is what DuckDB found at `path`, which has these `keys`; `sample` is the first rows' values."""
        if isinstance(structure, list):
            items = [item for array in sample if isinstance(array, list) for item in array]
            return [self.typed(structure[0], f"{path}[*]", keys, items)]
        if isinstance(structure, dict):
            return self._struct(structure, path, keys, [each for each in sample if isinstance(each, dict)])
        if structure == "DOUBLE":
            return self._fraction_type(path, keys)
        may_be_numbers = all(value is None or _MAY_BE_NUMBER.fullmatch(str(value)) for value in sample)
        if structure in ("VARCHAR", "JSON") and may_be_numbers and (number_type := self._number_type(path, keys)):
            return number_type
        return self._json_type(path) if structure == "JSON" else _SIMPLE_TYPES.get(structure, structure)

    @cached_property
    def _has_long_number(self) -> bool:
        """Few columns do, and this is quicker to ask than what is at each path."""
        return has_long_number(self._cells)

    def _json_type(self, path: str) -> str:
        """For values of several kinds. As a field or an item, they would have their fractions read as floats."""
        if path != "$" and self._has_long_number:
            self.has_overlong_numbers |= has_long_fraction(self._cells_at(path))
        return "JSON"

    def _struct(self, fields: dict[str, Any], path: str, keys: tuple[str, ...], sample: list[dict[str, Any]]) -> Any:
        distinct_names = {key.lower() for key in fields if key}
        if not fields or len(distinct_names) < len(fields) or len(fields) > _MOST_FIELDS:
            return self._json_type(path)
        typed = {}
        for key, structure in fields.items():
            step = key.replace("\\", "\\\\").replace('"', '\\"')
            typed[key] = self.typed(structure, f'{path}."{step}"', (*keys, key), [each.get(key) for each in sample])
        return typed

    def _number_type(self, path: str, keys: tuple[str, ...]) -> str | None:
        """The type of the strings at a path, if every one is a plain number or missing."""
        name = keys[-1] if keys else ""
        cells = self._cells_at(path)
        if (odd := cells.misfit(PLAIN_NUMBER)) is not None:
            if re.fullmatch(PLAIN_NUMBER, cells.sample[0]):
                self.notes.append(f"has text in {name}: {odd[:40]!r} is not a plain number")
            return None
        column = read_column(cells, name, reading_of(cells, "."))
        self._remember(column, keys)
        return None if column.type == TEXT.type else column.type

    def _fraction_type(self, path: str, keys: tuple[str, ...]) -> str:
        """The type of the bare numbers at a path, of which some are not integers."""
        cells = self._cells_at(path)
        column = read_column(cells, "", reading_of(cells, "."), keeps_zeros=False)
        self._remember(column, keys)
        # DuckDB's cast refuses some long numbers with an exponent, and a struct would then have NULL.
        is_lost = f"TRY_CAST(V AS {column.type}) IS NULL"
        self.has_overlong_numbers |= column.type == TEXT.type or cells.find(is_lost) is not None
        return column.type

    def _cells_at(self, path: str) -> RawCells:
        found = f"json_extract_string({with_numbers_marked('V')}, {literal(path)})"
        if "[*]" in path:
            found = f"unnest({found})"
        fields = f"SELECT {found} AS found FROM ({self._cells.query})"
        table = self._workspace.store(f"SELECT {without_marks('found')} AS field FROM ({fields})")
        return RawCells(self._workspace.db, table, "field")

    def _remember(self, column: TypedColumn, keys: tuple[str, ...]) -> None:
        name = keys[-1] if keys else ""
        self.notes += (f"has a field {name} that {note}" for note in column.notes)
        if spelling := column.spellings.get(()):
            self.spellings[tuple(key.lower() for key in keys)] = spelling
        if column.type == "DOUBLE":
            self.doubles.add(name.lower())
