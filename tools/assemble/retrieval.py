"""Fill the retrieval account from the status, the snippets and memory, and archive what is left out."""

from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from ctxledger.tools.assemble.archive import Archive
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.reading import plain_message
from ctxledger.tools.assemble.result import Dropped, SnippetConflict
from ctxledger.tools.assemble.snippets import OVER_RETRIEVAL_CAP, inject
from ctxledger.tools.assemble.tool import AssembleArguments, Snippet
from ctxledger.tools.assemble.values import canonical_json, without_surrogates
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.arguments import MemorySearchArguments
from ctxledger.tools.memory.results import Matches
from ctxledger.tools.memory.team import cited
from ctxledger.tools.memory.tools import memories_of
from ctxledger.tools.search.excerpt import excerpt

_MEMORY_CHARS = 1000  # of each memory
_RANKS_PER_POINT = 1000  # memories keep their order, just below a snippet that has no score


class Retrieved(NamedTuple):
    text: str
    dropped: list[Dropped]
    conflicts: list[SnippetConflict]
    warning: str = ""


def retrieve(arguments: AssembleArguments, cap: int, caller: Caller, archive: Archive) -> Retrieved:
    status = _status_text(arguments)
    matches = _recall(arguments.memory_query, caller)
    memories = _as_snippets(matches, arguments.memory_query)
    injection = inject(status, [*arguments.snippets, *memories], cap, caller.policy.assemble)

    cut: list[tuple[Dropped, str]] = []
    if injection.status_was_cut:
        item = Dropped(input="status", index=0, action="shortened", reason=OVER_RETRIEVAL_CAP, tokens=0, pointer=None)
        cut.append((item, without_surrogates(status)))
    # A memory is not the caller's input, and a copy in a spill would outlive memory_forget.
    for index, snippet in enumerate(arguments.snippets):
        if reason := injection.left_out.get(index):
            item = Dropped(input="snippets", index=index, action="dropped", reason=reason, tokens=0, pointer=None)
            cut.append((item, without_surrogates(snippet.text)))

    if cut:
        whole = "\n\n".join(sorted(text for _, text in cut))
        pointer = archive.pointer(xxh3_64_hexdigest(whole.encode()), lambda: whole)
        for item, text in cut:
            # As a message, it is counted once and not on every turn.
            item["tokens"] = plain_message("user", text, FORMATS[arguments.format]).text_tokens
            item["pointer"] = pointer
    warning = f"memory_query: {matches.note}" if matches.note else ""
    return Retrieved(injection.text, [item for item, _ in cut], injection.conflicts, warning)


def _status_text(arguments: AssembleArguments) -> str:
    if isinstance(arguments.status, str):
        return arguments.status
    return canonical_json(arguments.status).decode() if arguments.status else ""


def _recall(query: str, caller: Caller) -> Matches:
    if not query:
        return Matches(entries=[], searched=0)
    arguments = MemorySearchArguments(query=query, limit=caller.policy.assemble.memories)
    # Words only: whether a model has loaded yet must not change the request.
    return memories_of(caller).search(arguments, by_meaning=False)


def _as_snippets(matches: Matches, query: str) -> list[Snippet]:
    return [
        Snippet(
            excerpt(entry.text, query, _MEMORY_CHARS),
            cited(entry, f"memory {entry.id} {entry.date}"),
            score=-rank / _RANKS_PER_POINT,
        )
        for rank, entry in enumerate(matches.entries)
    ]
