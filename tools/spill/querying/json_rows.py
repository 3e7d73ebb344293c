"""Load JSON records. DuckDB parses them, and each cell stays a JSON value."""

from collections.abc import Iterator
from itertools import chain

import duckdb

from ctxledger.tools.spill.formats.delimited import LONGEST_ROW
from ctxledger.tools.spill.formats.header import unique
from ctxledger.tools.spill.formats.json_value import JsonTable
from ctxledger.tools.spill.formats.sql_names import literal
from ctxledger.tools.spill.querying.number_text import with_numbers_marked, without_marks
from ctxledger.tools.spill.querying.raw import ColumnChoice, RawColumn, RawTable, Workspace, numbered_cells
from ctxledger.tools.text.wording import plural

_USUAL_LONGEST_RECORD = 4 * 1024 * 1024  # DuckDB's buffers grow with this
_SAMPLED_RECORDS = 1000
_IS_NO_OBJECT = "(json IS NULL OR NOT prefix(json, '{'))"


def load_json_rows(workspace: Workspace, tables: list[JsonTable], choice: ColumnChoice) -> RawTable:
    """The tables are all arrays or all sequences, and either all keyed or all with the same names by position."""
    records = _load_records(workspace, tables)
    if tables[0].by_position:
        raw = _cells_by_position(workspace, records, tables[0].columns, choice)
    else:
        raw = _cells_by_key(workspace, records, choice)
    workspace.drop(records)
    return raw


def _load_records(workspace: Workspace, tables: list[JsonTable]) -> str:
    """A working table with one record in each row of its column `json`."""
    try:
        if tables[0].is_sequence:
            workspace.write(chain.from_iterable(chain(table.export(), [b"\n"]) for table in tables))
            return _read_records(workspace, "unstructured", _USUAL_LONGEST_RECORD)
        workspace.write(_as_one_array(tables))
        return _read_records(workspace, "array", _USUAL_LONGEST_RECORD)
    except duckdb.InvalidInputException:
        # Python's parser takes more, and says where it cannot.
        workspace.write(chain.from_iterable(table.export_mended() for table in tables))
        longest = min(workspace.scratch.stat().st_size, LONGEST_ROW)
        return _read_records(workspace, "newline_delimited", max(longest, _USUAL_LONGEST_RECORD))


def _as_one_array(tables: list[JsonTable]) -> Iterator[bytes]:
    if len(tables) == 1:
        yield from tables[0].export()
        return
    separator = b""
    yield b"["
    for table in tables:
        items = b"".join(table.export()).strip()[1:-1].strip()
        if items:
            yield separator + items
            separator = b","
    yield b"]"


def _read_records(workspace: Workspace, layout: str, longest: int) -> str:
    return workspace.store(
        f"""SELECT json::VARCHAR AS json FROM read_json_objects({literal(workspace.scratch)},
            format='{layout}', compression='none', maximum_object_size={longest})"""
    )


def _cells_by_position(workspace: Workspace, records: str, names: list[str], choice: ColumnChoice) -> RawTable:
    kept = choice.numbers_in(names)
    pointers = [f"/{number}" for number in [*kept, len(names)]]
    *cells, surplus = _picked_cells(pointers)
    name = workspace.store(
        f"SELECT {numbered_cells(cells)}, {surplus} AS surplus FROM {_with_picked(records, pointers)}"
    )
    [(too_long,)] = workspace.db.execute(f"SELECT count(surplus) FROM {name}").fetchall()
    note = f"In {plural(too_long, 'row')}, cells after the last named column were not read; use path for them."
    columns = [RawColumn(names[number]) for number in kept]
    return RawTable(name, columns, len(names), is_json=True, notes=(note,) if too_long else ())


def _cells_by_key(workspace: Workspace, records: str, choice: ColumnChoice) -> RawTable:
    keys = _keys_in(workspace, f"(FROM {records} LIMIT {_SAMPLED_RECORDS})")
    has_other_items = False
    notes = _notes_on_twins(keys)
    # Any name that the first records lack may be a key of later ones, even if SQL has another meaning for it.
    if choice.leading or not choice.names <= {name.lower() for name in unique(keys)}:
        keys = list(dict.fromkeys(keys + _keys_in(workspace, records)))
        has_other_items = bool(workspace.db.execute(f"FROM {records} WHERE {_IS_NO_OBJECT} LIMIT 1").fetchall())
    names = unique([*keys, "value"] if has_other_items or not keys else keys)
    kept = choice.numbers_in(names)
    keyed = [number for number in kept if number < len(keys)]
    pointers = ["/" + keys[number].replace("~", "~0").replace("/", "~1") for number in keyed]
    cells = _picked_cells(pointers)
    columns = [_keyed_column(names[number], keys[number], notes) for number in keyed]
    if len(keys) in kept:
        cells.append(f"CASE WHEN {_IS_NO_OBJECT} THEN nullif(json, 'null') END")
        columns.append(RawColumn(names[-1]))
    name = workspace.store(f"SELECT {numbered_cells(cells)} FROM {_with_picked(records, pointers)}")
    return RawTable(name, columns, len(names), is_json=True)


def _notes_on_twins(keys: list[str]) -> dict[str, str]:
    """A query that names `ID` gets the column `id`, so that column must say where the other is. By lower-case name."""
    renamed = ((key, name) for key, name in zip(keys, unique(keys), strict=True) if key != name)
    return {key.lower(): f"is not the key {key!r}, which is the column {name}" for key, name in renamed}


def _keyed_column(name: str, key: str, notes: dict[str, str]) -> RawColumn:
    if name != key:
        return RawColumn(name, note=f"is the key {key!r}, since SQL ignores case")
    return RawColumn(name, note=notes.get(name.lower(), ""))


def _keys_in(workspace: Workspace, records: str) -> list[str]:
    """In the order of the commonest kind of record."""
    query = f"SELECT json_keys(json) FROM {records} GROUP BY 1 ORDER BY count(*) DESC, 1"
    return list(dict.fromkeys(key for (keys,) in workspace.db.execute(query).fetchall() for key in keys or ()))


def _with_picked(records: str, pointers: list[str]) -> str:
    """The records, each with the list `picked` of what the JSON pointers find. So each is parsed only once."""
    if not pointers:
        return records
    picked = f"json_extract({with_numbers_marked('json')}, [{', '.join(map(literal, pointers))}])"
    return f"(SELECT json, {picked} AS picked FROM {records})"


def _picked_cells(pointers: list[str]) -> list[str]:
    cells = (without_marks(f"picked[{number}]::VARCHAR") for number in range(1, len(pointers) + 1))
    return [f"nullif({cell}, 'null')" for cell in cells]
