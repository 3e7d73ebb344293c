"""What the other parts of a result say about a spill's data, such as a last block that reads `[truncated]`.

That is kept beside the spill and not in it, so that `{{spill://ID}}` stays exactly the file or the rows.
"""

from itertools import islice

from ctxledger.tools.spill.formats import caveats
from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.parts import Part
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.parts import ResultPart
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.jsonspan import serialise

_SHORT = 4000  # bytes; a longer block or value is data of its own
_MOST_MEMBERS = 64  # of `structuredContent`


def caveat_beside(spill: Spill, others: list[ResultPart]) -> str:
    """A sentence that quotes whatever the other parts say about the spill being partial; empty if they say nothing."""
    remarks = [remark for remark in map(_remark, others) if remark]
    if not remarks:
        return ""
    said = read_document(spill.derive([b"\n".join(remarks)]), is_thorough=False)
    parts = [part._replace(tables=()) for part in said.parts]
    if _may_state_total(said) and (main := read_document(spill, is_thorough=False).main):
        parts.append(Part(0, 0, main.tables))  # the total is compared with these rows
    return Document(said.text, parts).caveat()


def _remark(part: ResultPart) -> bytes:
    """A short text block, or the short members of `structuredContent`. A resource speaks only of itself."""
    if part.value.kind == b"{":
        members = islice(part.value.members(), _MOST_MEMBERS)
        return b"".join(serialise({key: value for key, value in members if value.size <= _SHORT}))
    if part.label or part.value.size > _SHORT:
        return b""
    return b"".join(part.chunks())


def _may_state_total(said: Document) -> bool:
    """Only then is it worth counting the spill's rows."""
    if any(caveats.states_more_rows(line.text, 0) for line in said.prose_lines):
        return True
    return any(caveats.shows_partial(fact, 0) and not caveats.shows_partial(fact, None) for fact in said.facts)
