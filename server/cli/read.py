import argparse

from ctxledger.server.cli.options import add_options, given
from ctxledger.server.cli.shell import say, shell_caller
from ctxledger.server.render.controls import unfiltered_stdout
from ctxledger.tools.spill.tools import SPILL_READ


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, SPILL_READ, positional="id")
    parser.add_argument(
        "--raw", action="store_true", help="Write the whole spill as its original bytes, even to a terminal."
    )


def run(args: argparse.Namespace) -> None:
    caller = shell_caller(args)
    if args.raw:
        with caller.open(args.id or "") as spill:
            unfiltered_stdout().writelines(spill.chunks())
    else:
        say(SPILL_READ(given(args, SPILL_READ), caller))
