"""Memories to and from files: our JSON Lines, Markdown, and the official memory server's graph."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.memory.dates import iso
from ctxledger.tools.memory.entry import FILE_SCOPE, MAX_KEY, TEAM, Entry
from ctxledger.tools.memory.sections import split_sections
from ctxledger.tools.text.jsonlines import read_values
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.text.wording import clip

_FORMATS = (1, 2)
_FORMAT_2_FIELDS = ("always", "replaced_by", "author")
_STANDARD_INPUT = "-"
_JSON_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')
_ROOM_FOR_NUMBER = 10  # at the end of a key, for the " (2)" of a repeated heading


class _Entity(msgspec.Struct, rename="camel"):
    name: str
    entity_type: str = ""
    observations: list[str] = msgspec.field(default_factory=list)


class _Relation(msgspec.Struct, rename={"source": "from", "kind": "relationType"}):
    source: str
    to: str
    kind: str


class _Graph(msgspec.Struct):
    entities: list[Any]
    relations: list[Any] = msgspec.field(default_factory=list)


def export_line(entry: Entry) -> str:
    """A line states the lowest format that holds its entry."""
    fields = {
        name: value for name, value in msgspec.structs.asdict(entry).items() if value or name not in _FORMAT_2_FIELDS
    }
    needs_format_2 = any(name in fields for name in _FORMAT_2_FIELDS)
    return to_json({"format": 2 if needs_format_2 else 1, **fields})


def read_entries(text: str, name: str, scope: str, folder: Path | None) -> list[Entry]:
    """All of a file's entries, checked, so that a bad file adds nothing. `scope` is for those that name none."""
    is_json = name.lower().endswith((".json", ".jsonl")) or _JSON_OPENING.match(text)
    records = read_values(text, name) if is_json else _section_records(text, name, scope, folder)
    entries = []
    for line, record in records:
        try:
            for entry in _record_entries(record, scope):
                entry.check()
                _check_sharing(entry, scope)
                entries.append(entry)
        except (LedgerError, msgspec.ValidationError, UnicodeError) as error:
            raise LedgerError(f"{name}:{line}: {str(error).rstrip('.')}. Nothing was imported.") from None
    return entries


def _check_sharing(entry: Entry, scope: str) -> None:
    """Neither a file nor the option shares anything alone, and one import fills one store."""
    if entry.is_shared and scope != TEAM:
        raise LedgerError("this entry is a team's, and is imported only with --scope team")
    if scope == TEAM and not entry.is_shared:
        raise LedgerError("this entry names a private scope. To share it, take `scope` out of its line")


def _section_records(text: str, name: str, scope: str, folder: Path | None) -> Iterator[tuple[int, Json]]:
    """Each section's line and fields. Keys such as "notes.md > Build" let a later import update the same entries."""
    sections = split_sections(text, name)
    if name == _STANDARD_INPUT:  # with no name in their keys, one import would replace another
        yield from ((section.line, {"text": section.text}) for section in sections)
        return
    path = _path_in_keys(Path(name).resolve(), scope, folder)
    uses: Counter[str] = Counter()
    for section in sections:
        key = clip(" > ".join([path.as_posix(), *section.titles]), MAX_KEY - _ROOM_FOR_NUMBER)
        uses[key] += 1
        if uses[key] > 1:
            key += f" ({uses[key]})"
        yield section.line, {"key": key, "text": section.text}


def _path_in_keys(path: Path, scope: str, project: Path | None) -> Path:
    """The team's keys serve every project, so they start with a folder's name, and they show no whole path."""
    if project and path.is_relative_to(project):
        return path.relative_to(project.parent if scope == TEAM else project)
    return Path(path.parent.name, path.name) if scope == TEAM else path


def _record_entries(record: Any, scope: str) -> Iterator[Entry]:
    if not isinstance(record, dict):
        raise LedgerError("expected a JSON object")
    if "entities" in record:
        graph = msgspec.convert(record, _Graph)
        for member in graph.entities + graph.relations:
            yield from _record_entries(member, scope)
    elif "relationType" in record:
        relation = msgspec.convert(record, _Relation)
        yield Entry(scope=scope, text=f"{relation.source} {relation.kind} {relation.to}", tags=("relation",))
    elif "entityType" in record or record.get("type") == "entity":
        yield from _entity_entries(msgspec.convert(record, _Entity), scope)
    else:
        yield _exported_entry(record, scope)


def _entity_entries(entity: _Entity, scope: str) -> Iterator[Entry]:
    """An entry for each observation, or one that gives the entity's type if there is none."""
    tags = (clip(entity.entity_type, MAX_KEY),) if entity.entity_type else ()
    for observation in entity.observations or [entity.entity_type]:
        yield Entry(scope=scope, text=f"{entity.name}: {observation}", tags=tags)


def _exported_entry(record: Json, scope: str) -> Entry:
    if record.get("format", 1) not in _FORMATS:
        raise LedgerError(f"format {record['format']!r} is from a newer ctxledger; upgrade to read it")
    fields = {name: value for name, value in record.items() if name != "format" and value is not None}
    if fields.get("scope", "project") == "project":
        fields["scope"] = scope
    entry = msgspec.convert(fields, Entry, strict=False)
    if entry.from_file:
        raise LedgerError(f"a scope cannot start with {FILE_SCOPE}")
    # Look-ups strip what they are given, so a key or tag with spaces around it could never be found.
    tags = tuple(tag.strip() for tag in entry.tags)
    return msgspec.structs.replace(entry, key=entry.key.strip(), tags=tags, at=iso(entry.at))
