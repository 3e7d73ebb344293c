"""A script's `read`, `rows` and `save`. Each blocks, so it runs in a thread."""

from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.script.reads import Reads
from ctxledger.tools.script.values import check_size, check_text, largest_value
from ctxledger.tools.spill.provenance import sources_of
from ctxledger.tools.spill.querying.client import query_rows, sql_question
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.storage.ids import parse_id
from ctxledger.tools.text.jsonvalues import Json
from ctxledger.tools.text.unicode import decode


class ScriptSpills:
    def __init__(self, caller: Caller, reads: Reads) -> None:
        self._caller = caller
        self._reads = reads
        self._saved_chars = 0

    def read(self, spill: Any) -> str:
        with self._open(spill) as opened:
            pointer = f"spill://{opened.id}"
            check_size(opened.size, pointer, self._caller.policy.script)
            text = decode(opened.read(0, opened.size))
            check_text(text, pointer)
            self._note_use(opened.id)
            self._reads.add_caveats_in(pointer, opened)
        self._reads.add_text(text)
        return text

    def rows(self, spill: Any, sql: Any = "SELECT * FROM t", path: Any = "") -> list[Json]:
        if not isinstance(sql, str) or not isinstance(path, str):
            raise LedgerError('rows() takes its SQL as a string, such as "SELECT * FROM t".')
        with self._open(spill) as opened, sql_question(sql, path, self._caller) as question:
            for id in [opened.id, *(other.id for other in question.others)]:
                self._note_use(id)  # first, since an error may quote the data
            result = query_rows(opened, question, largest_value(self._caller.policy.script), self._caller)
        self._reads.add_notes(f"spill://{opened.id}", result.notes)
        self._reads.add_text(result.text)
        return result.rows

    def save(self, text: Any) -> str:
        if not isinstance(text, str):
            raise LedgerError(f"save() takes a string, not {type(text).__name__}. Use json.dumps(value).")
        self._saved_chars += len(text)
        most = self._caller.policy.script.max_memory
        if self._saved_chars > most:
            raise LedgerError(f"Not saved: a script may save {most.human()} in all.")
        return self._reads.save(text)

    def _open(self, pointer: Any) -> Spill:
        try:
            id = parse_id(str(pointer) if isinstance(pointer, str | int) else "")
        except LedgerError:
            raise LedgerError('Give a pointer, "spill://ID". save(text) makes one from text.') from None
        return self._caller.open(id)

    def _note_use(self, id: str) -> None:
        self._reads.add_sources(sources_of(id, self._caller))
        self._reads.add_notes(f"spill://{id}", [self._caller.store.caveat(id)])
