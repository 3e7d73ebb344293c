"""How `install` and `uninstall` show their changes, ask, and write them."""

import argparse
import sys

from ctxledger.server.cli import say
from ctxledger.server.cli.host_options import add_host_options
from ctxledger.server.render.terminal import printable
from ctxledger.server.setup.backups import prune_backups
from ctxledger.server.setup.change import ConfigChange


def add_change_options(parser: argparse.ArgumentParser) -> None:
    add_host_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the change and write nothing")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask; it asks only in a terminal")


def apply_changes(changes: list[ConfigChange], args: argparse.Namespace, *, undoing: bool) -> None:
    try:
        _apply(changes, args, undoing=undoing)
    finally:
        if not args.dry_run:
            prune_backups()


def _apply(changes: list[ConfigChange], args: argparse.Namespace, *, undoing: bool) -> None:
    for change in changes:
        for remark in change.remarks:
            say(printable(remark))
    changes = [change for change in changes if change.after != change.before]
    if not changes:
        say("Nothing to change in the config.")
        return
    for change in changes:
        say("\n".join(map(printable, change.diff())))
    if args.dry_run or not _is_confirmed(args):
        say("Nothing was written.")
        return
    for change in changes:
        backup = change.write(undoing=undoing)
        say(f"Changed {change.path} (backup: {backup})" if backup else f"Changed {change.path}")
    if undoing:
        say(f"Restart {args.host}.")
    else:
        say(f"Restart {args.host}. Check it with: ctxledger doctor {args.host}")


def _is_confirmed(args: argparse.Namespace) -> bool:
    in_a_terminal = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    if args.yes or not in_a_terminal:
        return True
    return input("Write this? [y/N] ").strip().lower() in ("y", "yes")
