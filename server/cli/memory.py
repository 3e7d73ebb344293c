import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple, get_args

from tqdm import tqdm

from ctxledger.policies.errors import LedgerError
from ctxledger.server.cli import add_common_options
from ctxledger.server.cli.options import add_options, given
from ctxledger.server.cli.shell import read_text, say, shell_caller
from ctxledger.server.cli.tool_help import TOOL_HELP
from ctxledger.server.render.controls import spelled_out
from ctxledger.server.render.private_file import private_file
from ctxledger.server.render.terminal import PROGRESS_DELAY
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import GLOBAL, Project
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.memory.arguments import SearchScope, WriteScope
from ctxledger.tools.memory.entry import TEAM
from ctxledger.tools.memory.memories import Memories
from ctxledger.tools.memory.replies import entry_label
from ctxledger.tools.memory.tools import MEMORY_FORGET, MEMORY_READ, MEMORY_SEARCH, MEMORY_WRITE
from ctxledger.tools.memory.transfer import export_line, read_entries
from ctxledger.tools.text.wording import clip


class _ToolAction(NamedTuple):
    tool: Tool
    positional: str  # the argument that needs no --name


_TOOL_ACTIONS = {
    "add": _ToolAction(MEMORY_WRITE, "text"),
    "search": _ToolAction(MEMORY_SEARCH, "query"),
    "read": _ToolAction(MEMORY_READ, "id"),
    "forget": _ToolAction(MEMORY_FORGET, "id"),
}
_BATCH = 500  # entries in one transaction, so that other writers get their turn
_LISTED_CHARS = 100


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    def add_action(name: str, job: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=job, description=job, conflict_handler="resolve")
        add_common_options(action)
        return action

    for name, (tool, positional) in _TOOL_ACTIONS.items():
        action = add_action(name, TOOL_HELP[tool.name].summary)
        add_options(action, tool, positional=positional)
        if always := TOOL_HELP[tool.name].arguments.get("always"):
            # A flag, in place of the option that takes a value.
            action.add_argument("--always", action=argparse.BooleanOptionalAction, help=always)

    listing = add_action("list", "List the current memories, one on each line.")
    listing.add_argument(
        "--scope",
        choices=get_args(SearchScope),
        help="Which memories to list. By default they are this project's, the global ones and the team's.",
    )

    export = add_action("export", "Write memories, with their history, as JSON Lines.")
    export.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="The file to write, which must not exist yet. The default is standard output.",
    )
    export.add_argument(
        "--scope",
        choices=get_args(SearchScope),
        default="all",
        help="Which memories to export. The default is `all`, which leaves out the team's.",
    )

    load = add_action("import", "Add the memories in an export, a Markdown file, or the file of MCP's server-memory.")
    load.add_argument("file", metavar="FILE", help="The file to import. Give - for standard input.")
    load.add_argument(
        "--scope", choices=get_args(WriteScope), help="The scope for entries that name none. The default is `project`."
    )


def run(args: argparse.Namespace) -> None:
    caller = shell_caller(args)
    if args.action == "list":
        _list(args, caller)
    elif args.action == "export":
        _export(args, caller)
    elif args.action == "import":
        _import(args, caller)
    else:
        _call_tool(args, caller)


def _call_tool(args: argparse.Namespace, caller: Caller) -> None:
    if args.action == "search":
        # This process ends with its answer, so it cannot leave the model to the background.
        with tqdm(desc="Embedding", unit=" batches", delay=PROGRESS_DELAY) as progress:
            Memories(caller).embed_all(after_batch=progress.update, warns=False)  # the reply says if it did not load
    tool = _TOOL_ACTIONS[args.action].tool
    reply = tool(given(args, tool), caller)
    # Also through a pipe, a teammate's text could move the cursor and write over the name of its author.
    must_be_exact = args.action == "read" and not sys.stdout.isatty()
    say(reply if must_be_exact else spelled_out(reply))


def _list(args: argparse.Namespace, caller: Caller) -> None:
    lines = []
    for entry in Memories(caller).entries(args.scope):
        if entry.current:
            one_line = " ".join(entry.text.split())
            lines.append(f"{entry_label(entry, caller)}: {clip(one_line, _LISTED_CHARS)}")
    _write_lines(sys.stdout.buffer, map(spelled_out, lines))


def _export(args: argparse.Namespace, caller: Caller) -> None:
    lines = map(export_line, Memories(caller).exported(args.scope))
    if not args.file:
        _write_lines(sys.stdout.buffer, lines)
        return
    try:
        with private_file(Path(args.file), replace=False) as file:
            _write_lines(file, lines)
    except FileExistsError:
        raise LedgerError(f"{args.file} already exists, and was left as it is. Export to a new file.") from None
    except OSError as error:
        raise LedgerError(f"Cannot export to {args.file}: {error.strerror}.") from None


def _write_lines(file: BinaryIO, lines: Iterable[str]) -> None:
    file.writelines(line.encode() + b"\n" for line in lines)
    file.flush()


def _import(args: argparse.Namespace, caller: Caller) -> None:
    project = Project() if args.scope == GLOBAL else caller.project
    scope = TEAM if args.scope == TEAM else project.name
    entries = read_entries(read_text(args.file), args.file, scope, project.folder)
    memories = Memories(caller)
    restore = memories.restore_shared if args.scope == TEAM else memories.restore
    added = 0
    with tqdm(total=len(entries), desc="Importing", unit=" memories", delay=PROGRESS_DELAY) as progress:
        for start in range(0, len(entries), _BATCH):
            batch = entries[start : start + _BATCH]
            try:
                added += restore(batch)
            except LedgerError as error:
                if not start:
                    raise
                raise LedgerError(
                    f"The first {start:,} of {len(entries):,} are saved, and importing again adds the rest. "
                    f"The next batch failed: {error}"
                ) from None
            progress.update(len(batch))
    summary = f"Imported {added:,} of {len(entries):,}"
    if added < len(entries):
        summary += "; the rest were already here"
    say(f"{summary}.")
