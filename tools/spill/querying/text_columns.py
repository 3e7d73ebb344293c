"""Give a column of text the type that every one of its cells fits."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from ctxledger.tools.spill.formats.column_types import MISSING, TEXT, Reading, choose, is_label
from ctxledger.tools.spill.formats.sql_names import literal
from ctxledger.tools.spill.querying.cells import RawCells
from ctxledger.tools.spill.querying.number_text import MOST_DIGITS, changes_as_float, has_exponent, in_full
from ctxledger.tools.spill.querying.spelling import DottedName, Spelling, spellings_of_padded, spellings_with_exponent
from ctxledger.tools.spill.querying.to_number import provide_to_number

_QUICK_DIGITS = 18  # fit in 64 bits
_LONGEST_SAMPLE = 200  # characters; a longer cell is text
_EXACT_NUMBERS = ("BIGINT", "HUGEINT", "DECIMAL")
_INFINITY = "1e999"  # as it is written in JSON
_PADDING = " \t\xa0\u3000"  # exports put a tab after a long id, so that a spreadsheet keeps it as text
_IS_PADDED = " OR ".join(f"{side}(V, '{space}')" for side in ("prefix", "suffix") for space in _PADDING)
_VERSION = r"[0-9]{1,2}\.(?:0|[1-9][0-9]?)"


class TypedColumn(NamedTuple):
    sql: str  # gives its values from the raw table
    type: str = TEXT.type
    notes: tuple[str, ...] = ()  # each goes on from the column's name
    spellings: Mapping[DottedName, Spelling] = MappingProxyType({})  # of its fields; () is the column itself
    offsets: frozenset[str] = frozenset()  # of its times from UTC, such as "+08:00"
    double_fields: frozenset[str] = frozenset()  # their names, in lower case


class _Decimals(NamedTuple):
    reading: Reading
    spelling: Spelling | None = None


def trimmed(cells: RawCells) -> RawCells:
    if cells.find(_IS_PADDED) is None:
        return cells
    return cells.rewritten(f"nullif(trim(V, '{_PADDING}'), '')")


def reading_of(cells: RawCells, decimal_mark: str) -> Reading:
    return choose([cell[:_LONGEST_SAMPLE] for cell in cells.sample], cells.misfit, decimal_mark)


def read_column(cells: RawCells, name: str, reading: Reading, *, keeps_zeros: bool = True) -> TypedColumn:
    """The column as `reading` says, or as text if a cell that looks right turns out not to be, as 2024-02-30 does."""
    provide_to_number(cells.db, reading.text)
    spelling = None
    if reading.type == "DECIMAL":
        reading, spelling = _decimals(cells, name, reading, keeps_zeros=keeps_zeros)
    if reading.type == TEXT.type:
        return _as_text(cells, reading.note)
    cast = f"TRY_CAST({reading.text} AS {reading.type})"
    if "strptime" in reading.text:
        cast = f"TRY(({reading.text})::{reading.type})"
    notes = [reading.note] if reading.note else []
    is_lost = f"{cast} IS NULL"
    if reading.type.startswith(_EXACT_NUMBERS):
        is_lost = f"CASE WHEN V >= '0' AND V < ':' THEN false ELSE {is_lost} END"  # quicker: a digit starts a number
    if (missing := cells.find(is_lost)) is not None:
        if (odd := cells.find(f"{cast} IS NULL AND NOT regexp_full_match(V, {literal(MISSING)})")) is not None:
            return _as_text(cells, f"{odd[:40]!r} is not a valid {reading.type}")
        notes.append(f"has {missing!r}, read as NULL")
    # Casting is quick to 18 digits, but arithmetic widens its result only from 19. A type that is wider than it need
    # be leaves no room for another's places, and DuckDB then rounds where it combines them, as in `coalesce`.
    wide_type = reading.type.replace(f"({_QUICK_DIGITS},", f"({_QUICK_DIGITS + 1},")
    return TypedColumn(
        sql=f"{cells.applied(cast)}::{wide_type}",
        type=wide_type,
        notes=tuple(notes),
        spellings={(): spelling} if spelling else {},
        offsets=_offsets(cells) if reading.type == "TIMESTAMPTZ" else frozenset(),
    )


def _as_text(cells: RawCells, why: str) -> TypedColumn:
    return TypedColumn(cells.expression, notes=(f"is text: {why}",) if why else ())


def _decimals(cells: RawCells, name: str, reading: Reading, *, keeps_zeros: bool) -> _Decimals:
    """The narrowest type that holds every number exactly."""
    if "[eE]" not in reading.pattern or cells.find(has_exponent("V")) is None:
        return _plain_decimals(cells, name, reading, keeps_zeros=keeps_zeros) or _too_long(cells, reading)
    if is_label(name):
        return _Decimals(TEXT)
    exact = _plain_decimals(cells, name, reading._replace(text=in_full(reading.text)), keeps_zeros=keeps_zeros)
    if not exact:
        return _too_long(cells, reading)
    places, padded = exact.spelling or Spelling(0, {})
    written = spellings_with_exponent(cells.rewritten(reading.text), in_full("V"))
    return exact._replace(spelling=Spelling(places, padded | written))


def _plain_decimals(cells: RawCells, name: str, reading: Reading, *, keeps_zeros: bool) -> _Decimals | None:
    """None if they need more digits than a DECIMAL has."""
    numbers = cells.rewritten(reading.text)
    point = "nullif(strpos(V, '.'), 0)"
    places = f"coalesce(strlen(V) - {point}, 0)"
    whole, scale, least_scale = numbers.aggregate(
        f"max(coalesce({point} - 1, strlen(V)) - prefix(V, '-')::INTEGER), max({places}), min({places})"
    )
    if not scale and whole <= MOST_DIGITS:
        return _Decimals(reading._replace(type="BIGINT" if whole <= _QUICK_DIGITS else "HUGEINT"))
    if is_label(name):
        return _Decimals(TEXT)
    if whole + scale > MOST_DIGITS:
        return None
    digits = max(whole + scale, _QUICK_DIGITS)
    reading = reading._replace(type=f"DECIMAL({digits},{scale})")
    if not keeps_zeros:
        return _Decimals(reading)
    if least_scale == scale:
        return _Decimals(reading, Spelling(scale, {}))
    return _with_uneven_places(numbers, reading, least_scale)


def _too_long(cells: RawCells, reading: Reading) -> _Decimals:
    """For numbers that no DECIMAL holds: DOUBLE if it gives every one back, and otherwise text."""
    why = f"its numbers span over {MOST_DIGITS} digits"
    if cells.rewritten(reading.text).find(f"{changes_as_float('V')} AND ltrim(V, '-') <> '{_INFINITY}'") is not None:
        return _Decimals(TEXT._replace(note=f"{why}; cast it to DOUBLE to sort or compute"))
    note = f"is DOUBLE, so sums are approximate: {why}"
    return _Decimals(reading._replace(type="DOUBLE", note=f"{reading.note} and {note}" if reading.note else note))


def _with_uneven_places(numbers: RawCells, reading: Reading, least_scale: int) -> _Decimals:
    """Where `3.1` stands beside `3.10` and all look like versions, a number would merge two different things."""
    spellings = spellings_of_padded(numbers, least_scale)
    twins = next((written for written in spellings.values() if len(written) > 1), None)
    if twins and numbers.misfit(_VERSION) is None:
        return _Decimals(TEXT._replace(note=f"it has both {twins[0]} and {twins[1]}; cast it if they are equal"))
    if twins:
        doubt = f"has both {twins[0]} and {twins[1]}, read as one number; if they are codes, query `lines`"
        reading = reading._replace(note=f"{reading.note} and {doubt}" if reading.note else doubt)
    padded = {shortest: written[0] for shortest, written in spellings.items() if len(written) == 1}
    return _Decimals(reading, Spelling(least_scale, padded))


def _offsets(cells: RawCells) -> frozenset[str]:
    (written,) = cells.aggregate("list(DISTINCT regexp_extract(V, '(Z|[-+][0-9:]{2,5})$'))")
    digits = (offset.replace("Z", "+00").replace(":", "").ljust(len("+0000"), "0") for offset in written if offset)
    return frozenset(f"{each[:3]}:{each[3:]}" for each in digits)
