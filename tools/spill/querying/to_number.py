"""The SQL function `to_number(x)`, which notes advise for a column of text such as `3万+`, `1.2k` or `5 kg`."""

from functools import lru_cache

import duckdb

from ctxledger.tools.spill.formats.column_types import MISSING, QUANTITY
from ctxledger.tools.spill.formats.sql_names import literal
from ctxledger.tools.spill.querying.number_text import MOST_DIGITS, in_full
from ctxledger.tools.spill.querying.syntax_tree import string_constant
from ctxledger.tools.text.jsonvalues import Json

# A macro has one type. A query whose numbers do not fit it fails with this message, and is run with the next macro.
NEEDS_DIGITS = "to_number needs more digits"
FINE, FLOATING = "to_fine_number", "to_floating_number"
_PLACES = {"to_number": 8, FINE: 18}
# A query that meets text which is no quantity fails too, and is run again with a note, since a sum would pass over it.
CANNOT_READ = "to_number cannot read"
_QUOTED_CHARS = 40

_PARTS = f"regexp_extract(trim(written), {literal(f'^{QUANTITY}$')}, ['before', 'digits', 'scale', 'unit', 'after'])"
_DIGITS = """CASE mark WHEN ',' THEN translate(part.digits, ',. \xa0\u202f''’', '.')
    ELSE translate(part.digits, ', \xa0\u202f''’', '') END"""
_SIGN = "CASE WHEN regexp_matches(part.before || part.after, '[-−(]') THEN -1 ELSE 1 END"
_SCALE = """CASE lower(part.scale) WHEN 'k' THEN 1000 WHEN '千' THEN 1000 WHEN '万' THEN 10000 WHEN 'm' THEN 1000000
    WHEN '亿' THEN 100000000 WHEN '万亿' THEN 1000000000000 ELSE 1 END"""


def provide_to_number(db: duckdb.DuckDBPyConnection, sql: str) -> None:
    """Only if `sql` uses it, since defining it takes longer than loading a small table."""
    if "to_number" in sql.lower():
        _define(db)


@lru_cache(maxsize=1)  # once for the database in use
def _define(db: duckdb.DuckDBPyConnection) -> None:
    numbers = {name: _exact(places) for name, places in _PLACES.items()}
    numbers[FLOATING] = f"TRY_CAST({_DIGITS} AS DOUBLE)"
    for name, number in numbers.items():
        # A list of one item names a value, so that it is computed once.
        scaled = f"list_transform([{_PARTS}], lambda part: {number} * {_SIGN} * {_SCALE})[1]"
        body = f"list_transform([x::VARCHAR], lambda written: {_checked(scaled)})[1]"
        db.execute(f"CREATE MACRO IF NOT EXISTS {name}(x, mark := '.', unread := 'error') AS {body}")


def allow_unread(node: Json) -> None:
    """Make a call give NULL for text that is no quantity."""
    if str(node.get("function_name")).lower() in (*_PLACES, FLOATING):
        node.setdefault("arguments", []).append({"name": "unread", "expression": string_constant("null")})


def _checked(number: str) -> str:
    is_unread = f"found IS NULL AND NOT regexp_full_match(trim(written), {literal(f'|{MISSING}')})"
    refusal = f"error('{CANNOT_READ} ' || to_json(left(written, {_QUOTED_CHARS})))"
    checked = f"CASE WHEN unread = 'error' AND {is_unread} THEN {refusal} ELSE found END"
    return f"list_transform([{number}], lambda found: {checked})[1]"


def _exact(places: int) -> str:
    too_long = rf"^[1-9][0-9]{{{MOST_DIGITS - places}}}|^[0-9]*\.[0-9]{{{places}}}0*[1-9][0-9]*$"
    number = f"""CASE WHEN regexp_matches(digits, '{too_long}') THEN error('{NEEDS_DIGITS}')
        ELSE TRY_CAST(digits AS DECIMAL({MOST_DIGITS},{places})) END"""
    return f"list_transform([{in_full(_DIGITS)}], lambda digits: {number})[1]"
