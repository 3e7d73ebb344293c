import argparse
import sys

from ctxledger.server.cli import add_common_options, read_text, say, shell_caller
from ctxledger.server.cli.options import add_options, given
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import GLOBAL, Project
from ctxledger.tools.memory.tools import MEMORY_FORGET, MEMORY_READ, MEMORY_SEARCH, MEMORY_WRITE, label
from ctxledger.tools.text.wording import clip

_TOOLS = {
    "add": (MEMORY_WRITE, "text"),
    "search": (MEMORY_SEARCH, "query"),
    "read": (MEMORY_READ, "id"),
    "forget": (MEMORY_FORGET, "id"),
}
_BATCH = 500  # entries in one transaction, so that other writers get their turn
_MODEL_WAIT = 30


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    def action(name: str, job: str) -> argparse.ArgumentParser:
        add_common_options(child := actions.add_parser(name, help=job, description=job))
        return child

    for name, (tool, positional) in _TOOLS.items():
        add_options(action(name, tool.description), tool, positional=positional)
    scopes = ["project", GLOBAL, "all"]
    action("list", "List memories.").add_argument("--scope", choices=scopes, help="default: project and global")
    export = action("export", "Write memories, with their history, as JSON Lines.")
    export.add_argument("file", nargs="?", metavar="FILE", help="a new file; default: standard output")
    export.add_argument("--scope", choices=scopes, default="all", help="default: all")
    load = action("import", "Add an export, a Markdown file or server-memory's file.")
    load.add_argument("file", metavar="FILE", help="- for standard input")
    load.add_argument("--scope", choices=scopes[:2], help="for entries that name none; default: project")


def run(args: argparse.Namespace) -> None:
    caller = shell_caller(args)
    if args.action == "search":
        _embed_all(caller)
    if args.action in _TOOLS:
        tool = _TOOLS[args.action][0]
        say(tool(given(args, tool), caller))
    else:
        (_import if args.action == "import" else _write_out)(args, caller)


def _embed_all(caller: Caller) -> None:
    """This process ends with its answer, so it cannot leave the model to the background."""
    from ctxledger.tools.memory.store import memory_at
    from ctxledger.tools.memory.vectors import filler
    from ctxledger.tools.search.embedder import embedder

    if (model := embedder(caller.policy.memory.model)) and model.settled.wait(_MODEL_WAIT) and model.ready:
        from tqdm import tqdm

        for _ in tqdm(
            iter(filler(memory_at(caller.home), model).catch_up, True), "Embedding", delay=1, unit=" batches"
        ):
            pass


def _write_out(args: argparse.Namespace, caller: Caller) -> None:
    from ctxledger.tools.memory.store import memory_at
    from ctxledger.tools.memory.transfer import export_line

    scopes = {None: [caller.project.name, GLOBAL], "project": [caller.project.name], GLOBAL: [GLOBAL]}.get(args.scope)
    entries = memory_at(caller.home).entries(scopes)
    if args.action == "list":
        lines = (f"{label(each, caller)}: {clip(' '.join(each.text.split()), 100)}" for each in entries if each.current)
    else:
        lines = (export_line(entry) for entry in entries)
    with open(args.file, "xb") if getattr(args, "file", None) else sys.stdout.buffer as file:
        file.writelines(line.encode() + b"\n" for line in lines)


def _import(args: argparse.Namespace, caller: Caller) -> None:
    from tqdm import tqdm

    from ctxledger.tools.memory.store import memory_at
    from ctxledger.tools.memory.transfer import read_entries

    project = Project() if args.scope == GLOBAL else caller.project
    entries = read_entries(read_text(args.file), args.file, project.name, project.folder)
    added = 0
    with tqdm(total=len(entries), desc="Importing", unit=" memories", delay=1) as progress:
        for start in range(0, len(entries), _BATCH):
            added += memory_at(caller.home).restore(batch := entries[start : start + _BATCH])
            progress.update(len(batch))
    say(f"Imported {added:,} of {len(entries):,}{'; the rest were already here' * (added < len(entries))}.")
