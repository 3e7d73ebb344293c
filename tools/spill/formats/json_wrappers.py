"""Tell items that only wrap data, as pages, sheets and blocks of text do, from items that are records themselves."""

import re
from typing import Any

LONG_STRING = 100
RECORDS_KEY = re.compile(r"(?i)rows|items|results?|data|records|values?|entries|hits|nodes|edges|list")
_FULL_PAGE = 5  # records
_MOST_KEYS_IN_A_TEXT_BLOCK = 4
# Keys that describe a page of results, not a thing.
_ENVELOPE_KEY = re.compile(
    r"(?i).*(?:page|cursor|total|count|more|next|prev|offset|limit|truncat|token|took|elapsed|request|meta|quer|link).*"
    r"|ok|success|status|code|msg|message|object|kind|type|errors?|warnings?|range|majorDimension|statement_id|size"
)


def are_wrappers(items: list[Any]) -> bool:
    """Pages are few or full. Many items that each hold a short list, as `{"cost": {"parts": [...]}}`, are records."""
    shared = _shared_keys(items)
    lengths = [_rows_inside(item, shared) for item in items]
    return bool(items) and all(lengths) and max(lengths) >= min(len(items), _FULL_PAGE)


def is_wrapper(item: Any) -> bool:
    return _rows_inside(item, set()) > 0


def _shared_keys(items: list[Any]) -> set[str]:
    """Keys with one plain value in all items, such as the name of the database on each page."""
    if len(items) < 2 or not all(isinstance(item, dict) for item in items):
        return set()
    plain = {key: value for key, value in items[0].items() if not isinstance(value, list | dict)}
    return {key for key, value in plain.items() if all(item.get(key) == value for item in items)}


def _rows_inside(item: Any, ignored_keys: set[str]) -> int:
    """How many records an item wraps; 0 if it is no wrapper. A text or a grid counts as a full page."""
    if isinstance(item, list):
        return _FULL_PAGE if _are_records(item) else 0
    if not isinstance(item, dict):
        return 0
    if item.get("type") == "text" and len(str(item.get("text"))) > LONG_STRING:
        return _FULL_PAGE if len(item) <= _MOST_KEYS_IN_A_TEXT_BLOCK else 0
    if any(RECORDS_KEY.fullmatch(key) and _is_grid(value) for key, value in item.items()):
        return _FULL_PAGE
    contents = [
        value
        for key, value in item.items()
        if key not in ignored_keys and (not _ENVELOPE_KEY.fullmatch(key) or is_wrapper(value))
    ]
    if len(contents) != 1:
        return 0
    if _are_records(contents[0]):
        return getattr(contents[0], "length", len(contents[0]))  # a preview holds only the first items
    return _rows_inside(contents[0], set())


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _is_grid(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(isinstance(item, list) for item in value)
