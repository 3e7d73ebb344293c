"""Rewrite a query so that its numbers are exact where a DECIMAL can hold them, and approximate only where none can."""

import json
import re
from collections.abc import Callable
from copy import deepcopy
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import duckdb

from ctxledger.tools.spill.querying.json_digits import (
    MAY_ROUND,
    define_json_macros,
    keep_digits,
    may_still_round,
    table_names_in,
)
from ctxledger.tools.spill.querying.narrowing import Narrowing, find_narrowing, location
from ctxledger.tools.spill.querying.number_text import MOST_DIGITS
from ctxledger.tools.spill.querying.syntax_tree import (
    function_arguments,
    nodes_of,
    pass_through,
    set_function,
    sql_of,
    tree_of,
    wrap,
)
from ctxledger.tools.spill.querying.to_number import CANNOT_READ, FINE, FLOATING, NEEDS_DIGITS, allow_unread
from ctxledger.tools.text.jsonvalues import Json

# Of these types only DOUBLE takes a DECIMAL, so the macro changes decimals and nothing else.
_OPERAND_TYPES = (
    *("DOUBLE", "INTEGER", "BIGINT", "HUGEINT", "BOOLEAN", "VARCHAR"),
    *("DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL"),
)
_TOO_MANY_DIGITS = r"Needed scale|Overflow in .*(?:DECIMAL|HUGEINT)|(?:Casting|cast) value .* to (?:type )?DECIMAL\(38"
_COMPARED = ("left", "right", "input", "lower", "upper")  # the keys of a comparison and of BETWEEN
_MAY_COMBINE = re.compile(
    r"(?i)\b(?:union|except|intersect|case|coalesce|ifnull|if|greatest|least|using|values|list_value)\b|\["
)
_MOST_WIDENINGS = 8  # each removes one number of places from a query
_ADDED_ZERO = re.compile(r"\.0+")
_MAY_BE_ROUNDED = f"Decimals that are combined in one column may be rounded to fit {MOST_DIGITS} digits."
_APPROXIMATE = f"are approximate (about 15 digits): exact ones need over {MOST_DIGITS}."


def define_floating(db: duckdb.DuckDBPyConnection) -> None:
    db.execute(f"CREATE MACRO floating {', '.join(f'(x {kind}) AS x::{kind}' for kind in _OPERAND_TYPES)}")


def _arguments(functions: tuple[str, ...], node: Json) -> list[Json]:
    return function_arguments(node) if node.get("function_name") in functions else []


def _compared(node: Json) -> list[Json]:
    if node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN"):
        return list(node.get("children", ()))
    return [node[key] for key in _COMPARED if key in node] if node.get("class") in ("COMPARISON", "BETWEEN") else []


def _compared_without_strings(node: Json) -> list[Json]:
    """A quoted literal takes the type of what it is compared to, but not once it has passed through a macro."""
    return [each for each in _compared(node) if each.get("literal", {}).get("kind") != "STRING"]


def _make_floating(operands_of: Callable[[Json], list[Json]], node: Json) -> None:
    for operand in operands_of(node):
        pass_through("floating", operand)


def _rename(old: str, new: str, node: Json) -> None:
    if str(node.get("function_name")).lower() == old:
        set_function(node, new)


def _match_literals(doubles: frozenset[str], node: Json) -> None:
    """A literal with an exponent is a float, and any other a decimal. Each is made the kind that it is compared to."""
    operands = _compared(node)
    is_double = any(each["column_names"][-1].lower() in doubles for each in operands if "column_names" in each)
    for literal in (each["literal"] for each in operands if each.get("literal", {}).get("kind") == "NUMERIC"):
        number = Decimal(literal["text"])
        if is_double:
            literal["text"] = f"{number:e}"
        elif abs(number.adjusted()) < MOST_DIGITS and len(f"{abs(number):f}") <= MOST_DIGITS:
            literal["text"] = f"{number:f}" if "e" in literal["text"].lower() else literal["text"]


class _Remedy(NamedTuple):
    error: str  # a pattern
    change: Callable[[Json], None]  # is given each node of the syntax tree
    note: str = ""  # it may quote the pattern's groups


# The mildest come first. A column that is only selected or grouped is never changed.
_REMEDIES = (
    _Remedy(f'{CANNOT_READ} (".*")', allow_unread, r"to_number gave NULL for text such as \1. Sums leave it out."),
    _Remedy(NEEDS_DIGITS, partial(_rename, "to_number", FINE)),
    _Remedy(NEEDS_DIGITS, partial(_rename, FINE, FLOATING), f"to_number's results {_APPROXIMATE}"),
    _Remedy(
        "Needed scale|Overflow in multiplication of DECIMAL",
        partial(_make_floating, partial(_arguments, ("*",))),
        f"Products {_APPROXIMATE}",
    ),
    _Remedy(
        _TOO_MANY_DIGITS,
        partial(_make_floating, partial(_arguments, ("+", "-", "%", "sum", "avg"))),
        f"Sums and differences {_APPROXIMATE}",
    ),
    _Remedy(
        _TOO_MANY_DIGITS, partial(_make_floating, _compared_without_strings), f"Comparisons of decimals {_APPROXIMATE}"
    ),
)


class AdjustedQuery:
    """`sql` is what to run, and `notes` say which of its results are approximate."""

    def __init__(self, parser: duckdb.DuckDBPyConnection, sql: str, doubles: frozenset[str]) -> None:
        """`doubles` are the names of the columns and fields of that type, in lower case."""
        self.sql = sql
        self.notes: list[str] = []
        self._parser = parser
        self._remedies = list(_REMEDIES)
        self._before_widening = ""  # kept where widening did not end the rounding
        self._apply(partial(_match_literals, doubles))

    def keep_json_digits(self, db: duckdb.DuckDBPyConnection) -> None:
        """For data with a fraction that DuckDB's JSON functions would round."""
        define_json_macros(db)
        original, tree = self.sql, tree_of(self._parser, self.sql)
        self._apply(partial(keep_digits, table_names_in(tree)))
        try:
            result_types = [str(kind) for kind in db.sql(self.sql).types]
        except duckdb.Error:
            self.sql = original  # if that is wrong too, its error quotes only what the caller wrote
            self.notes.append(MAY_ROUND)
            return
        if may_still_round(tree, result_types):
            self.notes.append(MAY_ROUND)

    def keep_places(self, db: duckdb.DuckDBPyConnection) -> None:
        """Give decimals that are combined the same places, so that none is rounded."""
        if not _MAY_COMBINE.search(self.sql) or not find_narrowing(db, self.sql):
            return
        original = self.sql
        self._apply(self._locate_sum)
        for _ in range(_MOST_WIDENINGS):
            narrowing = find_narrowing(db, self.sql)
            if not narrowing:
                return
            if not self._apply(partial(self._widen, narrowing)):
                break
        self._before_widening = original
        if _MAY_BE_ROUNDED not in self.notes:
            self.notes.append(_MAY_BE_ROUNDED)

    def _locate_sum(self, node: Json) -> None:
        """A plan does not say where a sum stands in the SQL, but it does for an addition."""
        if node.get("function_name") == "sum":
            self._add("0", node)

    def _widen(self, narrowing: Narrowing, node: Json) -> None:
        if node.get("class") != "FUNCTION" or location(node) not in narrowing.causes:
            return
        zero = "." + "0" * narrowing.places
        added = function_arguments(node)[-1].get("literal", {}) if node["function_name"] == "+" else {}
        if _ADDED_ZERO.fullmatch(added.get("text", "")):
            added["text"] = zero  # one more addition for each would double the query at each widening
        else:
            self._add(zero, node)

    def _add(self, zero: str, node: Json) -> None:
        wrap(node, tree_of(self._parser, f"SELECT 0 + {zero}")["statements"][0]["node"]["select_list"][0])

    def remedy(self, error: duckdb.Error) -> bool:
        """Whether the query could be changed so that it may avoid this error."""
        if self._before_widening:  # a remedy would nest a macro in each of its many additions, which binds very slowly
            self.sql, self._before_widening = self._before_widening, ""
        for remedy in list(self._remedies):
            cause = re.search(remedy.error, str(error))
            if not cause:
                continue
            self._remedies.remove(remedy)
            if self._apply(remedy.change):
                self.notes += [cause.expand(remedy.note)] if remedy.note else []
                return True
        return False

    def _apply(self, change: Callable[[Json], None]) -> bool:
        tree = tree_of(self._parser, self.sql)
        nodes = list(nodes_of(tree))
        unnamed = [
            (item, deepcopy(item)) for node in nodes for item in node.get("select_list", ()) if _is_unnamed(item)
        ]
        before = json.dumps(tree)
        for node in reversed(nodes):
            change(node)
        if json.dumps(tree) == before:
            return False
        for item, original in unnamed:
            if item != original:
                item["alias"] = self._column_name(original)
        self.sql = sql_of(self._parser, tree)
        return True

    def _column_name(self, expression: Json) -> str:
        if expression["type"] == "COLUMN_REF":
            return str(expression["column_names"][-1])
        tree = tree_of(self._parser, "SELECT 1")
        tree["statements"][0]["node"]["select_list"] = [expression]
        return sql_of(self._parser, tree).removeprefix("SELECT ")


def _is_unnamed(item: Json) -> bool:
    """Whether a selected expression gives one column, which is named after its text."""
    return not item.get("alias") and not any(node.get("class") == "STAR" for node in nodes_of(item))
