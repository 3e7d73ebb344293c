"""What the table names of a query stand for in one spill, and what a reply must say of those that it used."""

import re

from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.formats.tables import Table
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.unicode import encode
from ctxledger.tools.text.wording import clip, some

_NUMBERED = re.compile(r"t([1-9][0-9]{0,8})")
_MOST_LISTED_TABLES = 12
_MOST_LISTED_COLUMNS = 12
_LONGEST_COLUMN_NAME = 40


class SpillTables:
    def __init__(self, text: Text, path: str = "") -> None:
        """`path` selects the rows of `t`. If it selects one string, that is read in the place of the spill."""
        self.text = text
        self._document = read_document(text, is_thorough=True)
        self._selected: Table | None = None
        self._used: list[Table] = []
        self._notes: list[str] = []
        if path:
            self._select(path)

    def _select(self, path: str) -> None:
        from ctxledger.tools.spill.querying.paths import select_rows  # its library is slow to import

        selected = select_rows(self._document, path, self._notes)
        if isinstance(selected, str):
            self._notes += self._document.notes()
            self.text = self.text.derive([encode(selected)])
            self._document = read_document(self.text, is_thorough=True)
        else:
            self._selected = selected

    def is_lines(self, name: str) -> bool:
        return name == "lines" or (name == "t" and not self._selected and not self._document.tables)

    def use(self, name: str) -> list[Table]:
        """The tables whose rows have this name; none for lines, or if it is no table's name."""
        document = self._document
        tables = []
        if numbered := _NUMBERED.fullmatch(name):
            number = int(numbered[1])
            tables = document.tables[number - 1 : number]
        elif name == "t" and self._selected:
            return [self._selected]
        elif name == "t" and document.main:
            tables = document.main.tables
            self._notes.append(document.about_t())
        elif name == "t":
            self._notes.append("t has a row (line, text) for each line.")
        elif name != "lines":
            tables = _titled(document.tables, name)
        self._used += tables
        return tables

    def notes(self) -> list[str]:
        """Ask once the tables are loaded, since reading them may add some."""
        selected = self._selected.notes() if self._selected else []
        notes = [*self._notes, *selected, *self._document.notes(list(dict.fromkeys(self._used)))]
        return [note for note in dict.fromkeys(notes) if note]

    def listing(self, described: frozenset[str]) -> list[str]:
        """For an error: the tables that there are besides the `described`, each with its columns."""
        entries = []
        if "t" not in described:
            entries.append(self._entry_for_t())
        if len(self._document.tables) > 1:
            entries += _numbered_entries(self._document, described)
        if "lines" not in described:
            entries.append("lines: line, text")
        return entries

    def _entry_for_t(self) -> str:
        if self._selected:
            return "t: what path selects"
        main = self._document.main
        return f"t: {_column_names(main.tables[0])}" if main else "t: line, text"


def _titled(tables: list[Table], name: str) -> list[Table]:
    """The one table that a sheet's name, a heading or a JSON key stands for, if there is only one."""
    found = [table for table in tables if name in (table.title.lower(), table.title.lower().removeprefix("$."))]
    return found if len(found) == 1 else []


def _numbered_entries(document: Document, described: frozenset[str]) -> list[str]:
    entries = [
        f"{document.name_and_title(table)}: {_column_names(table)}"
        for table in document.tables[:_MOST_LISTED_TABLES]
        if document.name_of(table) not in described
    ]
    if len(document.tables) > _MOST_LISTED_TABLES:
        entries.append(f"and so on to t{len(document.tables)}")
    return entries


def _column_names(table: Table) -> str:
    return some([clip(name, _LONGEST_COLUMN_NAME) for name in table.columns], _MOST_LISTED_COLUMNS)
