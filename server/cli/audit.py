import argparse
import json
from pathlib import Path

import msgspec

from ctxledger.policies.errors import warn
from ctxledger.server.cli import read_text, say, shell_caller
from ctxledger.server.render.audit_page import audit_page
from ctxledger.server.render.audit_text import audit_text
from ctxledger.server.render.private_file import write_page
from ctxledger.tools.report.audit import audit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="JSON Lines, one request a line; - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one self-contained page")


def run(args: argparse.Namespace) -> None:
    report = audit(read_text(args.file), args.file, shell_caller(args).policy.assemble)
    if args.html:
        write_page(args.html, audit_page(report, Path(args.file).name))
    if args.json or args.html:
        for note in report.notes:
            warn(note)
    if args.json:
        say(json.dumps(msgspec.to_builtins(report.requests), indent=2))
    elif args.html:
        say(f"Wrote {args.html}")
    else:
        say(audit_text(report))
