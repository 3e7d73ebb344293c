"""Find the changes to files in calls: by file tools, patches, shell commands and the scripts that those run."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import msgspec

from ctxledger.tools.assemble.compaction.exchanges import Exchange
from ctxledger.tools.assemble.compaction.programs import edits_in_place, git_words, kind_of
from ctxledger.tools.assemble.compaction.scripts import read_script
from ctxledger.tools.assemble.compaction.sections import flat
from ctxledger.tools.assemble.compaction.shell import Command, split_commands
from ctxledger.tools.text.jsonvalues import Json

Verb = Literal["written", "edited", "deleted", "reverted", "stashed", "unstashed", "committed"]
Certainty = Literal["done", "unsure", "failed"]
EVERYTHING = "."  # the path of a revert of the whole tree

_PATH_FIELDS = ("path", "file_path", "filePath", "filepath", "filename", "notebook_path", "target_file")
_NEW_FIELDS = ("new_string", "new_str", "newText", "new_text", "insert_text", "new_source", "edits")
_TEXT_FIELDS = ("content", "file_text", "contents")
_OLD_FIELDS = ("old_string", "old_str", "oldText", "old_text")
_PATCHED = re.compile(
    r"^\*\*\* (?P<verb>Update|Add|Delete) File: (?P<path>.*\S)(?:\r?\n\*\*\* Move to: (?P<target>.*\S))?"
    r"|^(?:\+\+\+ (?:b/)?|patching file )(?!/dev/null)(?P<diffed>\S+)",
    re.M,
)
_PATCH_VERBS: dict[str, Verb] = {"Add": "written", "Delete": "deleted"}
_CHANGED_LINE = re.compile(r"^[+-](?![+-]{2}).*\S", re.M)
_RM_COMPLAINT = re.compile(r"^rm: cannot remove", re.M)
_MESSAGE_FLAG = re.compile(r"-[a-z]*m|--message")
_OUTPUT_CHARS = 80
_PLAIN_PATH = re.compile(r"[^\s$`{}]+")


class Edit(NamedTuple):
    path: str
    verb: Verb
    detail: str  # the edit as it was issued
    certainty: Certainty = "done"
    place: int = 0
    step: int = 0  # which command of its line
    aim: str = ""  # what the agent said as it wrote the edit
    origin: str = ""  # the file that it was moved or copied from
    carried: tuple["Edit", ...] = ()  # the edits that stood in that file
    within: str = ""  # the folder to which a revert of EVERYTHING is limited


class _Source(NamedTuple):
    """A file whose text is known, and which may be run or applied later."""

    text: str
    aim: str


def find_edits(exchanges: Sequence[Exchange]) -> list[Edit]:
    sources: dict[str, _Source] = {}  # by file name
    edits = []
    for exchange in exchanges:
        if exchange.effect != "reads":
            found = _shell_edits(exchange, sources) if exchange.commands else _tool_edits(exchange, sources)
            edits += [edit._replace(place=exchange.place, aim=edit.aim or exchange.said) for edit in found]
    return edits


def is_file_tool(exchange: Exchange) -> bool:
    return not exchange.commands and not exchange.code and any(_tool_edits(exchange, {}))


def _tool_edits(exchange: Exchange, sources: dict[str, _Source]) -> Iterator[Edit]:
    certainty: Certainty = "failed" if exchange.outcome.failed else "done"
    path = exchange.field(*_PATH_FIELDS)
    if exchange.code:
        yield from _script_edits(exchange.code, "inline code", exchange)
    elif not path:
        for edit in _patch_edits(exchange.field("patch", "input", "diff")):
            yield edit._replace(certainty=certainty)
    elif exchange.field("command") == "undo_edit":
        yield Edit(posixpath.normpath(path), "edited", "the edit before it was undone", certainty)
    elif "true" in (exchange.field("dryRun"), exchange.field("dry_run")):
        return
    elif exchange.field(*_NEW_FIELDS) or exchange.field(*_OLD_FIELDS):
        detail = " ".join(_difference(old, new) for old, new in _replacements(exchange))
        yield Edit(posixpath.normpath(path), "edited", detail, certainty)
    elif not exchange.fields.keys().isdisjoint(_TEXT_FIELDS):
        text = exchange.field(*_TEXT_FIELDS)
        sources[posixpath.basename(path)] = _Source(text, exchange.said)
        yield Edit(posixpath.normpath(path), "written", f"begins: {text}" if text else "empty", certainty)


def _replacements(exchange: Exchange) -> list[tuple[str, str]]:
    """Each old text with its new one. Tools such as MultiEdit take a list of them."""
    try:
        edits = msgspec.json.decode(exchange.field("edits"), type=list[Json])
    except (ValueError, RecursionError):
        edits = []
    pairs = [(_text_of(each, _OLD_FIELDS), _text_of(each, _NEW_FIELDS)) for each in edits]
    if any(map(any, pairs)):
        return pairs
    return [(exchange.field(*_OLD_FIELDS), exchange.field(*_NEW_FIELDS))]


def _text_of(edit: Json, names: tuple[str, ...]) -> str:
    return next((str(edit[name]) for name in names if name in edit), "")


def _difference(old: str, new: str) -> str:
    """The lines that came, then those that went."""
    before, after = dict.fromkeys(old.splitlines()), dict.fromkeys(new.splitlines())
    added = [f"+{line.strip()}" for line in after if line not in before and line.strip()]
    removed = [f"-{line.strip()}" for line in before if line not in after and line.strip()]
    return " ".join(added + removed)


def _patch_edits(patch: str) -> Iterator[Edit]:
    headers = list(_PATCHED.finditer(patch))
    for number, header in enumerate(headers, 1):
        end = headers[number].start() if number < len(headers) else len(patch)
        lines = _CHANGED_LINE.findall(patch, header.end(), end)
        path = header["path"] or header["diffed"]
        yield Edit(path, _PATCH_VERBS.get(header["verb"], "edited"), " ".join(lines))
        if header["target"]:
            yield from _copied([path], header["target"], moved=True)


def _script_edits(code: str, name: str, exchange: Exchange) -> Iterator[Edit]:
    """A script that failed may have written before it stopped."""
    outcome = exchange.outcome
    paths, new_text = read_script(code)
    detail = f"by {name}"
    if outcome.gist:
        detail += f" (output: {flat(outcome.gist, _OUTPUT_CHARS)})"
    if new_text:
        detail += f", with the new text: {new_text}"
    for path in paths:
        yield Edit(path, "edited", detail, "unsure" if outcome.failed or outcome.complains else "done")


def _shell_edits(exchange: Exchange, sources: dict[str, _Source]) -> Iterator[Edit]:
    for step, command in enumerate(exchange.commands):
        for edit in _command_edits(command, exchange, sources):
            if not _PLAIN_PATH.fullmatch(edit.path.replace(" ", "")):
                continue
            certainty = edit.certainty if edit.certainty != "done" else _certainty(edit, command, exchange)
            path = edit.path if edit.path == EVERYTHING else command.path(edit.path)
            origin = edit.origin and command.path(edit.origin)
            yield edit._replace(path=path, origin=origin, certainty=certainty, step=step)


def _certainty(edit: Edit, command: Command, exchange: Exchange) -> Certainty:
    """A line has one exit code, so only a complaint shows which of its commands failed."""
    name = "|".join(re.escape(posixpath.basename(path.rstrip("/"))) for path in (edit.path, edit.origin) if path)
    complaint = rf"^(?:\S*sh|{re.escape(command.program)}|error|fatal): .*(?<![\w.-])(?:{name})(?![\w.-])"
    if command.program == "sed":
        complaint += "|^sed: -e"
    if kind_of(command) != "runs" and re.search(complaint, exchange.result, re.M):
        return "failed"
    if _RM_COMPLAINT.search(exchange.result) and command is _first_rm(exchange):
        return "done"  # it goes on past a file that it cannot remove, and it did not name this one
    if command.program == "patch" and "FAILED" in exchange.result:
        return "unsure"  # some hunks may have been applied
    if not exchange.outcome.failed:
        return "unsure" if _follows_a_complaint(command, exchange) else "done"
    if len(exchange.commands) == 1:
        return "unsure" if command.program == "rm" or kind_of(command) == "runs" else "failed"
    surely_ran = bool(exchange.outcome.exit_code) and command.after not in ("&&", "||")
    is_plain_write = command.program == "cat" and bool(command.heredoc)
    return "done" if surely_ran and is_plain_write and "syntax error" not in exchange.result else "unsure"


def _follows_a_complaint(command: Command, exchange: Exchange) -> bool:
    """With no exit code, whether its program complained, or one that it waited for with `&&`."""
    if exchange.outcome.exit_code is not None:
        return False
    chain: list[Command] = []
    for each in exchange.commands:
        chain = [*chain, each] if each.after == "&&" else [each]
        if each is command:
            break
    return any(f"\n{each.program}: " in f"\n{exchange.result}" for each in chain)


def _first_rm(exchange: Exchange) -> Command | None:
    return next((command for command in exchange.commands if command.program == "rm"), None)


def _command_edits(command: Command, exchange: Exchange, sources: dict[str, _Source]) -> Iterator[Edit]:
    program, operands = command.program, command.operands
    yield from _redirected(command, exchange, sources)
    if edits_in_place(command):
        yield from (Edit(path, "edited", command.text.removesuffix(path)) for path in _in_place_paths(command))
    elif program == "rm":
        yield from (Edit(path, "deleted", "") for path in operands)
    elif program == "touch":
        yield from (Edit(path, "edited", "touch") for path in operands)
    elif program in ("mv", "cp") and len(operands) > 1:
        yield from _copied(operands[:-1], operands[-1], moved=program == "mv")
    elif program in ("patch", "apply_patch") or (program == "git" and git_words(command)[0] == "apply"):
        yield from _applied(command, exchange, sources)
    elif program == "git":
        yield from _git_edits(command, exchange)
    elif kind_of(command) == "runs":
        yield from _run(command, exchange, sources)


def _copied(paths: list[str], target: str, *, moved: bool) -> Iterator[Edit]:
    is_folder = target.endswith(("/", ".")) or len(paths) > 1
    for path in paths:
        copy = posixpath.join(target, posixpath.basename(path.rstrip("/"))) if is_folder else target
        yield Edit(copy, "written", f"moved from {path}" if moved else f"copied from {path}", origin=path)
        if moved:
            yield Edit(path, "deleted", f"moved to {target}")


def _redirected(command: Command, exchange: Exchange, sources: dict[str, _Source]) -> Iterator[Edit]:
    is_tee = command.program == "tee"
    text = command.heredoc if is_tee or command.program == "cat" else ""
    for path in command.outputs + (command.operands if is_tee else []):
        if command.appends or (is_tee and "-a" in command.words):
            yield Edit(path, "edited", f"appended: {text or command.text}")
        else:
            sources[posixpath.basename(path)] = _Source(text, exchange.said)
            yield Edit(path, "written", f"begins: {text}" if text else f"output of {command.text}")


def _run(command: Command, exchange: Exchange, sources: dict[str, _Source]) -> Iterator[Edit]:
    yield from _script_edits(command.heredoc or " ".join(command.operands), "inline code", exchange)
    for name in [command.program, *map(posixpath.basename, command.operands[:1])]:
        source = sources.get(name)
        if source and name.endswith(".sh"):
            # It is given no sources, so that a script that runs itself ends.
            yield from _shell_edits(exchange._replace(commands=split_commands(source.text)), {})
        elif source:
            yield from (edit._replace(aim=source.aim) for edit in _script_edits(source.text, name, exchange))


def _in_place_paths(command: Command) -> list[str]:
    scripts = [word for flag, word in pairwise(command.words) if flag in ("-e", "-f", "-pe")]
    if scripts:
        return [word for word in command.operands if word not in scripts]
    return command.operands[1:]


def _applied(command: Command, exchange: Exchange, sources: dict[str, _Source]) -> Iterator[Edit]:
    if not {"--check", "--dry-run", "--stat"}.isdisjoint(command.words):
        return
    files = [posixpath.basename(name) for name in (command.source, *command.operands)]
    known = [sources[name].text for name in files if name in sources]
    texts = [command.heredoc, *known, *command.operands, exchange.result]
    edits = next((found for text in texts if (found := list(_patch_edits(text)))), [])
    for edit in edits:
        is_reversed = "-R" in command.words or "--reverse" in command.words
        yield edit._replace(detail=f"undid the patch {edit.detail}") if is_reversed else edit


def _restores_files(command: Command) -> bool:
    """Not if it makes a branch, or restores only the index."""
    if not {"--worktree", "-W"}.isdisjoint(command.words):
        return True
    return {"-b", "-B", "--staged", "-S"}.isdisjoint(command.words)


def _stashed_paths(command: Command) -> list[str]:
    """Those after `--`, or the operands of `stash push` that are not its message."""
    words = command.words
    if "--" in words:
        return words[words.index("--") + 1 :]
    _, *operands = git_words(command)
    if operands[:1] != ["push"]:
        return []
    messages = [word for flag, word in pairwise(words) if _MESSAGE_FLAG.fullmatch(flag)]
    return [word for word in operands[1:] if word not in messages]


def _git_edits(command: Command, exchange: Exchange) -> Iterator[Edit]:
    """The operand of a checkout may be a branch. It then matches no edited file, and so is never shown."""
    verb, *operands = git_words(command)
    if verb in ("checkout", "restore") and _restores_files(command):
        for path in operands:
            yield Edit(path, "reverted", command.text, within=command.folder if path == EVERYTHING else "")
    elif verb == "reset" and "--hard" in command.words:
        yield Edit(EVERYTHING, "reverted", command.text)
    elif verb == "stash" and operands[:1] in (["pop"], ["apply"]):
        yield Edit(EVERYTHING, "unstashed", command.text)
    elif verb == "stash" and operands[:1] not in (["list"], ["show"], ["drop"], ["clear"]):
        yield from (Edit(path, "stashed", command.text) for path in _stashed_paths(command) or [EVERYTHING])
    elif verb == "mv" and len(operands) > 1:
        yield from _copied(operands[:-1], operands[-1], moved=True)
    elif verb == "commit":
        words = {word for each in exchange.commands if each.program == "git" for word in each.words}
        takes_all = not words.isdisjoint({"-A", "--all", ".", "-a", "-am"})
        yield Edit(EVERYTHING, "committed", "", "done" if takes_all else "unsure")
    elif verb == "rm" and "--cached" not in command.words:
        yield from (Edit(path, "deleted", "") for path in operands)
