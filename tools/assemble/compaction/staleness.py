"""Find the last call that may have changed files without naming them, as a formatter or a build does."""

import re
from collections.abc import Sequence

from ctxledger.tools.assemble.compaction.effects import names
from ctxledger.tools.assemble.compaction.exchanges import Exchange
from ctxledger.tools.assemble.compaction.programs import kind_of, launched
from ctxledger.tools.assemble.compaction.shell import Command

_CHECKERS = names("pytest unittest mypy pyright flake8 pylint jest vitest mocha")
_REWRITING_FLAG = re.compile(r"-u$|--.*(?:update|fix|write|regen|snapshot)")
# The options with which a program that mostly reads can write.
_WRITING_FLAGS = {
    "find": names("-exec -execdir"),
    "fd": names("-x -X --exec --exec-batch"),
    "awk": names("-i"),
    "sort": names("-o --output"),
    "curl": names("-o -O --output --remote-name"),
}


def last_possible_change(exchanges: Sequence[Exchange]) -> tuple[int, int]:
    """Its place, or -1 if there is none, and which command of its line it is."""
    changes = [(-1, 0)]
    for exchange in exchanges:
        if exchange.commands:
            changes += [(exchange.place, step) for step, each in enumerate(exchange.commands) if _may_write(each)]
        elif exchange.code or (exchange.effect in ("writes", "unknown") and not exchange.outcome.failed):
            changes.append((exchange.place, 0))
    return max(changes)


def _may_write(command: Command) -> bool:
    if launched(command) in _CHECKERS:
        return any(map(_REWRITING_FLAG.match, command.words))
    if command.program in ("source", "."):
        return not command.text.endswith("activate")
    return kind_of(command) != "reads" or any(word in _WRITING_FLAGS.get(command.program, ()) for word in command.words)
