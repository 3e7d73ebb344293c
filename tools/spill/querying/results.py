"""A query's result as lines of CSV, or of JSON for a script."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any

import duckdb

from ctxledger.tools.spill.querying.number_text import as_json_array
from ctxledger.tools.spill.querying.shown_columns import ShownColumns
from ctxledger.tools.spill.querying.spelling import DottedName, Spellings, restore_in_json, shortest_form

_ROWS_IN_A_BATCH = 10_000
_WRITTEN_AS_JSON = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BOOLEAN|DOUBLE|FLOAT|DECIMAL.*|JSON")
_NOT_FINITE = {"nan": "NaN", "-nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def csv_lines(
    db: duckdb.DuckDBPyConnection, sql: str, shown: ShownColumns, spellings: Spellings, reply_size: int
) -> Iterator[str]:
    """`reply_size` is the most that is sent."""
    relation = db.sql(sql)
    names = _names(relation)
    kinds = [str(kind) for kind in relation.types]
    writers = [_writer(kind, source, spellings) for kind, source in zip(kinds, shown.of(names), strict=True)]
    as_text = ", ".join(_as_text(f"#{number}", kind) for number, kind in enumerate(kinds, 1))
    result = db.execute(relation.project(as_text).sql_query())
    rows = result.fetchmany(reply_size)
    # In a result that spills, and so may be queried in turn, an empty field is what reads back as NULL.
    null = "NULL" if len(names) == 1 or _size(rows) < reply_size else ""
    yield ",".join(map(_field, names))
    if not rows:
        yield "(0 rows)"
    while rows:
        for row in rows:
            cells = zip(row, writers, strict=True)
            yield ",".join(null if cell is None else write(cell) for cell, write in cells)
        rows = result.fetchmany(_ROWS_IN_A_BATCH)


def json_lines(db: duckdb.DuckDBPyConnection, sql: str) -> Iterator[str]:
    """An array with an object for each row. Dates and times are strings."""
    relation = db.sql(sql)
    keys = [json.dumps(name) for name in _distinct(_names(relation))]
    kinds = [str(kind) for kind in relation.types]
    writers = [_json_cell if _is_nested(kind) or _WRITTEN_AS_JSON.fullmatch(kind) else json.dumps for kind in kinds]
    as_text = (f"#{n}::VARCHAR" if kind == "JSON" else _as_text(f"#{n}", kind) for n, kind in enumerate(kinds, 1))
    result = db.execute(relation.project(", ".join(as_text)).sql_query())
    lead = "["
    while rows := result.fetchmany(_ROWS_IN_A_BATCH):
        for row in rows:
            cells = zip(keys, row, writers, strict=True)
            yield lead + "{" + ",".join(f"{key}:{write(cell)}" for key, cell, write in cells) + "}"
            lead = ","
    yield "[]" if lead == "[" else "]"


def _json_cell(cell: str | None) -> str:
    return "null" if cell is None else _NOT_FINITE.get(cell, cell)


def _names(relation: duckdb.DuckDBPyRelation) -> list[str]:
    return [name.replace("count_star()", "count").replace('"', "") for name in relation.columns]


def _distinct(names: list[str]) -> list[str]:
    """A join's second `id` becomes `id_2`, since a dict would lose one."""
    taken, distinct = set(names), dict[str, None]()
    for name in names:
        if name in distinct:
            name = next(new for number in count(2) if (new := f"{name}_{number}") not in taken)
            taken.add(name)
        distinct[name] = None
    return list(distinct)


def _writer(kind: str, source: DottedName, spellings: Spellings) -> Callable[[str], str]:
    """What makes a field of CSV from a cell of this type, with its decimals as they were written."""
    if "DECIMAL" not in kind:
        return _field
    if _is_decimal(kind):
        spelling = spellings.of(source)
        return spelling.restore if spelling else _field
    spelling_of = cache(lambda key: spellings.of((*source, key) if key else source))
    return lambda cell: _field(restore_in_json(cell, spelling_of))


def _size(rows: list[tuple[Any, ...]]) -> int:
    return sum(len(cell or "NULL") + len(",") for row in rows for cell in row)


def _is_decimal(kind: str) -> bool:
    return kind.startswith("DECIMAL") and not kind.endswith("]")


def _is_nested(kind: str) -> bool:
    return kind.endswith("]") or kind.startswith(("STRUCT", "MAP"))


def _as_text(column: str, kind: str) -> str:
    if kind == "JSON[]":
        return as_json_array(column)
    if _is_nested(kind):
        return f"to_json({column})::VARCHAR"
    if _is_decimal(kind):
        return shortest_form(f"{column}::VARCHAR")
    text = f"{column}::VARCHAR"
    if kind == "JSON":  # only a string is parsed, since parsing rounds long numbers
        return f"""CASE WHEN prefix({text}, '"') THEN {column}->>'$' ELSE nullif({text}, 'null') END"""
    return text


def _field(text: str) -> str:
    # A regular expression is too slow here for a result near the size limit to be written in time.
    has_marks = "," in text or '"' in text or "\n" in text or "\r" in text
    if has_marks or text in ("", "NULL") or text != text.strip():
        return '"' + text.replace('"', '""') + '"'
    return text
