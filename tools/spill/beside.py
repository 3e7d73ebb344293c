"""What the other parts of a result say about a spill's data, such as a last block that reads `[truncated]`.

That is kept beside the spill and not in it, so that `{{spill://ID}}` stays exactly the file or the rows.
"""

from itertools import islice

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.formats import caveats
from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.parts import Part
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.parts import ResultPart
from ctxledger.tools.storage.blocks import Spill, Text
from ctxledger.tools.text.jsonspan import serialise
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import NOTE

_SHORT = 4000  # bytes; a longer block or value is data of its own
_MOST_MEMBERS = 64  # of `structuredContent`
_NOTE_SHARE = 0.25  # of a reply


def caveat_beside(spill: Text, others: list[ResultPart]) -> str:
    """A sentence that quotes whatever the other parts say about the spill being partial; empty if they say nothing."""
    remarks = [remark for remark in map(_remark, others) if remark]
    if not remarks:
        return ""
    said = read_document(spill.derive([b"\n".join(remarks)]), is_thorough=False)
    parts = [part._replace(tables=()) for part in said.parts]  # a remark with a comma is not a table
    if _may_state_total(Document(said.text, parts)) and (main := read_document(spill, is_thorough=False).main):
        parts.append(Part(0, 0, main.tables))  # the total is compared with these rows
    return Document(said.text, parts).caveat()


def keep_caveat(spill: Spill, others: list[ResultPart], caller: Caller) -> None:
    if caveat := caveat_beside(spill, others):
        caller.store.set_caveat(spill.id, caveat)


def kept_note(spill: Spill, limits: Limits, caller: Caller) -> str:
    """The line that a reply must end with if a caveat is kept beside this spill; empty otherwise."""
    return _as_note(caller.store.caveat(spill.id), limits)


def own_note(spill: Spill, limits: Limits) -> str:
    """As `kept_note`, for a caveat in the spill's own text."""
    return _as_note(read_document(spill, is_thorough=False).caveat(), limits)


def _as_note(caveat: str, limits: Limits) -> str:
    return limits.share(_NOTE_SHARE).clip(sendable(NOTE + caveat)) if caveat else ""


def inherit_caveats(notes: str, caller: Caller, result: Spill) -> None:
    """What is computed from a part of the data is partial too. `notes` are those of the query that made `result`."""
    if inherited := [note for note in notes.split(NOTE) if caveats.says_partial(note)]:
        caller.store.set_caveat(result.id, ". ".join(dict.fromkeys(inherited)))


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
