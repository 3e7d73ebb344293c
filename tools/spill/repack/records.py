"""Say once what a list of records says many times. The result is still JSON, and its keys explain it:

{"$in_every_row":{"currency":"EUR"},"$columns":["id","total.net"],"$rows":[
[1,9.90],
[2,12.00]]}
"""

import re
from contextlib import suppress
from typing import NamedTuple, cast

from msgspec import Raw
from msgspec.json import encode

from ctxledger.tools.spill.repack.values import Value, read_json

SHARED, COLUMNS, ROWS, NESTED = "$in_every_row", "$columns", "$rows", "$json_string"
Record = dict[str, Value]

_MOST_COLUMNS = 12  # in a wider row, a reader loses count of which value is which
_FEWEST_ROWS = 3  # for a header
_WORTH_STATING_ONCE = 60  # bytes saved, which pay for our own keys
_SHORTEST_NESTED = 100  # characters of JSON inside a string
_NAMES_A_FILE = re.compile(r"(?i)(?:file_?)?(?:path|name)|file|uri|encoding|mime_?type")


class _Split(NamedTuple):
    shared: Record
    own: list[Record]  # what is left of each record


def packed(value: Value) -> Value:
    if isinstance(value, dict):
        return _packed_record(value)
    if not isinstance(value, list):
        return value
    if len(value) > 1 and all(isinstance(item, dict) for item in value):
        return _packed_records(cast(list[Record], value))
    return [packed(item) for item in value]


def _packed_record(record: Record) -> Record:
    return {
        key: _packed_string(value, record) if isinstance(value, str) else packed(value) for key, value in record.items()
    }


def _packed_string(text: str, beside: Record) -> Value:
    """JSON inside a string loses a level of escapes. Beside a file's name it is that file's content, and stays."""
    if len(text) >= _SHORTEST_NESTED and text[0] in "[{" and not any(map(_NAMES_A_FILE.fullmatch, beside)):
        with suppress(ValueError):
            value, end = read_json(text)
            # NaN is no JSON, and outside its string it would break a message that has it in `structuredContent`.
            if end == len(text) and "NaN" not in text and "Infinity" not in text:
                return {NESTED: packed(value)}
    return text


def _packed_records(records: list[Record]) -> Value:
    # Strings are judged first, while each still stands beside all the keys of its record.
    records = [_packed_record(record) for record in records]
    table: Record = {}
    split = _split(records)
    if _is_worth_stating_once(split.shared, len(records)):
        table[SHARED] = split.shared
        records = split.own
    rows: list[Value] = list(records)
    columns = _columns(records) if len(records) >= _FEWEST_ROWS else {}
    if len(columns) <= _MOST_COLUMNS and _is_worth_stating_once(list(columns), len(records)):
        table[COLUMNS] = list(columns)
        rows = [list(cells) for cells in zip(*columns.values(), strict=True)]
    if not table:
        return rows
    return table | {ROWS: Raw(b"[\n" + b",\n".join(map(encode, rows)) + b"]")}


def _is_worth_stating_once(repeated: Value, times: int) -> bool:
    return bool(repeated) and len(encode(repeated)) * (times - 1) >= _WORTH_STATING_ONCE


def _split(records: list[Record]) -> _Split:
    """Take out the fields that all records share, from nested objects too."""
    shared: Record = {}
    own = [dict(record) for record in records]
    for key, first in records[0].items():
        values = [record[key] for record in records if key in record]
        if len(values) < len(records):
            continue
        if values.count(first) == len(values):
            shared[key] = first
            for record in own:
                del record[key]
        elif _are_plain_records(values) and (inner := _split(cast(list[Record], values))).shared:
            shared[key] = inner.shared
            for record, rest in zip(own, inner.own, strict=True):
                record[key] = rest
    return _Split(shared, own)


def _columns(records: list[Record]) -> dict[str, list[Value]]:
    """Each column's values, with `total.net` for a nested field. Empty unless all records have the same keys."""
    keys = records[0].keys()
    if any(record.keys() != keys for record in records) or any("." in key for key in keys):
        return {}
    columns: dict[str, list[Value]] = {}
    for key in keys:
        values = [record[key] for record in records]
        inner = _columns(cast(list[Record], values)) if _are_plain_records(values) else {}
        columns |= {f"{key}.{name}": cells for name, cells in inner.items()} or {key: values}
    return columns


def _are_plain_records(values: list[Value]) -> bool:
    """Objects of the data, and not the ones made here, which are read whole."""
    return all(isinstance(value, dict) and ROWS not in value and NESTED not in value for value in values)
