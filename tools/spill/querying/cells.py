"""Ask questions of every cell of a raw column. In the SQL that is passed here, `V` stands for the cell."""

import re
from functools import cached_property
from typing import Any

import duckdb

from ctxledger.tools.spill.formats.column_types import MISSING
from ctxledger.tools.spill.formats.sql_names import literal

_SAMPLED = 200


class RawCells:
    def __init__(self, db: duckdb.DuckDBPyConnection, table: str, expression: str) -> None:
        self.db = db
        self._table = table
        self.expression = expression
        self.query = f"SELECT V FROM (SELECT {expression} AS V FROM {table}) WHERE V <> ''"

    def applied(self, sql: str) -> str:
        """The SQL, with this column in the place of `V`."""
        return re.sub(r"\bV\b", lambda _: self.expression, sql)

    def rewritten(self, sql: str) -> "RawCells":
        return RawCells(self.db, self._table, f"({self.applied(sql)})")

    @cached_property
    def sample(self) -> list[str]:
        """The first that are not empty."""
        return [cell for (cell,) in self.rows(f"{self.query} LIMIT {_SAMPLED}")]

    def find(self, condition: str) -> str | None:
        """The first that meets a condition and is not empty."""
        rows = self.rows(f"{self.query} AND ({condition}) LIMIT 1")
        return str(rows[0][0]) if rows else None

    def misfit(self, pattern: str) -> str | None:
        return self.find(f"NOT regexp_full_match(V, {literal(f'{pattern}|{MISSING}')})")

    def aggregate(self, aggregates: str) -> tuple[Any, ...]:
        return self.rows(f"SELECT {aggregates} FROM ({self.query})")[0]

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.db.execute(query).fetchall()
