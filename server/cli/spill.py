import argparse
import sys

from ctxledger.server.cli import say, shell_caller
from ctxledger.tools.spill.spiller import Spiller
from ctxledger.tools.storage.files import read_chunks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: standard input")


def run(args: argparse.Namespace) -> None:
    caller = shell_caller(args)
    spiller = Spiller(caller, "cli/spill", limits=caller.limits())
    with sys.stdin.buffer if args.file == "-" else open(args.file, "rb") as file:
        say(spiller.notice(read_chunks(file), spiller.limits))
