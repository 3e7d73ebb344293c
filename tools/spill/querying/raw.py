"""Rows in DuckDB that are still untyped text, and what loading them needs."""

import sys
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import NamedTuple

import duckdb

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.files import private_opener

_MOST_COLUMNS = 2000  # each is typed by queries of its own


class ColumnChoice(NamedTuple):
    """The columns to load: those with these names, in lower case, and so many from the left."""

    names: frozenset[str]
    leading: int = 0

    def covers(self, other: "ColumnChoice") -> bool:
        return self == ALL_COLUMNS or (other.names <= self.names and other.leading <= self.leading)

    def numbers_in(self, names: list[str]) -> list[int]:
        if self == ALL_COLUMNS and len(names) > _MOST_COLUMNS:
            raise LedgerError(f"There are over {_MOST_COLUMNS:,} columns. Name the ones you need, or use path.")
        return [number for number, name in enumerate(names) if number < self.leading or name.lower() in self.names]


ALL_COLUMNS = ColumnChoice(frozenset(), leading=sys.maxsize)


class RawColumn(NamedTuple):
    name: str
    is_unnamed: bool = False  # the header has no name for it
    note: str = ""  # goes on from its name


class RawTable(NamedTuple):
    name: str  # in DuckDB, where its `columns` are c0, c1, ...
    columns: list[RawColumn]
    width: int  # counting the columns that were not loaded
    is_json: bool = False  # each cell is a JSON value
    decimal_mark: str = "."
    null_words: frozenset[str] = frozenset()  # stand for no value, even in a column of text
    notes: tuple[str, ...] = ()


class Workspace:
    """A connection that can still read files, and the one file through which rows reach it."""

    def __init__(self, db: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self.db = db
        self.scratch = scratch
        self._numbers = count()
        self._tables: list[str] = []

    def write(self, chunks: Iterable[bytes]) -> None:
        with open(self.scratch, "wb", opener=private_opener) as file:
            file.writelines(chunks)

    def store(self, query: str) -> str:
        """Keep a query's result in a working table, and give its name."""
        name = f"raw_{next(self._numbers)}"
        self.db.execute(f"CREATE TABLE {name} AS {query}")
        self._tables.append(name)
        return name

    def drop(self, table: str) -> None:
        self.db.execute(f"DROP TABLE {table}")
        self._tables.remove(table)

    def drop_all(self) -> None:
        while self._tables:
            self.drop(self._tables[-1])


def numbered_cells(cells: Iterable[str]) -> str:
    """The select list of a raw table. It needs a column even if only its rows are counted."""
    return ", ".join(f"{cell} AS c{number}" for number, cell in enumerate(cells)) or "1 AS unused"
