import argparse

from ctxledger.policies.errors import LedgerError
from ctxledger.server.cli import say, shell_caller
from ctxledger.tools.text.wording import plural


def configure(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("id", nargs="?", metavar="ID", help="one spill")
    which.add_argument("--all", action="store_true", help="every spill, of every host and project")


def run(args: argparse.Namespace) -> None:
    count = shell_caller(args).store.purge(args.id)
    if args.id and not count:
        raise LedgerError(f"There is no spill {args.id} to delete.")
    say(f"Deleted {plural(count, 'spill')}.")
