"""What common programs do: only read, change files, change something else, or run code."""

import posixpath
import re
from collections.abc import Sequence
from typing import Literal

from ctxledger.tools.assemble.compaction.effects import Effect, names
from ctxledger.tools.assemble.compaction.shell import Command

_READERS = names(
    "cat head tail less nl ls dir tree find fd grep egrep rg ag sed awk wc sort uniq cut tr diff cmp stat file du df "
    "pwd which type whoami date jq xxd od ps echo printf cd export source . set true false sleep test [ [[ for while "
    "done fi } read basename dirname realpath Get-Content Get-ChildItem Select-String"
)
_FILE_CHANGERS = names("rm mv cp touch tee patch apply_patch")
_CHANGERS = names("mkdir rmdir chmod chown ln kill pkill tar unzip zip scp rsync ssh wget")
_GIT_READS = names("status diff log show blame grep ls-files rev-parse describe shortlog reflog cat-file")
_GIT_LISTS = names("branch tag remote")  # with no operand
# Programs whose subcommand says what they do.
_MANAGERS = names("pip pip3 uv npm pnpm yarn cargo go apt apt-get brew conda docker kubectl helm terraform gh aws")
_CHANGING_SUBCOMMANDS = names(
    "install uninstall add remove rm publish push deploy apply create delete destroy merge close edit comment upgrade"
)
_SENDING_FLAGS = names("-d --data --data-raw --data-binary --json -F -T POST PUT PATCH DELETE -XPOST -XPUT -XDELETE")
_LAUNCHERS = re.compile(r"npx|bunx|uvx?|poetry|run|timeout|\d+s?|python[\d.]*|node|(?:ba)?sh")
_FILE_NAME = re.compile(r"\.[a-z]*$")

ProgramKind = Literal["reads", "edits", "changes", "runs"]


def kind_of(command: Command) -> ProgramKind:
    program, operands = command.program, command.operands
    if program in _FILE_CHANGERS or edits_in_place(command):
        return "edits"
    if program == "git":
        return _kind_of_git(command)
    if program == "find" and not {"-delete", "rm", "-i"}.isdisjoint(command.words):
        return "changes"
    if program in _READERS or not program:
        return "edits" if command.outputs else "reads"
    if program == "curl":
        return "reads" if _SENDING_FLAGS.isdisjoint(command.words) else "changes"
    if program in _CHANGERS or (program in _MANAGERS and not _CHANGING_SUBCOMMANDS.isdisjoint(operands[:2])):
        return "changes"
    return "runs"


def _kind_of_git(command: Command) -> ProgramKind:
    verb, *rest = git_words(command)
    if verb in _GIT_READS or (verb in _GIT_LISTS and not rest) or rest[:1] == ["list"]:
        return "reads"
    checks_out_files = verb == "checkout" and ("--" in command.words or any(map(_FILE_NAME.search, rest)))
    return "edits" if checks_out_files or verb in ("restore", "apply", "add") else "changes"


def effect_of_line(commands: Sequence[Command]) -> Effect:
    kinds = set(map(kind_of, commands))
    if "changes" in kinds:
        return "writes"
    return "reads" if kinds == {"reads"} else "runs"


def launched(command: Command) -> str:
    """The program or script behind launchers such as `npx` and `python -m`. Inline code has none."""
    words = map(posixpath.basename, [command.program, *command.operands])
    name = next((name for name in words if not _LAUNCHERS.fullmatch(name)), "")
    return "" if name != command.program and "-c" in command.words[:2] else name


def edits_in_place(command: Command) -> bool:
    flags = ("-i", "-pi", "-Ei", "-ri", "-0pi", "--in-place")
    return command.program in ("sed", "perl") and any(word.startswith(flags) for word in command.words)


def git_words(command: Command) -> list[str]:
    """The subcommand and its operands, past options such as `-C folder`."""
    operands = command.operands
    if command.words[1:2] in (["-C"], ["-c"]):
        operands = operands[1:]
    return operands or ["status"]
