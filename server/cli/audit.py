import argparse
import json
from collections import Counter
from pathlib import Path

from ctxledger.server.cli import read_text, say, shell_caller
from ctxledger.server.render.audit_page import audit_page
from ctxledger.server.render.terminal import table
from ctxledger.tools.report.audit import FIXES, AuditedRequest, audit
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.wording import plural


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="JSON Lines, one request a line; - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one self-contained page")


def run(args: argparse.Namespace) -> None:
    calls = audit(read_text(args.file), args.file, shell_caller(args).policy.assemble)
    if args.html:
        args.html.write_text(audit_page(calls, Path(args.file).name), encoding="utf-8")
    if args.json:
        say(json.dumps([call._asdict() | {"broke": call.broke and call.broke._asdict()} for call in calls], indent=2))
    elif args.html:
        say(f"Wrote {args.html}")
    else:
        say(
            "\n".join(
                [
                    table(["Log line", "Input", "Cached", "Extra cost", "First change"], map(_row, calls)),
                    *_summary(calls),
                ]
            )
        )


def _row(call: AuditedRequest) -> list[object]:
    broke = call.broke
    change = f"{broke.place} line {broke.line}: {broke.cause}" if broke else ""
    return [call.log_line, call.tokens, f"{call.cached / max(call.tokens, 1):.0%}", broke.cost if broke else "", change]


def _summary(calls: list[AuditedRequest]) -> list[str]:
    total, breaks = sum(call.tokens for call in calls), [call.broke for call in calls if call.broke]
    share = sum(call.cached for call in calls) / max(total, 1)
    lines = [
        "",
        f"{plural(len(calls), 'call')}, {total:,} input tokens, {share:.1%} cacheable, {plural(len(breaks), 'break')}.",
    ]
    costs: Counter[str] = Counter()
    for each in breaks:
        costs[each.cause] += each.cost
    for cause, cost in costs.most_common():
        first = next(each for each in breaks if each.cause == cause)
        lines += ["", f"{cause}: cost as much as {cost:,} more input tokens. First at {first.place} line {first.line}:"]
        lines += [f"  was {to_json(first.before)}", f"  now {to_json(first.after)}", f"  Fix: {FIXES[cause]}"]
    return lines
