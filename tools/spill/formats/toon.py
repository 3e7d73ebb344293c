"""TOON (Token-Oriented Object Notation), which is rewritten as JSON.

An array declares its length and, if it is a table, its fields: `orders[2]{id,name}:`, then one indented row a line.
The published decoders either refuse or ignore a wrong length or a broken row; here both are read and reported.
"""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from ctxledger.tools.spill.formats.indented import (
    EXACT_NUMBER,
    KEY,
    LEAD,
    Block,
    block_at,
    continues_flat_lines,
    indent_of,
)
from ctxledger.tools.spill.formats.json import read_rewritten
from ctxledger.tools.spill.formats.json_numbers import exact_json, parse_fraction
from ctxledger.tools.spill.formats.literals import DOUBLE_QUOTED, Rewritten
from ctxledger.tools.spill.formats.parts import ContentReader, Part, Place
from ctxledger.tools.text.unicode import decode, encode
from ctxledger.tools.text.wording import clip, plural

_MOST_PROBLEMS = 3
_SHOWN_CHARS = 80

_LENGTH = rb"\[#?\d++:?[|\t,]?\]"
_HEADER = rb"%b(?:\{[^\n]+\})?:" % _LENGTH
_OPENING = re.compile(rb"%b(?:(?P<key>%b)(?:%b|:)|%b)(?:\s|\Z)" % (LEAD, KEY, _HEADER, _HEADER))
_OUTER_LINE = rb"%b(?:%b|:)(?:\s|\Z)" % (KEY, _HEADER)
# `sshd[412]: Accepted` is a log line, so only a table or a list of items shows that a block is TOON.
_TABLE_OR_LIST = re.compile(rb"%b(?:\{[^\n]+\}:[ \r]*+(?:\n|\Z)|:\r?\n ++-\s)" % _LENGTH)

_ENTRY = re.compile(
    rf'(?P<key>{DOUBLE_QUOTED}|[^:"\[]*+)'
    r"(?:\[#?(?P<length>\d++)(?P<keyed>:)?(?P<delimiter>[|\t,])?\](?:\{(?P<fields>.+)\})?)?:(?: ++(?P<value>.*))?"
)
_ROW_KEY = re.compile(rf"^ *+({DOUBLE_QUOTED}|[^:]*+):")
_CELLS = {
    delimiter: re.compile(rf"(?:^|[{delimiter}]) *+({DOUBLE_QUOTED}(?= *+(?:[{delimiter}]|$))|[^{delimiter}]*+)")
    for delimiter in ",|\t"
}
_FIELD_TOKEN = re.compile(rf'{DOUBLE_QUOTED}|[{{}}]|[^{{}},|\t" ][^{{}},|\t]*+')
_LITERALS = re.compile(rf"(?:(?:{EXACT_NUMBER}|true|false|null)\n)*+")
_WORDS = {"true": True, "false": False, "null": None}


class _Field(NamedTuple):
    name: str
    members: list["_Field"]  # of a group, as in `geo{lat,lon}`

    @property
    def width(self) -> int:
        return sum(member.width for member in self.members) or 1


def _read(place: Place) -> Part | None:
    opening = _OPENING.match(place.line)
    assert opening
    if continues_flat_lines(place):
        return None
    # An array with no key is the whole document.
    block = block_at(place, opening, _OUTER_LINE if opening["key"] else rb"(?<=\A\n)")
    if not _TABLE_OR_LIST.search(block.head()):
        return None
    end = block.end(opening["key"] or b"")
    if part := read_rewritten(place, block.start, end, partial(_rewrite, block, end)):
        return part
    return place.unparsed("TOON", block.start, end)


def _rewrite(block: Block, end: int, data: bytes) -> Rewritten:
    is_sample = len(data) < end - block.start
    if is_sample:
        data += block.last_keys(end)
    parser = _Parser(decode(data))
    value = parser.document()
    problems = [] if is_sample else parser.wrong_lengths[:_MOST_PROBLEMS]
    if parser.unread:
        first = clip(parser.unread[0].strip(), _SHOWN_CHARS)
        problems.append(f"{plural(len(parser.unread), 'line')} of the TOON could not be read, such as {first!r}")
    return Rewritten(encode(exact_json(value)), "TOON", ". ".join(problems), is_cut=False)


class _Parser:
    def __init__(self, text: str) -> None:
        self.wrong_lengths: list[str] = []
        self.unread: list[str] = []
        self._lines = [line for line in text.replace("\r\n", "\n").split("\n") if line.strip()]
        self._next = 0

    def document(self) -> Any:
        members = self._object(-1)
        return members[""] if list(members) == [""] else members

    def _has_line_under(self, indent: int) -> bool:
        return self._next < len(self._lines) and self._lines[self._next].startswith(" " * (indent + 1))

    def _take(self) -> str:
        self._next += 1
        return self._lines[self._next - 1]

    def _object(self, parent_indent: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        while self._has_line_under(parent_indent):
            line = self._take()
            if entry := _ENTRY.fullmatch(line.strip(" ")):
                key = _string(entry["key"])
                if key in members:
                    key = f"{key}_{len(members) + 1}"
                members[key] = self._value(entry, indent_of(line))
            elif not line.lstrip().startswith("#"):
                self.unread.append(line)
        return members

    def _value(self, entry: re.Match[str], indent: int) -> Any:
        if entry["length"] is None:
            return _scalar(entry["value"]) if entry["value"] else self._object(indent)
        delimiter = entry["delimiter"] or ","
        items: Any
        if entry["fields"]:
            items = self._table(entry, indent, delimiter)
        elif entry["value"]:
            items = _column(_cells(entry["value"], delimiter))
        else:
            items = self._list(indent)
        self._check_length(entry, len(items))
        return items

    def _check_length(self, entry: re.Match[str], found: int) -> None:
        declared = int(entry["length"])
        if found != declared:
            name = entry["key"] or "array"
            sentence = f"TOON {name} declares {plural(declared, 'row')} but has {found:,}"
            self.wrong_lengths.append(f"The data is partial: {sentence}" if found < declared else sentence)

    def _list(self, parent_indent: int) -> list[Any]:
        items = []
        while self._has_line_under(parent_indent):
            line = self._take()
            content, indent = line.strip(" "), indent_of(line)
            if content == "-" or content.startswith("- "):
                items.append(self._item(content[2:], indent))
            elif not content.startswith("#"):
                self.unread.append(line)
        return items

    def _item(self, content: str, indent: int) -> Any:
        entry = _ENTRY.fullmatch(content)
        if not entry:
            return _scalar(content) if content else self._object(indent)
        if not entry["key"]:
            return self._value(entry, indent)
        # An object's first key shares the line of the dash, and lines up with its other keys.
        first = self._value(entry, indent + len("- "))
        return {_string(entry["key"]): first} | self._object(indent)

    def _table(self, header: re.Match[str], indent: int, delimiter: str) -> Any:
        fields = _fields(iter(_FIELD_TOKEN.findall(header["fields"])))
        width = sum(field.width for field in fields)
        lines = self._rows_under(indent)
        if not header["keyed"]:
            return _records(fields, self._columns(lines, delimiter, width))
        # Each row of a keyed table starts with `key: `, which is read as one more cell.
        keyed = [_ROW_KEY.sub(rf"\1{delimiter}", line, count=1) for line in lines]
        columns = self._columns(keyed, delimiter, width + 1)
        keys = map(str, next(columns))
        return dict(zip(keys, _records(fields, columns), strict=True))

    def _rows_under(self, indent: int) -> list[str]:
        deeper = " " * (indent + 1)
        first = self._next
        later = range(first, len(self._lines))
        self._next = next((number for number in later if not self._lines[number].startswith(deeper)), later.stop)
        return self._lines[first : self._next]

    def _columns(self, lines: list[str], delimiter: str, width: int) -> Iterator[list[Any]]:
        cells: list[str] = []
        for line in lines:
            row = _cells(line, delimiter)
            if len(row) == width:
                cells += row
            elif not line.lstrip().startswith("#"):
                self.unread.append(line)
        return (_column(cells[column::width]) for column in range(width))


def _fields(tokens: Iterator[str]) -> list[_Field]:
    fields: list[_Field] = []
    for token in tokens:
        if token == "}":
            break
        if token == "{" and fields:
            fields[-1].members.extend(_fields(tokens))
        else:
            fields.append(_Field(_string(token), []))
    return fields


def _records(fields: list[_Field], columns: Iterator[list[Any]]) -> list[dict[str, Any]]:
    names = [field.name for field in fields]
    values = [_records(field.members, columns) if field.members else next(columns) for field in fields]
    return [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]


def _cells(line: str, delimiter: str) -> list[str]:
    return _CELLS[delimiter].findall(line) if '"' in line else line.split(delimiter)


def _column(written: list[str]) -> list[Any]:
    """Numbers only if all of them are, so that `3.9` beside `3.10` is text as well."""
    tokens = [token.strip(" ") for token in written]
    joined = "\n".join(tokens)
    if _LITERALS.fullmatch(joined + "\n"):
        return list(json.loads(f"[{','.join(tokens)}]", parse_float=parse_fraction))
    if '"' not in joined and _WORDS.keys().isdisjoint(tokens):
        return tokens
    return [_string(token) if token.startswith('"') else _WORDS.get(token, token) for token in tokens]


def _scalar(token: str) -> Any:
    return [] if token == "[]" else _column([token])[0]


def _string(token: str) -> str:
    """TOON's escapes are among JSON's. A string with any other stays as written."""
    token = token.strip(" ")
    if not token.startswith('"'):
        return token
    try:
        return str(json.loads(token, strict=False) if "\\" in token or token.count('"') != 2 else token.strip('"'))
    except ValueError:
        return token


TOON = ContentReader(_OPENING, _read)
