"""Load tables whose cells are text, and a text's own lines."""

from collections.abc import Iterator
from itertools import chain

import duckdb

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.column_types import decimal_mark
from ctxledger.tools.spill.formats.delimited import LONGEST_ROW
from ctxledger.tools.spill.formats.sql_names import literal
from ctxledger.tools.spill.formats.tables import TextTable
from ctxledger.tools.spill.querying.nulls import null_words
from ctxledger.tools.spill.querying.raw import ColumnChoice, RawColumn, RawTable, Workspace, numbered_cells
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.severity import ANSI
from ctxledger.tools.text.unicode import decode, sendable

_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_GARBLED = "Some text is garbled: its source was not UTF-8."


def load_text_rows(workspace: Workspace, tables: list[TextTable], choice: ColumnChoice) -> RawTable:
    """The tables have one dialect, and the same columns in the same order."""
    first = tables[0]
    kept = choice.numbers_in(first.columns)
    is_garbled = any("\ufffd\ufffd" in cell for row in [first.columns, *first.sample] for cell in row)
    workspace.write(_exported(tables))
    try:
        name = workspace.store(_csv_query(workspace, first, kept, ""))
    except duckdb.InvalidInputException:
        # The quick way takes neither bytes that are not UTF-8 nor rows of megabytes.
        workspace.write(sendable(decode(chunk)).encode() for chunk in _exported(tables))
        is_garbled = is_garbled or any("\ufffd" in sendable(decode(chunk)) for chunk in _exported(tables))
        name = workspace.store(_csv_query(workspace, first, kept, f"max_line_size={LONGEST_ROW}, parallel=false,"))
    return RawTable(
        name,
        [RawColumn(first.columns[number], first.columns[number] in first.header.unnamed) for number in kept],
        width=len(first.columns),
        decimal_mark=decimal_mark(first.sample, first.dialect.delimiter),
        null_words=null_words(tables),
        notes=(_GARBLED,) if is_garbled else (),
    )


def _exported(tables: list[TextTable]) -> Iterator[bytes]:
    return chain.from_iterable(table.export() for table in tables)


def _csv_query(workspace: Workspace, table: TextTable, kept: list[int], options: str) -> str:
    fields = {f"f{number}": "VARCHAR" for number in range(len(table.columns))}
    quote = literal(table.dialect.quote)
    return f"""SELECT {numbered_cells(f"f{number}" for number in kept)}
        FROM read_csv({literal(workspace.scratch)}, auto_detect=false, header=false, compression='none', {options}
            new_line='\\n', delim={literal(table.dialect.delimiter)}, quote={quote}, escape={quote},
            columns={fields})"""


def lines_query(workspace: Workspace, text: Text) -> str:
    """A query that gives `line` and `text`, numbered as `spill_read` numbers them. Run it before the next write."""
    start = text.read(0, 4)
    if b"\0" in start[1:] or start.startswith(_UTF16_MARKS):
        raise LedgerError("This spill is UTF-16 or binary, not UTF-8. Save the data as UTF-8.")
    workspace.write(map(_as_shown, text.chunks()))
    # The limit leaves out the empty string after the last line end.
    return f"""SELECT unnest(range(1, len(texts) + 1)) AS line, unnest(texts) AS text
        FROM (SELECT string_split(content, chr(10)) AS texts FROM read_text({literal(workspace.scratch)}))
        LIMIT {text.lines}"""


def _as_shown(chunk: bytes) -> bytes:
    return ANSI.sub("", sendable(decode(chunk))).replace("\r\n", "\n").encode()
