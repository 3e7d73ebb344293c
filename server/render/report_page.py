"""The savings report as a page."""

from datetime import date, timedelta
from typing import Any

from ctxledger.server.render.html import Html, columns, figures, grid, legend, page, short, stack, tag
from ctxledger.tools.report.savings import FIGURES, rules_to_paste

HEADINGS = ("Spills", "~Spilled", "~Notices", "Reads", "~Read back", "~Kept out")
ESTIMATES = "That is net of notices and read-backs; ~ marks estimated tokens."
EMPTY = "Nothing has spilled yet. `ctxledger doctor` shows which servers are guarded."
_PARTS = (("a", "saved_tokens", "kept out"), ("b", "read_tokens", "read back"), ("c", "notice_tokens", "notices"))


def assembly_line(report: dict[str, Any]) -> str:
    calls, sent, whole = (report["assembly"][key] for key in ("calls", "sent_tokens", "history_tokens"))
    return f"assemble_context: {calls:,} calls sent {sent:,} of {whole:,} history tokens (counted)."


def report_page(report: dict[str, Any]) -> str:
    body = _spills(report) if report["by_tool"] else [tag("p", EMPTY.replace("`", ""))]
    body += [tag("h2", "Assembly"), tag("p", assembly_line(report))] if report["assembly"]["calls"] else []
    if report["suggestions"]:
        body += [tag("h2", "Rules to consider"), tag("pre", rules_to_paste(report["suggestions"]))]
    return page(f"ctxledger: the last {report['days']} days", *body)


def _spills(report: dict[str, Any]) -> list[Html]:
    total, tools = report["total"], report["by_tool"][:10]
    by_day = {row["day"]: row for row in report["by_day"]}
    first, last = date.fromisoformat(min(by_day)), date.fromisoformat(max(by_day))
    days = [str(first + timedelta(n)) for n in range((last - first).days + 1)]
    tallest, longest = max(map(_size, by_day.values())), max(map(_size, tools))
    bars = [_bar(by_day.get(day, {}), tallest, day) for day in days]
    ranked = (
        tag(
            "div", tag("span", row["tool"]), _bar(row, longest, row["tool"]), tag("b", f"~{short(row['saved_tokens'])}")
        )
        for row in tools
    )
    tables = (
        grid([name.title(), *HEADINGS], ([row[name], *(row[each] for each in FIGURES)] for row in report[f"by_{name}"]))
        for name in ("server", "tool", "day")
    )
    return [
        figures(
            (f"~{short(total['saved_tokens'])}", "tokens kept out of context"),
            (f"{total['saved_tokens'] / max(total['spilled_tokens'], 1):.1%}", "of what spilled"),
            (f"{total['spills']:,}", "spills"),
            (f"{total['reads']:,}", "read-backs"),
        ),
        tag("p", ESTIMATES, class_="note"),
        tag("h2", "By day"),
        legend(*((colour, name) for colour, _, name in _PARTS)),
        columns(bars, f"~{short(tallest)} tokens", days[0], days[-1] * (len(days) > 1), "Tokens by day"),
        tag("h2", "Heaviest tools"),
        tag("div", *ranked, class_="rows"),
        tag("h2", "All figures"),
        *tables,
    ]


def _size(row: dict[str, Any]) -> int:
    return sum(max(row[key], 0) for _, key, _ in _PARTS)


def _bar(row: dict[str, Any], most: int, name: str) -> Html:
    return stack(
        ((colour, row.get(key, 0)) for colour, key, _ in _PARTS),
        most,
        f"{name}: ~{row.get('saved_tokens', 0):,} kept out",
    )
