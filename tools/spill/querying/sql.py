"""Run one SELECT on a connection that holds one spill and can reach nothing else."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.notice.table import typed
from ctxledger.tools.spill.querying.columns import create_table
from ctxledger.tools.spill.querying.jobs import MOST_NOTES
from ctxledger.tools.spill.querying.loading import Loader
from ctxledger.tools.spill.querying.statement import names_used
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.wording import clip

_LOAD_ALL_UP_TO = 200_000
_NEEDS_QUOTES = re.compile(r'[,"\r\n]|^\s|\s$|^(?:NULL)?$')
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "temp_directory": "",
}


class _Loaded(NamedTuple):
    key: tuple[Path, str, int]  # the spill, the JSONPath and the memory limit
    wanted: set[str] | None
    db: duckdb.DuckDBPyConnection
    notes: tuple[str, ...]
    column_notes: dict[str, str]
    # Whether it answers a query on some of its columns as a table of only those would. It may not if it has times with
    # offsets, which set the time zone of all columns, or late JSON keys, which can take names and add notes.
    serves_subsets: bool


_loaded: list[_Loaded] = []  # the last table, for the next question about it


def run_sql(
    spill: Spill, sql: str, path: str, scratch: Path, memory: int, notes: list[str], small: int
) -> Iterator[str]:
    """The result as lines of CSV. `small` is the most that a reply can hold."""
    try:
        used = names_used(_parser(), sql)
    except duckdb.ParserException as error:
        raise LedgerError(_message(error)) from None
    for wanted in (used if spill.size > _LOAD_ALL_UP_TO else None, None):
        loaded = _table_for(spill, path, wanted, scratch, memory)
        relevant = [note for name, note in loaded.column_notes.items() if used is None or name.lower() in used]
        notes[:] = [*loaded.notes, *relevant]
        try:
            yield from _lines(loaded.db, sql, small)
            return
        except duckdb.Error as error:
            unbound = isinstance(error, duckdb.BinderException | duckdb.CatalogException)
            if not unbound or wanted is None:
                columns = [(name, clip(kind, 200)) for name, kind in _columns(loaded.db, wanted)]
                raise LedgerError(
                    "\n".join([_message(error), *notes[:MOST_NOTES], f"Columns of t: {typed(columns, 80)}"])
                ) from None


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=_CONFIG | {"threads": 1})


def _table_for(spill: Spill, path: str, wanted: set[str] | None, scratch: Path, memory: int) -> _Loaded:
    """A table with the wanted columns. The last one is used again only where that cannot change the reply."""
    if not _loaded or _loaded[0].key != (spill.path, path, memory):
        return _load(spill, path, wanted, scratch, memory)
    last = _loaded[0]
    if last.wanted == wanted:
        return last
    if wanted is not None and last.serves_subsets:
        if last.wanted is None or wanted <= last.wanted:
            return last
        # The earlier columns are kept, since queries tend to come back to them.
        widened = _load(spill, path, wanted | last.wanted, scratch, memory)
        if widened.serves_subsets or widened.wanted == wanted:
            return widened
    return _load(spill, path, wanted, scratch, memory)


def _load(spill: Spill, path: str, wanted: set[str] | None, scratch: Path, memory: int) -> _Loaded:
    while _loaded:
        _loaded.pop().db.close()
    db = duckdb.connect(config=_CONFIG | {"memory_limit": f"{memory * 3 // 4}B"})
    try:
        db.execute("SET TimeZone='UTC'; SET enable_progress_bar=false; SET python_enable_replacements=false")
        raw = Loader(db, spill, wanted, scratch).load(path)
        column_notes = create_table(db, raw)
        db.execute("SET enable_external_access=false; SET lock_configuration=true")
    except duckdb.Error as error:
        problem = _message(error).replace(str(scratch), "the spill").replace(str(spill.path), "the spill")
        raise LedgerError(f"Cannot read the spill as a table. {problem}") from None
    has_offsets = any(kind == "TIMESTAMP WITH TIME ZONE" for _, kind in _columns(db, None))
    serves_subsets = not has_offsets and not raw.has_late_keys
    _loaded.append(_Loaded((spill.path, path, memory), wanted, db, raw.notes, column_notes, serves_subsets))
    return _loaded[0]


def _columns(db: duckdb.DuckDBPyConnection, wanted: set[str] | None) -> list[tuple[str, str]]:
    """The name and type of each wanted column of `t`."""
    table = db.table("t")
    described = zip(table.columns, map(str, table.types), strict=True)
    return [(name, kind) for name, kind in described if wanted is None or name.lower() in wanted]


def _lines(db: duckdb.DuckDBPyConnection, sql: str, small: int) -> Iterator[str]:
    relation = db.sql(sql)
    names = [name.replace("count_star()", "count").replace('"', "") for name in relation.columns]
    columns = ", ".join(_as_text(f"#{n}", str(kind)) for n, kind in enumerate(relation.types, 1))
    texts = db.execute(relation.project(columns).sql_query())
    rows = texts.fetchmany(small)
    # In a result that spills, and so may be queried in turn, an empty field is what reads back as NULL.
    null = "NULL" if len(names) == 1 or sum(len(cell or "NULL") + 1 for row in rows for cell in row) < small else ""
    yield ",".join(_cell(name, null) for name in names)
    if not rows:
        yield "(0 rows)"
    while rows:
        yield from (",".join(_cell(cell, null) for cell in row) for row in rows)
        rows = texts.fetchmany(10_000)


def _as_text(column: str, kind: str) -> str:
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return f"to_json({column})::VARCHAR"
    if kind.startswith("DECIMAL") and not kind.endswith(",0)"):
        return f"rtrim(rtrim({column}::VARCHAR, '0'), '.')"
    return f"{column}->>'$'" if kind == "JSON" else f"{column}::VARCHAR"


def _cell(text: str | None, null: str) -> str:
    if text is None:
        return null
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _message(error: Exception) -> str:
    return clip(" ".join(re.split(r"\n\n|\s*Candidate (?:bindings|functions)", str(error))[0].split()), 400)
