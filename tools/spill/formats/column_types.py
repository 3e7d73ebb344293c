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
_UNIT = r"[-+−(]?[$€£¥￥]? ?[-−]?[0-9０-９][0-9０-９.,． ]* ?[-%$€£元)]?"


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
_COMMA = Reading("DECIMAL", _number(r"\.", ","), "translate(V, '−,. \xa0\u202f''’', '-.')")
_NUMBERS = (
    Reading("BIGINT", r"-?(?:0|[1-9][0-9]{0,17})|\+[1-9][0-9]{0,5}"),
    Reading("HUGEINT", f"-?{_PLAIN}"),
    Reading("BOOLEAN", "(?i:true|false)"),
)
_BARE_POINT = Reading("DECIMAL", f"-?{_PLAIN}(?:\\.[0-9]+)?")
_DAY_FIRST = _dated(f"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}", "%d-%m-%Y", text=_AS_DATE)
_MONTH_FIRST = _dated(f"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}", "%m-%d-%Y", text=_AS_DATE)
_TIMES = (
    Reading("DATE", f"{_YEAR}-[0-9]{{2}}-[0-9]{{2}}"),
    Reading("DATE", _ISO_DATE, _AS_DATE),
    Reading("TIMESTAMP", f"{_ISO_DATE}(?:{_CLOCK})?", _AS_ISO),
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


def misfit_in(values: list[str]) -> Misfit:
    def misfit(pattern: str) -> str | None:
        fits = re.compile(f"{pattern}|{MISSING}").fullmatch
        return next((value for value in values if not fits(value)), None)

    return misfit


def choose(sample: list[str], misfit: Misfit, mark: str = ".", *, numbers: bool = True) -> Reading:  # noqa: C901
    """`sample` holds some of the column's values; `misfit` looks at all of them."""
    in_sample = misfit_in(sample)

    def fits(reading: Reading) -> bool:
        return in_sample(reading.pattern) is None and misfit(reading.pattern) is None

    if (example := in_sample("") or misfit("")) is None:
        return TEXT
    for reading in (*(_NUMBERS if numbers else ()), *_TIMES):
        if fits(reading):
            return reading
    if numbers and mark == "." and fits(_BARE_POINT):
        return _BARE_POINT
    if numbers and not fits(Reading("", r"\+?[0-9][0-9 ]{7,}[0-9]|[0-9]+[eE][0-9]+")):  # phones, short hashes
        point, comma = fits(_POINT), fits(_COMMA)
        if point and comma and not mark and (doubt := misfit("[^.,]*")):
            return TEXT._replace(note=f"{doubt!r} could use a decimal or a thousands mark; replace() it and cast")
        if point or comma:
            return _COMMA if comma and (mark == "," or not point) else _POINT
    if numbers and (unit := re.search("[$€£¥￥%元]", example)):
        for plain in (_COMMA, _POINT) if mark == "," else (_POINT,) if mark == "." else ():
            if fits(reading := _with_unit(plain, unit[0])):
                return reading
    day, month = fits(_DAY_FIRST), fits(_MONTH_FIRST)
    if day != month:
        return _DAY_FIRST if day else _MONTH_FIRST
    if day or in_sample("[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}(?:[0-9]{2})?(?: [0-9: APM]+)?") is None:
        return TEXT._replace(note=f"the day, month and year of {example!r} are ambiguous; use strptime(x, format)")
    return TEXT._replace(note=_stray(sample, misfit, numbers))


def _with_unit(plain: Reading, unit: str) -> Reading:
    pattern = f"-?[{unit}] ?{plain.pattern}|{plain.pattern}[ \xa0]?[{unit}]"
    return Reading(plain.type, pattern, plain.text.replace("V", f"replace(V, '{unit}', '')"), f"is in {unit}")


def _stray(sample: list[str], misfit: Misfit, numbers: bool) -> str:
    """Why a column that is mostly of one type is text."""
    kinds = [(_POINT.pattern, "number"), (_COMMA.pattern, "number"), (_UNIT, "")] if numbers else []
    for pattern, kind in (*kinds, (_TIMES[2].pattern, "date")):
        fitting = [value for value in sample if re.fullmatch(pattern, value)]
        if 2 * len(fitting) >= len(sample) > 0:
            odd = (misfit(pattern) if kind else fitting[0]) or ""
            if (odd.isdecimal() and odd.isascii()) or not odd:  # codes with leading zeros are meant as text
                return ""
            return f"{odd[:40]!r} is not a plain {kind or 'number'}; it sorts as text unless you try_cast"
    return ""
