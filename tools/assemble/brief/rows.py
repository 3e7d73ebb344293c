"""A spill's tables as one row to a line, whatever form they were written in, and the bytes that they take up."""

import csv
import io
from collections.abc import Iterable, Iterator

import msgspec

from ctxledger.tools.spill.formats.delimited import LONGEST_ROW
from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.json_value import JsonTable
from ctxledger.tools.spill.formats.parts import Part
from ctxledger.tools.spill.formats.tables import Table, TextTable
from ctxledger.tools.spill.querying.paragraphs import ByteRange
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import decode

_LONGEST_USUAL_ROW = 6000  # bytes, on average; larger records are documents, which are better shown by passages


def tables_of_rows(part: Part) -> list[Table]:
    """Those of a part's tables that are shown by rows."""
    return [table for table in part.tables if table.size <= _LONGEST_USUAL_ROW * table.count.rows]


def header_of(table: Table) -> str:
    """Empty where each row names its own fields."""
    is_keyed = isinstance(table, JsonTable) and not table.by_position
    return "" if is_keyed else _csv_line(table.columns)


def row_lines(table: Table) -> Iterator[str]:
    if isinstance(table, JsonTable):
        return _json_lines(table)
    assert isinstance(table, TextTable)
    return map(_csv_line, _cells(table))


def _cells(table: TextTable) -> Iterator[list[str]]:
    csv.field_size_limit(LONGEST_ROW)
    lines = (line for chunk in table.export() for line in io.StringIO(decode(chunk), newline="\n"))
    return csv.reader(lines, delimiter=table.dialect.delimiter, quotechar=table.dialect.quote)


def _csv_line(cells: Iterable[str]) -> str:
    return ",".join(_csv_cell(cell.strip()) for cell in cells)


def _csv_cell(cell: str) -> str:
    return to_json(cell) if "," in cell or '"' in cell or "\n" in cell else cell


def _json_lines(table: JsonTable) -> Iterator[str]:
    """Records are minified as text where they can be, since parsing would round long numbers."""
    data = b"".join(table.export())
    try:
        if table.is_sequence:
            records = msgspec.json.Decoder(msgspec.Raw).decode_lines(data)
        else:
            records = msgspec.json.decode(data, type=list[msgspec.Raw])
    except (msgspec.DecodeError, UnicodeError):
        return map(to_json, table.records())
    return (decode(msgspec.json.format(bytes(record), indent=-1)) for record in records)


def written_at(table: Table, part: Part, spill: Text) -> ByteRange | None:
    """Where a table of JSON stands among the other fields of its part. None if it is not stored as it is exported."""
    if not isinstance(table, JsonTable):
        return None
    data = b"".join(table.export())
    start = spill.find(data, part.start, part.end)
    return ByteRange(start, start + len(data)) if start >= 0 else None


def extent_of(part: Part, document: Document, spill: Text) -> ByteRange:
    """The document may be a view of the spill, with the same lines but without their numbers or colours."""
    if document.text is spill:
        return ByteRange(part.start, part.end)
    first, last = (document.text.position(byte).line for byte in (part.start, part.end - 1))
    return ByteRange(spill.line_start(first), spill.line_start(last + 1))
