"""The spill tools. `wrap` lists them at start-up, so what they need is imported when they are called."""

import time
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import about
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Arguments, Tool
from ctxledger.tools.text.unicode import sendable

Positive = Annotated[int, Meta(ge=1)]


class SpillReadArguments(Arguments, frozen=True):
    id: Annotated[str, about("spill://ID; omit to list recent spills")] = ""
    offset: Annotated[int | None, about("First line, from 1; negative counts from the end")] = None
    limit: Annotated[Positive | None, about("Lines or matches")] = None
    char_offset: Annotated[int | None, about("First character, from 0; for long lines")] = None
    grep: Annotated[str, about("RE2 regex")] = ""
    search: Annotated[str, about("Question or words; gives the best passages")] = ""
    context: Annotated[Annotated[int, Meta(ge=0, le=50)] | None, about("Lines around each match")] = None
    max_chars: Annotated[Positive | None, about("Reply size; default 8000 bytes")] = None


def spill_read(arguments: SpillReadArguments, caller: Caller) -> str:
    from ctxledger.tools.spill.read.pages import by_chars, by_lines, counted

    limits = caller.reply_limits(arguments.max_chars)
    offset, char_offset = arguments.offset, arguments.char_offset
    if not arguments.id:
        if arguments.grep or arguments.search:
            raise LedgerError("Give the id from the notice; spill_read() lists recent spills.")
        return _listing(caller, arguments.limit or 20)
    # Some models fill every optional number with 0.
    if char_offset and (offset or 0) > 1:
        raise LedgerError("Give offset (lines) or char_offset, not both.")
    if char_offset == 0 and offset:
        char_offset = None
    if arguments.grep and arguments.search:
        raise LedgerError("Give grep or search, not both.")
    with caller.open(arguments.id) as spill:
        if arguments.search:
            from ctxledger.tools.spill.query.client import ask

            return ask(spill, caller, limits, search=arguments.search[:2000], limit=arguments.limit)
        if arguments.grep:
            from ctxledger.tools.spill.read.grep import grep

            start = spill.line_start(counted(offset or 1, spill.lines + 1, 1))
            start = spill.char_byte(counted(char_offset, spill.chars, 0)) if char_offset else start
            return grep(
                spill, arguments.grep, start, min(arguments.limit or 20, 2000), arguments.context, limits, caller
            )
        if char_offset is not None:
            return by_chars(spill, char_offset, arguments.limit, limits, arguments.max_chars)
        return by_lines(spill, offset or 1, arguments.limit, limits, arguments.max_chars)


class QueryArguments(Arguments, frozen=True):
    id: str
    sql: Annotated[str, about("One DuckDB SELECT over table t. Plain text is t(line, text)")] = ""
    path: Annotated[str, about("JSONPath; with sql, it selects t's rows")] = ""


def spill_query(arguments: QueryArguments, caller: Caller) -> str:
    from ctxledger.tools.spill.query.client import ask

    if not arguments.sql.strip() and not arguments.path.strip():
        raise LedgerError('Give sql or path, such as sql="SELECT * FROM t LIMIT 3".')
    with caller.open(arguments.id) as spill:
        return ask(spill, caller, caller.reply_limits(), sql=arguments.sql.strip(), path=arguments.path.strip())


def _listing(caller: Caller, limit: int) -> str:
    rows = [
        f"spill://{id} {tool}, {chars:,} chars, {int(time.time() - at) // 60} min ago"
        for id, tool, chars, at in caller.store.recent(
            caller.host, caller.project.name, caller.policy.spill, min(limit, 200)
        )
    ]
    if not rows:
        return "No spills from this host and project."
    return caller.reply_limits().largest(lambda count: sendable("\n".join(rows[:count])), len(rows))


def _entered(function: Callable[[Any, Caller], str]) -> Callable[[Any, Caller], str]:
    """Charge each reply to the tool whose spill it came from."""

    def run(arguments: Any, caller: Caller) -> str:
        from ctxledger.tools.storage.ledger import Event, enter, likely_tokens
        from ctxledger.tools.storage.spills import parse_id

        def event() -> Event:
            origins = caller.store.origins(parse_id(arguments.id))
            return Event("read", origins[0].tool if origins else "unknown/unknown", 0, likely_tokens(reply))

        reply = function(arguments, caller)
        if arguments.id:
            enter(caller, event)
        return reply

    return run


SPILL_READ = Tool(
    "spill_read",
    "Read a large result stored as spill://ID, by lines, characters, grep or search. "
    "To pass all of it to a tool without reading it, give {{spill://ID}} as a whole string argument.",
    SpillReadArguments,
    _entered(spill_read),
)
SPILL_QUERY = Tool(
    "spill_query",
    "Compute an exact answer (look up, filter, count, sum) from all of a spill's CSV, JSON or text.",
    QueryArguments,
    _entered(spill_query),
)
SPILL_TOOLS = (SPILL_READ, SPILL_QUERY)
