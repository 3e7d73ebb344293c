import argparse
import os
import sys
from pathlib import Path

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.policies.loader import PRESETS, LivePolicy
from ctxledger.policies.paths import data_dir
from ctxledger.server.cli import say
from ctxledger.server.render.terminal import printable, table
from ctxledger.server.setup import entries, launcher
from ctxledger.server.setup.change import Change
from ctxledger.server.setup.hosts import HOSTS, claude_dir, found_hosts


def add_host_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", nargs="?", metavar="HOST", help=", ".join(HOSTS))
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="this file, such as a project's, not the user's own"
    )


def add_change_options(parser: argparse.ArgumentParser) -> None:
    add_host_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the change and write nothing")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask; it asks only in a terminal")


def configure(parser: argparse.ArgumentParser) -> None:
    add_change_options(parser)
    for name, text in (("only", "wrap only these servers"), ("skip", "do not wrap these servers")):
        parser.add_argument(f"--{name}", action="extend", nargs="+", default=[], metavar="NAME", help=text)
    parser.add_argument("--hooks", action="store_true", help="claude-code: also spill oversized shell output")


def config_path(args: argparse.Namespace) -> Path:
    if args.host not in HOSTS:
        raise LedgerError(f"Name a host. {nearest(args.host or '', HOSTS)}")
    return Path(args.config.expanduser().absolute() if args.config else HOSTS[args.host].config())


def settings_path(args: argparse.Namespace) -> Path:
    """Where Claude Code keeps hooks: the user's, or the unshared ones of the project that --config is in."""
    return config_path(args).parent / ".claude/settings.local.json" if args.config else claude_dir() / "settings.json"


def run(args: argparse.Namespace) -> None:
    if not args.host and not args.config:
        found = found_hosts()
        say(
            table(["Host", "Config"], found.items()) if found else f"No host found. ctxledger knows {', '.join(HOSTS)}."
        )
        say("Set one up with: ctxledger install HOST")
        return
    change = Change(config_path(args), toml=args.host == "codex")
    if args.hooks and args.host != "claude-code":
        raise LedgerError("--hooks is for claude-code only.")
    host, ours = HOSTS[args.host], entries.Launcher(launcher.command(), _options(args))
    known = list(entries.servers(change.config.value, host))
    names = [server.name for server in known]
    only, skip = (
        {part for name in given for part in ([name] if name in names else name.split(","))}
        for given in (args.only, args.skip)
    )
    for name in sorted((only | skip) - set(names)):
        raise LedgerError(f"{change.path} has no server {name}. {nearest(name, names)}")
    if not change.record.written:
        change.record.own_entry = entries.NAME not in names
    for remark in entries.add_servers(
        change.config, host, ours, lambda name: name not in skip and (not only or name in only)
    ):
        say(printable(remark))
    changes = [change]
    if args.hooks:
        changes.append(Change(settings_path(args)))
        entries.add_hook(changes[1].config, ours)
    if not args.dry_run:
        launcher.make_lasting()
    apply(changes, args, undoing=False)


def apply(changes: list[Change], args: argparse.Namespace, *, undoing: bool) -> None:
    changes = [change for change in changes if change.after != change.before]
    for change in changes:
        say("\n".join(map(printable, change.diff().split("\n"))))
    asks = not args.yes and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    if not changes:
        say("Nothing to change.")
    elif args.dry_run or (asks and input("Write this? [y/N] ").strip().lower() not in ("y", "yes")):
        say("Nothing was written.")
    else:
        for change in changes:
            backup = change.write(undoing=undoing)
            say(f"Changed {change.path}{f' (backup: {backup})' if backup else ''}")
        say(f"Restart {args.host}." + ("" if undoing else f" Check it with: ctxledger doctor {args.host}"))


def _options(args: argparse.Namespace) -> list[str]:
    """A host does not pass on this shell's variables, so what they chose is written out."""
    options = ["--home", str(data_dir())] if os.environ.get("CTXLEDGER_HOME") else []
    path = LivePolicy(args.policy).path
    if choice := args.policy or os.environ.get("CTXLEDGER_POLICY"):
        options += ["--policy", choice if path in PRESETS.values() else str(path)]
    return options
