"""The record of checks: the latest result of each test, build or script that the agent ran."""

from collections.abc import Sequence

from ctxledger.tools.assemble.compaction.edits import Edit
from ctxledger.tools.assemble.compaction.exchanges import Exchange
from ctxledger.tools.assemble.compaction.files import Histories
from ctxledger.tools.assemble.compaction.programs import kind_of
from ctxledger.tools.assemble.compaction.sections import Entry, Section, quote, quote_ends

_ESSENTIAL = 2  # of the newest
_COMMAND_CHARS, _BRIEF_CHARS, _FULL_CHARS = 140, 100, 300


def checks_section(exchanges: Sequence[Exchange], histories: Histories, end: int) -> Section:
    latest: dict[str, tuple[Exchange, int]] = {}
    for exchange in exchanges:
        if exchange.code:
            latest[exchange.code] = (exchange, 0)
        for step, command in enumerate(exchange.commands):
            if kind_of(command) == "runs" and command.after != "|" and exchange.effect != "reads":
                latest[f"{command.text} {command.heredoc}".strip()] = (exchange, step)

    edits = [edit for history in histories.values() for edit in history if edit.certainty != "failed"]
    last_edit = max(edits, key=lambda edit: (edit.place, edit.step), default=None)
    editing = {(edit.place, edit.step) for edit in edits if edit.certainty == "done"}
    # A run that is still in view speaks for itself, and one that only edited is in the record of files.
    compacted = [(text, exchange, step) for text, (exchange, step) in latest.items() if exchange.place < end]
    compacted = [run for run in compacted if run[1].code or not _only_edited(*run[1:], editing)]
    compacted.sort(key=lambda run: (-run[1].place, -run[2]))
    entries = [_entry(*run, last_edit)._replace(essential=number < _ESSENTIAL) for number, run in enumerate(compacted)]
    return Section("Checks and scripts (the last run of each):", "runs", 2.5, entries)


def _only_edited(exchange: Exchange, step: int, editing: set[tuple[int, int]]) -> bool:
    return (exchange.place, step) in editing and not exchange.commands[step].outputs


def _entry(text: str, exchange: Exchange, step: int, last_edit: Edit | None) -> Entry:
    what = quote(text, _COMMAND_CHARS)
    if exchange.code:
        what = f"code, of which I said {quote_ends(exchange.said, _COMMAND_CHARS)}" if exchange.said else what
    opening = f"- [{exchange.place}] {what} -> {_verdict(exchange, step)}"
    closing = ""
    if last_edit and (last_edit.place, last_edit.step) > (exchange.place, step):
        closing = " (files changed since)"
    gist = exchange.outcome.gist
    brief, full = (f"{opening}{quote(gist, width)}{closing}" for width in (_BRIEF_CHARS, _FULL_CHARS))
    return Entry(exchange.place, brief, full)


def _verdict(exchange: Exchange, step: int) -> str:
    """The exit code of a line is that of its last command, so it is no verdict on the others."""
    outcome = exchange.outcome
    later = exchange.commands[step + 1 :]
    others_ran = any(kind_of(command) == "runs" for command in exchange.commands[:step])
    if outcome.failed:
        return "its command line FAILED " if later or others_ran else "FAILED "
    if outcome.exit_code == 0 and all(command.after == "&&" for command in later):
        return "exit 0, but with errors " if outcome.complains else "exit 0 "
    return ""
