"""How `install` and `uninstall` show their changes, ask, and write them."""

import argparse
import sys
from collections.abc import Callable

from ctxledger.server.cli.host_options import add_host_options, config_path, hook_settings_path
from ctxledger.server.cli.shell import say
from ctxledger.server.render.terminal import printable
from ctxledger.server.setup.backups import prune_backups
from ctxledger.server.setup.change import ConfigChange
from ctxledger.server.setup.hosts import HOSTS

ChangeEdit = Callable[[ConfigChange], None]


def add_change_options(parser: argparse.ArgumentParser) -> None:
    add_host_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="Show the change, and write nothing.")
    parser.add_argument(
        "-y",
        "--yes",
        action="store_true",
        help="Make the change without asking. The question is asked only in a terminal.",
    )


def plan_changes(
    args: argparse.Namespace, edit_servers: ChangeEdit, edit_hooks: ChangeEdit | None
) -> list[ConfigChange]:
    """One change for each file, with that of the servers first."""
    path, host = config_path(args), HOSTS[args.host]
    if edit_hooks is None:
        return [ConfigChange(path, host, edit_servers)]
    hooks_path = hook_settings_path(args.host, args)
    if hooks_path != path:
        return [ConfigChange(path, host, edit_servers), ConfigChange(hooks_path, host._replace(toml=False), edit_hooks)]

    def edit_both(change: ConfigChange) -> None:
        edit_servers(change)
        edit_hooks(change)

    return [ConfigChange(path, host, edit_both)]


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
    changes = [change for change in changes if change.is_needed]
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


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def _is_confirmed(args: argparse.Namespace) -> bool:
    if args.yes or not has_terminal():
        return True
    return input("Write this? [y/N] ").strip().lower() in ("y", "yes")
