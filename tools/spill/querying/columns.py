"""Give each column of `raw` its type, judged on every row."""

import json
import re
from typing import Any

import duckdb

from ctxledger.tools.spill.formats.column_types import MISSING, TEXT, Reading, choose, is_label
from ctxledger.tools.spill.notice.table import quoted, sql_name
from ctxledger.tools.spill.querying.loading import Raw, literal

_MOST_SCALE = 8  # beyond it, a product of a few decimals has more places than DuckDB allows


def create_table(db: duckdb.DuckDBPyConnection, raw: Raw) -> dict[str, str]:
    """Make `t` from `raw`. Gives what the reader should know about each column, by name."""
    columns, notes, offsets = {}, {}, {}
    for number, name in enumerate(raw.names):
        column = _Column(db, f"c{number}")
        if name in raw.unnamed and column.find("true") is None:
            continue  # left by a trailing separator
        columns[name], note = column.from_json() if raw.is_json else column.from_text(raw.mark)
        if is_label(name) and re.search("AS (DECIMAL|DOUBLE)", columns[name]):
            columns[name], note = column.as_text(), ""
        if "TIMESTAMPTZ" in columns[name]:
            offsets[name] = column.offsets()
        if note:
            notes[name] = f"{sql_name(name)} {note}."
    # Days and hours should be those that the data shows.
    zones = {zone for each in offsets.values() for zone in each}
    if len(zones) > 1:
        notes |= {name: f"{sql_name(name)} is converted to UTC, since the offsets differ." for name in offsets}
    elif zones and zones != {"+00:00"}:
        db.execute(f"SET TimeZone='GMT{zones.pop()}'")
    selected = ", ".join(f"{sql} AS {quoted(name)}" for name, sql in columns.items())
    db.execute(f"CREATE TABLE t AS SELECT {selected or '1 AS _'} FROM raw; DROP TABLE raw")
    return notes


class _Column:
    def __init__(self, db: duckdb.DuckDBPyConnection, value: str) -> None:
        self._db, self._value = db, value

    def find(self, condition: str) -> Any:
        """The first value, called V, that meets a condition."""
        query = f"SELECT V FROM (SELECT {self._value} AS V FROM raw) WHERE V <> '' AND ({condition}) LIMIT 1"
        rows = self._db.execute(query).fetchall()
        return rows[0][0] if rows else None

    def as_text(self) -> str:
        return self._value

    def offsets(self) -> set[str]:
        found = self._one("list(DISTINCT regexp_extract(V, '(Z|[-+][0-9:]{2,5})$'))")[0]
        digits = (each.replace("Z", "+00").replace(":", "").ljust(5, "0") for each in found if each)
        return {f"{each[:3]}:{each[3:]}" for each in digits}

    def _one(self, aggregates: str, text: str = "V") -> Any:
        inner = f"SELECT {text} AS V FROM (SELECT {self._value} AS V FROM raw)"
        return self._db.execute(f"SELECT {aggregates} FROM ({inner})").fetchall()[0]

    def _misfit(self, pattern: str) -> Any:
        return self.find(f"NOT regexp_full_match(V, {literal(f'{pattern}|{MISSING}')})")

    def from_text(self, mark: str, *, numbers: bool = True, trim: bool = True) -> tuple[str, str]:
        """SQL for the typed value, and a note."""
        original = self._value
        if trim and self.find("V[1] <= ' ' OR suffix(V, ' ')") is not None:
            original = self._value = f"nullif(trim({original}, ' \t'), '')"
        query = f"SELECT {self._value} AS V FROM raw WHERE V <> '' LIMIT 200"
        sample = [value[:200] for (value,) in self._db.execute(query).fetchall()]
        reading = choose(sample, self._misfit, mark, numbers=numbers)
        if reading.type == "DECIMAL":
            reading = self._decimal(reading)
        if reading.type == TEXT.type:
            return original, reading.note and f"is text: {reading.note}"
        cast = (
            f"TRY(({reading.text})::{reading.type})"
            if "strptime" in reading.text
            else f"TRY_CAST({reading.text} AS {reading.type})"
        )
        note = reading.note
        if (lost := self.find(f"{cast} IS NULL")) is not None:
            if (odd := self.find(f"{cast} IS NULL AND NOT regexp_full_match(V, {literal(MISSING)})")) is not None:
                return original, f"is text: {odd[:40]!r} is not a valid {reading.type}"
            note = f"has {lost!r}, read as NULL"
        typed = re.sub(r"\bV\b", lambda _: self._value, cast)
        # Casting is quick to 18 digits, and arithmetic needs 38.
        return (f"{typed}::{reading.type.replace('(18,', '(38,')}" if "(18," in reading.type else typed), note

    def _decimal(self, reading: Reading) -> Reading:
        """The narrowest type that holds every value exactly."""
        point, length = "nullif(strpos(V, '.'), 0)", "strlen(V)"
        whole, scale = self._one(
            f"max(coalesce({point} - 1, {length})), coalesce(max({length} - {point}), 0)", reading.text
        )
        exponent = "[eE]" in reading.pattern and self.find("regexp_matches(V, '[0-9][eE]')")
        if exponent or (scale > _MOST_SCALE and self._one("max(strlen(ltrim(V, '-0.')))", reading.text)[0] <= 18):
            return reading._replace(type="DOUBLE")
        if scale <= 0:
            return reading._replace(type="BIGINT" if whole <= 18 else "HUGEINT")
        if whole + scale > 38:
            return TEXT._replace(note="its numbers have over 38 digits")
        return reading._replace(type=f"DECIMAL({18 if whole + scale <= 18 else 38},{scale})")

    def from_json(self) -> tuple[str, str]:
        value = self._value
        starts = {chr(code) for code in self._one("list(DISTINCT ord(V))")[0] or () if code}
        if starts and starts <= set("{["):
            # Integers too long for 64 bits would be rounded inside a struct.
            if self.find(r"regexp_matches(V, '[:,\[]-?[0-9]{20}')") is None:
                structure = self._one("json_group_structure(V::JSON)::VARCHAR")[0]
                if (safe := _signed(json.loads(structure))) != "JSON":
                    return f"from_json({value}, {literal(json.dumps(safe))})", ""
            return f"{value}::JSON", ""
        if not starts & set('"{['):
            return self.from_text(".", trim=False)
        plain = f"CASE WHEN contains({value}, '\\') OR {value}[1] <> '\"' THEN {value}->>'$' ELSE {value}[2:-2] END"
        value = self._value = f"({plain})"
        if len(starts) > 1:
            return self.from_text(".", trim=False)
        sql, note = self.from_text(".", numbers=False, trim=False)
        if (
            sql == value
            and not note
            and self._misfit(r"-?(?:0|[1-9][0-9]{0,8})(?:\.[0-9]+)?") is None
            and self.find("true")
        ):
            note = "is text in the JSON; cast it to sort or add it as numbers"
        return sql, note


def _signed(structure: Any) -> Any:
    """A structure whose integers can be subtracted, and with JSON where a struct is impossible."""
    if isinstance(structure, list):
        return [_signed(item) for item in structure]
    if isinstance(structure, dict):
        distinct = 0 < len({key.lower() for key in structure if key}) == len(structure) <= 200
        return {key: _signed(item) for key, item in structure.items()} if distinct else "JSON"
    return {"UBIGINT": "HUGEINT", "NULL": "VARCHAR"}.get(structure, structure)
