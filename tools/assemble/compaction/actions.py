"""The record of actions: calls that changed something other than a file's text, and those that failed to."""

import re
from collections.abc import Sequence

from ctxledger.tools.assemble.compaction.edits import is_file_tool
from ctxledger.tools.assemble.compaction.exchanges import Exchange
from ctxledger.tools.assemble.compaction.programs import kind_of
from ctxledger.tools.assemble.compaction.sections import NoteEntry, NoteSection, flat, quote, quote_ends

_IDENTIFYING = re.compile(r"(?:^|_)(?:ids?|name|path|key|url|to|recipients?|number|title)$|[a-z]Ids?$")
_PATH = re.compile(r"[^\s/]*+/\S+")
_PATH_CHARS = 140
_MOST_APART = 3  # more calls of one tool share a line
_MOST_IN_GROUP = 30
_TERSE_CHARS, _BRIEF_CHARS, _FULL_CHARS = 40, 90, 360
_LEAST_VALUE_CHARS = 36  # a UUID


def actions_section(exchanges: Sequence[Exchange], end: int) -> NoteSection:
    groups: dict[tuple[str, bool], list[Exchange]] = {}
    for exchange in _standing([each for each in exchanges if is_action(each)]):
        if exchange.place < end:
            groups.setdefault((_kind(exchange), exchange.outcome.failed), []).append(exchange)
    entries = []
    for (kind, _), group in groups.items():
        if len(group) > _MOST_APART:
            entries.append(_group_entry(kind, group))
        else:
            entries += [_entry(kind, exchange) for exchange in group]
    entries.sort(key=lambda entry: -entry.place)
    return NoteSection("Actions already taken (call -> reply):", "actions", 4, entries)


def is_action(exchange: Exchange) -> bool:
    return exchange.effect in ("writes", "unknown") and not is_file_tool(exchange)


def identifying_arguments(exchange: Exchange) -> list[str]:
    """The arguments that say what a call is about."""
    if exchange.commands:
        return [_changing_commands(exchange)]
    named = [value for key, value in exchange.fields.items() if _IDENTIFYING.search(key)]
    return named or list(exchange.fields.values())[:1]


def describe_call(exchange: Exchange, width: int) -> str:
    if exchange.commands:
        return quote(_changing_commands(exchange) or _line(exchange), width)
    return f"{flat(exchange.name, _BRIEF_CHARS)}({_arguments(exchange.fields, width)})"


def _line(exchange: Exchange) -> str:
    return " ".join(f"{each.after.strip() or ';'} {each.text}" for each in exchange.commands).lstrip(";&| ")


def _changing_commands(exchange: Exchange) -> str:
    return " ; ".join(command.text for command in exchange.commands if kind_of(command) == "changes")


def _kind(exchange: Exchange) -> str:
    changing = [command for command in exchange.commands if kind_of(command) == "changes"]
    return flat(" ".join(changing[-1].words[:2]) if changing else exchange.name, _BRIEF_CHARS)


def _standing(actions: list[Exchange]) -> list[Exchange]:
    """Without the failures of calls that were made again later."""
    tried_later: set[tuple[str, ...]] = set()
    standing = []
    for action in reversed(actions):
        key = (action.name, *identifying_arguments(action))
        if not (action.outcome.failed and key in tried_later):
            standing.append(action)
        tried_later.add(key)
    return standing[::-1]


def _arguments(fields: dict[str, str], width: int) -> str:
    """The identifying arguments come first, then the shortest."""
    keys = sorted(fields, key=lambda key: (not _IDENTIFYING.search(key), len(fields[key]) > _LEAST_VALUE_CHARS))
    shown = []
    for number, key in enumerate(keys):
        if width <= 0:
            shown.append("…")
            break
        value_width = max(width // min(len(keys) - number, 2), _LEAST_VALUE_CHARS)
        shown.append(f"{flat(key, _LEAST_VALUE_CHARS)}={_value(fields[key], value_width)}")
        width -= len(shown[-1])
    return ", ".join(shown)


def _value(text: str, width: int) -> str:
    """JSON inside a quotation reads better, and costs less, with single quotes than with escaped ones."""
    if _PATH.fullmatch(text):  # its end is what tells it from others
        width = max(width, _PATH_CHARS)
    return quote(text.replace('"', "'") if text.startswith(("{", "[")) else text, width)


def _status(exchange: Exchange) -> str:
    if not exchange.outcome.failed:
        return "->"
    return "-> the command line FAILED, perhaps after this:" if len(exchange.commands) > 1 else "-> FAILED"


def _entry(kind: str, action: Exchange) -> NoteEntry:
    def line(width: int) -> str:
        return (
            f"- [{action.place}] {describe_call(action, width)} {_status(action)} {_value(action.outcome.gist, width)}"
        )

    return NoteEntry(
        action.place, line(_BRIEF_CHARS), line(_FULL_CHARS), kind, essential=True, terse=_terse(kind, [action])
    )


def _group_entry(kind: str, group: list[Exchange]) -> NoteEntry:
    """The last call, and of the others only the arguments in which they differ."""
    last = group[-1]
    opening = f"- [{group[0].place}-{last.place}] {kind} x{len(group)}, the last:"
    reply = f"{_status(last)} {_value(last.outcome.gist, _BRIEF_CHARS)}"
    brief = f"{opening} {describe_call(last, _BRIEF_CHARS)} {reply}"
    varying = {key for each in group for key, value in each.fields.items() if last.fields.get(key) != value}
    width = max(_FULL_CHARS // len(group), _LEAST_VALUE_CHARS)
    earlier = []
    for each in group[-_MOST_IN_GROUP:-1]:
        differing = {key: value for key, value in each.fields.items() if key in varying}
        what = describe_call(each, 2 * width) if each.commands else _arguments(differing, width)
        earlier.append(f"[{each.place}] {what}")
    full = f"{brief}; before it: {' '.join(earlier)}"
    return NoteEntry(last.place, brief, full, kind, essential=True, terse=_terse(kind, group))


def _terse(kind: str, group: list[Exchange]) -> str:
    last = group[-1]
    times = f" x{len(group)}, the last" if len(group) > 1 else ""
    about = quote_ends(" ".join(identifying_arguments(last)), _TERSE_CHARS)
    return f"- [{last.place}] {kind}{times} on {about} {_status(last)} {_value(last.outcome.gist, _TERSE_CHARS)}"
