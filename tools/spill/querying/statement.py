"""Check that SQL is one SELECT that reads nothing but tables, and find the columns that it may use."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.jsonvalues import Json

MAX_SQL = 100_000
_ALLOWED_TABLE_FUNCTIONS = {"unnest", "range", "generate_series", "json_each", "json_tree"}
_SETTINGS_FUNCTIONS = {"current_setting", "getenv", "getvariable", "write_log", "json_serialize_plan"}
_SYSTEM_TABLE_PREFIXES = ("duckdb_", "pg_", "pragma_")
_NODES_THAT_NAME_NO_COLUMN = ("STAR", "POSITIONAL_REFERENCE", "PIVOT", "SHOW_REF")  # *, #1, PIVOT, DESCRIBE


def names_used(db: duckdb.DuckDBPyConnection, sql: str) -> set[str] | None:
    """Every name that could be a column, in lower case; None if the statement may use columns without naming them."""
    nodes = list(_nodes(_parse_select(db, sql)))
    for node in nodes:
        _refuse_outside_access(node)
    table_names = {"t"} | {str(node.get("alias", "")).lower() for node in nodes if node.get("type") == "BASE_TABLE"}
    names: set[str] = set()
    for node in nodes:
        if _uses_unnamed_columns(node) or _is_whole_row(node, table_names):
            return None
        names.update(name.lower() for name in node.get("column_names", ()))
        names.update(name.lower() for name in node.get("using_columns", ()))
    return names


def _parse_select(db: duckdb.DuckDBPyConnection, sql: str) -> Any:
    """The syntax tree. DuckDB gives one for a SELECT only."""
    if len(sql) > MAX_SQL:
        raise LedgerError(f"sql may be at most {MAX_SQL:,} characters.")
    statements = db.extract_statements(sql)
    tree = json.loads(db.execute("SELECT json_serialize_sql(?, skip_empty := true)", [sql]).fetchall()[0][0])
    if len(statements) != 1 or tree["error"]:
        raise LedgerError("sql must be one SELECT over the table t. It cannot change anything.")
    return tree


def _refuse_outside_access(node: Json) -> None:
    function = str(node.get("function_name", "")).lower()
    table = str(node.get("table_name", "")).lower()
    if node.get("type") == "TABLE_FUNCTION":
        name = node["function"]["function_name"]
        if name.lower() not in _ALLOWED_TABLE_FUNCTIONS:
            raise LedgerError(f"{name}() is not allowed: a query reads the table t and nothing else.")
    if function in _SETTINGS_FUNCTIONS or table.startswith(_SYSTEM_TABLE_PREFIXES):
        raise LedgerError(f"{function or table} is not allowed: a query reads the table t and nothing else.")


def _uses_unnamed_columns(node: Json) -> bool:
    """As `SELECT *`, `NATURAL JOIN` and `FROM t AS u(a, b)` do."""
    kind = node.get("type")
    renames_by_position = kind == "BASE_TABLE" and "column_name_alias" in node
    return kind in _NODES_THAT_NAME_NO_COLUMN or node.get("ref_type") == "NATURAL" or renames_by_position


def _is_whole_row(node: Json, table_names: set[str]) -> bool:
    """As in `SELECT t FROM t`."""
    path = node.get("column_names", ())
    return len(path) == 1 and path[0].lower() in table_names


def _nodes(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        for child in value.values():
            yield from _nodes(child)
    elif isinstance(value, list):
        for child in value:
            yield from _nodes(child)
