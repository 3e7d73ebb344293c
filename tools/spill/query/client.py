"""The server's side of a query or a search."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.query import pool
from ctxledger.tools.spill.spiller import DERIVED, Spiller
from ctxledger.tools.storage.blocks import BLOCK, Spill
from ctxledger.tools.text.wording import clip


def ask(spill: Spill, caller: Caller, limits: Limits, **question: Any) -> str:
    with caller.store.draft() as source, caller.store.draft() as result:
        job = {
            "spill": spill.id,
            "file": str(spill.path),
            "index": spill.index.hex(),
            "scratch": [str(source), str(result)],
            "limits": limits,
            "memory": caller.policy.query.max_memory,
        }
        reply = pool.run(job | question, caller)
        if "text" in reply:
            return str(reply["text"])

        def chunks() -> Iterator[bytes]:
            with result.open("rb") as file:
                yield from iter(partial(file.read, BLOCK), b"")

        # The result may go wherever its source may.
        origin = next(iter(caller.store.origins(spill.id)), None)
        server, upstream = (origin.tool.rpartition("/")[0], origin.upstream) if origin else ("ctxledger", "")
        notes = clip(reply["notes"], min(limits) // 4)
        return Spiller(caller, server + DERIVED, upstream, limits.minus(notes)).spill(chunks) + notes
