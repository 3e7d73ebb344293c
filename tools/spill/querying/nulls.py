"""Which words stand for no value in a column of text. `NA`, `None` and `Nan` never do: they may be real values."""

from ctxledger.tools.spill.formats.sql_names import literal
from ctxledger.tools.spill.formats.tables import TextTable
from ctxledger.tools.spill.querying.cells import RawCells
from ctxledger.tools.spill.querying.text_columns import TypedColumn

_OF_PANDAS = frozenset({"NaN", "NaT", "<NA>"})  # markitdown prints a workbook with it
_OF_DATABASES = frozenset({"NULL"})
_OF_KUBECTL = frozenset({"<none>"})
_ALL = _OF_PANDAS | _OF_DATABASES | _OF_KUBECTL
_BY_FORM = {
    "CSV": _OF_PANDAS,  # it can leave a cell empty, so its NULL may be somebody's name
    "TSV": _OF_PANDAS | _OF_DATABASES,
    "Table": _OF_PANDAS | _OF_DATABASES,
    "Markdown table": _OF_PANDAS | _OF_DATABASES,
    "HTML table": _OF_PANDAS | _OF_DATABASES,
    "Aligned table": _ALL,
}


def null_words(tables: list[TextTable]) -> frozenset[str]:
    return _ALL.intersection(*(_BY_FORM.get(table.form, ()) for table in tables))


def with_nulls(column: TypedColumn, cells: RawCells, words: frozenset[str]) -> TypedColumn:
    """A column of text in which these words are NULL. A note names them, and any like them that stay text."""
    (found,) = cells.aggregate(f"list(DISTINCT V ORDER BY V) FILTER (V IN ({_listed(_ALL)}))")
    nulls, kept = words.intersection(found or ()), frozenset(found or ()) - words
    notes = list(column.notes)
    if kept:
        notes.append(f"has the text {_listed(kept)}, which IS NULL does not match")
    if nulls:
        notes.append(f"has {_listed(nulls)}, read as NULL")
        column = column._replace(sql=cells.applied(f"CASE WHEN V NOT IN ({_listed(nulls)}) THEN V END"))
    return column._replace(notes=tuple(notes))


def _listed(words: frozenset[str]) -> str:
    return ", ".join(map(literal, sorted(words)))
