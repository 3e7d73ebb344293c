"""The SQL function `to_number(x)`, which notes advise for a column of text such as `3万+`, `1.2k` or `5 kg`."""

import duckdb

from ctxledger.tools.spill.formats.column_types import QUANTITY
from ctxledger.tools.spill.querying.raw import literal

_PARTS = f"regexp_extract(trim(x::VARCHAR), {literal(f'^{QUANTITY}$')}, ['before', 'digits', 'scale', 'unit', 'after'])"
_DIGITS = """CASE mark WHEN ',' THEN translate(part.digits, ',. \xa0\u202f''’', '.')
    ELSE translate(part.digits, ', \xa0\u202f''’', '') END"""
_SIGN = "CASE WHEN regexp_matches(part.before || part.after, '[-−(]') THEN -1 ELSE 1 END"
_SCALE = """CASE lower(part.scale) WHEN 'k' THEN 1000 WHEN '千' THEN 1000 WHEN '万' THEN 10000 WHEN 'm' THEN 1000000
    WHEN '亿' THEN 100000000 WHEN '万亿' THEN 1000000000000 ELSE 1 END"""
# The list of one item names the parts, so that the pattern is matched once.
_NUMBER = f"list_transform([{_PARTS}], lambda part: TRY_CAST({_DIGITS} AS DECIMAL(38,8)) * {_SIGN} * {_SCALE})[1]"


def define_to_number(db: duckdb.DuckDBPyConnection) -> None:
    db.execute(f"CREATE MACRO IF NOT EXISTS to_number(x, mark := '.') AS {_NUMBER}")
