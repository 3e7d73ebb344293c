import argparse

from ctxledger.server.cli.options import add_options, given
from ctxledger.server.cli.shell import say, shell_caller
from ctxledger.tools.spill.tools import SPILL_QUERY


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, SPILL_QUERY, positional="id")


def run(args: argparse.Namespace) -> None:
    say(SPILL_QUERY(given(args, SPILL_QUERY), shell_caller(args)))
