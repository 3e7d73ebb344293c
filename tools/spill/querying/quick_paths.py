"""Answer the common JSONPath queries from JSON's bytes, building only the values that are compared or selected.

It takes keys, indexes, slices, wildcards, and filters that test a plain path or compare it with a literal. For any
other query, and for JSON that is not strictly valid, it gives no answer, and the library decides.
"""

import math
import operator
from collections.abc import Callable
from functools import lru_cache
from itertools import compress
from types import NoneType
from typing import Any

import msgspec
from jsonpath_rfc9535 import JSONPathQuery
from jsonpath_rfc9535.filter_expressions import (
    ComparisonExpression,
    Expression,
    FilterExpressionLiteral,
    LogicalExpression,
    PrefixExpression,
    RelativeFilterQuery,
)
from jsonpath_rfc9535.segments import JSONPathChildSegment
from jsonpath_rfc9535.selectors import (
    FilterSelector,
    IndexSelector,
    JSONPathSelector,
    NameSelector,
    SliceSelector,
    WildcardSelector,
)
from msgspec import Raw

from ctxledger.tools.spill.formats.json_numbers import LongNumber, parse_fraction
from ctxledger.tools.spill.querying.path_syntax import NUMBER_AS_TEXT, NumericSide

_MISSING = Raw()  # what a key or an index gives where there is none. Unlike any value, it is empty and so false
_EMPTY_ARRAY = Raw(b"[]")
_NUMBERS = (int, float, LongNumber)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_NUMBER_SHAPES = bytes.maketrans(b"123456789.E", b"0000000000e")
_FLOAT_DIGITS = 15  # a float keeps any number with this many digits and no exponent

_Scalar = str | int | float | bool | None
_check = msgspec.json.Decoder(Raw).decode
_open = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | _Scalar).decode  # one level; it checks the deeper ones
_encoder = msgspec.json.Encoder(enc_hook=lambda long_number: Raw(long_number.written))


class _NotQuickError(Exception):
    """The library must answer."""


class StrictValues(list[Any]):
    """Values with no NaN, infinity or lone surrogate in them. msgspec writes those many times faster than `json`."""

    def as_lines(self) -> str:
        return _encoder.encode_lines(self).decode().removesuffix("\n")


def quick_matches(query: JSONPathQuery, data: bytes) -> StrictValues | None:
    """What the library would give for this JSON, or None if it has to be asked."""
    try:
        if not data.isascii():
            data.decode()  # msgspec does not check the strings that it skips
        values = [Raw(data) if query.segments else _check(data)]
        for segment in query.segments:
            if not isinstance(segment, JSONPathChildSegment) or len(segment.selectors) != 1:
                return None
            values = _select(segment.selectors[0], values)
        return StrictValues(_load(values))
    except (_NotQuickError, ValueError, RecursionError):
        return None


def _select(selector: JSONPathSelector, values: list[Raw]) -> list[Raw]:
    match selector:
        case NameSelector() | IndexSelector():
            return list(filter(None, _step(selector, values)))
        case SliceSelector() if selector.slice.step != 0:
            arrays = [each for each in map(_open, values) if isinstance(each, list)]
            return [item for array in arrays for item in array[selector.slice]]
        case WildcardSelector():
            return _children(values)
        case FilterSelector():
            children = _children(values)
            return list(compress(children, _test(selector.expression.expression, children)))
    raise _NotQuickError


def _children(values: list[Raw]) -> list[Raw]:
    children: list[Raw] = []
    for each in map(_open, values):
        if isinstance(each, dict):
            children += each.values()
        elif isinstance(each, list):
            children += each
    return children


def _step(selector: JSONPathSelector, values: list[Raw]) -> list[Raw]:
    """For each value, what it has under one key or index, or `_MISSING`."""
    if isinstance(selector, NameSelector):
        return [getattr(each, "value", _MISSING) for each in map(_member_reader(selector.name), values)]
    assert isinstance(selector, IndexSelector)
    index = selector.index
    return [
        each[index] if isinstance(each, list) and -len(each) <= index < len(each) else _MISSING
        for each in map(_open, values)
    ]


@lru_cache
def _member_reader(key: str) -> Callable[[Raw], Any]:
    """It reads an object as one whose `value` is what it has under the key, and skips the rest of it."""
    member: Any = msgspec.defstruct("Member", [("value", Raw, _MISSING)], rename={"value": key}, gc=False)
    return msgspec.json.Decoder(member | list[Raw] | _Scalar).decode


def _test(expression: Expression, values: list[Raw]) -> list[bool]:
    """For each value, whether a filter's expression holds."""
    match expression:
        case LogicalExpression(operator="&&"):
            left = _test(expression.left, values)
            right = iter(_test(expression.right, list(compress(values, left))))  # only for those still in question
            return [passes and next(right) for passes in left]
        case LogicalExpression(operator="||"):
            return list(map(operator.or_, _test(expression.left, values), _test(expression.right, values)))
        case PrefixExpression(operator="!"):
            return [not passes for passes in _test(expression.right, values)]
        case RelativeFilterQuery() if expression.query.segments:
            return list(map(bool, _operands(expression, values)))
        case ComparisonExpression(right=FilterExpressionLiteral() as literal):
            return _compare(expression.left, expression.operator, literal.value, values)
        case ComparisonExpression(left=FilterExpressionLiteral() as literal):
            return _compare(expression.right, _MIRRORED[expression.operator], literal.value, values)
    raise _NotQuickError


def _operands(path: Expression, values: list[Raw]) -> list[Raw]:
    """For each value, what a path such as `@.sizes[0]` finds in it, or `_MISSING`."""
    if not isinstance(path, RelativeFilterQuery) or not path.query.singular_query():
        raise _NotQuickError
    for number, segment in enumerate(path.query.segments):
        values = _step(segment.selectors[0], _filled(values) if number > 0 else values)
    return values


def _compare(side: Expression, sign: str, literal: object, values: list[Raw]) -> list[bool]:
    operands = _load(_filled(_operands(side.side if isinstance(side, NumericSide) else side, values)))
    is_number = type(literal) in _NUMBERS
    if is_number and any(map(NUMBER_AS_TEXT.fullmatch, {each for each in operands if type(each) is str})):
        raise _NotQuickError  # the library's way has the error for this
    kinds = _NUMBERS if is_number else (type(literal),)  # by type, since to Python `true` is the number 1

    def holding(relation: Callable[[Any, Any], bool]) -> list[bool]:
        return [type(each) in kinds and relation(each, literal) for each in operands]

    if sign == "==":
        return holding(operator.eq)
    if sign == "!=":
        return [not is_equal for is_equal in holding(operator.eq)]
    has_order = not isinstance(literal, bool | NoneType)
    beyond = holding(operator.lt if sign.startswith("<") else operator.gt) if has_order else [False] * len(operands)
    return list(map(operator.or_, beyond, holding(operator.eq))) if sign.endswith("=") else beyond


def _filled(values: list[Raw]) -> list[Raw]:
    """With `[]` for what is missing. That too has no key or index, and neither equals nor orders with any literal."""
    return [value or _EMPTY_ARRAY for value in values]


def _load(values: list[Raw]) -> list[Any]:
    array = b"[%b]" % b",".join(values)
    shapes = array.translate(_NUMBER_SHAPES)
    may_be_rounded = b"0e" in shapes or b"0" * (_FLOAT_DIGITS + 1) in shapes
    return msgspec.json.Decoder(list[Any], float_hook=_exact_fraction if may_be_rounded else None).decode(array)


def _exact_fraction(written: str) -> float:
    number = parse_fraction(written)
    if math.isinf(number) and not isinstance(number, LongNumber):
        raise _NotQuickError
    return number
