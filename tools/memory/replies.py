"""The memory tools' replies, as a model reads them."""

from pathlib import Path, PurePath

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import GLOBAL
from ctxledger.tools.memory.arguments import MemorySearchArguments
from ctxledger.tools.memory.citations import cite
from ctxledger.tools.memory.entry import FILE_SCOPE, Entry
from ctxledger.tools.memory.results import Matches, Versions, WriteOutcome
from ctxledger.tools.search.analyser import MAX_QUERY
from ctxledger.tools.search.excerpt import excerpt
from ctxledger.tools.text.wording import call, clip, plural

_EXCERPT_WIDTHS = (320, 200, 120, 80)  # tried in turn, until every match fits
_LEAST_EXCERPT = 50  # then the last matches are left out
_FACT_WIDTH = 200  # of the tags or the thread in a header
_LISTED_VERSIONS = 10
_LISTED_UNSEARCHED = 3


def write_reply(outcome: WriteOutcome) -> str:
    where = f"{outcome.entry.id} in {_scope_name(outcome.entry)}"
    if not outcome.changed:
        return f"Unchanged: {where}."
    if outcome.replaced:
        return f"Saved {where}, replacing {outcome.replaced.id}."
    return f"Saved {where}."


def search_reply(matches: Matches, arguments: MemorySearchArguments, caller: Caller) -> str:
    """A line for each match. To fit the limits, the excerpts shrink first, and then the last matches go."""
    if not matches.entries:
        return _no_match(matches, arguments)
    query, total = arguments.query[:MAX_QUERY], len(matches.entries)

    def render(width: int, count: int) -> str:
        shown = matches.entries[:count]
        lines = [f"{entry_label(entry, caller)}: {excerpt(entry.text, query, width)}" for entry in shown]
        if count < total:
            lines.append(f"[{total - count} more did not fit]")
        return "\n".join(lines + search_caveats(matches))

    limits = caller.reply_limits().lower(tokens=caller.policy.memory.reply_tokens)
    for width in _EXCERPT_WIDTHS:
        reply = render(width, total)
        if limits.fit(reply):
            return reply
    return limits.largest(lambda count: render(_LEAST_EXCERPT, count), total)


def read_reply(versions: Versions, char_offset: int, caller: Caller) -> str:
    """A header, and as much of the text from `char_offset` on as fits."""
    limits = caller.reply_limits()
    facts = clip(_facts(versions, caller), min(limits) // 2)  # leave half of the room for the text
    rest = versions.entry.text[char_offset:]

    def render(count: int) -> str:
        header = facts
        if count < len(rest):
            header += f"; next: {call('memory_read', id=versions.entry.id, char_offset=char_offset + count)}"
        return f"[{header}]\n{rest[:count]}"

    return limits.largest(render, min(len(rest), limits.bytes), least=1)


def forget_reply(erased: Versions) -> str:
    where = f"{erased.entry.id} in {_scope_name(erased.entry)}"
    if erased.others:
        where += f" and {len(erased.others)} earlier"
    return f"Forgot {where}. {erased.note}".strip()


def entry_label(entry: Entry, caller: Caller) -> str:
    """Its id, key and date, and its scope if that is not the caller's project."""
    if entry.from_file:
        root = Path(entry.scope.removeprefix(FILE_SCOPE))
        return f"{entry.id} {cite(entry.key, root, caller)} {entry.date}"
    parts = [entry.id, entry.key, entry.date]
    if entry.scope != caller.project.name:
        parts.append(f"({_scope_name(entry)})")
    return " ".join(part for part in parts if part)


def _no_match(matches: Matches, arguments: MemorySearchArguments) -> str:
    ideas = []
    if matches.searched:
        ideas.append("other words")
    if arguments.tags or arguments.since or arguments.until:
        ideas.append("fewer filters")
    if arguments.scope != "all":
        ideas.append('scope="all"')
    advice = " or ".join(ideas) or "memory_write"
    return " ".join([f"No match in {matches.searched:,} memories. Try {advice}.", *search_caveats(matches)])


def search_caveats(matches: Matches) -> list[str]:
    """Why the search may have missed something."""
    caveats = [matches.note] if matches.note else []
    if matches.unsearched:
        listed = ", ".join(matches.unsearched[:_LISTED_UNSEARCHED])
        if len(matches.unsearched) > _LISTED_UNSEARCHED:
            listed += f" and {len(matches.unsearched) - _LISTED_UNSEARCHED:,} more"
        caveats.append(f"Not searched: {listed}.")
    return caveats


def _facts(versions: Versions, caller: Caller) -> str:
    entry, others = versions.entry, versions.others
    facts = [entry_label(entry, caller)]
    if not entry.current:
        facts.append("superseded")
    if entry.tags:
        facts.append(f"tags: {clip(', '.join(entry.tags), _FACT_WIDTH)}")
    if entry.thread:
        facts.append(f"thread: {clip(entry.thread, _FACT_WIDTH)}")
    if others:
        listed = ", ".join(_version_label(other) for other in others[:_LISTED_VERSIONS])
        facts.append(f"{plural(len(others), 'other value')}: {listed}")
    return "; ".join(facts)


def _version_label(entry: Entry) -> str:
    label = f"{entry.id} {entry.date}"
    return f"{label} (current)" if entry.current else label


def _scope_name(entry: Entry) -> str:
    return GLOBAL if entry.scope == GLOBAL else f"project {PurePath(entry.scope).name}"
