"""What a model writes in a call: pointers, JSON in strings, grep patterns, SQL, JSONPath and scripts."""

import json
import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import chain, repeat
from threading import Event
from typing import Any, NamedTuple
from xml.etree import ElementTree

import duckdb
import jsonpath_rfc9535

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.json_strings import parse_json_strings
from ctxledger.tools.script.source import ScriptSource
from ctxledger.tools.spill.pointers import expanded_text
from ctxledger.tools.spill.querying.jobs import StoredSpill
from ctxledger.tools.spill.querying.path_syntax import compile_path, matches, plain_steps
from ctxledger.tools.spill.querying.statement import read_sql
from ctxledger.tools.spill.reading.matches import find_matches
from ctxledger.tools.spill.spiller import Spiller
from fuzz_targets import target
from fuzz_targets.common import ROW, as_text, ask, json_lines, json_or_not, spill_of

_CONTENT = "begin \"a\" 'b' \\ <c> & ]]> -->\n中 end"


@cache
def _stored_content() -> tuple[Caller, str]:
    caller = Caller()
    with Spiller(caller, "server/tool").put([_CONTENT.encode()]) as spill:
        return caller, spill.id


def _shape(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shape(item) for key, item in value.items()}
    return [_shape(item) for item in value] if isinstance(value, list) else type(value)


def _xml_shape(text: str) -> list[tuple[str, list[str]]] | None:
    try:
        return [(element.tag, element.keys()) for element in ElementTree.fromstring(text).iter()]
    except (ElementTree.ParseError, ValueError, LookupError):
        return None


@target(
    r'{"a": ["{{spill://@@}}", "{\"b\": \"x {{spill://@@}}\"}"]}',
    "<p title='{{spill://@@}}'>{{spill://@@}}<b/><!-- c --><![CDATA[d]]></p>",
    'It\'s "here":\n{{ spill://@@ }}\nkey: |\n  text',
)
def pointers(data: bytes) -> None:
    """A pointer (@@ is its id) is refused or expanded, and its content never changes the JSON or XML around it."""
    caller, id = _stored_content()
    text = as_text(data).replace("@@", id)
    try:
        expanded = expanded_text(text, caller, 1_000_000)
    except LedgerError:
        return
    assert "{{spill://" + id + "}}" not in expanded
    if isinstance(value := json_or_not(text), list | dict):
        assert _shape(json_or_not(expanded)) == _shape(value)
    elif shape := _xml_shape(text):
        assert _xml_shape(expanded) == shape


_SCHEMA = {
    "type": "object",
    "properties": {"a": {"$ref": "#/$defs/a"}, "b": {"anyOf": [{"type": "string"}, {"type": "object"}]}},
    "$defs": {"a": {"type": "array", "prefixItems": [{"allOf": [{"type": ["object", "null"]}]}], "items": True}},
}


def _is_same_but_parsed(given: Any, parsed: Any) -> bool:
    if isinstance(given, str) and not isinstance(parsed, str):
        given = json.loads(given, strict=False)
    if isinstance(given, dict):
        return list(given) == list(parsed) and all(_is_same_but_parsed(given[key], parsed[key]) for key in given)
    if isinstance(given, list):
        return len(given) == len(parsed) and all(map(_is_same_but_parsed, given, parsed))
    return repr(given) == repr(parsed)


@target(json_lines({"schema": _SCHEMA, "arguments": {"a": json.dumps([ROW, "[]"]), "b": ROW}}), takes_json=True)
def json_arguments(data: bytes) -> None:
    """Under any schema, the only change is that a string becomes the value that it spells."""
    call = json_or_not(data)
    if isinstance(call, dict):
        arguments = call.get("arguments")
        assert _is_same_but_parsed(arguments, parse_json_strings(arguments, call.get("schema")))


_ASCII_LINES = b"GET /a-b_c 200\nfoo(bar) [x] 1.5$\n\nError: a|b ^ {2}\n"
_OTHER_LINE = "né 中文 \\u00e9\r\n".encode()


def _spans(text: bytes, pattern: str) -> list[tuple[int, int]]:
    with spill_of(text) as spill:
        return [(match.start, match.end) for match in find_matches(spill, pattern, 0, Event())]


@target(r"\bfoo\b|\w+$", r"(?i)^[\w-]{2,}\B\W", r"\Qa|b\E\b[[:alpha:]\u4e00]*é?", r"(?P<n>\x41|\pL)\b.")
def grep(data: bytes) -> None:
    """A line outside ASCII makes the pattern be rewritten, which must not change what matches in the other lines."""
    pattern = as_text(data)
    if r"\z" in pattern or r"\C" in pattern or re.search(r"\(\?\w*-\w*m", pattern):  # the text's end, or a byte
        return
    try:
        plain = _spans(_ASCII_LINES, pattern)
    except LedgerError:
        return
    try:
        rewritten = _spans(_ASCII_LINES + _OTHER_LINE, pattern)
    except LedgerError as error:
        assert "too large" in str(error)
        return
    assert [span for span in rewritten if span[0] < len(_ASCII_LINES)] == plain


_COLUMNS = {"id": "INT", "name": "TEXT", "amount": "DOUBLE", "owner": "STRUCT(login TEXT)", "tags": "TEXT[]"}


@cache
def _database() -> duckdb.DuckDBPyConnection:
    settings = {"enable_external_access": False, "autoinstall_known_extensions": False, "memory_limit": "200MB"}
    return duckdb.connect(config=settings | {"threads": 1})


def _result_types(sql: str, columns: list[str]) -> list[str]:
    """The statement is only bound to a table with these columns, and is not run."""
    definitions = [f"{name} {_COLUMNS[name]}" for name in columns] or ["unused INT"]
    _database().execute(f"CREATE OR REPLACE TABLE t ({', '.join(definitions)})")
    return [str(type) for type in _database().sql(sql).types]


@target(
    "SELECT name, sum(amount) AS id FROM t WHERE owner.login.upper() = 'A' GROUP BY ALL ORDER BY id",
    "WITH u AS (SELECT t.id, unnest(tags) FROM t) SELECT v.name FROM u JOIN t AS v USING (id)",
    "SELECT list_transform(tags, lambda x: x || name), COLUMNS('a.*'), #1 FROM main.t, range(3)",
)
def sql(data: bytes) -> None:
    """A statement means the same with only the columns that were picked for loading."""
    text = as_text(data)
    try:
        statement = read_sql(_database(), text)
        expected = _result_types(text, list(_COLUMNS))
    except (LedgerError, duckdb.Error):
        return
    names = list(_COLUMNS)
    assert _result_types(text, [names[number] for number in statement.columns.numbers_in(names)]) == expected


_NUMBERS = {"wei": "1234.123456789012345678", "cents": "-2.25", "large": "9876543210987654321098.5", "n": "7"}
_MEMBERS = ",".join(f'"{name}":{number}' for name, number in _NUMBERS.items())
_RECORD = f'[{{{_MEMBERS},"mixed":[{{{_MEMBERS}}},"x"]}}]'
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_GIVING_THE_FIRST = (
    *("coalesce({}, {})", "if(n > 0, {}, {})", "CASE WHEN n > 0 THEN {} ELSE {} END", "[{}, {}][1]"),
    "(SELECT v FROM (SELECT {} AS v, 1 AS k UNION ALL SELECT {}, 2) WHERE k = 1)",
    "(SELECT v FROM (VALUES ({}, 1), ({}, 2)) AS pairs(v, k) WHERE k = 1)",
)


class _Term(NamedTuple):
    sql: str
    value: Fraction


def _terms() -> list[_Term]:
    terms = [_Term(literal, Fraction(literal)) for literal in ("3", "0.1", "1.000000000000000000001")]
    for name, number in _NUMBERS.items():
        kind = f"DECIMAL({sum(map(str.isdigit, number))},{len(number.partition('.')[2])})"
        forms = [name, f"(SELECT sum({name}) FROM t)", f"to_number({name})"]
        forms += [f"mixed[0].{name}::{kind}", f"(mixed->0->>'{name}')::{kind}"]
        terms += [_Term(form, Fraction(number)) for form in forms]
    return terms


def _expression(choices: Iterator[int], depth: int) -> _Term:
    """SQL that the bytes choose, and its exact value."""
    forms = ["term", *_ARITHMETIC, "greatest", "equals", *_GIVING_THE_FIRST]
    form = forms[next(choices) % len(forms)] if depth else "term"
    if form == "term":
        terms = _terms()
        return terms[next(choices) % len(terms)]
    left, right = _expression(choices, depth - 1), _expression(choices, depth - 1)
    if form in _ARITHMETIC:
        return _Term(f"({left.sql} {form} {right.sql})", _ARITHMETIC[form](left.value, right.value))
    if form == "greatest":
        return _Term(f"greatest({left.sql}, {right.sql})", max(left.value, right.value))
    if form == "equals":
        return _Term(f"({left.sql} = {right.sql})::INTEGER", Fraction(left.value == right.value))
    return _Term(form.format(left.sql, right.sql), left.value)


@cache
def _stored_record() -> StoredSpill:
    with Spiller(Caller(), "server/tool").put([_RECORD.encode()]) as spill:
        return StoredSpill(spill.id, str(spill.local_file()), spill.index, "")


@target("\x03\x00\x03\x03\x00\x03\x00\x05", "\x06\x00\x04\x00\x09", "\x05\x00\x06\x01\x00\x0d\x00\x07")
def sql_precision(data: bytes) -> None:
    """A rewritten query gives the exact value, or says that it may not. The bytes only choose among fixed pieces."""
    term = _expression(chain(data, repeat(0)), depth=3)
    try:
        reply = ask(_stored_record(), f"SELECT {term.sql} AS answer, wei FROM t", as_json=True)
    except LedgerError as error:
        assert re.search("DECIMAL|HUGEINT|Overflow", str(error).partition("\n")[0]), term.sql
        return
    [row] = json.loads(reply.text, parse_float=Fraction)
    assert row["wei"] == Fraction(_NUMBERS["wei"]), term.sql
    assert row["answer"] == term.value or re.search("approximate|may be rounded", reply.notes), term.sql


_ROOT = {"items": [{"id": 1, "name": "a", "size": 2.5}, {"id": 2, "name": None, "tags": ["x"]}], "中": {"a b": True}}


@target("$.items[?@.id > 1 && @.size != 2.5e0].name", "$..['a b', 0, 1:2]", "$.items[?length(@.tags) == 1]", "$.中")
def json_path(data: bytes) -> None:
    """A path is refused with a reason, or matches what it matches in the unchanged library."""
    path = as_text(data)
    plain_steps(path)
    with suppress(LedgerError):
        found = matches(compile_path(path), _ROOT)
        if not re.search(r"\d{15}|\de", path, re.I):  # the library rounds these
            assert found == jsonpath_rfc9535.find(path, _ROOT).values()


@target("a = call('s/t', {'中': [1]})\nif a:\n    await asyncio.gather(*[call('s/u', x) for x in rows('p')])\nawait a")
def script_source(data: bytes) -> None:
    """Each call is known by a byte of the script. Nothing is run."""
    try:
        source = ScriptSource(as_text(data))
    except LedgerError:
        return
    for byte in [*source.awaited, *source.spelled_out]:
        assert 0 <= byte < len(source.code.encode())
        assert source.line(source.line_at(byte)).strip()
