"""A query's result as lines of CSV."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import duckdb

from ctxledger.tools.spill.querying.spelling import Spelling, shortest_form

_NEEDS_QUOTES = re.compile(r'[,"\r\n]|^\s|\s$|^(?:NULL)?$')
_ROWS_IN_A_BATCH = 10_000


def csv_lines(
    db: duckdb.DuckDBPyConnection, sql: str, spelling_of: Callable[[str], Spelling | None], reply_size: int
) -> Iterator[str]:
    """`spelling_of` is asked about each column of decimals, by its name. `reply_size` is the most that is sent."""
    relation = db.sql(sql)
    names = [name.replace("count_star()", "count").replace('"', "") for name in relation.columns]
    kinds = [str(kind) for kind in relation.types]
    spellings = [spelling_of(name) if _is_decimal(kind) else None for name, kind in zip(names, kinds, strict=True)]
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
            cells = zip(row, spellings, strict=True)
            yield ",".join(null if cell is None else _field(cell, spelling) for cell, spelling in cells)
        rows = result.fetchmany(_ROWS_IN_A_BATCH)


def _size(rows: list[tuple[Any, ...]]) -> int:
    return sum(len(cell or "NULL") + len(",") for row in rows for cell in row)


def _is_decimal(kind: str) -> bool:
    return kind.startswith("DECIMAL") and not kind.endswith("]")


def _as_text(column: str, kind: str) -> str:
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return f"to_json({column})::VARCHAR"
    if _is_decimal(kind):
        return shortest_form(f"{column}::VARCHAR")
    return f"{column}->>'$'" if kind == "JSON" else f"{column}::VARCHAR"


def _field(text: str, spelling: Spelling | None = None) -> str:
    if spelling:
        return spelling.restore(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
