"""Find memories for a query."""

from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import GLOBAL
from ctxledger.tools.memory.entry import Entry, period
from ctxledger.tools.memory.folders import sync
from ctxledger.tools.memory.index import index_of
from ctxledger.tools.memory.ranking import rank
from ctxledger.tools.memory.store import FILE_SCOPE, memory_at, select, tag_term
from ctxledger.tools.memory.vectors import filler
from ctxledger.tools.search.embedder import Embedder, embedder
from ctxledger.tools.search.ranker import best


class Found(NamedTuple):
    entries: list[Entry]
    searched: int
    note: str


def own_scopes(caller: Caller) -> list[str]:
    return list(dict.fromkeys([caller.project.name, GLOBAL]))


def start_embedding(caller: Caller, *, load: bool = True) -> Embedder | None:
    if model := embedder(caller.policy.memory.model, start=load):
        filler(memory_at(caller.home), model).wake()
    return model


def search(
    caller: Caller,
    query: str,
    limit: int,
    *,
    tags: tuple[str, ...] = (),
    scope: str = "",
    since: str = "",
    until: str = "",
    by_meaning: bool = True,
) -> Found:
    """With an empty query, the newest entries that pass the filters."""
    memory = memory_at(caller.home)
    first, last = period(since)[0] if since else float("-inf"), period(until)[1] if until else float("inf")
    if first >= last:
        raise LedgerError("since is later than until.")
    folders = sync(memory, caller) if scope != GLOBAL else []
    model = start_embedding(caller) if by_meaning else None
    note = model.status if model else ""
    model = model if model and model.ready and query.strip() and model.understands(query) else None
    if model:
        note = "" if filler(memory, model).catch_up() else "Some memories are not embedded yet and match by words only."
    index = index_of(memory)
    with memory.database.transaction(write=False) as db:
        index.refresh(db)
        scopes = {"": own_scopes(caller), "project": [caller.project.name], GLOBAL: [GLOBAL]}.get(scope)
        scopes = scopes or [name for name in index.scopes if not name.startswith(FILE_SCOPE)]
        visible = index.within(scopes + folders)
        times = index.columns["time"]
        passing = visible & (times >= first) & (times < last)
        for tag in tags:
            tagged = index.posting(db, tag_term(tag.strip()), passing).documents
            passing[:] = False
            passing[tagged] = True
        if query.strip():
            meaning = (lambda text: index.vectors(db, model.name, model.size) @ model.embed(text)) if model else None
            scores = rank(db, index, query, visible, meaning)
        else:
            scores = times - times.min() + 1
        # Reversed, so that the newer entry wins a tie.
        rows = [len(scores) - 1 - row for row in best((scores * passing)[::-1], limit)]
        return Found([entry for row in rows for entry in select(db, "row=?", row)], int(passing.sum()), note)
