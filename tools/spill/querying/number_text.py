"""SQL that works on the digits of numbers, so that none passes through floating point and is rounded."""

from ctxledger.tools.spill.formats.sql_names import literal
from ctxledger.tools.spill.querying.cells import RawCells
from ctxledger.tools.spill.querying.spelling import shortest_form

MOST_DIGITS = 38  # of a DECIMAL
_PARTS = r"'^([-+]?)([0-9]*)\.?([0-9]*)[eE]([-+]?[0-9]{1,3})$', ['sign', 'whole', 'fraction', 'exponent']"
_POINT_MOVED = """CASE WHEN n.point <= 0 THEN '0.' || repeat('0', -n.point) || n.digits
    ELSE rpad(n.digits, n.point::INTEGER, '0') || '.' || n.digits[n.point + 1:] END"""

# A float gives back any 15 digits, but may add or drop an exponent.
_MAY_CHANGE = r"[:,\[]\s*-?(?:[0-9.]{17}|0\.000000|[0-9.]+[eE])"
_FRACTION = r"-?[0-9]+[.eE][-+.eE0-9]*"
LONG_NUMBER = r"-?[0-9][0-9.]{14,}[1-9][-+.eE0-9]*|-?[0-9.]+[eE]-[0-9]{3,}"  # or so small that a float loses digits
_UP_TO_A_NUMBER = r'(?:"(?:[^"\\]|\\.)*"|[^"])*?'  # whole strings are passed over
_MARK = "\ufdd0number:"  # Unicode reserves this character for a program's own use
_LAST = " 1e-999"  # so that the search never fails, and then starts again inside a string


def has_exponent(number: str) -> str:
    return f"regexp_matches({number}, '[0-9][eE]')"


def in_full(number: str) -> str:
    """`1.5e-3` as `0.0015`. Any other text stays as it is."""
    # Each list of one item names a value, so that it is computed once.
    shifted = (
        "{'sign': p.sign, 'digits': p.whole || p.fraction, 'point': strlen(p.whole) + TRY_CAST(p.exponent AS INTEGER)}"
    )
    parts = f"list_transform([regexp_extract({number}, {_PARTS})], lambda p: {shifted})"
    moved = rf"list_transform({parts}, lambda n: n.sign || regexp_replace({_POINT_MOVED}, '^0+([0-9])', '\1'))"
    shortest = f"list_transform({moved}, lambda moved: {shortest_form('moved')})[1]"
    return f"CASE WHEN {has_exponent(number)} THEN {shortest} ELSE {number} END"


def changes_as_float(number: str) -> str:
    return f"{_significant_digits(number)} <> {_significant_digits(f'TRY_CAST({number} AS DOUBLE)::VARCHAR')}"


def _significant_digits(number: str) -> str:
    return f"trim(regexp_replace({number}, '[eE].*|[^0-9]', '', 'g'), '0')"


def has_long_number(cells: RawCells) -> bool:
    return cells.find(f"regexp_matches(V, {literal(LONG_NUMBER)})") is not None


def has_long_fraction(cells: RawCells) -> bool:
    """Whether there is one that a float would change, anywhere in the cells. DuckDB's JSON keeps long integers."""
    if not has_long_number(cells):
        return False
    numbers = f"SELECT unnest(regexp_extract_all(V, {literal(LONG_NUMBER)})) AS number FROM ({cells.query})"
    is_changed = f"regexp_matches(number, '[.eE]') AND {changes_as_float('number')}"
    return bool(cells.rows(f"FROM ({numbers}) WHERE {is_changed} LIMIT 1"))


def as_json_array(items: str) -> str:
    """The text of a list of JSON values. `to_json` would parse each of them."""
    texts = f"list_transform({items}, lambda item: coalesce(item::VARCHAR, 'null'))"
    return f"'[' || array_to_string({texts}, ',') || ']'"


def with_numbers_marked(json: str, number_pattern: str = _FRACTION) -> str:
    """DuckDB's JSON functions read a fraction as a float. As a marked string, it passes through them unchanged."""
    pattern = literal(f"({_UP_TO_A_NUMBER})({number_pattern})")
    replacement = literal(rf'\1"{_MARK}\2"')
    marked = f"regexp_replace({json} || '{_LAST}', {pattern}, {replacement}, 'g')"
    marked_last = f'{_LAST}"{_MARK}"'
    without_last = f"left({marked}, -{len(marked_last)})"
    return f"CASE WHEN regexp_matches('[' || {json}, {literal(_MAY_CHANGE)}) THEN {without_last} ELSE {json} END"


def without_marks(text: str) -> str:
    """For JSON, or a string from it, that was taken out of what `with_numbers_marked` gave."""
    unmarked = rf"""regexp_replace({text}, '"?{_MARK}([^"]*)"?', '\1', 'g')"""
    return f"CASE WHEN contains({text}, '{_MARK}') THEN {unmarked} ELSE {text} END"
