"""The JSONPath library, set up for spills."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathNodeList, JSONPathQuery, Parser
from jsonpath_rfc9535.filter_expressions import (
    ComparisonExpression,
    Expression,
    FilterContext,
    FloatLiteral,
    IntegerLiteral,
)
from jsonpath_rfc9535.selectors import IndexSelector, NameSelector

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.json_numbers import parse_fraction

NUMBER_AS_TEXT = re.compile(r"[-+]?[$€£¥]?\d[\d,]*(?:\.\d+)?%?")


class NumericSide(Expression):
    """What a filter compares with a number. To the standard "7" is neither above 5 nor below, so rows go missing."""

    def __init__(self, side: Expression) -> None:
        super().__init__(side.token)
        self.side = side

    def __str__(self) -> str:
        return str(self.side)

    def evaluate(self, context: FilterContext) -> object:
        found = self.side.evaluate(context)
        value = found[0].value if isinstance(found, JSONPathNodeList) and found else found
        if isinstance(value, str) and NUMBER_AS_TEXT.fullmatch(value):
            raise LedgerError(
                f'{self.side} holds strings such as "{value[:40]}", which path cannot compare with a number. '
                "Filter with sql, or quote the number to test equality."
            )
        return found


class _ExactParser(Parser):
    def parse_infix_expression(self, stream: Any, left: Expression) -> Expression:
        expression = super().parse_infix_expression(stream, left)
        if isinstance(expression, ComparisonExpression):
            if isinstance(expression.right, IntegerLiteral | FloatLiteral):
                expression.left = NumericSide(expression.left)
            elif isinstance(expression.left, IntegerLiteral | FloatLiteral):
                expression.right = NumericSide(expression.right)
        return expression

    def parse_integer_literal(self, stream: Any) -> Any:
        """The library goes through a float, which rounds large ids."""
        written = stream.current.value
        try:
            literal: Any = super().parse_integer_literal(stream)
        except OverflowError:
            raise JSONPathError("a number is too large", token=stream.current) from None
        literal.value = int(Decimal(written))
        return literal

    def parse_float_literal(self, stream: Any) -> Any:
        written = stream.current.value
        literal: Any = super().parse_float_literal(stream)
        literal.value = parse_fraction(written)
        return literal


class _Environment(JSONPathEnvironment):
    parser_class = _ExactParser
    max_recursion_depth = 500


def compile_path(path: str) -> JSONPathQuery:
    try:
        return _Environment().compile(path)
    except JSONPathError as error:
        raise _invalid(error) from None


def matches(query: JSONPathQuery, root: Any) -> list[Any]:
    try:
        return [node.value for node in query.finditer(root)]
    except JSONPathError as error:
        raise _invalid(error) from None


def shorter_paths(query: JSONPathQuery) -> Iterator[JSONPathQuery]:
    """The path without its last step, then without two, and so on to `$`."""
    for kept in reversed(range(len(query.segments))):
        yield JSONPathQuery(env=query.env, segments=query.segments[:kept])


def plain_steps(path: str) -> list[str | int] | None:
    """The keys and indexes of a path that has nothing else, such as `$.pages[0].items`."""
    try:
        query = _Environment().compile(path)
    except JSONPathError:
        return None
    if not query.singular_query():
        return None
    steps: list[str | int] = []
    for segment in query.segments:
        selector = segment.selectors[0]
        assert isinstance(selector, NameSelector | IndexSelector)
        steps.append(selector.name if isinstance(selector, NameSelector) else selector.index)
    return steps


def _invalid(error: JSONPathError) -> LedgerError:
    return LedgerError(f"path is not valid JSONPath: {error}. Example: $.items[?@.size > 5].name")
