import argparse
import sys
from functools import partial

from ctxledger.server.cli import say, shell_caller
from ctxledger.tools.spill.spiller import Spiller
from ctxledger.tools.storage.blocks import BLOCK


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: standard input")


def run(args: argparse.Namespace) -> None:
    caller = shell_caller(args)
    spiller = Spiller(caller, "cli/spill", limits=caller.limits())
    with sys.stdin.buffer if args.file == "-" else open(args.file, "rb") as file:
        say(spiller.notice(iter(partial(file.read, BLOCK), b""), spiller.limits))
