import argparse

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.server.cli import say
from ctxledger.server.cli.host_changes import add_change_options, apply_changes
from ctxledger.server.cli.host_options import config_path, hook_settings_path
from ctxledger.server.render.terminal import printable, table
from ctxledger.server.setup.change import ConfigChange
from ctxledger.server.setup.entries import OWN_NAME, server_entries
from ctxledger.server.setup.hook_edits import add_hook
from ctxledger.server.setup.hosts import HOSTS, found_hosts
from ctxledger.server.setup.launcher import Launcher, lasting_launcher, make_lasting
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
    servers = ConfigChange(config_path(args), toml=HOSTS[args.host].toml)
    if args.hooks and args.host != "claude-code":
        raise LedgerError("--hooks is for claude-code only.")
    launcher = lasting_launcher(args.policy)
    _edit_servers(servers, launcher, args)
    changes = [servers]
    if args.hooks:
        settings = ConfigChange(hook_settings_path(args))
        add_hook(settings.config, launcher)
        changes.append(settings)
    if not args.dry_run:
        make_lasting()
    apply_changes(changes, args, undoing=False)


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
    for remark in wrap_servers(change.config, host, launcher, skipped):
        say(printable(remark))


def _split_names(given: list[str], known: list[str]) -> set[str]:
    """`a,b` is two names, unless a server is called that."""
    names = set()
    for word in given:
        names.update([word] if word in known else word.split(","))
    return names
