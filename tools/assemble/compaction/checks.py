"""The record of checks: the latest result of each test, build or script that the agent ran."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxledger.tools.assemble.compaction.exchanges import Exchange
from ctxledger.tools.assemble.compaction.files import Histories
from ctxledger.tools.assemble.compaction.programs import kind_of, launched
from ctxledger.tools.assemble.compaction.sections import NoteEntry, NoteSection, flat, quote, quote_ends
from ctxledger.tools.assemble.compaction.staleness import last_possible_change

_ESSENTIAL = 2  # of the newest
_COMMAND_CHARS, _BRIEF_CHARS, _FULL_CHARS, _NAME_CHARS = 140, 100, 300, 40
_ECHO_CHARS = 500  # a script runner prints its command first
_SEARCHED_RUNS = 200  # of the newest, for one that repeats a failure


class _Run(NamedTuple):
    text: str
    exchange: Exchange
    step: int = 0  # which command of its line
    folder: str = ""  # by its last name, since one folder is reached by many paths
    program: str = ""

    @property
    def order(self) -> tuple[int, int]:
        return self.exchange.place, self.step


def checks_section(exchanges: Sequence[Exchange], histories: Histories, end: int) -> NoteSection:
    edits = [edit for history in histories.values() for edit in history if edit.certainty != "failed"]
    last_edit = max(((edit.place, edit.step) for edit in edits), default=(-1, 0))
    last_change = last_possible_change(exchanges)
    editing = {(edit.place, edit.step) for edit in edits if edit.certainty == "done"}
    runs = list(_runs(exchanges))
    latest = _latest(runs)
    # A run that is still in view speaks for itself, and one that only edited is in the record of files.
    compacted = [run for run in latest if run.exchange.place < end and not _only_edited(run, editing)]
    compacted.sort(key=lambda run: run.order, reverse=True)
    # An entry is shown only with all the newer ones, so a failure need name only the runs that have none.
    listed = {run.order for run in compacted}
    entries = [
        _entry(run, _rerun(run, runs[-_SEARCHED_RUNS:], listed), _age(run, last_edit, last_change))._replace(
            essential=number < _ESSENTIAL
        )
        for number, run in enumerate(compacted)
    ]
    return NoteSection("Checks and scripts (the last run of each):", "runs", 2.5, entries, in_order=True)


def _runs(exchanges: Sequence[Exchange]) -> Iterator[_Run]:
    for exchange in exchanges:
        if exchange.code:
            yield _Run(exchange.code, exchange)
        for step, command in enumerate(exchange.commands):
            if kind_of(command) == "runs" and command.after != "|" and exchange.effect != "reads":
                text = f"{command.text} {command.heredoc}".strip()
                yield _Run(text, exchange, step, posixpath.basename(command.folder), launched(command))


def _latest(runs: list[_Run]) -> list[_Run]:
    """One command in two folders is two checks, which keep their folders. With no `cd`, it may be either."""
    by_text: dict[str, dict[str, _Run]] = {}
    for run in runs:
        by_folder = by_text.setdefault(run.text, {})
        if not run.folder or "" in by_folder:
            by_folder.clear()
        by_folder[run.folder] = run
    return [
        run if len(by_folder) > 1 else run._replace(folder="")
        for by_folder in by_text.values()
        for run in by_folder.values()
    ]


def _only_edited(run: _Run, editing: set[tuple[int, int]]) -> bool:
    return not run.exchange.code and run.order in editing and not run.exchange.commands[run.step].outputs


def _rerun(run: _Run, runs: list[_Run], listed: set[tuple[int, int]]) -> _Run | None:
    """For a failure, the last later run of its program: by name, or through a script runner that printed it."""
    outcome = run.exchange.outcome
    if not run.program or not (outcome.failed or outcome.complains or "error" in outcome.gist.lower()):
        return None
    invocation = run.text[run.text.find(run.program) :]
    runners = {each.text for each in runs if f" {invocation}\n" in each.exchange.result[:_ECHO_CHARS]}
    later = [each for each in runs if each.order > run.order and each.order not in listed]
    return next((each for each in reversed(later) if each.program == run.program or each.text in runners), None)


def _age(run: _Run, last_edit: tuple[int, int], last_change: tuple[int, int]) -> str:
    if last_edit > run.order:
        return " (files changed since)"
    return " (files may have changed since)" if last_change > run.order else ""


def _entry(run: _Run, rerun: _Run | None, age: str) -> NoteEntry:
    exchange = run.exchange
    what = quote(run.text, _COMMAND_CHARS)
    if exchange.code and exchange.said:
        what = f"code, of which I said {quote_ends(exchange.said, _COMMAND_CHARS)}"
    if run.folder:
        what += f" in {flat(run.folder, _NAME_CHARS)}"
    opening = f"- [{exchange.place}] {what} -> {_verdict(exchange, run.step)}"
    closing = age
    if rerun:
        verdict = _verdict(rerun.exchange, rerun.step).strip() or quote(rerun.exchange.outcome.gist, _NAME_CHARS)
        closing += f"; run again at [{rerun.exchange.place}] as {quote(rerun.text, _NAME_CHARS)}: {verdict}"
    gist = exchange.outcome.gist
    brief, full = (f"{opening}{quote(gist, width)}{closing}" for width in (_BRIEF_CHARS, _FULL_CHARS))
    return NoteEntry(exchange.place, brief, full)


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
