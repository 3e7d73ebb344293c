"""How a column of text may be read as a type. A reading applies only if it fits every value."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

LONGEST_VALUE = 60  # characters of a number or date
_QUOTED_CHARS = 40  # of a value in a note

# The patterns are valid in both Python and RE2: notices test a sample with one, queries every row with the other.
MISSING = r"(?i:n/?a|#n/a|nan|(?-i:NaT)|<na>|null|none|<none>|nil|-+|—|–|\?)"
MISSING_VALUE = re.compile(MISSING)
_SIGN = "[-+−]?"
_SPACES = "[ \xa0\u202f'’]"
_PLAIN = "(?:0|[1-9][0-9]{0,37})"
_DAY, _MONTH, _YEAR = "(?:0?[1-9]|[12][0-9]|3[01])", "(?:0?[1-9]|1[0-2])", "[0-9]{4}"
_NAME = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_ISO_DATE = f"{_YEAR}[-/.年]{_MONTH}[-/.月]{_DAY}日?"
_CLOCK = r"[T ][0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6}0*)?)?"
_OFFSET = "[-+](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?"
_AS_ISO = "translate(V, '/年月日', '---')"
_AS_DATE = "translate(V, './年月日', '----')"
_ANY_LOCAL_DATE = "[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}(?:[0-9]{2})?(?: [0-9: APM]+)?"
_PHONE_OR_HASH = r"\+?[0-9][0-9 ]{7,}[0-9]|[0-9]+[eE][0-9]+"
_CHINESE_AMOUNT = r"[¥￥]?-?(?:0|[1-9][0-9]{0,11}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,3})(?:\.[0-9]{1,8})? ?万?亿?元?"
_EXPONENT = "(?:[eE][-+]?[0-9]{1,3})?"
_WITHOUT_BRACKETS = "CASE WHEN regexp_matches(V, '[(]|[-−]$') THEN '-' || translate(V, '()-−', '') ELSE V END"
# What SQL's to_number() reads: a number with anything from "about $" before it to "k+ users" after it.
QUANTITY = (
    r"(?P<before>(?:[-+−(~≈<>≤≥$€£¥￥约 ]|[A-Z]{1,2}\$)*)"
    rf"(?P<digits>[.,]?[0-9]+(?:[.,][0-9]+|{_SPACES}[0-9]{{3}})*{_EXPONENT})[ \xa0]?\+?"
    r"(?P<scale>万亿|[千万亿]|[kKM]\b|)\+?"
    r"(?P<unit>[%$€£一-鿿]{0,3}|[A-Za-z]{1,3})(?P<after>[-−+)]?)"
)
EITHER_MARK = "use to_number(x), or to_number(x, ',') for a decimal comma"


class Reading(NamedTuple):
    type: str
    pattern: str = ""
    text: str = "V"  # SQL that rewrites the value V so that it casts to the type
    note: str = ""


TEXT = Reading("VARCHAR")
Misfit = Callable[[str], str | None]  # a value that is neither missing nor matched by the pattern, if there is one


def _unsigned(group: str, point: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:(?:{group}|{_SPACES})[0-9]{{3}})+"
    return f"(?:(?:{_PLAIN}|{grouped})(?:{point}[0-9]+)?|{point}[0-9]+)"


def _dated(pattern: str, *formats: str, text: str = "V") -> Reading:
    return Reading("DATE", pattern, f"strptime({text}, {list(formats)})")


_UNSIGNED = {".": _unsigned(",", r"\."), ",": _unsigned(r"\.", ",")}  # by decimal mark
_POINT = Reading("DECIMAL", _SIGN + _UNSIGNED["."] + _EXPONENT, "translate(V, '−, \xa0\u202f''’', '-')")
COMMA_NUMBER = _SIGN + _UNSIGNED[","] + _EXPONENT
_COMMA = Reading("DECIMAL", COMMA_NUMBER, "translate(V, '−,. \xa0\u202f''’', '-.')")
_IN_TEN_THOUSANDS = Reading(
    "DECIMAL", _CHINESE_AMOUNT, "rtrim(rtrim(to_number(V)::VARCHAR, '0'), '.')", "has 万 or 亿 multiplied out"
)
_NUMBERS = (
    Reading("BIGINT", r"-?(?:0|[1-9][0-9]{0,17})|\+[1-9][0-9]{0,5}"),
    Reading("HUGEINT", f"-?{_PLAIN}"),
    Reading("BOOLEAN", "(?i:true|false)"),
)
PLAIN_NUMBER = rf"-?{_PLAIN}(?:\.[0-9]+)?"
_BARE_POINT = Reading("DECIMAL", PLAIN_NUMBER)
_DAY_FIRST = _dated(f"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}", "%d-%m-%Y", text=_AS_DATE)
_MONTH_FIRST = _dated(f"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}", "%m-%d-%Y", text=_AS_DATE)
_TIMESTAMP = Reading("TIMESTAMP", f"{_ISO_DATE}(?:{_CLOCK})?", _AS_ISO)
_TIMES = (
    Reading("DATE", f"{_YEAR}-[0-9]{{2}}-[0-9]{{2}}"),
    Reading("DATE", _ISO_DATE, _AS_DATE),
    _TIMESTAMP,
    Reading("TIMESTAMPTZ", f"{_ISO_DATE}{_CLOCK}(?:Z|{_OFFSET})", _AS_ISO),
    _dated(f"{_DAY}[- ]{_NAME}[- ]{_YEAR}", "%d %b %Y", "%d %B %Y", text="replace(V, '-', ' ')"),
    _dated(f"{_NAME} {_DAY},? {_YEAR}", "%b %d %Y", "%B %d %Y", text="replace(V, ',', '')"),
)


def decimal_mark(rows: Iterable[list[str]], delimiter: str) -> str:
    """The decimal mark that a table's clear cases use; "" if they disagree, or if none settles a doubt."""
    point, comma = re.compile(_POINT.pattern).fullmatch, re.compile(_COMMA.pattern).fullmatch

    def clear_marks(numbers: Iterable[str]) -> set[str]:
        return {"." if point(number) else "," for number in numbers if bool(point(number)) != bool(comma(number))}

    cells = {cell for row in rows for cell in row if len(cell) < LONGEST_VALUE and ("," in cell or "." in cell)}
    marks = clear_marks(cells)
    if not marks and delimiter != ";" and not any("," in cell and point(cell) for cell in cells):
        return "."
    marks = marks or clear_marks(cell.strip("$€£¥￥元万亿% ") for cell in cells)  # amounts may settle the doubt
    return marks.pop() if len(marks) == 1 else ""


def is_label(name: str) -> bool:
    """Whether a column's dotted numbers are names, where 1.10 is not 1.1."""
    english = "(?:^|[^a-z])(?:ver|id|code|release|section|chapter)$|version"
    account = "^(?:g/?l|ledger)?[ _]?(?:account|acct)$"  # `Savings account` holds amounts
    return bool(re.search(f"(?i){english}|{account}|版本|编号|编码|代码$|科目$|章节", name))


def sample_reading(name: str, values: list[str], mark: str = ".") -> Reading:
    """The reading that a column's first values suggest."""
    reading = choose(values, misfit_in(values), mark)
    return TEXT if reading.type == "DECIMAL" and is_label(name) else reading


def compile_patterns() -> None:
    """For an idle moment. A column of text is tried against nearly every reading, and `re` keeps what it compiles."""
    decimal_mark([], ",")
    sample_reading("", ["text"])
    is_label("")


def misfit_in(values: list[str]) -> Misfit:
    def misfit(pattern: str) -> str | None:
        fits = re.compile(pattern).fullmatch
        return next((value for value in values if not fits(value) and not MISSING_VALUE.fullmatch(value)), None)

    return misfit


def has_decimal_comma(reading: Reading) -> bool:
    return COMMA_NUMBER in reading.pattern


def choose(sample: list[str], misfit: Misfit, mark: str = ".", *, numbers: bool = True) -> Reading:
    """`sample` holds some of the column's values; `misfit` looks at all of them. `mark` is the table's decimal mark."""
    column = _Column(sample, misfit)
    example = column.first_value()
    if example is None:
        return TEXT
    plain = column.first_fitting([*_NUMBERS, *_TIMES] if numbers else _TIMES)
    if plain:
        return plain
    if numbers and (number := _decimal(column, mark) or _amount(column, example, mark) or _chinese_amount(column)):
        return number
    if date := _local_date(column, example):
        return date
    why_no_number = _why_no_number(column, mark) if numbers else ""
    return TEXT._replace(note=why_no_number or _why_no_date(column))


class _Column:
    def __init__(self, sample: list[str], misfit: Misfit) -> None:
        self.sample = sample
        self.misfit = misfit
        self.misfit_in_sample = misfit_in(sample)

    def first_value(self) -> str | None:
        """The first that is not missing."""
        return self.misfit_in_sample("") or self.misfit("")

    def fits(self, pattern: str) -> bool:
        """The sample is tried first, since it rules out most patterns at no cost."""
        return self.misfit_in_sample(pattern) is None and self.misfit(pattern) is None

    def first_fitting(self, readings: Iterable[Reading]) -> Reading | None:
        return next((reading for reading in readings if self.fits(reading.pattern)), None)


def _decimal(column: _Column, mark: str) -> Reading | None:
    """Such as `1.5`, `1,5` and `1 234,50`."""
    if mark == "." and column.fits(_BARE_POINT.pattern):
        return _BARE_POINT
    if column.fits(_PHONE_OR_HASH):
        return None
    fits_point, fits_comma = column.fits(_POINT.pattern), column.fits(_COMMA.pattern)
    if fits_point and fits_comma and not mark and (doubt := column.misfit("[^.,]*")):
        return TEXT._replace(note=f"{doubt!r} could use a decimal or a thousands mark; {EITHER_MARK}")
    if fits_comma and (mark == "," or not fits_point):
        return _COMMA
    return _POINT if fits_point else None


def _amount(column: _Column, example: str, mark: str) -> Reading | None:
    """Such as `$1,234.50` and `12%`, where all have the same unit, and an accountant's `(5.00)` and `5.00-`."""
    found = re.search("[$€£¥￥%元]", example)
    unit = found[0] if found else ""
    if column.fits(r"\([0-9]+\)|[0-9]+-"):  # alone, these number the items of a list
        return None
    fitting = {}
    for own_mark, plain in ((".", _POINT), (",", _COMMA)):
        signed = _with_unit(plain, unit) if unit else plain
        accounting = _with_accounting_negatives(signed, _UNSIGNED[own_mark], unit)
        if reading := column.first_fitting([signed, accounting]):
            fitting[own_mark] = reading
    if not fitting or column.fits(_PHONE_OR_HASH):
        return None
    if len(fitting) == 1 or column.fits("[^.,]*"):
        return next(iter(fitting.values()))
    return fitting.get(mark)


def _chinese_amount(column: _Column) -> Reading | None:
    """Such as `1.2万` beside `356`."""
    return _IN_TEN_THOUSANDS if column.fits(_CHINESE_AMOUNT) and not column.fits("[^万亿]*") else None


def _local_date(column: _Column, example: str) -> Reading | None:
    """Such as `13/02/2024`, where some value must show whether the day or the month is first."""
    is_day_first, is_month_first = column.fits(_DAY_FIRST.pattern), column.fits(_MONTH_FIRST.pattern)
    if is_day_first != is_month_first:
        return _DAY_FIRST if is_day_first else _MONTH_FIRST
    if is_day_first or column.misfit_in_sample(_ANY_LOCAL_DATE) is None:
        return TEXT._replace(note=f"the day, month and year of {example!r} are ambiguous; use strptime(x, format)")
    return None


def _with_unit(plain: Reading, unit: str) -> Reading:
    pattern = f"-?[{unit}] ?{plain.pattern}|{plain.pattern}[ \xa0]?[{unit}]"
    return Reading(plain.type, pattern, plain.text.replace("V", f"replace(V, '{unit}', '')"), f"is in {unit}")


def _with_accounting_negatives(signed: Reading, unsigned: str, unit: str) -> Reading:
    symbol = f"(?:[ \xa0]?[{unit}] *)?" if unit else ""
    amount = f"{symbol}{unsigned}{symbol}"
    pattern = rf"{signed.pattern}|{symbol}\({amount}\){symbol}|{amount}[-−]{symbol}"
    text = signed.text.replace("V", _WITHOUT_BRACKETS.replace("V", f"rtrim(V, ' \xa0{unit}')"))
    negatives = "has (1) or 1- read as -1"
    return Reading(signed.type, pattern, text, f"{signed.note} and {negatives}" if unit else negatives)


def _why_no_number(column: _Column, mark: str) -> str:
    """For a column that is mostly of numbers or quantities, what makes it text and how to get the numbers."""
    quantities = [found for value in column.sample if (found := re.fullmatch(QUANTITY, value))]
    numbers = [each for each in quantities if re.fullmatch(f"{_POINT.pattern}|{COMMA_NUMBER}", each["digits"])]
    if not numbers or 2 * len(numbers) < len(column.sample):
        return ""
    stray = column.misfit(f"{_POINT.pattern}|{COMMA_NUMBER}") or column.misfit(_POINT.pattern)
    if not stray or re.fullmatch("[0-9]+", stray):  # codes with leading zeros are meant as text
        return ""
    if other := _in_another_unit(column, numbers[0]):
        return f"it sorts as text, and its units differ, as in {numbers[0][0]!r} and {other[:_QUOTED_CHARS]!r}"
    problem = f"{stray[:_QUOTED_CHARS]!r} is not a plain number"
    return f"{problem}, so it sorts as text; {_number_advice([each['digits'] for each in numbers], mark)}"


def _in_another_unit(column: _Column, first: re.Match[str]) -> str | None:
    """Such as `2s` after `5ms`, or `€3` after `$4`. The search ends with the sample and one value beyond it."""
    own_unit = f"[^A-Za-z$€£¥￥%]*(?:{re.escape(_unit_of(first))})[^A-Za-z]*|[^0-9]*|{_POINT.pattern}"
    others = (re.fullmatch(QUANTITY, value) for value in [*column.sample, column.misfit(own_unit) or ""])
    return next((other[0] for other in others if other and _unit_of(other) != _unit_of(first)), None)


def _unit_of(quantity: re.Match[str]) -> str:
    return "".join(re.findall("[A-Z$€£¥￥]", quantity["before"])) + quantity["unit"]


def _number_advice(numbers: list[str], mark: str) -> str:
    points, commas = (len(_fitting(numbers, reading)) for reading in (_POINT, _COMMA))
    if points == commas and not mark and re.search("[.,]", "".join(numbers)):
        return EITHER_MARK
    has_comma = commas > points or (commas == points and mark == ",")
    return "use to_number(x, ',')" if has_comma else "use to_number(x)"


def _why_no_date(column: _Column) -> str:
    """For a column that is mostly of dates, the value that makes it text and how to get the dates."""
    reading = max([*_TIMES, _DAY_FIRST, _MONTH_FIRST], key=lambda each: len(_fitting(column.sample, each)))
    is_mostly_dates = 2 * len(_fitting(column.sample, reading)) >= len(column.sample)
    if not is_mostly_dates or not (stray := column.misfit(reading.pattern)):
        return ""
    text = reading.text.replace("V", "x")
    return f"{stray[:_QUOTED_CHARS]!r} is not a plain date, so it sorts as text; use try({text}::{reading.type})"


def _fitting(values: list[str], reading: Reading) -> list[str]:
    return [value for value in values if re.fullmatch(reading.pattern, value)]
