"""Making spills and asking about them, in the test's own process."""

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import query
from ctxledger.tools.spill.spiller import Spiller, chunks_of

PRICES = "day,item,price\n2024-01-02,tea,1.5\n2024-01-13,米,1200.25\n2024-02-03,oil,0.1\n"


def put(text):
    """Store a text, however small, as a result of `server/tool`. Gives its id."""
    with Spiller(Caller(), "server/tool").put(chunks_of(text)()) as spill:
        return spill.id


def query_text(text, sql="", path=""):
    return query(put(text), sql=sql, path=path)
