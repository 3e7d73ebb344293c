import argparse
from pathlib import Path

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.server.bill.hosts import BILLED_HOSTS
from ctxledger.server.bill.period import host_bill
from ctxledger.server.cli.report_output import DEFAULT_DAYS, add_output_options, say_report
from ctxledger.server.cli.shell import read_text, shell_caller
from ctxledger.server.render.audit_page import audit_page
from ctxledger.server.render.audit_text import audit_text
from ctxledger.server.render.bill_page import bill_page
from ctxledger.server.render.bill_text import bill_text
from ctxledger.server.render.private_file import write_page
from ctxledger.server.render.terminal import printable
from ctxledger.tools.report.audit import audit


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "file", nargs="?", metavar="FILE", help="A log with one JSON request on each line. Give - for standard input."
    )
    source.add_argument(
        "--host", choices=list(BILLED_HOSTS), help="Show your bill from this host's own transcripts, in place of a log."
    )
    parser.add_argument(
        "--days", type=int, help=f"How many days the bill of --host covers. The default is {DEFAULT_DAYS}."
    )
    add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.days is not None and (args.days < 1 or not args.host):
        raise LedgerError("--days goes with --host, and must be 1 or more.")
    policy = shell_caller(args).policy
    if args.host:
        bill = host_bill(BILLED_HOSTS[args.host](), args.days or DEFAULT_DAYS, policy)
        if args.html:
            write_page(args.html, bill_page(bill))
        _print(args, bill_text(bill), bill, bill.notes)
    else:
        report = audit(read_text(args.file), args.file, policy.assemble)
        if args.html:
            write_page(args.html, audit_page(report, Path(args.file).name))
        _print(args, audit_text(report), report.requests, report.notes)


def _print(args: argparse.Namespace, text: str, figures: object, notes: list[str]) -> None:
    """The text has the notes in it."""
    if args.json or args.html:
        for note in notes:
            warn(printable(note))
    say_report(args, text, figures)
