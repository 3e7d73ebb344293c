"""Search one of a brief's spills, and say what it is and what it may lack."""

from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.brief.pieces import Findings, Piece
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.worker_pool import JobLimits, WorkerPool
from ctxledger.tools.spill.querying.jobs import StoredSpill
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.storage.ids import parse_id
from ctxledger.tools.text.wording import clip

_RECENT = 200  # spills whose subject and time are looked up
_LONGEST_NAME = 60  # of something that was given as a pointer


class SearchJob(Struct, frozen=True, kw_only=True):
    query: str
    spill: StoredSpill
    scratch_file: str


class SearchReply(Struct, frozen=True, kw_only=True):
    findings: Findings | None = None
    error: str = ""


_workers = WorkerPool("ctxledger.tools.assemble.brief.worker", SearchReply, "briefs")


def search_spills(sources: tuple[str, ...], query: str, caller: Caller) -> list[Findings]:
    """A source that cannot be searched gives only a note, so that the others are still of use."""
    found = []
    for pointer in dict.fromkeys(map(_as_pointer, sources)):
        try:
            with caller.open(pointer) as spill:
                found.append(_described(_search(spill, query, caller), spill.id, caller))
        except LedgerError as error:
            if caller.cancelled.is_set():
                raise
            found.append(Findings(name=clip(pointer, _LONGEST_NAME), notes=[f"Not searched. {error}"]))
    return found


def _as_pointer(source: str) -> str:
    try:
        return f"spill://{parse_id(source)}"
    except LedgerError:
        return source  # opening it says what is wrong


def _search(spill: Spill, query: str, caller: Caller) -> Findings:
    policy = caller.policy.query
    stored = StoredSpill(spill.id, str(spill.local_file()), spill.index, caveat="")
    with caller.store.draft() as scratch_file:
        job = SearchJob(query=query, spill=stored, scratch_file=str(scratch_file))
        reply = _workers.run(job, caller, JobLimits(timeout=policy.timeout, max_memory=policy.max_memory))
    if reply.findings is None:
        raise LedgerError(reply.error)
    return reply.findings


def _described(found: Findings, id: str, caller: Caller) -> Findings:
    """With what only the store knows: the tool, what it was asked for and when, and any caveat beside the spill."""
    store, pointer = caller.store, f"spill://{id}"
    tool = next((origin.tool for origin in store.origins(id)), "")
    name, at = f"{pointer} {tool}".rstrip(), ""
    for recent in store.recent(caller.host, caller.project.name, caller.policy.spill, _RECENT):
        if recent.id == id:
            name = f"{name} {recent.subject}".rstrip()
            at = datetime.fromtimestamp(recent.made_at, UTC).isoformat()

    def cited(piece: Piece) -> Piece:
        return replace(piece, heading=f"{name}, {piece.heading}", source=pointer, origin=tool, at=at)

    rankings = [list(map(cited, ranking)) for ranking in found.rankings]
    notes = [note for note in dict.fromkeys([store.caveat(id), *found.notes]) if note]
    return replace(found, name=pointer, rankings=rankings, notes=notes)
