"""A JSON value in a spill, and the tables of records in it."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.caveats import Fact
from ctxledger.tools.spill.formats.json_numbers import exact_json, parse_fraction
from ctxledger.tools.spill.formats.literals import as_json
from ctxledger.tools.spill.formats.tables import RowCount, Table
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.unicode import decode

if TYPE_CHECKING:
    from ctxledger.tools.spill.formats.document import Document

PREVIEW_ITEMS = 20
PREVIEW_KEYS = 150
_LOADED_WHOLE = 32 * 1024  # bytes; halved at each level of a preview
_PREVIEW_DEPTH = 6
_PREVIEW_CHARS = 200
_QUOTED_CHARS = 80  # of what is not valid

_split_strictly = msgspec.json.Decoder(msgspec.Raw).decode_lines


class Abridged(list[Any]):
    """The first items of an array of `length`."""

    length = 0


def preview(span: Span, depth: int = 0) -> Any:
    """A value, with whatever is large in it cut short. Raises ValueError if what it loads is malformed."""
    if span.size <= _LOADED_WHOLE >> depth:
        return span.load()
    if span.kind == b"{":
        members = islice(span.members(), (PREVIEW_KEYS >> depth) + 1 if depth < _PREVIEW_DEPTH else 0)
        return {key: preview(child, depth + 1) for key, child in members}
    if span.kind == b"[":
        items = Abridged(preview(item, depth + 1) for item in islice(span.items(), PREVIEW_ITEMS >> depth))
        items.length = span.length
        return items
    return decode(next(span.text()))[:_PREVIEW_CHARS] if span.kind == b'"' else 0


class JsonTable(Table):
    """Records as JSON. It exports one array of them or, if `is_sequence`, one after another.

    Its `columns` are the keys in its sample; later records may have more. If it is `by_position`, each record is an
    array with one item for each of its `columns`.
    """

    def __init__(
        self,
        form: str,
        sample: list[Any],
        count: RowCount,
        size: int,
        chunks: Callable[[], Iterable[bytes]],
        *,
        is_sequence: bool = False,
        names: list[str] | None = None,
    ) -> None:
        keys = list(dict.fromkeys(key for record in sample if isinstance(record, dict) for key in record))
        super().__init__(form, names or keys or ["value"], size)
        self.sample = sample
        self.is_sequence = is_sequence
        self.by_position = names is not None
        self.last_record = ""  # as written, where it is cheap to find
        self.path = ""  # the JSONPath of its array
        self._rows = count
        self._chunks = chunks
        self._notes: list[str] = []
        if keys and not all(isinstance(record, dict) for record in sample):
            self._notes.append("Some items are not objects. Each is a row, with the item in the column `value`")

    def _count(self) -> RowCount:
        return self._rows

    def export(self) -> Iterator[bytes]:
        """The bytes as written. Only their brackets and strings have been checked."""
        return iter(self._chunks())

    def export_mended(self) -> Iterator[bytes]:
        """One valid record a line, for when a strict parser refuses `export`. What had to be mended is noted."""
        for record in self.records():
            yield exact_json(record).encode("utf-8", "replace") + b"\n"

    def records(self) -> Iterator[Any]:
        data = b"".join(self._chunks())
        if not self.is_sequence:
            yield from load_loosely(data, self._notes)
            return
        unread = []
        for record in _sequence(data):
            if isinstance(record, _Unread):
                unread.append(record.line)
            else:
                yield record
        if unread:
            self.note_unread(len(unread), unread[0])

    def note_unread(self, lines: int, first: str) -> None:
        what = (
            "1 line is not JSON and was not read:"
            if lines == 1
            else f"{lines:,} lines are not JSON and were not read, such as"
        )
        self._notes.append(f"{what} {first.strip()[:_QUOTED_CHARS]!r}")

    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._notes))


class _Unread(NamedTuple):
    line: str


class _Unnumbered(str):
    """Each error of `json` counts the lines above it, which takes quadratic time in a text with many broken records."""

    def count(self, *_: object) -> int:
        return 0


def count_records(data: bytes) -> int:
    """How many records a sequence has, without those that are broken."""
    try:
        return len(_split_strictly(data))
    except msgspec.DecodeError:
        return sum(not isinstance(record, _Unread) for record in _sequence(data))


def _sequence(data: bytes) -> Iterator[Any]:
    """Each value. After one that is broken, reading goes on at the next line that is not indented."""
    text = _Unnumbered(decode(data))
    decoder, position = json.JSONDecoder(strict=False, parse_float=parse_fraction), 0
    while position < len(text):
        if text[position] in " \t\r\n,":
            position += 1
            continue
        try:
            value, position = decoder.raw_decode(text, position)
        except ValueError:
            end = _next_unindented(text, position)
            yield _Unread(text[position:end])
            position = end
        else:
            yield value


def _next_unindented(text: str, position: int) -> int:
    while (position := text.find("\n", position) + 1) > 0:
        if text[position : position + 1] not in " \t]}":
            return position
    return len(text)


def load_loosely(data: bytes, notes: list[str]) -> Any:
    """A value that should be JSON. If it had to be mended, `notes` is told how."""
    try:
        return json.loads(decode(data), strict=False, parse_float=parse_fraction)
    except json.JSONDecodeError as error:
        try:
            mended = as_json(data)
            value = json.loads(decode(mended.json), strict=False, parse_float=parse_fraction)
        except ValueError:
            near = error.doc[max(error.pos - _QUOTED_CHARS // 2, 0) : error.pos + _QUOTED_CHARS // 2]
            raise LedgerError(f"The JSON is not valid: {error.msg}, near {near!r}. Use spill_read there.") from None
    notes.append(mended.problem or "The JSON is not valid as it stands, and was mended")
    return value


class EmbeddedText(NamedTuple):
    """A long string in a JSON value, read as a text in its turn."""

    path: str
    document: "Document"


class JsonValue:
    """One JSON value, or a sequence of them that are the records of one table."""

    def __init__(self, form: str, root: Span, size: int) -> None:
        self.form = form  # as it was written: "JSON", "JSON Lines", "Python literal", "YAML", ...
        self.root = root  # of a sequence, its first value
        self.size = size
        self.sequence: JsonTable | None = None
        self.tables: list[Table] = []
        self.facts: list[Fact] = []
        self.strings: list[EmbeddedText] = []
        self.long_values: list[str] = []  # the paths of what is neither a table nor short enough to show

    @property
    def has_records(self) -> bool:
        return any(not table.is_fallback for table in self.tables)

    def load(self, notes: list[str]) -> Any:
        if self.sequence:
            records = list(self.sequence.records())
            notes += self.sequence.notes()
            return records
        return load_loosely(b"".join(self.root.raw()), notes)
