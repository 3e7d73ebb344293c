"""What a notice says of a spill that holds tables or JSON."""

import re

from ctxledger.tools.spill.formats.document import Document, TableGroup
from ctxledger.tools.spill.formats.header import shown_row
from ctxledger.tools.spill.formats.json_tables import step
from ctxledger.tools.spill.formats.json_value import JsonTable, JsonValue, preview
from ctxledger.tools.spill.formats.tables import Table, TextTable
from ctxledger.tools.spill.notice.around import text_around, values_around
from ctxledger.tools.spill.notice.json import describe_values
from ctxledger.tools.spill.notice.log import errors_in_records
from ctxledger.tools.spill.notice.shape import OTHER_TOKENS, TABLE_TOKENS, Shape
from ctxledger.tools.spill.notice.table import sample_columns, typed
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.severity import ANSI, LEVEL_KEY
from ctxledger.tools.text.wording import call, clip, one_line, plural, some

_LITTLE_PROSE = 4096  # bytes; however small the data beside it, this much text is only its surroundings
_WHOLE_SAMPLE = 1000  # bytes of a table; the types of a larger one are from a sample
_RECORDS_SHARE = 0.25
_MOST_NOTES = 3
_MOST_CELLS = 250  # more than the widest sample has room for
_LAST_LINE_CHARS = 200


def is_mostly_data(document: Document) -> bool:
    has_data = bool(document.tables or document.values)
    return has_data and document.prose_size <= max(_LITTLE_PROSE, document.text.size // 2)


def data_shape(spill: Spill, document: Document, width: int) -> Shape:
    """`width` is the most that is shown of one sample."""
    main = document.main
    largest = max(document.values, key=lambda value: value.size, default=None)
    if largest and not _is_mostly_records(document, largest):
        return _value_shape(spill, document, largest)
    assert main
    first = main.tables[0]
    is_one = len(document.groups) == 1
    errors = errors_in_records(spill, width) if _is_json_log(first) else None

    def body(detail: int) -> list[str]:
        before, after = text_around(document, detail)
        lines = [*before, *values_around(document, detail, "Beside the rows"), *_files(document, detail)]
        if len(document.tables) > 1:
            lines.append(document.about_t())
        lines += [_columns(first, detail)] if is_one else _groups(document, detail)
        lines += _samples(main, min(width, 6 * detail), detail)
        if errors:
            lines += errors(detail)
        return [*lines, *after, *_notes(document, detail)]

    kind = f"{first.form}, {main.count}" if is_one else plural(len(document.tables), "table")
    if len(document.tables) == 1 and "$" in first.title:
        kind += f" at {clip(first.title[first.title.index('$') :], 80)}"
    if document.caveat():
        kind += ", which may be partial"
    tokens = TABLE_TOKENS if is_one and not errors else OTHER_TOKENS
    return Shape(kind, body, [call("spill_query", id=spill.id, sql="SELECT count(*) FROM t")], tokens)


def _is_json_log(table: Table) -> bool:
    return table.form == "JSON Lines" and any(re.fullmatch(LEVEL_KEY, name) for name in table.columns)


def _is_mostly_records(document: Document, largest: JsonValue) -> bool:
    """Unlike a paper in a JSON string that has a table, or a company's profile that lists its officers."""
    tables = [table for table in document.tables if not table.is_fallback]
    has_no_rows = bool(tables) and not any(table.count.rows for table in tables)
    return has_no_rows or sum(table.size * table.scale for table in tables) > _RECORDS_SHARE * largest.size


def _tables_beside(document: Document, detail: int) -> list[str]:
    if all(table.is_fallback for table in document.tables):
        return []
    return [document.about_t() or "For spill_query:", *_groups(document, detail // 2)]


def with_tables_and_caveats(shape: Shape, spill: Spill, document: Document) -> Shape:
    """The shape of a document that is mostly prose, with what that shape would hide."""
    last_line = ANSI.sub("", spill.text(max(spill.size - 4 * _LAST_LINE_CHARS, 0), 4 * _LAST_LINE_CHARS))
    last_line = " ".join(last_line.strip().rpartition("\n")[2].split())[-_LAST_LINE_CHARS:]
    if last_line == "```":  # it only closes a fence
        last_line = ""

    def body(detail: int) -> list[str]:
        lines = shape.body(detail)
        outline = "\n".join(lines)
        if not all(name in outline for name in document.files):
            lines = [*lines, *_files(document, detail)]
        lines = [*lines, *_tables_beside(document, detail)]
        shown = " ".join(" ".join(lines).split())
        if last_line not in shown and last_line not in document.partial_lines:
            lines.append(f"Last line: {last_line}")
        if any(line not in shown for line in document.partial_lines) or document.partial_facts:
            lines.append(document.caveat())
        return lines + [f"Note: {problem}" for problem in document.problems[:_MOST_NOTES]]

    return shape._replace(body=body)


def _value_shape(spill: Spill, document: Document, value: JsonValue) -> Shape:
    """JSON that is not mostly records: its outline, and a call for its largest string or its first key."""
    sample = preview(value.root)
    longest = max(value.strings, key=lambda string: string.document.text.size, default=None)
    if longest:
        path = longest.path
    elif isinstance(sample, dict) and sample:
        path = "$" + step(next(iter(sample)))
    else:
        path = "$"

    def body(detail: int) -> list[str]:
        before, after = text_around(document, detail)
        shape = f"Shape (from a sample; unmarked keys are text): {describe_values([sample], detail)}"
        lines = [*before, shape, *values_around(document, detail, "Values"), *_files(document, detail)]
        return [*lines, *_tables_beside(document, detail), *after, *_notes(document, detail)]

    kind = value.form + (", which may be partial" if document.caveat() else "")
    return Shape(kind, body, [call("spill_query", id=spill.id, path=path)])


def _files(document: Document, detail: int) -> list[str]:
    names = [clip(name, 80) for name in document.files]
    return [f"{plural(len(names), 'file')}: {some(names, 1 + detail)}"] if names else []


def _groups(document: Document, detail: int) -> list[str]:
    """A line for each table, or for each run of tables with the same columns."""
    shown = sorted(document.groups[: 1 + detail], key=lambda group: document.tables.index(group.tables[0]))
    share = max(detail // len(shown), 1)
    lines = []
    for group in shown:
        names = some([document.name_and_title(table) for table in group.tables], 1 + detail // 4)
        lines.append(f"{names}: {group.count}. {_described(group.tables[0], 2 * share)}")
    if len(shown) < len(document.groups):
        lines.append(f"… {len(document.groups) - len(shown):,} smaller tables, up to t{len(document.tables)}")
    return lines


def _columns(table: Table, detail: int) -> str:
    if isinstance(table, JsonTable) and not table.by_position:
        return f"Rows (from a sample; unmarked keys are text): {_described(table, detail)}"
    basis = " (types from a sample)" if table.size > _WHOLE_SAMPLE else ""
    return f"Columns{basis}: {_described(table, detail)}"


def _described(table: Table, detail: int) -> str:
    if isinstance(table, JsonTable) and not table.by_position:
        return describe_values(table.sample, detail) or "none"
    return typed(sample_columns(table), 3 * detail)


def _samples(group: TableGroup, width: int, detail: int) -> list[str]:
    first, last = group.tables[0], group.tables[-1]
    rows = {"First": _first_row(first, detail), "Last": _last_row(last, detail) if last.scale == 1 else ""}
    if group.count.rows == 1:
        del rows["Last"]
    return [f"{label}: {one_line(row, width)}" for label, row in rows.items() if row]


def _first_row(table: Table, detail: int) -> str:
    if isinstance(table, TextTable):
        return _joined(table, table.sample[0], detail) if table.sample else ""
    assert isinstance(table, JsonTable)
    return to_json(table.sample[0]) if table.sample else ""


def _last_row(table: Table, detail: int) -> str:
    if isinstance(table, TextTable):
        return _joined(table, table.last_row, detail)
    assert isinstance(table, JsonTable)
    return table.last_record


def _joined(table: TextTable, row: list[str], detail: int) -> str:
    separator = table.dialect.delimiter if table.dialect.delimiter in ",;" else "|"
    cells = (one_line(cell, detail) for cell in row[:_MOST_CELLS])
    return shown_row(cells, separator)


def _notes(document: Document, detail: int) -> list[str]:
    notes = [*document.problems, *document.table_notes(document.tables)]
    return [f"Note: {clip(note, 80 + 6 * detail)}" for note in notes[:_MOST_NOTES]]
