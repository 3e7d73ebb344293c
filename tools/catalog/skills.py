"""Folders that hold a SKILL.md."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.tools.text.frontmatter import front_matter
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import call

_MAX_FILE_BYTES = 10_000_000
_MAX_FRONT_MATTER = 20_000  # characters given to the YAML parser, which is slow
_DEPTH = 4  # of folders between one that the policy names and a skill
_LISTED_FILES = 50
_REMEMBERED_SKILLS = 4096
_SKIPPED = (".", "node_modules", "__pycache__")  # folders whose names start so
_SKILL_FILE = "skill.md"  # in any case
_FIELD = re.compile(r"^(?P<key>\w+):(?P<value>.*(?:\n+[ \t].*)*)", re.M)  # with the indented lines under it


class Skill(NamedTuple):
    name: str
    description: str
    body: str
    folder: Path


def find_skills(folders: Sequence[str], project: Path | None) -> dict[str, Skill]:
    """By name; the first folder wins."""
    skills: dict[str, Skill] = {}
    for name in folders:
        root = Path(name).expanduser()
        if not root.is_absolute():
            if not project:
                continue
            root = project / root
        for file in _skill_files(root, _DEPTH):
            if skill := _load(file):
                skills.setdefault(skill.name, skill)
    return skills


def read_skill(skills: dict[str, Skill], name: str, file: str) -> str:
    """One of a skill's files or, with no `file`, its instructions and the names of its files."""
    skill = skills.get(name) or skills.get(name.removeprefix("skill/").strip())
    if not skill:
        raise LedgerError(f"There is no skill {name[:80]!r}. {nearest(name, skills) or 'Find one with tool_search.'}")
    names = list(_files(skill.folder))
    if file == "*":
        return "\n".join(names) or "It has only SKILL.md."
    files = ", ".join(names[:_LISTED_FILES])
    if len(names) > _LISTED_FILES:
        files += f"; {len(names) - _LISTED_FILES:,} more: {call('skill_read', name=skill.name, file='*')}"
    if not file:
        return f"{skill.body}\n\n[Read with file=: {files}]" if files else skill.body
    text = _read_file(skill.folder, file)
    if text is None:
        raise LedgerError(f"The skill {skill.name} has no file {file[:80]!r}. It has: {files or 'only SKILL.md'}.")
    return text


def _read_file(folder: Path, file: str) -> str | None:
    """None if the skill has no such file."""
    with suppress(OSError, ValueError):
        path = (folder / file).resolve()
        if _is_inside(path, folder) and path.is_file():
            if path.stat().st_size > _MAX_FILE_BYTES:
                raise LedgerError(f"{file} is over {_MAX_FILE_BYTES:,} bytes.")
            try:
                return path.read_text("utf-8-sig")
            except UnicodeError:
                raise LedgerError(f"{file} is not UTF-8 text.") from None
    return None


def _is_inside(path: Path, folder: Path) -> bool:
    """Hidden files, such as .env, are not part of a skill."""
    return path.is_relative_to(folder) and not any(part.startswith(".") for part in path.relative_to(folder).parts)


def _files(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(_SKIPPED))  # prunes the walk
        for name in sorted(names):
            path = Path(parent, name)
            if name.lower() != _SKILL_FILE and _is_inside(Path(os.path.realpath(path)), folder):
                yield path.relative_to(folder).as_posix()


def _skill_files(folder: Path, depth: int) -> Iterator[Path]:
    """The SKILL.md files under a folder. A skill's own subfolders are not searched."""
    with suppress(OSError):
        children = sorted(os.scandir(folder), key=lambda child: child.name)
        own = [child for child in children if child.name.lower() == _SKILL_FILE and child.is_file()]
        if own:
            yield Path(own[0])
        elif depth > 0:
            for child in children:
                if child.is_dir() and not child.name.startswith(_SKIPPED):
                    yield from _skill_files(Path(child), depth - 1)


def _load(file: Path) -> Skill | None:
    try:
        status = file.stat()
        # An edit may keep the size and the time of modification, and a link on the way may be pointed elsewhere.
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
        return _parse(file, stamp) if status.st_size <= _MAX_FILE_BYTES else None
    except OSError:
        return None


@lru_cache(_REMEMBERED_SKILLS)
def _parse(file: Path, _stamp: object) -> Skill | None:
    folder = file.parent.resolve()
    if not file.resolve().is_relative_to(folder):
        return None
    body = file.read_text("utf-8-sig", "replace")
    fields = {}
    if front := front_matter(body):
        fields, body = _fields(front.yaml), body[front.end :]
    body = body.strip()
    name = fields.get("name", "").strip() or file.parent.name
    description = fields.get("description") or _first_prose_line(body)
    return Skill(sendable(" ".join(name.split())), description, body, folder)


def _first_prose_line(body: str) -> str:
    for line in body.splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            return line
    return ""


def _fields(front: str) -> dict[str, str]:
    front = front[:_MAX_FRONT_MATTER]
    values = _yaml_mapping(front)
    if not values:  # an unquoted colon in a description is common, and is not valid YAML
        for field in _FIELD.finditer(front):
            values |= _yaml_mapping(field[0]) or {field["key"]: " ".join(field["value"].split())}
    return {key.lower(): value for key, value in values.items() if isinstance(value, str)}


def _yaml_mapping(text: str) -> dict[str, object]:
    """Empty if the text is not a valid one."""
    import yaml  # slow to import, and most users have no skills

    try:
        value = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):  # the last two for an escape past Unicode
        return {}
    return value if isinstance(value, dict) else {}
