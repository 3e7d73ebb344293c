"""What a script has read so far. Data cannot be traced through it, so all that it makes may hold any of this."""

import re
from functools import partial

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.beside import inherit_caveats
from ctxledger.tools.spill.formats.document import UNTRUSTED_NOTE
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.pointers import pointed_ids
from ctxledger.tools.spill.provenance import Source, as_upstream
from ctxledger.tools.spill.spiller import Spiller, chunks_of
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.unicode import sendable

SCRIPT_TOOL = "ctxledger/script_run"  # as policy rules, reports and the list of spills name a script
_NOTES_SHARE = 0.25  # of a reply
_ID = re.compile(r"[0-9a-f]{12,32}")


class Reads:
    """Threads add to it while others look, so each look is at a copy."""

    def __init__(self, code: str, caller: Caller) -> None:
        self._caller = caller
        self._sources: set[Source] = set()
        self._notes: dict[str, str] = {}  # each with what it was first said about
        self._own_ids = set(_ID.findall(code.lower()))
        self._ids_in_data: set[str] = set()

    @property
    def sources(self) -> set[Source]:
        return self._sources.copy()

    @property
    def mere_text(self) -> set[str]:
        """The ids of pointers that came in data. They stay text, or a file would not be written back as it was."""
        return self._ids_in_data - self._own_ids

    def add_sources(self, sources: list[Source]) -> None:
        self._sources.update(sources)

    def add_text(self, text: str) -> None:
        self._ids_in_data.update(pointed_ids(text))

    def add_notes(self, subject: str, notes: list[str]) -> None:
        for note in filter(None, notes):
            self._notes.setdefault(note, subject)

    def add_caveats_in(self, subject: str, text: Text) -> None:
        document = read_document(text, is_thorough=False)
        self.add_notes(subject, [document.caveat(), UNTRUSTED_NOTE if document.is_untrusted else ""])

    def notes(self, limits: Limits) -> str:
        """The lines that the reply must end with. Those about partial data are the last to be left out."""
        lines = sorted(self._note_lines(), key=lambda line: "may be partial" not in line)
        room = limits.share(_NOTES_SHARE)

        def first(count: int) -> str:
            more = f"\nNote: {len(lines) - count} more notes are left out." if count < len(lines) else ""
            return "".join(lines[:count]) + more

        return room.clip(room.largest(first, len(lines), least=min(len(lines), 1)))

    def save(self, text: str) -> str:
        with self._spiller().put(chunks_of(text)()) as spill:
            inherit_caveats("".join(self._note_lines()), self._caller, spill)
        self._own_ids.add(spill.id)
        return f"spill://{spill.id}"

    def guard(self, text: str, limits: Limits) -> str:
        """The text if it fits, else its notice."""
        if limits.fit(text):
            return text
        inherit = partial(inherit_caveats, "".join(self._note_lines()), self._caller)
        return self._spiller().spill(chunks_of(text), limits, on_stored=inherit)

    def _note_lines(self) -> list[str]:
        return [sendable(f"\nNote: {subject}: {note}") for note, subject in self._notes.copy().items()]

    def _spiller(self) -> Spiller:
        return Spiller(self._caller, SCRIPT_TOOL, as_upstream(self.sources))
