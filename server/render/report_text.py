"""The savings report for a terminal, and the wording that its page shares."""

from collections.abc import Iterable

from ctxledger.server.render.terminal import table
from ctxledger.tools.report.savings import AssemblyFigures, GroupFigures, Savings, rules_to_paste

FIGURE_HEADINGS = (
    "Spills",
    "~Spilled",
    "~Notices",
    "Mid-sized",
    "~Repacking",
    "Reads",
    "Failed",
    "~Read back",
    "~Kept out",
)
ABOUT_ESTIMATES = "That is net of notices, pointers and read-backs; ~ marks estimated tokens."
NOTHING_SPILLED = "Nothing has spilled yet. `ctxledger doctor` shows which servers are guarded."
_MOST_ROWS = 15  # of servers and of tools; the page and the JSON have them all


def report_text(report: Savings) -> str:
    paragraphs = []
    if report.by_tool:
        paragraphs += [
            f"~{report.total.saved_tokens:,} tokens kept out of context in {report.days} days, "
            f"~{report.total.repack_saved_tokens:,} of them by repacking "
            f"and ~{report.total.script_saved_tokens:,} by scripts. {ABOUT_ESTIMATES}",
            table(["Server", *FIGURE_HEADINGS], figure_rows(report.by_server[:_MOST_ROWS])),
            table(["Heaviest tools", *FIGURE_HEADINGS], figure_rows(report.by_tool[:_MOST_ROWS])),
            table(["Day", *FIGURE_HEADINGS], figure_rows(report.by_day)),
        ]
    if report.assembly.calls:
        paragraphs.append(assembly_line(report.assembly))
    if report.suggestions:
        paragraphs.append(f"Rules to consider for policy.yaml:\n{rules_to_paste(report.suggestions)}")
    return "\n\n".join(paragraphs) or NOTHING_SPILLED


def figure_rows(groups: Iterable[GroupFigures]) -> list[list[str | int]]:
    """Each group's name, then its figures in the order of FIGURE_HEADINGS."""
    return [
        [
            each.name,
            each.spills,
            each.spilled_tokens,
            each.notice_tokens,
            each.mid_sized,
            each.repack_saved_tokens,
            each.reads,
            each.failed_reads,
            each.read_tokens,
            each.saved_tokens,
        ]
        for each in groups
    ]


def assembly_line(figures: AssemblyFigures) -> str:
    return (
        f"assemble_context: {figures.calls:,} calls sent {figures.sent_tokens:,} "
        f"of {figures.history_tokens:,} history tokens (counted)."
    )
