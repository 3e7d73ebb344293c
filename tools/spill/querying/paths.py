"""RFC 9535 JSONPath over a spill."""

from collections.abc import Iterator
from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.notice.shape import some
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.wording import clip

_MOST_DEPTH = 500


def run_path(spill: Spill, path: str, notes: list[str]) -> Iterator[str]:
    """One line of JSON for each match; a lone string is given as it is."""
    document = read_document(spill, is_thorough=True)
    values = select(document, path, notes)
    notes += document.notes()
    return iter(values) if len(values) == 1 and isinstance(values[0], str) else map(to_json, values)


def select(spilled: Document, path: str, notes: list[str]) -> list[Any]:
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
        document = _root(spilled, notes)
        if values := [node.value for node in query.finditer(document)]:
            return list(values)
    except jsonpath.JSONPathError as error:
        raise LedgerError(f"path is not valid JSONPath: {error}. Example: $.items[?@.size > 5].name") from None
    for kept in reversed(range(len(query.segments))):
        reached = jsonpath.JSONPathQuery(env=query.env, segments=query.segments[:kept])
        if values := [node.value for node in reached.finditer(document)]:
            raise LedgerError(f"No match. {clip(str(reached), 200)} is {_describe(values)}.")
    return []


def _root(document: Document, notes: list[str]) -> Any:
    if not document.roots:
        hint = f"Use sql on its columns: {some(document.main.tables[0].columns, 40)}." if document.main else ""
        raise LedgerError(
            f"path needs JSON, and this spill is not. {hint or ' '.join(document.problems) or 'Use spill_read.'}"
        )
    values = [value.load(notes) for value in document.roots]
    return values[0] if len(values) == 1 else values


def _rooted(path: str) -> str:
    path = path.strip()
    return path if path.startswith("$") else "$" + "." * (path[:1] not in ".[") + path


def _describe(values: list[Any]) -> str:
    if isinstance(values[0], list):
        return f"an array of {len(values[0]):,}" + (f", each {_describe(values[0])}" if values[0] else "")
    keys = list(dict.fromkeys(clip(key, 60) for value in values[:1000] if isinstance(value, dict) for key in value))
    return f"an object with keys {some(keys, 60)}" if keys else f"a value such as {clip(to_json(values[0]), 60)}"
