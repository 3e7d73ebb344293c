import argparse
import json
from typing import Any

from ctxledger.policies.export import schema, to_values, to_yaml
from ctxledger.policies.loader import LivePolicy
from ctxledger.server.cli.shell import say
from ctxledger.tools.text.masking import hidden, masked


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=["check", "show", "schema"],
        help="`check` reports any mistake in the policy, `show` prints it with `extends` applied and secrets hidden, "
        "and `schema` prints a JSON Schema for your editor.",
    )
    parser.add_argument(
        "file", nargs="?", metavar="FILE|PRESET", help="The policy to check or show. The default is the one in use."
    )


def run(args: argparse.Namespace) -> None:
    if args.action == "schema":
        say(json.dumps(schema(), indent=2))
        return
    policy = LivePolicy(args.file or args.policy)
    if args.action == "show":
        say(to_yaml(_without_secrets(to_values(policy.current()))))
    elif policy.path.exists():
        say(f"{policy.path}: ok")
    else:
        say(f"No file at {policy.path}; the default applies.")


def _without_secrets(values: dict[str, Any]) -> dict[str, Any]:
    for entries in (values["upstreams"], values["http"]["tokens"]):
        for name, entry in entries.items():
            entries[name] = masked(entry)
    # It is hidden whole, since any part of a mistyped one may be the password.
    values["storage"]["url"] = hidden(values["storage"]["url"])
    return values
