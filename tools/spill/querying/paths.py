"""RFC 9535 JSONPath over a spill."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.detection import JsonLayout, Table, layout
from ctxledger.tools.spill.notice.shape import some
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.jsonlines import read_values
from ctxledger.tools.text.jsonspan import Span
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import decode
from ctxledger.tools.text.wording import clip, plural

_NAME = re.compile(r"\.([A-Za-z_]\w*)")
_MOST_DEPTH = 500


def run_path(spill: Spill, path: str, notes: list[str]) -> Iterator[str]:
    """One line of JSON for each match; a lone string is given as it is."""
    values = select(json_layout(spill), path, notes)
    return iter(values) if len(values) == 1 and isinstance(values[0], str) else map(to_json, values)


def json_layout(spill: Spill) -> JsonLayout:
    form = layout(spill)
    if not isinstance(form, JsonLayout):
        hint = f"Use sql on its columns: {some(form.names, 40)}." if isinstance(form, Table) else json_problem(spill)
        raise LedgerError(f"path needs JSON, and this spill is not. {hint}")
    return form


def plain_array(form: JsonLayout, path: str) -> Span | None:
    """The array that a path of plain keys leads to, found without loading anything."""
    names = _rooted(path)[1:].removesuffix("[*]")
    if form.sequence or _NAME.sub("", names):
        return None
    span: Span | None = form.root
    for name in _NAME.findall(names):
        span = dict(span.members()).get(name) if span and span.kind == b"{" else None
    return span if span and span.kind == b"[" else None


def select(form: JsonLayout, path: str, notes: list[str]) -> list[Any]:
    import jsonpath_rfc9535 as jsonpath

    class Parser(jsonpath.Parser):
        def parse_integer_literal(self, stream: Any) -> Any:
            """The library goes through a float, which rounds large ids."""
            written, literal = stream.current.value, super().parse_integer_literal(stream)
            if written.lstrip("-").isdigit():
                literal.value = int(written)  # type: ignore[attr-defined]
            return literal

    class Environment(jsonpath.JSONPathEnvironment):
        parser_class = Parser
        max_recursion_depth = _MOST_DEPTH

    path = _rooted(path)
    try:
        query = Environment().compile(path)
        document = load(form, notes)
        if values := [node.value for node in query.finditer(document)]:
            return list(values)
    except jsonpath.JSONPathError as error:
        raise LedgerError(f"path is not valid JSONPath: {error}. Example: $.items[?@.size > 5].name") from None
    for kept in reversed(range(len(query.segments))):
        reached = jsonpath.JSONPathQuery(env=query.env, segments=query.segments[:kept])
        if values := [node.value for node in reached.finditer(document)]:
            raise LedgerError(f"No match. {clip(str(reached), 200)} is {_describe(values)}.")
    return []


def load(form: JsonLayout, notes: list[str]) -> Any:
    text = decode(form.root.source.read(form.root.start, form.end - form.root.start))
    try:
        values = [value for _, value in read_values(text, "spill", spread=False)]
    except LedgerError as error:
        if not form.sequence or "\n " in text:
            raise LedgerError(f"{error} Read there with spill_read.") from None
        values, strays = [], []
        for number, line in enumerate(text.split("\n"), 1):
            try:
                values += [json.loads(line)] if line.strip() else []
            except ValueError:
                strays.append((number, line))
        notes.append(
            f"{plural(len(strays), 'line')} left out as not JSON, from line {strays[0][0]}: {strays[0][1][:80]!r}"
        )
    return values if form.sequence else values[0]


def _rooted(path: str) -> str:
    path = path.strip()
    return path if path.startswith("$") else "$" + "." * (path[:1] not in ".[") + path


def _describe(values: list[Any]) -> str:
    if isinstance(values[0], list):
        return f"an array of {len(values[0]):,}" + (f", each {_describe(values[0])}" if values[0] else "")
    keys = list(dict.fromkeys(clip(key, 60) for value in values[:1000] if isinstance(value, dict) for key in value))
    return f"an object with keys {some(keys, 60)}" if keys else f"a value such as {clip(to_json(values[0]), 60)}"


def json_problem(spill: Spill) -> str:
    try:
        json.loads(spill.text(0, 1 << 24))
    except (ValueError, RecursionError) as error:
        return f"As JSON: {error}. Use spill_read."
    return "It holds a single value; use spill_read."
