"""Search memory and project docs for a brief. Of a key's values, only the one that stands is given."""

from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from ctxledger.tools.assemble.brief.pieces import LEAST_RELEVANCE, Findings, Piece
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.arguments import MemorySearchArguments
from ctxledger.tools.memory.entry import TEAM, Entry, UnknownMemoryError
from ctxledger.tools.memory.memories import shared_store
from ctxledger.tools.memory.recall import recall_with_scores, scopes_named
from ctxledger.tools.memory.replies import doubts, entry_label, other_language, search_caveats
from ctxledger.tools.memory.results import Matches
from ctxledger.tools.memory.standing import standing_rules
from ctxledger.tools.memory.store import memory_of, team_memory
from ctxledger.tools.memory.team import cited
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.wording import call

_HEADING = f"Memories and project docs. Read one whole: {call('memory_read', id='ID')}"
_RULES_HEADING = "Standing rules"
_SMALLEST_ENTRY = 20  # tokens, with its citation


def search_memory(query: str, tokens: int, caller: Caller) -> Findings:
    arguments = MemorySearchArguments(query=query, limit=tokens // _SMALLEST_ENTRY + 1)
    # Words only: whether a model has loaded yet must not change the brief.
    matches, scores = recall_with_scores(caller, arguments, by_meaning=False, team=shared_store(caller))
    pieces: dict[str, Piece] = {}
    overridden = 0
    for entry, score in zip(matches.entries, scores, strict=True):
        if score >= LEAST_RELEVANCE * scores[0]:
            standing, conflicts = _standing(entry, caller)
            overridden += standing.id in pieces
            pieces.setdefault(standing.id, _piece(standing, entry, score, conflicts, caller))
    _tie_to_later_entries(pieces, matches, caller)
    return Findings(
        name="Memory",
        rankings=[list(pieces.values())],
        matches=len(matches.entries) - overridden,
        more=call("memory_search", query="WORDS"),
        notes=doubts(matches) + search_caveats(matches) + other_language(matches, query),
    )


def rule_pieces(caller: Caller) -> list[Piece]:
    """A standing rule bears on every task, whatever its words."""
    return [replace(_piece(rule, rule, 0, [], caller), heading=_RULES_HEADING) for rule in standing_rules(caller)]


def _tie_to_later_entries(pieces: dict[str, Piece], matches: Matches, caller: Caller) -> None:
    """What may outdate a piece is as relevant as that piece, whatever its own words, and the piece names it."""
    entries = {entry.id: entry for entry in matches.entries}
    for id, later_id in (matches.later | matches.newer).items():
        if not (piece := pieces.get(id)):
            continue
        pieces[id] = replace(piece, place=f"{piece.place} (see later {later_id})")
        if later_id in entries:
            standing, conflicts = _standing(entries[later_id], caller)
            later = pieces.get(standing.id) or _piece(standing, entries[later_id], 0, conflicts, caller)
            found_by = f"{later.found_by} {piece.found_by} {piece.text}"
            pieces[standing.id] = replace(later, score=max(later.score, piece.score), found_by=found_by)


def _standing(entry: Entry, caller: Caller) -> tuple[Entry, list[str]]:
    """The value that `memory_read` gives for the entry's key, and a sentence for each kind of value that it beat."""
    if entry.from_file:
        return entry, []
    if entry.is_shared:  # a private key of the same name does not hide it
        store, scopes = team_memory(caller), [TEAM]
    else:
        store, scopes = memory_of(caller), scopes_named(None, caller)
    values = store.current_values(entry.key, scopes) if entry.key else []
    standing, *overridden = values or [entry]
    conflicts = [
        f"Key {to_json(entry.key)}: this project's {standing.id} overrides the global {other.id}, which is left out."
        for other in overridden
        if other.text != standing.text
    ]
    with suppress(UnknownMemoryError):  # it may have been forgotten since the search
        earlier = [other for other in store.versions(standing.id, scopes).others if other.text != standing.text]
        if earlier:
            conflicts.append(f"{standing.id} supersedes {earlier[0].id} of {earlier[0].date}, which is left out.")
    return standing, conflicts


def _piece(entry: Entry, matched: Entry, score: float, conflicts: list[str], caller: Caller) -> Piece:
    label = entry_label(entry, caller)
    return Piece(
        text=entry.text.strip(),
        place=label,
        score=score,
        heading=_HEADING,
        source=entry.id,
        origin=cited(entry, f"memory {entry.id} {entry.date}"),  # as for `memory_query`
        at=entry.at or datetime.fromtimestamp(entry.written, UTC).isoformat(),
        about="" if entry.from_file else f"{entry.key} {entry.at}".strip(),
        found_by=" ".join([matched.key, *matched.tags, "" if matched.id == entry.id else matched.text]),
        is_turn=bool(entry.thread),
        conflicts=tuple(conflicts),
    )
