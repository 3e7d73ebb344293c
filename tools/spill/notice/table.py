"""CSV and its relatives."""

import re
from itertools import groupby, islice

import stringzilla

from ctxledger.tools.spill.formats.column_types import choose, decimal_mark, is_label, misfit_in
from ctxledger.tools.spill.formats.csv_reader import read_csv
from ctxledger.tools.spill.formats.detection import Table, is_filled, lines, rows
from ctxledger.tools.spill.notice.shape import Shape, one_line, some
from ctxledger.tools.storage.blocks import Spill, count
from ctxledger.tools.text.wording import call, clip

_PARSE_UP_TO = 2_000_000
_MOST_COLUMNS = 120
_KEYWORDS = """with where variadic unpivot union true using trailing to then table symmetric summarize create as into
do initially for describe desc window except offset in default column false collate returning constraint
all case placing cast analyse intersect asc analyze check having fetch when and only asymmetric on any
array both group pivot_longer primary lambda foreign lateral unique leading null distinct limit not from
or order some pivot end pivot_wider qualify else references deferrable select show verbose struct full
columns concurrently cross ilike collation try_cast generated anti by at semi asof freeze binary is
authorization tuple glob isnull join overlaps tablesample left outer like unpack map natural similar
notnull positional inner right"""
_RESERVED = frozenset(_KEYWORDS.split())


def table_shape(spill: Spill, table: Table, width: int) -> Shape:
    mark = decimal_mark((row[:_MOST_COLUMNS] for row in table.sample[:50]), table.delimiter)
    columns = []
    for number, name in enumerate(table.names):
        values = [row[number] for row in table.sample if number < min(len(row), _MOST_COLUMNS) and row[number]]
        if values or name not in table.unnamed:
            kind = choose(values, misfit_in(values), mark).type
            columns.append((name, "VARCHAR" if kind == "DECIMAL" and is_label(name) else kind))
    tail = list(lines(spill.chunks(max(table.end - 16384, table.start), table.end)))
    last: list[str] = next(filter(is_filled, read_csv(reversed(tail), table.delimiter)), [])

    basis = " (types from a sample)" if table.end - table.start > 1000 else ""

    def body(detail: int) -> list[str]:
        shown = [("First", row) for row in table.sample[:1]] + [("Last", last)]
        cells = ((label, table.delimiter.join(one_line(cell, detail) for cell in row)) for label, row in shown)
        return [
            f"Columns{basis}: {typed(columns, 3 * detail)}",
            *(f"{label}: {clip(text, min(width, 6 * detail))}" for label, text in cells),
        ]

    kind = "TSV" if table.delimiter == "\t" else "CSV"
    return Shape(f"{kind}, {_row_count(spill, table)} rows", body, [sql_call(spill)], 450)


def sql_call(spill: Spill, path: str | None = None) -> str:
    return call("spill_query", id=spill.id, path=path, sql="SELECT count(*) FROM t")


def typed(columns: list[tuple[str, str]], most: int) -> str:
    """Neighbours of one type share its name."""
    runs = groupby(columns[:most], key=lambda column: column[1])
    text = "; ".join(f"{', '.join(sql_name(clip(name, 60)) for name, _ in run)} {type}" for type, run in runs)
    return some([text, *[""] * (len(columns) - most)], 1, "; ")


def sql_name(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in _RESERVED else quoted(name)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _row_count(spill: Spill, table: Table) -> str:
    # Without quotes or empty rows, each line is a row.
    doubts = [b'"', b"\n\n", b"\n\r", b"\n ", b"\n\t", b"\n" + table.delimiter.encode()]
    total, exact, last = 0, True, b"\n"
    for chunk in spill.chunks(table.start, table.end):
        total += count(chunk, b"\n")
        exact = (
            exact and last + chunk[:1] not in doubts and not any(stringzilla.contains(chunk, each) for each in doubts)
        )
        last = chunk[-1:]
    if exact and total:
        return format(total + (last != b"\n"), ",")
    if table.end - table.start <= _PARSE_UP_TO:
        return f"{sum(1 for _ in rows(spill, table)):,}"
    head = list(islice(spill.chunks(table.start, table.end), 2))
    sampled = sum(map(is_filled, read_csv(lines(head), table.delimiter)))
    newlines = sum(count(chunk, b"\n") for chunk in head)
    scale = total / newlines if newlines else (table.end - table.start) / sum(map(len, head))
    return f"about {round(sampled * scale):,}"
