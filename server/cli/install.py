import argparse
from functools import partial
from pathlib import Path

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.policies.loader import active_policy
from ctxledger.policies.model import Policy
from ctxledger.server.cli.host_changes import add_change_options, apply_changes, has_terminal, plan_changes
from ctxledger.server.cli.host_options import config_path, may_have_own_hook
from ctxledger.server.cli.shell import say
from ctxledger.server.render.terminal import table
from ctxledger.server.setup.change import ConfigChange
from ctxledger.server.setup.config import BOM_FIX, bom_problem, read_config
from ctxledger.server.setup.entries import OWN_NAME, server_entries
from ctxledger.server.setup.gateway.edits import GatewayEdit
from ctxledger.server.setup.gateway.file import decode_gateway
from ctxledger.server.setup.hook_edits import add_hooks, repair_hooks
from ctxledger.server.setup.hosts import HOOK_FORMS, HOSTS, found_hosts
from ctxledger.server.setup.launcher import (
    Launcher,
    lasting_launcher,
    make_lasting,
    option_value,
    runtime_to_copy,
    updated_options,
)
from ctxledger.server.setup.server_edits import add_own_entry, own_entry_options, wrap_servers

_CODEX_TRUST = (
    "Codex runs a new or changed hook only once you trust it: start codex, enter /hooks and review ctxledger's."
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_change_options(parser)
    for name, text in (
        ("only", "Wrap or move only the servers with these names."),
        ("skip", "Do not wrap or move the servers with these names."),
    ):
        parser.add_argument(f"--{name}", action="extend", nargs="+", default=[], metavar="NAME", help=text)
    parser.add_argument(
        "--hooks",
        action="store_true",
        help="Also add hooks, which guard the host's built-in tools and restore state after a compaction. "
        f"The hosts that have hooks are {', '.join(HOOK_FORMS)}.",
    )
    parser.add_argument(
        "--gateway",
        action="store_true",
        help="Move the host's local servers behind serve, which shortens the tool list and lets scripts call them. "
        "Outside a terminal, this needs --yes.",
    )


def run(args: argparse.Namespace) -> None:
    if not args.host and not args.config:
        _list_hosts()
        return
    path = config_path(args)
    if args.hooks and args.host not in HOOK_FORMS:
        raise LedgerError(f"--hooks is for {', '.join(HOOK_FORMS)}.")
    launcher = lasting_launcher(args.policy)
    edit_hooks = partial(_edit_hooks, launcher=launcher, args=args) if args.hooks or may_have_own_hook(args) else None
    changes = plan_changes(args, partial(_edit_servers, launcher=launcher, args=args), edit_hooks)
    if args.gateway:
        _explain_gateway(changes[0], args)
    if not args.dry_run and (runtime := runtime_to_copy()):
        make_lasting()
        say(f"Copied this environment to {runtime}.")
    apply_changes(changes, args, undoing=False)
    if problem := bom_problem(args.host, path, changes[0].after):
        say(f"Problem: {problem} {BOM_FIX}")


def _explain_gateway(change: ConfigChange, args: argparse.Namespace) -> None:
    # Not at the top: it brings in all of `serve`'s tools, which would be a third of a plain install's time.
    from ctxledger.server.cli.host_gateway import say_what_changes

    if not (change.companion and change.companion.after):
        return
    gateway = decode_gateway(change.companion.after)
    moving = [name for name in change.old_value.get(change.host.key) or () if name in gateway.servers]
    if not moving:
        return
    say_what_changes(gateway, _policy_of_reader(change, args))
    if not (args.yes or args.dry_run or has_terminal()):
        raise LedgerError(f"To move {', '.join(moving)} on these terms, add --yes. Nothing was changed.")


def _policy_of_reader(change: ConfigChange, args: argparse.Namespace) -> Policy:
    """The one that our entry will run under."""
    options = updated_options(
        own_entry_options(change.config.value, change.host), lasting_launcher(args.policy).options
    )
    home = option_value(options, "--home")
    return active_policy(option_value(options, "--policy"), Path(home) if home else None)


def _list_hosts() -> None:
    if found := found_hosts():
        say(table(["Host", "Config"], found.items()))
    else:
        say(f"No host found. ctxledger knows {', '.join(HOSTS)}.")
    say("Set one up with: ctxledger install HOST")


def _edit_servers(change: ConfigChange, launcher: Launcher, args: argparse.Namespace) -> None:
    host = HOSTS[args.host]
    names = [server.name for server in server_entries(change.config.value, host)]
    if args.gateway or args.only or args.skip:
        moved = GatewayEdit(change, args.host).gateway.servers
        names += moved
        if not args.gateway and (named := sorted(_split_names(args.only + args.skip, names) & set(moved))):
            raise LedgerError(f"{named[0]} is behind the gateway. To bring it back, use --gateway --skip {named[0]}.")
    only, skipped = _split_names(args.only, names), _split_names(args.skip, names)
    if unknown := sorted((only | skipped) - set(names)):
        raise LedgerError(f"{change.path} has no server {unknown[0]}. {nearest(unknown[0], names)}")
    unchosen = set(names) - only if only else set()
    is_first_install = not change.record.written
    if is_first_install:
        change.record.own_entry = OWN_NAME not in names
    add_own_entry(change.config, host, launcher)
    if args.gateway:
        upstreams = _policy_of_reader(change, args).upstreams
        GatewayEdit(change, args.host).move(unchosen=unchosen, skipped=skipped, upstreams=upstreams)
    remarks = wrap_servers(change.config, host, launcher, skipped | unchosen)
    if not args.gateway:  # which has already said why each server stays
        change.remarks = remarks


def _edit_hooks(change: ConfigChange, launcher: Launcher, args: argparse.Namespace) -> None:
    # Our own entry reads the hooks' pointers, so they need its home.
    host = HOSTS[args.host]
    _, servers = read_config(config_path(args), toml=host.toml)
    launcher = launcher._replace(options=updated_options(own_entry_options(servers.value, host), launcher.options))
    before = change.config.data
    if args.hooks:
        add_hooks(change.config, args.host, launcher)
    else:
        repair_hooks(change.config, args.host, launcher)
    if args.host == "codex" and change.config.data != before:
        change.remarks.append(_CODEX_TRUST)


def _split_names(given: list[str], known: list[str]) -> set[str]:
    """`a,b` is two names, unless a server is called that."""
    names = set()
    for word in given:
        names.update([word] if word in known else word.split(","))
    return names
