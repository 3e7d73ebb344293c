import argparse

from ctxledger.server.cli.report_output import DEFAULT_DAYS, add_output_options, say_report
from ctxledger.server.cli.shell import shell_caller
from ctxledger.server.render.private_file import write_page
from ctxledger.server.render.report_page import report_page
from ctxledger.server.render.report_text import report_text
from ctxledger.tools.report.savings import savings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--days",
        type=int,
        default=DEFAULT_DAYS,
        help=f"How many days the report covers. The default is {DEFAULT_DAYS}.",
    )
    add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    caller = shell_caller(args)
    report = savings(caller.home, max(args.days, 1), caller.policy)
    if args.html:
        write_page(args.html, report_page(report))
    say_report(args, report_text(report), report)
