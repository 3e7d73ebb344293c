"""Check that SQL is one SELECT that reads nothing but tables, and find the tables and columns that it may use."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import duckdb

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.querying.raw import ALL_COLUMNS, ColumnChoice
from ctxledger.tools.spill.querying.shown_columns import ShownColumns
from ctxledger.tools.spill.querying.syntax_tree import function_arguments, nodes_of
from ctxledger.tools.text.jsonvalues import Json, dig

MAX_SQL = 100_000
_ALLOWED_TABLE_FUNCTIONS = {"unnest", "range", "generate_series", "json_each", "json_tree"}
_SETTINGS_FUNCTIONS = {"current_setting", "getenv", "getvariable", "write_log", "json_serialize_plan"}
_SYSTEM_TABLE_PREFIXES = ("duckdb_", "pg_", "pragma_")
_NODES_THAT_NAME_NO_COLUMN = ("STAR", "POSITIONAL_REFERENCE", "PIVOT", "SHOW_REF")  # *, #1, PIVOT, DESCRIBE
_ONLY_TABLES = "is not allowed: a query reads spills and nothing else."


class SqlStatement(NamedTuple):
    """Its names are in lower case."""

    tables: frozenset[str]  # that may be the spill's own
    pointers: list[str]  # that it uses as tables
    columns: ColumnChoice
    shown: ShownColumns
    patterns: list[str]  # its regular expressions, as they are written


def read_sql(db: duckdb.DuckDBPyConnection, sql: str) -> SqlStatement:
    tree = _parse_select(db, sql)
    nodes = list(nodes_of(tree))
    for node in nodes:
        _refuse_outside_access(node)
    tables = set(_table_names(tree, frozenset()))
    pointers = {name for name in tables if name.startswith("spill://")}
    patterns = list(filter(None, map(_pattern, nodes)))
    return SqlStatement(frozenset(tables - pointers), sorted(pointers), _columns(nodes), ShownColumns(nodes), patterns)


def _pattern(node: Json) -> str:
    """The parser makes `~` and SIMILAR TO into such calls too."""
    arguments = function_arguments(node) if str(node.get("function_name")).startswith("regexp_") else []
    return str(dig(arguments[1], "literal", "text") or "") if len(arguments) > 1 else ""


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
            raise LedgerError(f"{name}() {_ONLY_TABLES}")
    if function in _SETTINGS_FUNCTIONS or table.startswith(_SYSTEM_TABLE_PREFIXES):
        raise LedgerError(f"{function or table} {_ONLY_TABLES}")


def _table_names(value: Any, ctes: frozenset[str]) -> Iterator[str]:
    """The tables that are read, but not where WITH has given their name to a subquery."""
    if isinstance(value, list):
        for child in value:
            yield from _table_names(child, ctes)
    if not isinstance(value, dict):
        return
    for cte in (value.get("cte_map") or {}).get("map", ()):
        yield from _table_names(cte["value"], ctes)
        ctes |= {cte["key"].lower()}
    if _asks_what_tables_there_are(value):
        yield "t"
    elif value.get("type") == "BASE_TABLE":
        name = value.get("table_name", "").lower()
        if name not in ctes or value.get("schema_name"):
            yield name
    yield from _table_names([child for key, child in value.items() if key != "cte_map"], ctes)


def _asks_what_tables_there_are(node: Json) -> bool:
    is_show = node.get("type") == "SHOW_REF" and not node.get("query")
    return is_show or str(node.get("schema_name")).lower() == "information_schema"


def _columns(nodes: list[Json]) -> ColumnChoice:
    """Every name that could be a column; all columns if the statement may use some without naming them.

    A needless name is not free: every JSON record is searched for one that the first records lack.
    """
    tables = [node for node in nodes if node.get("type") == "BASE_TABLE"]
    table_names = {str(table.get(key, "")).lower() for table in tables for key in ("table_name", "alias")}
    sorted_aliases = {id(key) for node in nodes for key in _sort_keys_that_are_aliases(node)}
    names: set[str] = set()
    for node in nodes:
        path = _dotted_name(node)
        is_whole_row = bool(path) and path[-1] in table_names  # as in `SELECT t FROM t`
        if is_whole_row or _uses_unnamed_columns(node):
            return ALL_COLUMNS
        if id(node) not in sorted_aliases:
            names.update(_possible_columns(path, table_names))
        names.update(name.lower() for name in node.get("using_columns", ()))
    return ColumnChoice(frozenset(names))


def _dotted_name(node: Json) -> list[str]:
    """Of a column, or of what a function is called on, as in `user.login.upper()`."""
    parts = node.get("column_names", ())
    if node.get("class") == "FUNCTION":
        parts = [node.get("catalog"), node.get("schema")]
    return [part.lower() for part in parts if part]


def _possible_columns(path: list[str], table_names: set[str]) -> list[str]:
    """Neither the table in `t.user` nor the field in `user.login` is one."""
    if path and path[0] in table_names:
        return path[1:2]
    return path if table_names.intersection(path) else path[:1]


def _sort_keys_that_are_aliases(select: Json) -> Iterator[Json]:
    """Only as a whole key of ORDER BY does an alias hide a column of the same name."""
    aliases = [[item["alias"].lower()] for item in select.get("select_list", ()) if "alias" in item]
    for modifier in select.get("modifiers", ()):
        keys = (order["expression"] for order in modifier.get("orders", ()))
        yield from (key for key in keys if key["type"] == "COLUMN_REF" and _dotted_name(key) in aliases)


def _uses_unnamed_columns(node: Json) -> bool:
    """As `SELECT *`, `NATURAL JOIN` and `FROM t AS u(a, b)` do."""
    kind = node.get("type")
    renames_by_position = kind == "BASE_TABLE" and "column_name_alias" in node
    is_natural_join = node.get("ref_type") == "NATURAL"
    return (
        kind in _NODES_THAT_NAME_NO_COLUMN
        or is_natural_join
        or renames_by_position
        or _asks_what_tables_there_are(node)
    )
