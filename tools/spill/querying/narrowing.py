"""Find where DuckDB would round without a word.

Where UNION, CASE or `coalesce` combines decimals, it drops places to make room for the widest one's whole digits.
A sum always claims all 38 digits, so `sum(cents)` would round `sum(wei)` beside it to two places.
"""

import json
from typing import NamedTuple

import duckdb

from ctxledger.tools.spill.querying.number_text import MOST_DIGITS
from ctxledger.tools.spill.querying.syntax_tree import nodes_of
from ctxledger.tools.text.jsonvalues import Json, dig


class Narrowing(NamedTuple):
    places: int  # that are needed
    causes: set[tuple[int, int]]  # the locations of the calls whose results have too few


def location(node: Json) -> tuple[int, int]:
    """In the SQL. It is the same in the syntax tree and in the plan."""
    return node.get("query_location", -1), node.get("query_location_length", 0)


def find_narrowing(db: duckdb.DuckDBPyConnection, sql: str) -> Narrowing | None:
    plan = db.execute("SELECT json_serialize_plan(?, skip_empty := true, skip_null := true)", [sql]).fetchall()[0][0]
    widest = [node for node in nodes_of(json.loads(plan)) if _of_type(node, "width") == MOST_DIGITS]
    asked_for = "".join(sql.split())
    for cast in (node for node in widest if node.get("type") == "OPERATOR_CAST"):
        needed, kept = _of_type(cast["children"][0], "scale"), _of_type(cast, "scale")
        if needed > kept and f"({MOST_DIGITS},{kept})" not in asked_for:
            too_short = (
                node for node in widest if node.get("type") != "OPERATOR_CAST" and _of_type(node, "scale") == kept
            )
            # More places for a factor of the rounded value would only make that value need more still.
            return Narrowing(needed, set(map(location, too_short)) - set(map(location, nodes_of(cast))))
    return None


def _of_type(expression: Json, key: str) -> int:
    kind = expression.get("return_type") or dig(expression, "value", "type")  # a literal has only the second
    return int(dig(kind, "type_info", key) or 0)
