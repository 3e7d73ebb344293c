"""How a column of text may be read as a type. A reading applies only if it fits every value."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

# The patterns are valid in both Python and RE2: notices test a sample with one, queries every row with the other.
MISSING = r"(?i:n/?a|#n/a|nan|null|none|nil|-+|—|–|\?)"
_SIGN = "[-+−]?"
_SPACES = "[ \xa0\u202f'’]"
_PLAIN = "(?:0|[1-9][0-9]{0,37})"
_DAY, _MONTH, _YEAR = "(?:0?[1-9]|[12][0-9]|3[01])", "(?:0?[1-9]|1[0-2])", "[0-9]{4}"
_NAME = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_ISO_DATE = f"{_YEAR}[-/.年]{_MONTH}[-/.月]{_DAY}日?"
_CLOCK = r"[T ][0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6}0*)?)?"
_AS_ISO = "translate(V, '/年月日', '---')"
_AS_DATE = "translate(V, './年月日', '----')"
_ANY_LOCAL_DATE = "[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}(?:[0-9]{2})?(?: [0-9: APM]+)?"
_PHONE_OR_HASH = r"\+?[0-9][0-9 ]{7,}[0-9]|[0-9]+[eE][0-9]+"
_UNIT = r"[-+−(]?[$€£¥￥]? ?[-−]?[0-9０-９][0-9０-９.,． ]* ?(?:[-%$€£)]|[万亿]?元|[万亿]|[A-Za-z]{1,3})?"


class Reading(NamedTuple):
    type: str
    pattern: str = ""
    text: str = "V"  # SQL that rewrites the value V so that it casts to the type
    note: str = ""


TEXT = Reading("VARCHAR")
Misfit = Callable[[str], str | None]  # a value that is neither missing nor matched by the pattern, if there is one


def _number(group: str, point: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:(?:{group}|{_SPACES})[0-9]{{3}})+"
    return f"{_SIGN}(?:(?:{_PLAIN}|{grouped})(?:{point}[0-9]+)?|{point}[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?"


def _dated(pattern: str, *formats: str, text: str = "V") -> Reading:
    return Reading("DATE", pattern, f"strptime({text}, {list(formats)})")


_POINT = Reading("DECIMAL", _number(",", r"\."), "translate(V, '−, \xa0\u202f''’', '-')")
COMMA_NUMBER = _number(r"\.", ",")
_COMMA = Reading("DECIMAL", COMMA_NUMBER, "translate(V, '−,. \xa0\u202f''’', '-.')")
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
    Reading("TIMESTAMPTZ", f"{_ISO_DATE}{_CLOCK}(?:Z|[-+][0-9]{{2}}(?::?[0-9]{{2}})?)", _AS_ISO),
    _dated(f"{_DAY}[- ]{_NAME}[- ]{_YEAR}", "%d %b %Y", "%d %B %Y", text="replace(V, '-', ' ')"),
    _dated(f"{_NAME} {_DAY},? {_YEAR}", "%b %d %Y", "%B %d %Y", text="replace(V, ',', '')"),
)


def decimal_mark(rows: Iterable[list[str]], delimiter: str) -> str:
    """The decimal mark that a table's clear cases use; "" if they disagree, or if none settles a doubt."""
    point, comma = re.compile(_POINT.pattern).fullmatch, re.compile(_COMMA.pattern).fullmatch
    cells = {cell for row in rows for cell in row if len(cell) < 60 and ("," in cell or "." in cell)}
    marks = {"." if point(cell) else "," for cell in cells if bool(point(cell)) != bool(comma(cell))}
    if not marks and delimiter != ";" and not any("," in cell and point(cell) for cell in cells):
        return "."
    return marks.pop() if len(marks) == 1 else ""


def is_label(name: str) -> bool:
    """Whether a column's dotted numbers are names, where 1.10 is not 1.1."""
    return bool(re.search(r"(?i)(?:^|[^a-z])(?:ver|id|code|release|section|chapter)$|version|版本|编号|章节", name))


def sample_reading(name: str, values: list[str], mark: str = ".") -> Reading:
    """The reading that a column's first values suggest."""
    reading = choose(values, misfit_in(values), mark)
    return TEXT if reading.type == "DECIMAL" and is_label(name) else reading


def misfit_in(values: list[str]) -> Misfit:
    def misfit(pattern: str) -> str | None:
        fits = re.compile(f"{pattern}|{MISSING}").fullmatch
        return next((value for value in values if not fits(value)), None)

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
    number = (_decimal(column, mark) or _amount(column, example, mark)) if numbers else None
    return number or _local_date(column, example) or TEXT._replace(note=_why_text(column, numbers=numbers))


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
        return TEXT._replace(note=f"{doubt!r} could use a decimal or a thousands mark; replace() it and cast")
    if fits_comma and (mark == "," or not fits_point):
        return _COMMA
    return _POINT if fits_point else None


def _amount(column: _Column, example: str, mark: str) -> Reading | None:
    """Such as `$1,234.50` and `12%`, where all have the same unit."""
    unit = re.search("[$€£¥￥%元]", example)
    if not unit or not mark:
        return None
    plain = [_COMMA, _POINT] if mark == "," else [_POINT]
    return column.first_fitting(_with_unit(reading, unit[0]) for reading in plain)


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


def _why_text(column: _Column, *, numbers: bool) -> str:
    """The value that makes text of a column that is mostly of one type; "" if it is plainly text."""
    if numbers:
        for reading in (_POINT, _COMMA):
            if _most_that_fit(column.sample, reading.pattern):
                return _stray_note(column.misfit(reading.pattern), "number")
        if amounts := _most_that_fit(column.sample, _UNIT):
            return _stray_note(amounts[0], "number")
    if _most_that_fit(column.sample, _TIMESTAMP.pattern):
        return _stray_note(column.misfit(_TIMESTAMP.pattern), "date")
    return ""


def _most_that_fit(sample: list[str], pattern: str) -> list[str]:
    """The values that fit, if at least half do."""
    fitting = [value for value in sample if re.fullmatch(pattern, value)]
    return fitting if 2 * len(fitting) >= len(sample) else []


def _stray_note(stray: str | None, kind: str) -> str:
    if not stray or re.fullmatch("[0-9]+", stray):  # codes with leading zeros are meant as text
        return ""
    return f"{stray[:40]!r} is not a plain {kind}; it sorts as text unless you try_cast"
