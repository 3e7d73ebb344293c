"""Memories to and from files: our JSON Lines, Markdown, and the official memory server's graph."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.memory.entry import MAX_NAME, Entry, iso
from ctxledger.tools.memory.folders import sections
from ctxledger.tools.memory.store import FILE_SCOPE
from ctxledger.tools.text.jsonlines import read_values
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.wording import clip

FORMAT = 1


class _Entity(msgspec.Struct, rename="camel"):
    name: str
    entity_type: str = ""
    observations: list[str] = msgspec.field(default_factory=list)


class _Relation(msgspec.Struct, rename={"source": "from", "kind": "relationType"}):
    source: str
    to: str
    kind: str


def export_line(entry: Entry) -> str:
    return to_json({"format": FORMAT, **msgspec.structs.asdict(entry)})


def read_entries(text: str, name: str, scope: str, folder: Path | None) -> list[Entry]:
    """All of a file's entries, checked, so that a bad file adds nothing. `scope` is for those that name none."""
    is_json = name.lower().endswith((".json", ".jsonl")) or re.match(r'\s*(\[\s*)?\{\s*"', text)
    entries = []
    for line, value in read_values(text, name) if is_json else _markdown(text, _title(name, folder)):
        try:
            for entry in _entries(value, scope):
                entry.check()
                entries.append(entry)
        except (LedgerError, msgspec.ValidationError, UnicodeError) as error:
            raise LedgerError(f"{name}:{line}: {str(error).rstrip('.')}. Nothing was imported.") from None
    return entries


def _title(name: str, folder: Path | None) -> str:
    """What makes a file's keys its own, so that importing it again updates them and no others."""
    path = Path(name).resolve()
    return (
        "" if name == "-" else (path.relative_to(folder) if folder and path.is_relative_to(folder) else path).as_posix()
    )


def _markdown(text: str, name: str) -> Iterator[tuple[int, Any]]:
    used: Counter[str] = Counter()
    for line, headings, body in sections(text):
        key = clip(" > ".join([name, *headings]), MAX_NAME - 10)
        used[key] += 1
        yield line, {"key": name and key + f" ({used[key]})" * (used[key] > 1), "text": body}


def _entries(value: Any, scope: str) -> Iterator[Entry]:
    if not isinstance(value, dict):
        raise LedgerError("expected a JSON object")
    if "entities" in value:
        for each in msgspec.convert([value["entities"], value.get("relations", [])], list[list[Any]]):
            yield from (entry for item in each for entry in _entries(item, scope))
    elif "relationType" in value:
        relation = msgspec.convert(value, _Relation)
        yield Entry(scope=scope, text=f"{relation.source} {relation.kind} {relation.to}", tags=("relation",))
    elif "entityType" in value or value.get("type") == "entity":
        entity = msgspec.convert(value, _Entity)
        tags = tuple(filter(None, [clip(entity.entity_type, MAX_NAME)]))
        for observation in entity.observations or [entity.entity_type]:
            yield Entry(scope=scope, text=f"{entity.name}: {observation}", tags=tags)
    elif value.get("format", FORMAT) != FORMAT:
        raise LedgerError(f"format {value['format']!r} is from a newer ctxledger; upgrade to read it")
    else:
        fields = {key: item for key, item in value.items() if key != "format" and item is not None}
        entry = msgspec.convert(fields, Entry, strict=False)
        if entry.scope.startswith(FILE_SCOPE):
            raise LedgerError(f"a scope cannot start with {FILE_SCOPE}")
        own = fields.get("scope", "project") != "project"
        yield msgspec.structs.replace(entry, scope=entry.scope if own else scope, at=iso(entry.at))
