import argparse
import json
from pathlib import Path
from typing import Any

from ctxledger.server.cli import say, shell_caller
from ctxledger.server.render.report_page import EMPTY, ESTIMATES, HEADINGS, assembly_line, report_page
from ctxledger.server.render.terminal import table
from ctxledger.tools.report.savings import FIGURES, rules_to_paste, savings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--days", type=int, default=30, help="default: 30")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one self-contained page")


def run(args: argparse.Namespace) -> None:
    caller = shell_caller(args)
    report = savings(caller.home, max(args.days, 1), caller.policy)
    if args.html:
        args.html.write_text(report_page(report), encoding="utf-8")
    say(json.dumps(report, indent=2) if args.json else f"Wrote {args.html}" if args.html else _text(report))


def _text(report: dict[str, Any]) -> str:
    parts = [EMPTY] if not report["by_tool"] and not report["assembly"]["calls"] else []
    if report["by_tool"]:
        parts.append(
            f"~{report['total']['saved_tokens']:,} tokens kept out of context in {report['days']} days. {ESTIMATES}"
        )
        for name, title in (("server", "Server"), ("tool", "Heaviest tools"), ("day", "Day")):
            rows = report[f"by_{name}"][: None if name == "day" else 15]
            parts.append(table([title, *HEADINGS], ([row[name], *(row[figure] for figure in FIGURES)] for row in rows)))
    parts += [assembly_line(report)] if report["assembly"]["calls"] else []
    parts += (
        [f"Rules to consider for policy.yaml:\n{rules_to_paste(report['suggestions'])}"]
        if report["suggestions"]
        else []
    )
    return "\n\n".join(parts)
