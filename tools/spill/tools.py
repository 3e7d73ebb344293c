"""The spill tools. `wrap` lists them at start-up, so what they need is imported when they are called."""

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.spill.arguments import SpillQueryArguments, SpillReadArguments


def spill_read(arguments: SpillReadArguments, caller: Caller) -> str:
    from ctxledger.tools.spill.accounting import read_back
    from ctxledger.tools.spill.reading.reply import list_spills, read_spill

    if not arguments.id:
        return list_spills(arguments, caller)
    return read_back(caller, arguments.id, lambda: read_spill(arguments, caller))


def spill_query(arguments: SpillQueryArguments, caller: Caller) -> str:
    from ctxledger.tools.spill.accounting import read_back
    from ctxledger.tools.spill.querying.client import query_spill

    sql, path = arguments.sql.strip(), arguments.path.strip()
    if not sql and not path:
        raise LedgerError('Give sql or path, such as sql="SELECT * FROM t LIMIT 3".')

    def reply() -> str:
        with caller.open(arguments.id) as spill:
            return query_spill(spill, sql, path, caller)

    return read_back(caller, arguments.id, reply)


SPILL_READ = Tool(
    "spill_read",
    "Read a result stored as spill://ID, by section, lines, characters, grep or search. "
    "To pass all of it to a tool without reading it, put {{spill://ID}} in a string argument.",
    SpillReadArguments,
    spill_read,
)
SPILL_QUERY = Tool(
    "spill_query",
    "Compute an exact answer (look up, filter, count, sum) from all of a spill's CSV, JSON or text.",
    SpillQueryArguments,
    spill_query,
)
SPILL_TOOLS = (SPILL_READ, SPILL_QUERY)
