"""Read a repacked form by what its keys say, with none of the product's code."""

import json


def spelled(text):
    """JSON whose numbers are equal only if they are written alike."""

    def number(written):
        return ("number", written)

    return json.loads(text, parse_int=number, parse_float=number, parse_constant=number)


def unpacked(value):
    """JSON that was inside a string comes back as `{"$json_string": value}`."""
    if isinstance(value, list):
        return [unpacked(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$rows" not in value:
        return {key: unpacked(item) for key, item in value.items()}
    rows = value["$rows"]
    if "$columns" in value:
        rows = [_record(value["$columns"], cells) for cells in rows]
    return [unpacked(_merged(value.get("$in_every_row", {}), row)) for row in rows]


def _record(columns, cells):
    record = {}
    for column, cell in zip(columns, cells, strict=True):
        *parents, key = column.split(".")
        place = record
        for parent in parents:
            place = place.setdefault(parent, {})
        place[key] = cell
    return record


def _merged(shared, own):
    both = {key: _merged(shared[key], own[key]) for key in shared.keys() & own.keys()}
    return shared | own | both
