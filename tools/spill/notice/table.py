"""A table's columns, named and typed as SQL will see them."""

from itertools import groupby

from ctxledger.tools.spill.formats.column_types import TEXT, decimal_mark, sample_reading
from ctxledger.tools.spill.formats.json_value import JsonTable
from ctxledger.tools.spill.formats.sql_names import sql_name
from ctxledger.tools.spill.formats.tables import Table, TextTable
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.wording import clip

_MOST_COLUMNS = 120
_ROWS_JUDGED = 50  # for the decimal mark
_LONGEST_NAME = 60


def sample_columns(table: Table) -> list[tuple[str, str]]:
    """Each column's name, and the type that its first rows suggest. Those that no notice shows are not typed."""
    if isinstance(table, TextTable):
        rows, unnamed, delimiter = table.sample, table.header.unnamed, table.dialect.delimiter
    else:
        assert isinstance(table, JsonTable)
        rows = [[cell if isinstance(cell, str) else to_json(cell) for cell in row] for row in table.sample]
        unnamed, delimiter = frozenset(), ","
    mark = decimal_mark((row[:_MOST_COLUMNS] for row in rows[:_ROWS_JUDGED]), delimiter)
    columns = []
    for number, name in enumerate(table.columns[:_MOST_COLUMNS]):
        values = [row[number] for row in rows if number < len(row) and row[number]]
        if values or name not in unnamed:
            columns.append((name, sample_reading(name, values, mark).type))
    return columns + [(name, TEXT.type) for name in table.columns[_MOST_COLUMNS:] if name not in unnamed]


def typed(columns: list[tuple[str, str]], most: int) -> str:
    """Neighbours of one type share its name."""
    runs = groupby(columns[:most], key=lambda column: column[1])
    text = "; ".join(
        f"{', '.join(sql_name(clip(name, _LONGEST_NAME)) for name, _ in run)} {type}" for type, run in runs
    )
    return f"{text}; … {len(columns) - most:,} more" if len(columns) > most else text
