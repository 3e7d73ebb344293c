import argparse
from itertools import chain

from ctxledger.policies.errors import LedgerError
from ctxledger.server.cli import say, shell_caller
from ctxledger.tools.storage.spills import parse_id
from ctxledger.tools.text.wording import plural


def configure(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("id", nargs="?", metavar="ID", help="one spill")
    which.add_argument("--all", action="store_true", help="every spill, of every host, project and token")


def run(args: argparse.Namespace) -> None:
    own = shell_caller(args).store
    pointer = None if args.all else parse_id(args.id)
    count, failures = 0, []
    for store in chain([own], own.token_stores()):
        try:
            count += store.purge(pointer)
        except LedgerError as error:  # the other stores are still purged
            failures.append(str(error))
    if failures:
        raise LedgerError(" ".join(failures))
    if args.id and not count:
        raise LedgerError(f"There is no spill {args.id} to delete.")
    say(f"Deleted {plural(count, 'spill')}.")
