import argparse
import sys

from ctxledger.server.cli.shell import say, shell_caller
from ctxledger.tools.spill.calls import call_record
from ctxledger.tools.spill.spiller import Spiller
from ctxledger.tools.storage.blocks import Spill, read_chunks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="The file to store. The default is standard input."
    )


def run(args: argparse.Namespace) -> None:
    caller = shell_caller(args)
    spiller = Spiller(caller, "cli/spill", limits=caller.limits())

    def record_file(spill: Spill) -> None:
        if args.file != "-":
            caller.store.record_call(spill.id, spiller.origin, call_record(spiller.origin.tool, {"path": args.file}))

    with sys.stdin.buffer if args.file == "-" else open(args.file, "rb") as file:
        say(spiller.notice(read_chunks(file), spiller.limits, record_file))
