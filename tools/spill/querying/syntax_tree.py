"""DuckDB's syntax tree of a query, as JSON: reading it, changing its nodes and writing it as SQL again."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb

from ctxledger.tools.text.jsonvalues import Json

_NO_ORDER = {"type": "ORDER_MODIFIER", "orders": []}


def tree_of(parser: duckdb.DuckDBPyConnection, sql: str) -> Any:
    return json.loads(parser.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])


def sql_of(parser: duckdb.DuckDBPyConnection, tree: Any) -> str:
    return str(parser.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0])


def nodes_of(value: Any) -> Iterator[Json]:
    """The outermost first."""
    if isinstance(value, dict):
        yield value
        for child in value.values():
            yield from nodes_of(child)
    elif isinstance(value, list):
        for child in value:
            yield from nodes_of(child)


def function_arguments(call: Json) -> list[Json]:
    return [argument["expression"] for argument in call.get("arguments", ())]


def string_constant(text: str) -> Json:
    return {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": "STRING", "text": text}}


def set_function(call: Json, name: str) -> None:
    call["function_name"] = name
    call["qualified_name"] = {"path": [*call.get("qualified_name", {}).get("path", ())[:-1], name]}


def pass_through(function: str, node: Json) -> None:
    """Make `x` into `function(x)`."""
    call = {"class": "FUNCTION", "type": "FUNCTION", "arguments": [{}], "order_bys": _NO_ORDER}
    set_function(call, function)
    wrap(node, call)


def wrap(node: Json, call: Json) -> None:
    """Put the call in the node's place, with the node as its first argument."""
    call["arguments"][0]["expression"] = node | {"alias": ""}
    replace_node(node, call)


def replace_node(node: Json, new: Json) -> None:
    """It keeps its alias."""
    alias = node.get("alias", "")
    node.clear()
    node.update(new, alias=alias)
