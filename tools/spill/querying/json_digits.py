"""Keep every digit of a long fraction that a query takes out of JSON, where DuckDB would read it as a float.

The fraction is made a marked string on its way in, and a number again on its way out. So `o->>'a'` is run as
`unmarked(marked_json(o)->>'a')`. Only a query on data that has such a fraction is changed.
"""

import duckdb

from ctxledger.tools.spill.querying.number_text import LONG_NUMBER, as_json_array, with_numbers_marked, without_marks
from ctxledger.tools.spill.querying.syntax_tree import (
    function_arguments,
    nodes_of,
    pass_through,
    replace_node,
    set_function,
    string_constant,
)
from ctxledger.tools.text.jsonvalues import Json

MAY_ROUND = "This query may round long numbers inside JSON to about 15 digits; ->, ->>, json_each and path keep all."
JSON_TYPES = ("JSON", "JSON[]")
_EXTRACTING = ("->>", "json_extract", "json_extract_path", "json_extract_string", "json_extract_path_text")
_WALKING = ("json_each", "json_tree")
_GIVING_NO_NUMBER = ("json_keys", "json_type", "json_valid", "json_exists", "json_array_length", "json_structure")
_NESTING = ("struct_pack", "row", "map")  # JSON inside what they make is parsed when that is read as JSON
_NESTED_TYPES = ("list", "array", "struct", "map", "variant")


def define_json_macros(db: duckdb.DuckDBPyConnection) -> None:
    """A macro is bound for every type that it is given, so `cast_to_type` makes the branches that are not taken fit."""
    items = "cast_to_type(v, NULL::VARCHAR[])"
    macros = {
        "marked_text": f"{with_numbers_marked('v', LONG_NUMBER)}::JSON",
        "marked_json": f"marked_text(CASE typeof(v) WHEN 'JSON[]' THEN {as_json_array(items)} ELSE v::JSON::TEXT END)",
        "marked_if_json": "CASE typeof(v) WHEN 'JSON' THEN cast_to_type(marked_text(v::VARCHAR), v) ELSE v END",
        "unmarked": f"""CASE WHEN typeof(v) IN ('JSON', 'VARCHAR') THEN cast_to_type({without_marks("v::VARCHAR")}, v)
            WHEN typeof(v) IN ('JSON[]', 'VARCHAR[]')
            THEN cast_to_type(list_transform({items}, lambda item: {without_marks("item")}), v) ELSE v END""",
    }
    for name, body in macros.items():
        # The list of one item names the value, so that a chain of calls does not repeat it at each step.
        db.execute(f"CREATE MACRO IF NOT EXISTS {name}(x) AS list_transform([x], lambda v: {body})[1]")
    columns = "unmarked(value) AS value, unmarked(atom) AS atom, json_type(unmarked(value)) AS type"
    for name in _WALKING:
        rows = f"SELECT * REPLACE ({columns}) FROM {name}(marked_json(x), start)"
        db.execute(f"CREATE MACRO IF NOT EXISTS exact_{name}(x, start := '$') AS TABLE {rows}")


def table_names_in(tree: Json) -> frozenset[str]:
    """All that may stand before the name of a column, in lower case."""
    tables = [node for node in nodes_of(tree) if "class" not in node]
    names = (node.get("alias") or node.get("table_name") or _table_function(node) for node in tables)
    return frozenset(name.lower() for name in names if name)


def keep_digits(tables: frozenset[str], node: Json) -> None:
    """Change a node that may take something out of JSON. Only DuckDB knows whether `o.a` or `o[1]` does."""
    if node.get("type") == "COLUMN_REF":
        _take_fields_singly(tables, node)
    elif node.get("type") in ("STRUCT_EXTRACT", "ARRAY_EXTRACT"):
        _extract_exactly(node, node["children"][0], "marked_if_json")
    elif node.get("syntax_type") == "SINGLE_ARROW":
        _extract_exactly(node, node["lhs"], "marked_json")
    elif node.get("function_name") in _EXTRACTING and not node.get("schema") and function_arguments(node):
        _extract_exactly(node, function_arguments(node)[0], "marked_json")
    elif (name := _table_function(node)) in _WALKING:
        node["alias"] = node.get("alias") or name
        set_function(node["function"], f"exact_{name}")


def may_still_round(tree: Json, result_types: list[str]) -> bool:
    """Whether a query parses JSON in a way that `keep_digits` leaves alone, as `json_merge_patch` does."""
    has_json_in_struct = any("JSON" in kind and kind not in JSON_TYPES for kind in result_types)
    tables = table_names_in(tree)
    return has_json_in_struct or any(_parses_otherwise(tables, node) for node in nodes_of(tree))


def _parses_otherwise(tables: frozenset[str], node: Json) -> bool:
    name = node.get("function_name", "")
    is_other_function = "json" in name and name not in (*_EXTRACTING, *_WALKING, *_GIVING_NO_NUMBER)
    is_method = bool(name and node.get("schema"))  # as in `o.a.upper()`
    is_whole_row = node.get("type") == "COLUMN_REF" and node["column_names"][-1].lower() in tables
    is_nested = is_whole_row or name in _NESTING or node.get("type_name", "").lower() in _NESTED_TYPES
    return is_other_function or is_method or is_nested


def _table_function(node: Json) -> str:
    return str(node["function"]["function_name"]) if node.get("type") == "TABLE_FUNCTION" else ""


def _extract_exactly(extraction: Json, source: Json, marking: str) -> None:
    pass_through(marking, source)
    pass_through("unmarked", extraction)


def _take_fields_singly(tables: frozenset[str], reference: Json) -> None:
    """`t.o.a.b` becomes `((t.o).a).b`, and each of those steps is made exact."""
    names = reference["column_names"]
    first_field = 2 if names[0].lower() in tables else 1
    reference["column_names"] = names[:first_field]
    for field in names[first_field:]:
        source = reference | {"alias": ""}
        key = string_constant(field)
        replace_node(reference, {"class": "OPERATOR", "type": "STRUCT_EXTRACT", "children": [source, key]})
        _extract_exactly(reference, source, "marked_if_json")
