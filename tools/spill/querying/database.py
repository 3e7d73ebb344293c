"""A DuckDB connection that holds the tables that a query names, and can reach nothing else."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.sql_names import quoted, sql_name
from ctxledger.tools.spill.notice.table import typed
from ctxledger.tools.spill.querying.cells import RawCells
from ctxledger.tools.spill.querying.columns import create_table
from ctxledger.tools.spill.querying.jobs import StoredSpill
from ctxledger.tools.spill.querying.json_digits import JSON_TYPES
from ctxledger.tools.spill.querying.loading import load_rows
from ctxledger.tools.spill.querying.number_text import has_long_fraction
from ctxledger.tools.spill.querying.precision import define_floating
from ctxledger.tools.spill.querying.raw import ColumnChoice, Workspace
from ctxledger.tools.spill.querying.sources import SpillTables
from ctxledger.tools.spill.querying.spelling import DottedName, Spelling, Spellings
from ctxledger.tools.spill.querying.text_columns import TypedColumn
from ctxledger.tools.spill.querying.text_rows import lines_query
from ctxledger.tools.text.wording import clip, one_line, some

DESCRIBED_COLUMNS = 80  # of each table, in an error
_DUCKDB_SHARE = 0.75  # of the worker's memory; the rest is for Python
_LONGEST_MESSAGE = 400  # characters, in an error
_LONGEST_TYPE = 200
_MOST_OFFSETS = 4  # in a note
_MOST_NOTES = 8  # about one spill, or about columns
_CLOSING_NOTES = 2  # a spill's last notes are about all of it, such as that it is untrusted
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "temp_directory": "",
}


class DatabaseContents(NamedTuple):
    spill: StoredSpill
    path: str  # JSONPath that selects the rows of `t`, or ""
    tables: frozenset[str]  # the names to look for in that spill
    others: tuple[StoredSpill, ...]  # each is a table, named by its pointer
    max_memory: int


class _LoadedTable(NamedTuple):
    name: str
    columns: dict[str, TypedColumn]
    width: int  # counting the columns that were not loaded; 0 for a text's lines


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=_CONFIG | settings)


def duckdb_message(error: Exception) -> str:
    """Without its long lists of candidates, and its advice to change settings, which are locked."""
    first_part = re.split(r"\n\n|\s*Candidate (?:bindings|functions)|\s*Did you mean|\s*Use SET ", str(error))[0]
    return one_line(first_part, _LONGEST_MESSAGE)


def _in_utc(offsets: set[str]) -> str:
    """A count by day or month is then not the one that the text shows."""
    others = sorted(offsets - {"+00:00"})
    return (
        f"is converted to UTC, since the offsets differ ({some(sorted(offsets), _MOST_OFFSETS)}). "
        f"For days at {others[-1]}, use x AT TIME ZONE 'GMT{others[-1]}'."
    )


class QueryDatabase:
    def __init__(self, contents: DatabaseContents, choice: ColumnChoice, scratch: Path) -> None:
        self.contents = contents
        self.choice = choice
        self.db = connect(memory_limit=f"{int(contents.max_memory * _DUCKDB_SHARE)}B")
        self._workspace = Workspace(self.db, scratch)
        self._tables: list[_LoadedTable] = []
        self._spill_notes: list[str] = []
        self._other_tables: list[str] = []
        self._has_long_fraction: dict[tuple[str, str], bool] = {}  # by table and column, once it has been asked
        self.has_markdown = False
        try:
            self.db.execute("SET TimeZone='UTC'; SET enable_progress_bar=false; SET python_enable_replacements=false")
            self._load()
            if len(self.offsets) == 1 and self.offsets != {"+00:00"}:
                # Days and hours should be those that the data shows.
                self.db.execute(f"SET TimeZone='GMT{self.offsets.pop()}'")
            self.db.execute("SET enable_external_access=false; SET lock_configuration=true")
        except duckdb.Error as error:
            problem = duckdb_message(error).replace(str(scratch), "the spill")
            raise LedgerError(f"Cannot read the spill as a table. {problem}") from None

    def _load(self) -> None:
        define_floating(self.db)
        contents = self.contents
        with ExitStack() as open_spills:
            own = SpillTables(open_spills.enter_context(contents.spill.open()), contents.path)
            notes = [note for name in sorted(contents.tables) for note in self._load_table(own, name, name)]
            if self._tables:
                self._spill_notes += _abridged([*notes, *own.notes()])
            self._other_tables = own.listing(contents.tables)
            for stored in contents.others:
                other = SpillTables(open_spills.enter_context(stored.open()))
                notes = self._load_table(other, "t", stored.pointer)
                notes = _abridged([stored.caveat, *notes, *other.notes()])
                self._spill_notes += (f"{stored.pointer}: {note}" for note in notes if note)

    def _load_table(self, spill: SpillTables, own_name: str, name: str) -> list[str]:
        """Gives the notes that loading adds. A name that is no table's is left for DuckDB, which knows CTEs too."""
        if tables := spill.use(own_name):
            self.has_markdown |= any(table.form == "Markdown table" for table in tables)
            raw = load_rows(self._workspace, tables, self.choice)
            self._tables.append(_LoadedTable(name, create_table(self._workspace, name, raw), raw.width))
            return list(raw.notes)
        if spill.is_lines(own_name):
            self.db.execute(f"CREATE TABLE {quoted(name)} AS {lines_query(self._workspace, spill.text)}")
            self._tables.append(_LoadedTable(name, {}, width=0))
        return []

    @property
    def offsets(self) -> set[str]:
        """Of the times in all the columns. They set the time zone of every one."""
        return {offset for table in self._tables for column in table.columns.values() for offset in column.offsets}

    def doubles(self, choice: ColumnChoice) -> frozenset[str]:
        """The names of the columns of that type, and of such fields, in lower case."""
        columns = [each for table in self._tables for each in _chosen(table, choice).items()]
        names = {name.lower() for name, column in columns if column.type == "DOUBLE"}
        return frozenset(names.union(*(column.double_fields for _, column in columns)))

    def has_json(self, choice: ColumnChoice) -> bool:
        columns = (column for table in self._tables for column in _chosen(table, choice).values())
        return any(column.type in JSON_TYPES for column in columns)

    def has_long_fraction(self, choice: ColumnChoice) -> bool:
        """Whether any of these columns has one that a float would change. Any text may hold JSON."""
        for table in self._tables:
            is_lines = table.width == 0
            for name in ["text"] if is_lines else _chosen(table, choice):
                if (table.name, name) not in self._has_long_fraction:
                    cells = RawCells(self.db, quoted(table.name), f"{quoted(name)}::VARCHAR")
                    self._has_long_fraction[table.name, name] = has_long_fraction(cells)
                if self._has_long_fraction[table.name, name]:
                    return True
        return False

    def spellings(self, choice: ColumnChoice) -> Spellings:
        by_name: dict[DottedName, Spelling | None] = {}
        for table in self._tables:
            for name, column in _chosen(table, choice).items():
                for fields, spelling in {(): None, **column.spellings}.items():
                    by_name[table.name, name.lower(), *fields] = spelling
        return Spellings(by_name)

    def notes(self, choice: ColumnChoice) -> list[str]:
        """For the reply to a query that uses these columns."""
        offsets_differ = len(self.offsets) > 1
        notes: list[str] = []
        for table in self._tables:
            prefix = f"In {table.name}: " if len(self._tables) > 1 else ""
            for name, column in _chosen(table, choice).items():
                notes += (f"{prefix}{sql_name(name)} {note}." for note in column.notes)
                if column.offsets and offsets_differ:
                    notes.append(f"{prefix}{sql_name(name)} {_in_utc(self.offsets)}")
        return [*self._spill_notes, *_abridged(notes)]

    def description(self) -> list[str]:
        """For an error: the loaded tables with their types, then the others."""
        lines = []
        for table in self._tables:
            relation = self.db.sql(f"FROM {quoted(table.name)}")
            columns = [
                (name, clip(str(kind), _LONGEST_TYPE))
                for name, kind in zip(relation.columns, relation.types, strict=True)
            ]
            if table.width > DESCRIBED_COLUMNS:
                columns += [("", "")] * (table.width - len(columns))  # they are only counted
            lines.append(f"Columns of {table.name}: {typed(columns, DESCRIBED_COLUMNS)}")
        if self._other_tables:
            lines.append(f"{'Other tables' if lines else 'Tables'}: {'; '.join(self._other_tables)}")
        return lines


def _chosen(table: _LoadedTable, choice: ColumnChoice) -> dict[str, TypedColumn]:
    names = list(table.columns)
    return {names[number]: table.columns[names[number]] for number in choice.numbers_in(names)}


def _abridged(notes: list[str]) -> list[str]:
    if len(notes) <= _MOST_NOTES:
        return notes
    first, last = notes[: _MOST_NOTES - _CLOSING_NOTES - 1], notes[-_CLOSING_NOTES:]
    left_out = len(notes) - len(first) - len(last)
    return [*first, f"{left_out:,} more notes are left out; name fewer tables or columns to see them.", *last]
