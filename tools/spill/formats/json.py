"""JSON, JSON Lines, and whatever is first rewritten as JSON."""

import json
import re
from collections.abc import Callable
from itertools import islice

from ctxledger.tools.spill.formats.json_lines import read_sequence
from ctxledger.tools.spill.formats.json_tables import TableFinder
from ctxledger.tools.spill.formats.json_value import PREVIEW_ITEMS, JsonTable, JsonValue, preview
from ctxledger.tools.spill.formats.json_wrappers import are_wrappers
from ctxledger.tools.spill.formats.literals import Rewritten, as_json
from ctxledger.tools.spill.formats.parts import ContentReader, Part, Place
from ctxledger.tools.spill.formats.tables import RowCount
from ctxledger.tools.storage.blocks import Text, count
from ctxledger.tools.text.jsonspan import ByteSource, Span
from ctxledger.tools.text.unicode import decode

# For a notice, a larger array is not walked, and of a larger value in another form only the start is rewritten.
_WALKED_UP_TO = 4_000_000
_REWRITTEN_UP_TO = 512 * 1024
_REWRITTEN_START = 128 * 1024
_LONGEST_REMARK = 400  # bytes after a value on its last line
_LEAST_PLAIN_ITEMS = 10  # `[1]` is a footnote
_GLANCE = 64  # bytes that show how a value starts or ends
_LONGEST_FIRST_KEY = 40
_LARGE = 2048  # bytes, from which what starts like JSON and is not gets a note

_START = (
    rb"""(?:\{\s*+(?:["'}]|[\w$-]++\s*+:|\Z)|\[\s*+(?:[-\d"'\[\]{(<]|[tf]\w++\s*+[,\]]|null|[\w.]++\(|\Z)|\([-\d'"])"""
)
_LABEL = rb"(?![^\n]{0,40}\d\d:\d\d:\d\d)[^\[{\n]{0,300}?"
# A value opens a line or follows a label. After any other words, only an array of records is believed.
_OPENING = re.compile(
    rb"""[ \t,]*+(?=%b)|%b(?:(?:[:>=]|%b)[ \t]*+(?=%b)|(?=\[\s*+\{\s*+["']))"""
    % (_START, _LABEL, "：".encode(), _START)
)
# Walking a large repr as JSON, only to fail, takes ten times as long as rewriting it.
_PLAINLY_PYTHON = re.compile(rb"[\[{\s]*+(?:'|[\w.]*+\()")
_NOT_CONTINUED = re.compile(rb"""\n(?![ \t\]})]|[\[{(]["'{\d-]|[\[{]\r?\n|["'][^\n]*[,:])""")
_ONLY_BRACKETS = re.compile(rb"[\[{\s]*+")
_MOST_OPEN_BRACKETS = 2000  # more than any parser follows
_BRACKETS_SEEN = 64 * 1024
_COLUMNS = re.compile(rb"(?i)column(?:s| names): *+(\[[^\n]*\])\s*+\Z")
_ROWS_LABEL = re.compile(rb"(?i)\s*+(?:rows|data|results?):\s*+(?=\[\s*+[\[(])")


def _read(place: Place) -> Part | None:
    opening = _OPENING.match(place.line)
    assert opening
    start = place.start + opening.end()
    if brackets := _run_of_brackets(place, start):
        return brackets
    if _PLAINLY_PYTHON.match(place.line, opening.end()):
        return _read_loosely(place, start)
    try:
        return _read_strictly(place, start)
    except (ValueError, RecursionError):
        return _read_loosely(place, start)


def _run_of_brackets(place: Place, start: int) -> Part | None:
    """Brackets that only open are passed as prose. Each would otherwise be followed to the end of the text."""
    run = _ONLY_BRACKETS.match(place.text.read(start, min(_BRACKETS_SEEN, place.end - start)))
    assert run
    is_endless = run[0].count(b"[") + run[0].count(b"{") > _MOST_OPEN_BRACKETS
    return Part(start, start + run.end()) if is_endless else None


def _read_strictly(place: Place, start: int) -> Part | None:
    """Raises ValueError if it is not JSON."""
    root = Span(ByteSource(place.text.read, place.end), start)
    if not place.is_thorough and (unwalked := _large_array(place, root)):
        return unwalked
    value, end = _read_value(place, place.text, root, "JSON")
    return Part(start, end, value.tables, value) if _is_data(place, value, end) else None


def _read_value(place: Place, text: Text, root: Span, form: str) -> tuple[JsonValue, int]:
    """The value at `root` in `text`, or the sequence of records that it starts, and where that ends."""
    if sequence := read_sequence(text, root, form):
        return sequence
    return _single_value(place, text, root, form), root.end


def _single_value(place: Place, text: Text, root: Span, form: str) -> JsonValue:
    value = JsonValue(form, root, root.size)
    TableFinder(
        value, lambda string: place.read_nested(text.derive(string.text())), is_thorough=place.is_thorough
    ).run()
    return value


def _read_quoted(place: Place) -> Part | None:
    """JSON that was encoded twice, so that the whole result is one string."""
    root = Span(ByteSource(place.text.read, place.end), place.start)
    try:
        if not place.is_alone(root.end):
            return None
        value = _single_value(place, place.text, root, "JSON")
    except ValueError:
        return None
    return Part(root.start, root.end, value.tables, value) if value.tables else None


def _read_columns_and_rows(place: Place) -> Part | None:
    """`Columns: [...]` above `Rows: [...]` is read as one object with both."""
    columns = _COLUMNS.match(place.line)
    assert columns
    after_columns = place.start + len(place.line)
    label = _ROWS_LABEL.match(place.text.read(after_columns, min(_LONGEST_REMARK, place.end - after_columns)))
    if not label:
        return None
    start = after_columns + label.end()

    def rewrite(data: bytes) -> Rewritten:
        rows = as_json(data)
        return rows._replace(json=b'{"columns":%b,"rows":%b}' % (as_json(columns[1]).json, rows.json))

    part = read_rewritten(place, start, _loose_end(place.text, start, place.end), rewrite)
    return part._replace(start=place.start) if part else None


def _is_data(place: Place, value: JsonValue, end: int) -> bool:
    """Unlike `[1] A footnote` or `{} is empty`."""
    rest = place.text.line_at(end, _LONGEST_REMARK + 1).strip()
    if value.root.kind == b"{" or value.sequence:
        return value.size > len("{ }") or place.is_alone(end)
    if value.root.kind != b"[":  # a rewritten form may give only a string, as XML does that breaks at its first tag
        return False
    is_nested = any(item.kind in (b"[", b"{") for item in islice(value.root.items(), 1))
    return (
        is_nested or place.is_alone(end) or (value.root.length >= _LEAST_PLAIN_ITEMS and len(rest) <= _LONGEST_REMARK)
    )


def _large_array(place: Place, root: Span) -> Part | None:
    """A large array of records, taken on trust from its first items and its last bracket."""
    text = place.text
    if place.end - root.start <= _WALKED_UP_TO or not re.match(rb"\[\s*\{", text.read(root.start, _GLANCE)):
        return None
    end = _last_bracket(text, root.start, place.end)
    items = list(islice(root.items(), PREVIEW_ITEMS)) if end - root.start > _WALKED_UP_TO else []
    sample = [preview(item, 1) for item in items]
    if len(items) < PREVIEW_ITEMS or are_wrappers(sample):
        return None
    rows = RowCount(_likely_length(text, items, end), is_exact=False)
    value = JsonValue("JSON", root, end - root.start)
    value.tables = [JsonTable("JSON", sample, rows, value.size, lambda: text.chunks(root.start, end))]
    return Part(root.start, end, value.tables, value)


def _last_bracket(text: Text, start: int, limit: int) -> int:
    """Where an array ends that fills its line, or whose closing bracket starts a line; else no later than its start."""
    line_end = text.line_end(start)
    if line_end - start < _GLANCE:
        return text.find(b"\n]", start, limit) + len(b"\n]")
    base = max(line_end - _LONGEST_REMARK, start)
    closing = re.search(rb"\}\s*\](?=[^\[\]{}]*$)", text.read(base, line_end - base))
    return base + closing.end() if closing else 0


def _likely_length(text: Text, items: list[Span], end: int) -> int:
    """Count how often the text between two items occurs, or else go by the items' size."""
    first, last = items[0], items[-1]
    joint = text.read(first.end - 1, items[1].start - first.end + _LONGEST_FIRST_KEY)
    joint = joint[: joint.find(b":") + 1 or None]
    if text.read(first.start, min(last.end - first.start, _WALKED_UP_TO)).count(joint) != len(items) - 1:
        return (end - first.start) * len(items) // (last.end - first.start)
    joints, before = 0, b""
    for chunk in text.chunks(first.start, end):
        joints += count(chunk, joint) + (before + chunk[: len(joint) - 1]).count(joint)
        before = chunk[1 - len(joint) :]
    return joints + 1


def _read_loosely(place: Place, start: int) -> Part | None:
    text = place.text
    end = _loose_end(text, start, place.end)
    first_line = text.position(start).line
    part = read_rewritten(place, start, end, lambda data: as_json(data, first_line))
    if part is None and end - start > _LARGE and re.match(rb"""[\[{\s]+["']""", text.read(start, _GLANCE)):
        cause = _why_not_json(text.read(start, min(end - start, _WALKED_UP_TO)), first_line)
        problem = f"The JSON that starts at line {first_line} is not valid{cause}. Use spill_read, or query `lines`"
        return Part(start, end, problem=problem)
    return part


def _why_not_json(data: bytes, first_line: int) -> str:
    try:
        json.loads(decode(data), strict=False)
    except json.JSONDecodeError as error:
        return f" at line {first_line + error.lineno - 1}: {error.msg}"
    except RecursionError:
        return ": it is nested too deeply"
    return ""


def _loose_end(text: Text, start: int, limit: int) -> int:
    """A value's lines are indented or start with a bracket. It ends at the last bracket, unless it was cut off."""
    end, position, before = limit, start, b""
    for chunk in text.chunks(start, limit):
        found = _NOT_CONTINUED.search(before + chunk)
        if found and found.end() < len(before + chunk):
            end = position - len(before) + found.start()
            break
        position += len(chunk)
        before = b"\n" if chunk.endswith(b"\n") else b""
    base = max(end - _LONGEST_REMARK, start)
    closing = re.search(rb"""[\])}](?=[^\[\](){}"',:]*$|</[\w:-]+>\s*$)""", text.read(base, end - base))
    return base + closing.end() if closing else end


def read_rewritten(place: Place, start: int, end: int, rewrite: Callable[[bytes], Rewritten]) -> Part | None:
    """The part for bytes in some other form that `rewrite` turns into JSON; None if that fails or gives no data.

    For a notice, `rewrite` may be given only the first lines of a large value. It raises ValueError if it cannot.
    """
    is_whole = place.is_thorough or end - start <= _REWRITTEN_UP_TO
    data = place.text.read(start, end - start if is_whole else _REWRITTEN_START)
    if not is_whole:
        data = data[: data.rfind(b"\n", len(data) // 2) + 1 or None]
    try:
        rewritten = rewrite(data)
        text = place.text.derive([rewritten.json])
        value, value_end = _read_value(place, text, ByteSource(text.read, text.size).value(), rewritten.form)
    except (ValueError, RecursionError):
        return None
    if text.read(value_end, text.size).strip() or not _is_data(place, value, end):
        return None
    is_snippet = end - start <= _LARGE and not value.has_records and place.text.size - end > _LONGEST_REMARK
    if rewritten.is_cut and is_snippet:  # as a manual has; it says nothing of whether the text is whole
        return None
    value.size = end - start
    for table in value.tables:
        if not table.is_fallback:
            table.scale *= (end - start) / len(data)
    problem = rewritten.problem
    if (rewritten.is_cut and is_whole) or (not is_whole and _is_cut_off(place.text, end, rewritten)):
        problem = cut_off_problem(rewritten.form)
    return Part(start, end, value.tables, value, problem=problem)


def cut_off_problem(form: str) -> str:
    return f"The data is partial: its {form} is cut off, and only what is whole was read"


def _is_cut_off(text: Text, end: int, start_only: Rewritten) -> bool:
    """A form with brackets, which its sample shows by being cut, must end in one."""
    return start_only.is_cut and not decode(text.read(end - _GLANCE, _GLANCE)).rstrip().endswith(("]", "}", ")", ">"))


JSON = ContentReader(_OPENING, _read)
COLUMNS_AND_ROWS = ContentReader(_COLUMNS, _read_columns_and_rows)
QUOTED_JSON = ContentReader(re.compile(rb'"[\[{](?:[ \[{]|\\n)*+\\"'), _read_quoted)
