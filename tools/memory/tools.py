"""The memory tools. What they need is imported when they are called, to keep start-up short."""

from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from ctxledger.policies.model import about
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import GLOBAL
from ctxledger.tools.core.tool import Arguments, Tool, always
from ctxledger.tools.text.wording import call, clip, plural

if TYPE_CHECKING:
    from ctxledger.tools.memory.entry import Entry

_EXCERPT = 320


class WriteArguments(Arguments, frozen=True):
    text: str
    key: Annotated[str, about("Writing a key again replaces its value")] = ""
    tags: tuple[str, ...] = ()
    scope: Literal["project", "global"] = "project"
    thread: Annotated[str, about("Groups ordered entries, e.g. a transcript")] = ""
    at: Annotated[str, about("ISO date it happened")] = ""


class MemorySearchArguments(Arguments, frozen=True):
    query: Annotated[str, about("Question or keywords; empty for newest")]
    limit: Annotated[int, Meta(ge=1, le=100)] = 8
    tags: tuple[str, ...] = ()
    scope: Annotated[Literal["project", "global", "all"] | None, about("Default: project and global")] = None
    since: Annotated[str, about("ISO date")] = ""
    until: str = ""


class ForgetArguments(Arguments, frozen=True):
    id: Annotated[str, about("Id or key")]


class MemoryReadArguments(ForgetArguments, frozen=True):
    char_offset: Annotated[int, Meta(ge=0)] = 0


def memory_write(arguments: WriteArguments, caller: Caller) -> str:
    from ctxledger.tools.memory.entry import Entry, iso
    from ctxledger.tools.memory.recall import start_embedding
    from ctxledger.tools.memory.store import memory_at

    entry, before = memory_at(caller.home).write(
        Entry(
            scope=GLOBAL if arguments.scope == GLOBAL else caller.project.name,
            key=arguments.key.strip(),
            text=arguments.text,
            tags=tuple(sorted({tag.strip() for tag in arguments.tags} - {""})),
            thread=arguments.thread,
            at=iso(arguments.at),
        )
    )
    start_embedding(caller, load=False)
    if entry is before:
        return f"Unchanged: {entry.id} in {_scope(entry)}."
    return f"Saved {entry.id} in {_scope(entry)}{f', replacing {before.id}' if before else ''}."


def memory_search(arguments: MemorySearchArguments, caller: Caller) -> str:
    from ctxledger.tools.memory.recall import search
    from ctxledger.tools.search.excerpt import excerpt

    query, scope = arguments.query[:4000], arguments.scope or ""
    found = search(
        caller, query, arguments.limit, tags=arguments.tags, scope=scope, since=arguments.since, until=arguments.until
    )
    if not found.entries:
        filtered = arguments.tags or arguments.since or arguments.until
        ideas = (
            ["other words"] * (found.searched > 0)
            + ["fewer filters"] * bool(filtered)
            + ['scope="all"'] * (scope != "all")
        )
        return (
            f"No match in {found.searched:,} memories. Try {' or '.join(ideas) or 'memory_write'}. {found.note}".strip()
        )
    labels = [label(entry, caller) for entry in found.entries]

    def render(width: int, count: int = len(labels)) -> str:
        lines = [
            f"{name}: {excerpt(entry.text, query, width)}"
            for name, entry in zip(labels[:count], found.entries, strict=False)
        ]
        left_out = [f"[{len(labels) - count} more did not fit]"] * (count < len(labels))
        return "\n".join([*lines, *left_out, *filter(None, [found.note])])

    limits = caller.reply_limits().lower(tokens=caller.policy.memory.reply_tokens)
    for width in (_EXCERPT, 200, 120, 80):
        if limits.fit(reply := render(width)):
            return reply
    return limits.largest(lambda count: render(50, count), len(labels))


def memory_read(arguments: MemoryReadArguments, caller: Caller) -> str:
    from ctxledger.tools.memory.folders import sync
    from ctxledger.tools.memory.recall import own_scopes
    from ctxledger.tools.memory.store import memory_at

    memory = memory_at(caller.home)
    sync(memory, caller)
    entry, others = memory.versions(arguments.id.strip(), own_scopes(caller))
    facts = [label(entry, caller), *(["superseded"] * (not entry.current))]
    facts += [
        f"{name}: {clip(value, 200)}"
        for name, value in (("tags", ", ".join(entry.tags)), ("thread", entry.thread))
        if value
    ]
    if others:
        listed = ", ".join(f"{each.id} {each.date}{' (current)' * each.current}" for each in others[:10])
        facts.append(f"{plural(len(others), 'other value')}: {listed}")
    limits = caller.reply_limits()
    header, rest = clip("; ".join(facts), min(limits) // 2), entry.text[arguments.char_offset :]

    def render(count: int) -> str:
        more = call("memory_read", id=entry.id, char_offset=arguments.char_offset + count)
        return f"[{header}{f'; next: {more}' if count < len(rest) else ''}]\n{rest[:count]}"

    return limits.largest(render, min(len(rest), limits.bytes), 1)


def memory_forget(arguments: ForgetArguments, caller: Caller) -> str:
    from ctxledger.tools.memory.recall import own_scopes
    from ctxledger.tools.memory.store import memory_at

    entry, *earlier = memory_at(caller.home).forget(arguments.id.strip(), own_scopes(caller))
    return f"Forgot {entry.id} in {_scope(entry)}{f' and {len(earlier)} earlier' if earlier else ''}."


def label(entry: "Entry", caller: Caller) -> str:
    from ctxledger.tools.memory.folders import citation
    from ctxledger.tools.memory.store import FILE_SCOPE

    if entry.scope.startswith(FILE_SCOPE):
        return f"{entry.id} {citation(entry, caller)} {entry.date}"
    elsewhere = "" if entry.scope == caller.project.name else f"({_scope(entry)})"
    return " ".join(filter(None, (entry.id, entry.key, entry.date, elsewhere)))


def _scope(entry: "Entry") -> str:
    return GLOBAL if entry.scope == GLOBAL else f"project {PurePath(entry.scope).name}"


MEMORY_WRITE = Tool(
    "memory_write",
    "Save a fact, preference or decision for later conversations.",
    WriteArguments,
    memory_write,
    {"readOnlyHint": False, "destructiveHint": False, "openWorldHint": False},
    needs_project=always,
)
MEMORY_SEARCH = Tool(
    "memory_search",
    "Search saved memories and project docs.",
    MemorySearchArguments,
    memory_search,
    needs_project=always,
)
MEMORY_READ = Tool(
    "memory_read", "Read a whole memory and its history.", MemoryReadArguments, memory_read, needs_project=always
)
MEMORY_FORGET = Tool(
    "memory_forget",
    "Erase a memory and its history for good.",
    ForgetArguments,
    memory_forget,
    {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": False},
    needs_project=always,
)
MEMORY_TOOLS = (MEMORY_WRITE, MEMORY_SEARCH, MEMORY_READ, MEMORY_FORGET)
