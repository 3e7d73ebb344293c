"""Reading a text as a document, for the tests of each form."""

import json
from typing import NamedTuple

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.spiller import Spiller, chunks_of

# Ways in which servers wrap what they send.
SURROUNDINGS = {
    "alone": lambda data: data,
    "prose": lambda data: f"Here is what the query returned for you:\n\n{data}\n\nThat is all of it.\n",
    "fence": lambda data: f"Result:\n```\n{data.rstrip()}\n```\nDone.",
    "tags": lambda data: f"<result>\n{data.rstrip()}\n</result>",
    "tags on its lines": lambda data: f"<result>{data.rstrip()}</result>",
    "JSON string": lambda data: json.dumps({"ok": True, "output": data}),
    "CRLF": lambda data: data.replace("\n", "\r\n"),
}


class Reading(NamedTuple):
    forms: list[str]
    rows: list[int]
    is_exact: bool
    titles: list[str]
    columns: list[list[str]]
    value: object  # of the first part that reads as JSON
    notes: str


def reading_of(text, *, is_thorough=True):
    with Spiller(Caller(), "server/tool").put(chunks_of(text)()) as spill:
        document = read_document(spill, is_thorough=is_thorough)
        tables = document.tables
        return Reading(
            forms=[table.form for table in tables],
            rows=[table.count.rows for table in tables],
            is_exact=all(table.count.is_exact for table in tables),
            titles=[table.title for table in tables],
            columns=[table.columns for table in tables],
            value=document.values[0].load([]) if document.values else None,
            notes="\n".join(document.notes(tables)),
        )
