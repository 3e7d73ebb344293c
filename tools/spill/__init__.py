"""Large results go to disk behind a pointer. `guard`, `read` and `query` are the Python API.

In each, `policy` is a policy file or a preset's name, and `home` is a folder to use as CTXLEDGER_HOME would be. Left
out, they are the ones that the `ctxledger` command would use.
"""

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import HomeChoice, PolicyChoice, python_caller
from ctxledger.tools.spill.tools import SPILL_QUERY, SPILL_READ

__all__ = ["guard", "query", "read"]


def guard(text: str, *, tool: str = "python/guard", policy: PolicyChoice = None, home: HomeChoice = None) -> str:
    """The text if it is within the policy's limits for `tool`, else the notice of its spill.

    `tool` is the `server/tool` name that the policy's rules match. If the store cannot be written, this does not
    raise: it gives the text's head and tail, with the cut marked.

    Raises `LedgerError` if an argument is wrong.
    """
    from ctxledger.tools.spill.spiller import Spiller  # `wrap` imports this package at start-up

    if not isinstance(text, str):
        raise LedgerError(f"guard: `text` must be a str, not {type(text).__name__}. Serialise or decode it first.")
    if not isinstance(tool, str):
        raise LedgerError(f"guard: `tool` must be a str such as 'server/tool', not {type(tool).__name__}.")
    return Spiller(python_caller(policy, home), tool).guard(text)


def read(
    id: str = "",
    *,
    offset: int | None = None,
    limit: int | None = None,
    char_offset: int | None = None,
    grep: str = "",
    search: str = "",
    section: str = "",
    diff: str = "",
    context: int | None = None,
    max_chars: int | None = None,
    policy: PolicyChoice = None,
    home: HomeChoice = None,
) -> str:
    """What the tool `spill_read` replies: one page of a spill, not all of it.

    A page starts at the line `offset` (from 1) or the character `char_offset` (from 0), and a negative one counts from
    the end. `grep` gives the matches of an RE2 pattern instead, each with `context` lines around it, and `search` the
    passages that best answer a question. `limit` bounds the lines, matches or passages. The reply is at most 8,000
    bytes unless `max_chars` is given. With no `id`, it lists the recent spills made from Python in this project.

    `section` names one function, class, heading, file, table or snapshot node to read, and "*" lists them all.
    `diff` is the pointer of an older spill, and gives what changed since. `offset` and `limit` then count changes.

    Raises `LedgerError`, with a message meant for the model, if the pointer or an argument is wrong.
    """
    arguments = {
        "id": id,
        "offset": offset,
        "limit": limit,
        "char_offset": char_offset,
        "grep": grep,
        "search": search,
        "section": section,
        "diff": diff,
        "context": context,
        "max_chars": max_chars,
    }
    return str(SPILL_READ(arguments, python_caller(policy, home)))


def query(id: str, *, sql: str = "", path: str = "", policy: PolicyChoice = None, home: HomeChoice = None) -> str:
    """What the tool `spill_query` replies: an exact answer from all of a spill, or a notice if the answer is large.

    `sql` is one DuckDB SELECT over the table `t`, and gives CSV. `path` is JSONPath, and gives one JSON value a line;
    with `sql`, it selects the rows of `t`. The query runs in a worker process, under the policy's limits.

    Raises `LedgerError`, with a message meant for the model, if the query is wrong or passes a limit.
    """
    return str(SPILL_QUERY({"id": id, "sql": sql, "path": path}, python_caller(policy, home)))
