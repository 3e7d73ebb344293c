"""RFC 9535 JSONPath over a spill."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
from jsonpath_rfc9535 import JSONPathQuery

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.json_numbers import exact_json
from ctxledger.tools.spill.formats.json_value import JsonTable, JsonValue
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.formats.tables import RowCount
from ctxledger.tools.spill.querying.path_syntax import compile_path, matches, plain_steps, shorter_paths
from ctxledger.tools.spill.querying.quick_paths import StrictValues, quick_matches
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.wording import clip, some

# How much an error describes.
_DESCRIBED_VALUES = 1000
_MOST_KEYS = 60
_MOST_COLUMNS = 40
_LONGEST_PATH = 200  # characters
_LONGEST_QUOTE = 60  # of a key or a value
_split_lines = msgspec.json.Decoder(msgspec.Raw).decode_lines


def run_path(spill: Spill, path: str, notes: list[str]) -> Iterator[str]:
    """One line of JSON for each match; a lone string is given as it is."""
    document = read_document(spill, is_thorough=True)
    values = _select(document, path, notes)
    notes += document.notes()
    if _is_lone(values, str):
        return iter(values)
    return iter([values.as_lines()]) if isinstance(values, StrictValues) else map(exact_json, values)


def select_rows(document: Document, path: str, notes: list[str]) -> JsonTable | str:
    """The matches as rows: the items of a lone array, else the matches themselves. A lone string is given as it is."""
    if table := _table_as_written(document, path):
        return table
    values = _select(document, path, notes)
    if _is_lone(values, str):
        return str(values[0])
    rows = values[0] if _is_lone(values, list) else values
    return JsonTable("JSON", [], RowCount(len(rows)), 0, lambda: [exact_json(rows).encode("utf-8", "backslashreplace")])


def _is_lone(values: list[Any], kind: type) -> bool:
    return len(values) == 1 and isinstance(values[0], kind)


def _table_as_written(document: Document, path: str) -> JsonTable | None:
    """For a path such as `$.data.items[*]`, the array's own bytes, which then need no parsing in Python."""
    if len(document.roots) != 1:
        return None
    value = document.roots[0]
    path = _rooted(path)
    steps = plain_steps(path.removesuffix("[*]"))
    if steps is None:
        return None
    if value.sequence:
        return None if steps or value.sequence.by_position else value.sequence
    array = _span_at(value.root, steps)
    if array is None or array.kind != b"[":
        return None
    if path.endswith("[*]") and array.length < 2:
        return None  # no match is an error, and a lone match may be a string or an array
    return JsonTable(value.form, [], RowCount(array.length), array.size, array.raw)


def _span_at(root: Span, steps: list[str | int]) -> Span | None:
    span: Span | None = root
    for step in steps:
        if span and span.kind == b"{" and isinstance(step, str):
            span = dict(span.members()).get(step)
        elif span and span.kind == b"[" and isinstance(step, int) and step >= 0:
            span = next(islice(span.items(), step, None), None)
        else:
            return None
    return span


class _Matcher:
    """Runs queries on a document. It is loaded whole only for one that cannot be answered from its bytes."""

    def __init__(self, document: Document, notes: list[str]) -> None:
        _require_json(document)
        self._roots = document.roots
        self._notes = notes
        self._data = _root_as_written(document.roots)

    def matches(self, query: JSONPathQuery) -> list[Any]:
        values = quick_matches(query, self._data) if self._data else None
        return matches(query, self._root) if values is None else values

    @cached_property
    def _root(self) -> Any:
        values = [value.load(self._notes) for value in self._roots]
        return values[0] if len(values) == 1 else values


def _root_as_written(roots: list[JsonValue]) -> bytes | None:
    """Several values are the items of one array, and so are the lines of JSON Lines. None if one of those is broken."""
    try:
        written = list(map(_as_written, roots))
    except (ValueError, RecursionError):
        return None
    return written[0] if len(written) == 1 else b"[%b]" % b",".join(written)


def _as_written(value: JsonValue) -> bytes:
    if not value.sequence:
        return b"".join(value.root.raw())
    if value.sequence.notes():
        raise ValueError("only loading it reports its notes")
    return b"[%b]" % b",".join(_split_lines(b"".join(value.sequence.export())))


def _select(document: Document, path: str, notes: list[str]) -> list[Any]:
    query = compile_path(_rooted(path))
    matcher = _Matcher(document, notes)
    if values := matcher.matches(query):
        return values
    reasons = []
    for shorter in shorter_paths(query):
        if reached := matcher.matches(shorter):
            reasons.append(f"{clip(str(shorter), _LONGEST_PATH)} is {_describe(reached)}.")
            break
    raise LedgerError("\n".join([" ".join(["No match.", *reasons]), *notes, *document.notes()]))


def _require_json(document: Document) -> None:
    if not document.roots:
        hint = " ".join(document.problems) or "Use spill_read."
        if document.main:
            hint = f"Use sql on its columns: {some(document.main.tables[0].columns, _MOST_COLUMNS)}."
        raise LedgerError(f"path needs JSON, and this spill is not. {hint}")


def _rooted(path: str) -> str:
    """`items[0]` and `.items[0]` mean `$.items[0]`."""
    path = path.strip()
    if path.startswith("$"):
        return path
    return f"${path}" if path.startswith((".", "[")) else f"$.{path}"


def _describe(values: list[Any]) -> str:
    first = values[0]
    if isinstance(first, list):
        return f"an array of {len(first):,}, each {_describe(first)}" if first else "an array of 0"
    objects = [value for value in values[:_DESCRIBED_VALUES] if isinstance(value, dict)]
    keys = list(dict.fromkeys(clip(key, _LONGEST_QUOTE) for each in objects for key in each))
    if keys:
        return f"an object with keys {some(keys, _MOST_KEYS)}"
    return f"a value such as {clip(exact_json(first), _LONGEST_QUOTE)}"
