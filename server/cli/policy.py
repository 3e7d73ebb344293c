import argparse
import json

from ctxledger.policies.export import schema, to_yaml
from ctxledger.policies.loader import LivePolicy
from ctxledger.server.cli import say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["check", "show", "schema"], help="show prints it with `extends` applied")
    parser.add_argument("file", nargs="?", metavar="FILE|PRESET", help="default: the policy in use")


def run(args: argparse.Namespace) -> None:
    if args.action == "schema":
        say(json.dumps(schema(), indent=2))
        return
    policy = LivePolicy(args.file or args.policy)
    if args.action == "show":
        say(to_yaml(policy.current()))
    elif policy.path.exists():
        say(f"{policy.path}: ok")
    else:
        say(f"No file at {policy.path}; the default applies.")
