"""Which loaded column each column of a result shows, so that its numbers can be given as they were written."""

import re

from ctxledger.tools.spill.querying.spelling import DottedName
from ctxledger.tools.text.jsonvalues import Json

# Each gives its first argument's own values.
_PICKING_FUNCTIONS = (
    *("min", "max", "any_value", "first", "last", "arg_min", "arg_max", "min_by", "max_by", "mode"),
    *("lag", "lead", "first_value", "last_value", "nth_value", "list", "array_agg", "unnest"),
)
_PICKING_CALL = re.compile(rf"(?:{'|'.join(_PICKING_FUNCTIONS)})\(([^,()]+)[,)].*")


class ShownColumns:
    def __init__(self, nodes: list[Json]) -> None:
        """`nodes` are those of a statement's syntax tree, outermost first."""
        ctes = {cte["key"].lower() for node in nodes for cte in (node.get("cte_map") or {}).get("map", ())}
        self._tables = {
            (node.get("alias") or node["table_name"]).lower(): node["table_name"].lower()
            for node in nodes
            if node.get("type") == "BASE_TABLE" and node["table_name"].lower() not in ctes
        }
        self._aliases = {node["alias"].lower(): _shown(node) for node in nodes if "alias" in node and "class" in node}
        self._selected: list[Json] = next((node["select_list"] for node in nodes if "select_list" in node), [])

    def of(self, result_columns: list[str]) -> list[DottedName]:
        """Such as ("t", "ts") for `max(t.ts) AS latest`; () for a column that is computed."""
        has_star = any(item.get("type") == "STAR" for item in self._selected)
        if has_star or len(self._selected) != len(result_columns):
            return [self._resolved(_named_by(column.lower())) for column in result_columns]
        return [self._resolved(_shown(item)) for item in self._selected]

    def _resolved(self, name: DottedName) -> DottedName:
        """Without the aliases of columns and tables."""
        if name and (len(name) == 1 or name[0] not in self._tables):
            name = self._aliases.get(name[-1], name)
        if name and name[0] in self._tables:
            return self._tables[name[0]], *name[1:]
        return name


def _named_by(result_column: str) -> DottedName:
    call = _PICKING_CALL.fullmatch(result_column)
    return tuple(call[1].split(".")) if call else (result_column,)


def _shown(expression: Json) -> DottedName:
    """The column whose own values an expression gives; () if it computes others."""
    kind = expression.get("type")
    if kind == "COLUMN_REF":
        return tuple(part.lower() for part in expression["column_names"])
    if kind == "OPERATOR_COALESCE":
        return _shown(expression["children"][0])
    if expression.get("function_name") in _PICKING_FUNCTIONS and expression.get("arguments"):
        return _shown(expression["arguments"][0]["expression"])
    return ()
