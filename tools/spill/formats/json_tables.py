"""Find the tables, long strings and short facts in one JSON value."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import msgspec

from ctxledger.tools.spill.formats.caveats import Fact, says_untrusted, shows_partial
from ctxledger.tools.spill.formats.json_cells import table_of_boxed_rows, table_of_columns, table_of_grid
from ctxledger.tools.spill.formats.json_names import boxed_cells, names_in
from ctxledger.tools.spill.formats.json_value import (
    PREVIEW_ITEMS,
    PREVIEW_KEYS,
    EmbeddedText,
    JsonTable,
    JsonValue,
    preview,
)
from ctxledger.tools.spill.formats.json_wrappers import LONG_STRING, RECORDS_KEY, are_wrappers, is_wrapper
from ctxledger.tools.spill.formats.tables import RowCount, Table, in_chunks
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import encode

if TYPE_CHECKING:
    from ctxledger.tools.spill.formats.document import Document

_MOST_DEPTH = 8
_MOST_WRAPPERS = 500  # items of an array that are each searched for tables
_MOST_FACTS = 500
_SHORT = 400  # bytes of a value that is shown as it is
_OWN_DOCUMENT = 4000  # bytes from which any string is read as a text in its turn
_WARNING_DEPTH = 3  # of a preview that holds 4 KB
_MAIN_SHARE = 0.25  # of its value, which makes even a lone record or a list of numbers the table
_MINOR_SHARE = 0.02
_FEW_ROWS = 5
_CELLS_IN_A_NOTICE = 512 * 1024  # bytes of a grid that are read where a notice must be quick
_MANY_KEYS = 50
_MANY_OBJECTS = 10
_ALIKE_SHARE = 0.8

_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def step(key: str) -> str:
    """A key as a step of a JSONPath."""
    return f".{key}" if re.fullmatch(r"[^\W\d]\w*", key) else f"[{to_json(key)}]"


class TableFinder:
    """Fills in a value's tables, strings and facts. Raises ValueError where it meets malformed JSON."""

    def __init__(self, value: JsonValue, read_string: Callable[[Span], "Document"], *, is_thorough: bool) -> None:
        self._value = value
        self._read_string = read_string
        self._is_thorough = is_thorough
        self._spans: dict[Table, Span] = {}

    def run(self) -> None:
        value = self._value
        self._visit(value.root, "$", 0)
        largest = max((table.size for table in value.tables), default=0)
        for table in [table for table in value.tables if self._is_minor(table, largest)]:
            value.tables.remove(table)
            if table in self._spans:
                self._note(self._spans[table], table.title)
        if not value.tables and value.root.kind == b"{":
            table = JsonTable(
                value.form, [preview(value.root)], RowCount(1), value.size, value.root.raw, is_sequence=True
            )
            table.is_fallback = True
            value.tables.append(table)
        for table in value.tables:
            if table.title == "$":
                table.title = ""

    def _is_minor(self, table: Table, largest: int) -> bool:
        """Such as the two links or the one error beside the records."""
        if table.is_marked or table.size >= _MAIN_SHARE * self._value.root.size:
            return False
        if table.columns == ["value"]:
            return bool(table.count.rows) or largest > table.size
        return table.count.rows < 2 or (
            table.count.rows < _FEW_ROWS and table.size < max(_MINOR_SHARE * largest, _SHORT) < largest
        )

    def _visit(self, span: Span, path: str, depth: int, names: list[str] | None = None) -> None:
        kind = span.kind
        if depth > _MOST_DEPTH or kind not in (b"[", b"{", b'"'):
            self._note(span, path)
        elif kind == b"[":
            self._array(span, path, depth, names)
        elif kind == b"{":
            self._object(span, path, depth, names)
        else:
            self._string(span, path)

    def _note(self, span: Span, path: str) -> None:
        value = self._value
        name = path.removeprefix("$").removeprefix(".")
        if span.size <= _SHORT:
            fact = Fact(name, span.load())
            if len(value.facts) < _MOST_FACTS or shows_partial(fact, rows=0):
                value.facts.append(fact)
        elif warning := _long_warning(name, span):
            value.facts.append(warning)
        else:
            value.long_values.append(path)

    def _add(self, table: Table, span: Span, path: str) -> None:
        table.title = path
        self._spans[table] = span
        self._value.tables.append(table)

    def _string(self, span: Span, path: str) -> None:
        is_main = span.size >= max(_MAIN_SHARE * self._value.root.size, LONG_STRING)
        document = self._read_string(span) if is_main or span.size > _OWN_DOCUMENT else None
        tables = [table for table in document.tables if is_main or not table.is_fallback] if document else []
        if not tables:
            self._note(span, path)
        if document and (tables or span.size > _SHORT):
            self._value.strings.append(EmbeddedText(path, document))
        for table in tables:
            table.title = f"{table.title} in {path}".removeprefix(" in ")
            table.is_marked = table.is_marked or is_main
            self._value.tables.append(table)

    def _array(self, span: Span, path: str, depth: int, names: list[str] | None) -> None:
        sample = [preview(item, 1) for item in islice(span.items(), PREVIEW_ITEMS)]
        if names and sample and all(len(boxed_cells(row) or ()) == len(names) for row in sample):
            self._add(table_of_boxed_rows(self._value.form, span, names, is_whole=self._reads_whole(span)), span, path)
        elif span.length <= _MOST_WRAPPERS and are_wrappers(sample):
            for index, item in enumerate(span.items()):
                self._visit(item, f"{path}[{index}]", depth + 1)
        elif table := self._table_of_rows(span, sample, path, names) or self._quoted_records(span, sample):
            self._add(table, span, path)
        elif sample or path == "$" or RECORDS_KEY.fullmatch(path.rpartition(".")[2]):
            self._add(_records_table(self._value.form, span, sample, path), span, path)
        else:
            self._note(span, path)

    def _table_of_rows(self, span: Span, sample: list[Any], path: str, names: list[str] | None) -> Table | None:
        """An array of arrays, with or without `names` for its columns."""
        if not all(isinstance(item, list) for item in sample):
            return None
        if names and all(len(item) <= len(names) for item in sample):
            table = _records_table(self._value.form, span, sample, path, names)
            table.is_marked = True
            return table
        if sample and not any(isinstance(cell, list | dict) for row in sample for cell in row):
            return table_of_grid(self._value.form, span, is_whole=self._reads_whole(span))
        return None

    def _quoted_records(self, span: Span, sample: list[Any]) -> Table | None:
        """An array of strings that each hold one JSON object."""
        try:
            records = [json.loads(item) for item in sample if isinstance(item, str) and item.startswith("{")]
        except ValueError:
            return None
        if not records or len(records) < len(sample):
            return None

        def chunks() -> Iterator[bytes]:
            return in_chunks(encode(f"{item}\n") for item in span.values())

        return JsonTable(self._value.form, records, RowCount(span.length), span.size, chunks, is_sequence=True)

    def _reads_whole(self, span: Span) -> bool:
        return self._is_thorough or span.size <= _CELLS_IN_A_NOTICE

    def _object(self, span: Span, path: str, depth: int, outer_names: list[str] | None) -> None:
        """Names of columns that stand in one member are handed down to the rows in the others."""
        members = dict(islice(span.members(), PREVIEW_KEYS + 1))
        schemas = {key: names for key, child in members.items() if (names := names_in(key, child))}
        grids = [child for key, child in members.items() if key not in schemas and _holds_arrays(child)]
        widths = [row.length for grid in grids for row in islice(grid.items(), 1)]
        if grids and len(outer_names or ()) not in widths:
            outer_names = None
        names = next(iter(schemas.values()), outer_names)
        has_named_rows = bool(names and grids)
        if table := None if has_named_rows else self._as_table(span, members):
            self._add(table, span, path)
            return
        for key, child in members.items():
            is_header = has_named_rows and child.kind == b"[" and schemas.get(key) == names
            if not is_header:
                self._visit(child, path + step(key), depth + 1, None if key in schemas else names)

    def _as_table(self, span: Span, members: dict[str, Span]) -> Table | None:
        """An object that is itself a table: lists by column, or records or values by id."""
        kinds = [child.kind for child in members.values()]
        lists = {key: child for key, child in members.items() if child.kind == b"["}
        if _are_columns(lists) and len(members) <= PREVIEW_KEYS:
            table = self._columns(span, lists)
            self._value.facts += (
                Fact(key, child.load()) for key, child in members.items() if child.size <= _SHORT and key not in lists
            )
            return table
        if len(members) > 1 and set(kinds) == {b"{"}:
            return self._of_objects(span, members)
        if len(members) > _MANY_KEYS and len(set(map(_sort_of, kinds))) == 1:
            return self._by_id(span, members) if kinds[0] != b"[" else None
        return None

    def _columns(self, span: Span, columns: dict[str, Span]) -> Table:
        return table_of_columns(self._value.form, columns, span.size, is_whole=self._reads_whole(span))

    def _of_objects(self, span: Span, members: dict[str, Span]) -> Table | None:
        keys = [_first_keys(child) for child in islice(members.values(), PREVIEW_ITEMS)]
        holds_most = 2 * max(child.size for child in members.values()) > span.size  # so the records are inside that one
        if not _are_alike(keys, allows_odd_ones=not holds_most):
            return None
        # pandas writes each column as an object from the row's number to its value.
        if all(map(str.isdecimal, keys[0])) and not all(map(str.isdecimal, members)):
            return self._columns(span, members) if all(each == keys[0] for each in keys) else None
        samples = [preview(child, 1) for child in islice(members.values(), PREVIEW_ITEMS)]
        has_ids = len(members) > 2 or all(any(map(str.isdigit, key)) for key in members)
        has_wrappers = are_wrappers(list(filter(is_wrapper, samples)))
        return self._by_id(span, members) if has_ids and not has_wrappers else None

    def _by_id(self, span: Span, members: dict[str, Span]) -> Table:
        values = {key: preview(child, 1) for key, child in islice(members.items(), PREVIEW_ITEMS)}
        name = "_key" if any(isinstance(value, dict) and "key" in value for value in values.values()) else "key"
        sample = [
            {name: key} | (value if isinstance(value, dict) else {"value": value}) for key, value in values.items()
        ]

        def chunks() -> Iterator[bytes]:
            records = (_with_key(name, key, bytes(value)) for key, value in _raw_members(span).items())
            return in_chunks(records)

        if self._reads_whole(span):
            count = RowCount(len(_raw_members(span)))
        else:
            seen = list(members.values())[-1].end - span.start
            count = RowCount(len(members) * span.size // seen, is_exact=len(members) <= PREVIEW_KEYS)
        return JsonTable(self._value.form, sample, count, span.size, chunks, is_sequence=True)


def _records_table(form: str, array: Span, sample: list[Any], path: str, names: list[str] | None = None) -> JsonTable:
    table = JsonTable(form, sample, RowCount(array.length), array.size, array.raw, names=names)
    table.path = path
    return table


def _long_warning(name: str, span: Span) -> Fact | None:
    """A cursor, a list of errors or a warning counts however long it is. A longer text is judged by its own lines."""
    is_named_so = shows_partial(Fact(name, True), rows=None)
    if not is_named_so and (span.kind != b'"' or span.size > _OWN_DOCUMENT):
        return None
    fact = Fact(name, preview(span, _WARNING_DEPTH))
    return fact if shows_partial(fact, rows=None) or says_untrusted(str(fact.value)) else None


def _holds_arrays(span: Span) -> bool:
    return span.kind == b"[" and (span.length == 0 or next(span.items()).kind == b"[")


def _first_keys(span: Span) -> list[str]:
    return [key for key, _ in islice(span.members(), PREVIEW_ITEMS)]


def _are_alike(keys: list[list[str]], *, allows_odd_ones: bool) -> bool:
    """Whether objects with these keys are of one kind. Of many, a few may differ, as a lock file's root does."""
    if all(2 * len(set(each) & set(keys[0])) > len(keys[0]) for each in keys):
        return True
    usual = {key for key, times in Counter(chain(*keys)).items() if 2 * times > len(keys)}
    alike = sum(2 * len(usual.intersection(each)) > len(usual) for each in keys)
    return allows_odd_ones and len(keys) >= _MANY_OBJECTS and alike >= _ALIKE_SHARE * len(keys)


def _sort_of(first_byte: bytes) -> bytes:
    """The same for all numbers."""
    return b"0" if first_byte.isdigit() or first_byte == b"-" else first_byte


def _are_columns(lists: dict[str, Span]) -> bool:
    lengths = {child.length for child in lists.values()}
    if len(lists) < 2 or len(lengths) > 1 or min(lengths) < 2:
        return False
    return all(next(child.items()).kind not in (b"[", b"{") for child in lists.values())


def _raw_members(span: Span) -> dict[str, Any]:
    try:
        return _decode_members(b"".join(span.raw()))
    except ValueError:  # msgspec rejects NaN and lone surrogates
        return {key: b"".join(child.raw()) for key, child in span.members()}


def _with_key(name: str, key: str, value: bytes) -> bytes:
    start = b'{"%b":%b' % (name.encode(), json.dumps(key).encode())
    if not value.startswith(b"{"):
        return b'%b,"value":%b}\n' % (start, value)
    rest = value[1:].lstrip()
    return start + (b"" if rest.startswith(b"}") else b",") + rest + b"\n"
