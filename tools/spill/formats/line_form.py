"""What a kind of table that is written in lines, such as CSV or Markdown, tells `LineTable` about its lines."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ctxledger.tools.spill.formats.tables import PLAIN
from ctxledger.tools.storage.blocks import Text

BLANK_SHEET_ROW = r"(?:\| +Na[NT] +){2,}\|"  # as markitdown prints an empty row of a workbook
_SENTENCE_END = (".", "!", "?", ":", "。", "！", "？", "：")


class Record(NamedTuple):
    """One line, or several that hold one row."""

    cells: list[str]  # none for a blank line or a rule
    line: str
    end: int
    is_text: bool = False  # it is not in the table's form at all
    has_stray_quote: bool = False


class LineForm(ABC):
    """How one kind of table writes its lines."""

    name: str
    separator: str
    dialect = PLAIN

    @abstractmethod
    def record(self, text: Text, start: int) -> Record: ...

    @abstractmethod
    def row_pattern(self, width: int) -> str | None:
        """RE2 for a row that needs no thought, with its line end; None if every row does."""

    @abstractmethod
    def export_run(self, rows: bytes) -> bytes:
        """Rows that match `row_pattern`, in `dialect`."""

    def is_plainly_regular(self, lines: bytes, width: int) -> bool:
        """A test that is much quicker than the pattern, and nearly as sure."""
        return False

    def starts_table(self, text: Text, record: Record) -> bool:
        """Whether its markup shows that a record is the header of another table."""
        return False

    def is_sentence(self, record: Record) -> bool:
        return " " in record.line.strip() and record.line.rstrip().endswith(_SENTENCE_END)


def repeated(pattern: str, times: int) -> str:
    """RE2 repeats at most 1,000 times, counting repeats inside repeats, so the pattern is written out."""
    return f"(?:{pattern})" * times
