"""The record of look-ups: what was read, with the facts from it that the agent has used since."""

import posixpath
import re
from collections.abc import Sequence

from ctxledger.tools.assemble.compaction.actions import describe_call, identifying_arguments, is_action
from ctxledger.tools.assemble.compaction.edits import Edit
from ctxledger.tools.assemble.compaction.exchanges import Exchange
from ctxledger.tools.assemble.compaction.sections import NoteEntry, NoteSection, quote
from ctxledger.tools.assemble.compaction.staleness import last_possible_change
from ctxledger.tools.assemble.message import Message

_TERM = re.compile(r"[A-Za-z0-9_]{2,60}+(?:[.@/-][A-Za-z0-9_]{1,60}+){0,8}|[\u4e00-\u9fff]{2,8}")
_DISTINCTIVE = re.compile(r"[\d_@/.\u4e00-\u9fff]|.[A-Z]")
# An innermost object stays whole, since its fields mean nothing apart.
_JSON_FACT = re.compile(r'\{[^{}]{1,300}\}|"[^"\n]{1,60}": ?(?:"[^"\n]{1,200}"|[\d.-]+|\[[^\[\]{}]{1,200}\])')
_FILE_NAME = re.compile(r"(?<![\w./-])[\w-]*+[./][\w./-]++", re.A)  # or the end of an address
_READ_CHARS = 20_000  # of one text
_WITH_FACTS = 40  # of the newest look-ups
_MOST_FACTS = 4
_MOST_REQUESTED = 4
_TERSE_CHARS, _START_CHARS = 60, 800  # of what the user named
_CALL_CHARS, _FACT_CHARS, _WHOLE_CHARS = 110, 200, 300


def lookups_section(
    exchanges: Sequence[Exchange],
    messages: Sequence[Message],
    first: int,
    end: int,
    edits: Sequence[Edit],
    task: Sequence[Message],
) -> NoteSection:
    latest = {(each.name, *each.fields.values()): each for each in exchanges if each.effect == "reads" and each.result}
    compacted = sorted((each for each in latest.values() if each.place < end), key=lambda each: -each.place)
    uses = [(term, place) for place, each in enumerate(messages, first) for term in terms_used(each)]
    first_used = dict(reversed(uses))
    changed_files = {posixpath.basename(edit.path): edit.place for edit in edits if edit.certainty != "failed"}
    changed_things = _changed_things(exchanges)
    # The record of files has what came of a file that was edited later.
    current = [each for each in compacted if not _is_outdated(each, changed_files)]
    sound = [each for each in current if not each.outcome.failed and not _is_outdated(each, changed_things)]
    requested = _requested(sound, [*task, *messages])
    entries = [_requested_entry(lookup, first_used) for lookup in requested]
    for lookup in current:
        if lookup in requested:
            continue
        line = f"- [{lookup.place}] {describe_call(lookup, _CALL_CHARS)}"
        if len(entries) >= _WITH_FACTS:
            entries.append(NoteEntry(lookup.place, line))
        elif lookup.outcome.failed:
            entries.append(NoteEntry(lookup.place, f"{line} -> failed then: {quote(lookup.outcome.gist, _CALL_CHARS)}"))
        elif _is_outdated(lookup, changed_things):
            entries.append(NoteEntry(lookup.place, f"{line} (changed since)"))
        else:
            facts = _facts(lookup, first_used)
            entries.append(NoteEntry(lookup.place, line, f"{line} -> {facts}" if facts else ""))
    entries.sort(key=lambda entry: not entry.full)
    return NoteSection(_heading(current, exchanges), "look-ups", 1.5, entries)


def _heading(lookups: list[Exchange], exchanges: Sequence[Exchange]) -> str:
    """One warning here costs less than one on each line."""
    changed_at, _ = last_possible_change(exchanges)
    if any(lookup.place <= changed_at for lookup in lookups):
        return f"Looked up (as it was then; what was read by [{changed_at}] may have changed since):"
    return "Looked up (as it was then):"


def _requested(lookups: list[Exchange], messages: list[Message]) -> list[Exchange]:
    """The fullest read of each file or page that the user named, from the task on."""
    fullest: dict[str, Exchange] = {}
    texts = [each for each in lookups if "\0" not in each.result[:_WHOLE_CHARS]]  # a binary file's start says nothing
    for lookup in sorted(texts, key=lambda each: len(each.result)):
        fullest.update({_last_name(each): lookup for each in _operands(lookup)})
    names = (name for message in messages if message.role == "user" for name in _file_names(message))
    found = {id(fullest[name]): fullest[name] for name in names if name in fullest}
    return list(found.values())[:_MOST_REQUESTED]


def _file_names(message: Message) -> list[str]:
    return message.memo("file names", lambda: list(map(_last_name, _FILE_NAME.findall(message.text[:_READ_CHARS]))))


def _last_name(path: str) -> str:
    return posixpath.basename(path.replace("\\", "/").rstrip("/.")).lower()


def _requested_entry(lookup: Exchange, first_used: dict[str, int]) -> NoteEntry:
    line = f"- [{lookup.place}] {describe_call(lookup, _CALL_CHARS)} -> "
    if len(lookup.result) <= _WHOLE_CHARS:
        line += _facts(lookup, first_used)
        return NoteEntry(lookup.place, line, line, essential=True)
    widths = (_TERSE_CHARS, _FACT_CHARS, _START_CHARS)
    terse, brief, full = (f"{line}begins {quote(lookup.result, width)}" for width in widths)
    if len(lookup.result) > _START_CHARS:
        full = f"{full} {_facts(lookup, first_used)}".rstrip()
    return NoteEntry(lookup.place, brief, full, essential=True, terse=terse)


def terms_used(message: Message) -> frozenset[str]:
    """The names and numbers in the agent's own words and calls."""
    if message.role != "assistant":
        return frozenset()
    texts = [message.text, *(call.arguments.replace("\\n", " ").replace("\\t", " ") for call in message.calls)]
    return message.memo("terms", lambda: frozenset().union(*map(_terms, texts)))


def _terms(text: str) -> set[str]:
    return {term for term in _TERM.findall(text[:_READ_CHARS]) if _DISTINCTIVE.search(term)}


def _changed_things(exchanges: Sequence[Exchange]) -> dict[str, int]:
    """For each thing that an action named, the place of its last change."""
    changes: dict[str, int] = {}
    for exchange in exchanges:
        if exchange.effect == "writes" and not exchange.outcome.failed and is_action(exchange):
            changes.update(dict.fromkeys(identifying_arguments(exchange), exchange.place))
    return changes


def _operands(lookup: Exchange) -> list[str]:
    return [word for command in lookup.commands for word in command.operands] or list(lookup.fields.values())


def _is_outdated(lookup: Exchange, changes: dict[str, int]) -> bool:
    named = _operands(lookup)
    return any(changes.get(name, -1) > lookup.place for each in named for name in (each, posixpath.basename(each)))


def _facts(lookup: Exchange, first_used: dict[str, int]) -> str:
    """A fact counts as used if it holds a term that the agent first wrote after this look-up."""
    text = lookup.result[:_READ_CHARS]
    if len(text) <= _WHOLE_CHARS:
        return quote((lookup.outcome.gist if lookup.commands else text).replace('"', "'"), _WHOLE_CHARS)
    pieces = _JSON_FACT.findall(text) if text.lstrip().startswith(("{", "[")) else text.splitlines()
    known = _terms(" ".join(lookup.fields.values()))
    used = {term for term in _terms(text) - known if first_used.get(term, -1) > lookup.place}
    if lookup.commands:  # there a bare number is mostly a line's
        used = {term for term in used if not term.isdigit()}
    found = [(piece, _terms(piece[:_FACT_CHARS]) & used) for piece in pieces] if used else []
    chosen: list[int] = []
    for number in sorted(range(len(found)), key=lambda number: -len(found[number][1])):
        if len(chosen) < _MOST_FACTS and found[number][1] & used:
            chosen.append(number)
            used -= found[number][1]
    quoted = [quote(found[number][0].replace('"', "'"), _FACT_CHARS) for number in sorted(chosen)]
    return f"in part {' '.join(quoted)}" if quoted else ""
