"""The memory tools' replies, as a model reads them."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path, PurePath

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.core.project import GLOBAL
from ctxledger.tools.memory.arguments import MOST_MATCHES, MemorySearchArguments
from ctxledger.tools.memory.citations import cite
from ctxledger.tools.memory.entry import FILE_SCOPE, TEAM, Entry, is_chinese
from ctxledger.tools.memory.results import Matches, Versions, WriteOutcome
from ctxledger.tools.memory.team import byline, cited, shown_name
from ctxledger.tools.search.analyser import MAX_QUERY
from ctxledger.tools.search.excerpt import excerpt
from ctxledger.tools.text.wording import call, clip, plural

_EXCERPT_WIDTHS = (320, 200, 120, 80)  # tried in turn, until every match fits
_LEAST_EXCERPT = 50  # then the last matches are left out
_FACT_WIDTH = 200  # of the tags or the thread in a header
_LISTED_VERSIONS = 10
_LISTED_UNSEARCHED = 3
_LISTED_UNKNOWN = 4
_WORD_WIDTH = 30
_SIMILAR_WIDTH = 120
_RULES_TOKENS = 250  # of a search's reply
_RULES_SHARE = 0.25  # the same, where replies must be small
_MOST_RULES_TRIED = 50  # more than can fit


def write_reply(outcome: WriteOutcome, caller: Caller) -> str:
    entry = outcome.entry
    where = f"{entry.id} in {_scope_name(entry)}"
    if entry.always:
        where += " as a standing rule"
    if not outcome.changed:
        return f"Unchanged: {where}."
    replaced = outcome.replaced
    saved = f"Saved {where}, replacing {cited(replaced, replaced.id)}." if replaced else f"Saved {where}."
    if not outcome.similar:
        return saved
    lines = [f"{saved} It may contradict or repeat:"]
    lines += [_line(other, entry.text[:MAX_QUERY], _SIMILAR_WIDTH, caller) for other in outcome.similar]
    replaceable = [other for other in outcome.similar if _may_replace(entry, other)]
    if replaceable:
        scope = entry.scope if entry.scope in (GLOBAL, TEAM) else None
        lines.append(f"To replace one: {call('memory_write', text=entry.id, replaces=replaceable[0].id, scope=scope)}")
        lines.append("If it says more that still holds, keep it, or replace it with a text that has both.")
    return "\n".join(lines)


def _may_replace(entry: Entry, other: Entry) -> bool:
    """A project's entry may differ from a global one, but cannot take it away from the other projects."""
    return entry.scope == other.scope or (entry.scope == GLOBAL and not other.is_shared)


def search_reply(matches: Matches, arguments: MemorySearchArguments, caller: Caller) -> str:
    """A line for each match, then the rules. To fit the limits, the excerpts shrink, and then the last matches go."""
    entries, query = matches.entries + matches.newest, arguments.query[:MAX_QUERY]
    if matches.entries:
        opening, closing = doubts(matches), search_caveats(matches) + other_language(matches, query)
    else:
        opening, closing = [_no_match(matches, arguments)], []
    limits = caller.reply_limits().lower(tokens=caller.policy.memory.reply_tokens)
    rules = _rules_that_fit(matches.rules, limits.share(_RULES_SHARE).lower(tokens=_RULES_TOKENS))

    def render(width: int, count: int) -> str:
        shown = entries[:count]
        timed = _days_to_time(shown)
        lines = [
            _line(entry, query, width, caller, timed=entry.date in timed, mark=_mark(entry, matches)) for entry in shown
        ]
        lines, newest = lines[: len(matches.entries)], lines[len(matches.entries) :]
        if newest:
            lines += ["Saved most recently:", *(f"- {line}" for line in newest)]
        if count < len(entries):
            lines.append(f"[{len(entries) - count} more did not fit]")
        whole = {entry.id for entry in shown if len(entry.text) <= width}
        return "\n".join(opening + lines + _rule_lines(matches.rules, rules, whole) + closing)

    for width in _EXCERPT_WIDTHS:
        reply = render(width, len(entries))
        if limits.fit(reply):
            return reply
    return limits.largest(lambda count: render(_LEAST_EXCERPT, count), len(entries))


def _line(entry: Entry, query: str, width: int, caller: Caller, *, timed: bool = False, mark: str = "") -> str:
    return f"{entry_label(entry, caller, timed=timed)}{mark}: {excerpt(entry.text, query, width)}"


def _mark(entry: Entry, matches: Matches) -> str:
    if entry.id in matches.newer:
        return f" (older than {matches.newer[entry.id]})"
    if entry.id in matches.later:
        return f" (see later {matches.later[entry.id]})"
    return ""


def _days_to_time(entries: list[Entry]) -> set[str]:
    """The days on which only the time of day can tell which entry is the later."""
    moments = {(entry.date, _time_of_day(entry)) for entry in entries if _time_of_day(entry)}
    return {day for day, count in Counter(day for day, _ in moments).items() if count > 1}


def _time_of_day(entry: Entry) -> str:
    if entry.from_file:
        return ""
    moment = entry.at or datetime.fromtimestamp(entry.written, UTC).isoformat()
    return moment.partition("T")[2][: len("HH:MM")]


def _rules_that_fit(rules: list[Entry], room: Limits) -> dict[str, str]:
    """Each one's id and line. A rule comes whole or not at all, since its end may hold an exception."""
    lines = {}
    for rule in rules[:_MOST_RULES_TRIED]:
        line = f"{cited(rule, rule.id)}: {' '.join(rule.text.split())}"
        if room.fit(line):
            lines[rule.id] = line
            room = room.minus(line + "\n")
    return lines


def _rule_lines(rules: list[Entry], fitting: dict[str, str], among_matches: set[str]) -> list[str]:
    waiting = [rule for rule in rules if rule.id not in among_matches]
    lines = [fitting[rule.id] for rule in waiting if rule.id in fitting]
    if left_out := len(waiting) - len(lines):
        listing = call("memory_search", query="", always=True, limit=min(len(rules), MOST_MATCHES))
        lines.append(f"[{plural(left_out, 'more rule')}: {listing}]")
    return ["Standing rules:", *lines] if lines else []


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


def entry_label(entry: Entry, caller: Caller, *, timed: bool = False) -> str:
    """Its id, key and date, and its scope if that is not the caller's project, with its author if it is shared."""
    if entry.from_file:
        root = Path(entry.scope.removeprefix(FILE_SCOPE))
        return f"{entry.id} {cite(entry.key, root, caller)} {entry.date}"
    parts = [entry.id, shown_name(entry, entry.key), entry.date]
    if timed:
        parts.append(_time_of_day(entry))
    if entry.always:
        parts.append("(rule)")
    if entry.scope != caller.project.name:
        parts.append(f"({_scope_name(entry)})")
    return " ".join(part for part in parts if part)


def _no_match(matches: Matches, arguments: MemorySearchArguments) -> str:
    ideas = []
    if matches.searched:
        ideas.append("other words")
    if arguments.tags or arguments.since or arguments.until or arguments.always:
        ideas.append("fewer filters")
    if matches.elsewhere:
        ideas.append('scope="all"')
    advice = " or ".join(ideas) or "memory_write"
    sentences = [f"No match in {matches.searched:,} memories. Try {advice}.", *search_caveats(matches)]
    return " ".join(sentences + other_language(matches, arguments.query[:MAX_QUERY]))


def doubts(matches: Matches) -> list[str]:
    """Why the matches may be no answer."""
    if matches.unknown:
        words = ", ".join(clip(word, _WORD_WIDTH) for word in matches.unknown[:_LISTED_UNKNOWN])
        return [f"Partial matches only. No memory has: {words}."]
    return ["Partial matches only. No memory has two of the main words."] if matches.weak else []


def other_language(matches: Matches, query: str) -> list[str]:
    """Words find nothing in another script."""
    if not matches.other_script:
        return []
    if is_chinese(query):
        return [f"{matches.other_script:,} not in Chinese: ask in English too."]
    return [f"{matches.other_script:,} in Chinese: ask in Chinese too."]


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
        tags = ", ".join(shown_name(entry, tag) for tag in entry.tags)
        facts.append(f"tags: {clip(tags, _FACT_WIDTH)}")
    if entry.thread:
        facts.append(f"thread: {shown_name(entry, clip(entry.thread, _FACT_WIDTH))}")
    if others:
        listed = ", ".join(_version_label(other) for other in others[:_LISTED_VERSIONS])
        facts.append(f"{plural(len(others), 'other value')}: {listed}")
    return "; ".join(facts)


def _version_label(entry: Entry) -> str:
    label = cited(entry, f"{entry.id} {entry.date}")
    return f"{label} (current)" if entry.current else label


def _scope_name(entry: Entry) -> str:
    if entry.is_shared:
        return byline(entry)
    return GLOBAL if entry.scope == GLOBAL else f"project {PurePath(entry.scope).name}"
