"""The forms in which `report` and `audit` give their figures."""

import argparse
import json
from pathlib import Path

import msgspec

from ctxledger.server.cli.shell import say

DEFAULT_DAYS = 30  # as long as Claude Code keeps a transcript


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print the report as JSON.")
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="Write the report to this file, as one self-contained web page."
    )


def say_report(args: argparse.Namespace, text: str, figures: object) -> None:
    """Any page has been written by now."""
    if args.json:
        say(json.dumps(msgspec.to_builtins(figures), indent=2))
    elif args.html:
        say(f"Wrote {args.html}")
    else:
        say(text)
