import argparse
from functools import partial

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.server.cli import say
from ctxledger.server.cli.host_changes import add_change_options, apply_changes
from ctxledger.server.cli.host_options import config_path, hook_settings_path, may_have_own_hook
from ctxledger.server.render.terminal import table
from ctxledger.server.setup.change import ConfigChange
from ctxledger.server.setup.config import BOM_FIX, bom_problem
from ctxledger.server.setup.entries import OWN_NAME, server_entries
from ctxledger.server.setup.hook_edits import add_hook, repair_hooks
from ctxledger.server.setup.hosts import HOSTS, found_hosts
from ctxledger.server.setup.launcher import Launcher, lasting_launcher, make_lasting, runtime_to_copy
from ctxledger.server.setup.server_edits import add_own_entry, wrap_servers


def configure(parser: argparse.ArgumentParser) -> None:
    add_change_options(parser)
    for name, text in (("only", "wrap only these servers"), ("skip", "do not wrap these servers")):
        parser.add_argument(f"--{name}", action="extend", nargs="+", default=[], metavar="NAME", help=text)
    parser.add_argument("--hooks", action="store_true", help="claude-code: also spill oversized shell output")


def run(args: argparse.Namespace) -> None:
    if not args.host and not args.config:
        _list_hosts()
        return
    path = config_path(args)
    if args.hooks and args.host != "claude-code":
        raise LedgerError("--hooks is for claude-code only.")
    launcher = lasting_launcher(args.policy)
    host = HOSTS[args.host]
    servers = ConfigChange(path, host, partial(_edit_servers, launcher=launcher, args=args))
    changes = [servers]
    if args.hooks or may_have_own_hook(args):
        edit_hooks = add_hook if args.hooks else repair_hooks
        changes.append(ConfigChange(hook_settings_path(args), host, lambda change: edit_hooks(change.config, launcher)))
    if not args.dry_run and (runtime := runtime_to_copy()):
        make_lasting()
        say(f"Copied this environment to {runtime}.")
    apply_changes(changes, args, undoing=False)
    if problem := bom_problem(args.host, path, servers.after):
        say(f"Problem: {problem} {BOM_FIX}")


def _list_hosts() -> None:
    if found := found_hosts():
        say(table(["Host", "Config"], found.items()))
    else:
        say(f"No host found. ctxledger knows {', '.join(HOSTS)}.")
    say("Set one up with: ctxledger install HOST")


def _edit_servers(change: ConfigChange, launcher: Launcher, args: argparse.Namespace) -> None:
    host = HOSTS[args.host]
    names = [server.name for server in server_entries(change.config.value, host)]
    only, skipped = _split_names(args.only, names), _split_names(args.skip, names)
    if unknown := sorted((only | skipped) - set(names)):
        raise LedgerError(f"{change.path} has no server {unknown[0]}. {nearest(unknown[0], names)}")
    if only:
        skipped |= set(names) - only
    is_first_install = not change.record.written
    if is_first_install:
        change.record.own_entry = OWN_NAME not in names
    add_own_entry(change.config, host, launcher)
    change.remarks = wrap_servers(change.config, host, launcher, skipped)


def _split_names(given: list[str], known: list[str]) -> set[str]:
    """`a,b` is two names, unless a server is called that."""
    names = set()
    for word in given:
        names.update([word] if word in known else word.split(","))
    return names
