"""A cache audit for a terminal."""

from collections import Counter

from ctxledger.server.render.terminal import table
from ctxledger.tools.report.audit import Audit, AuditedRequest
from ctxledger.tools.report.breaks import CacheBreak
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.wording import plural


def audit_text(audit: Audit) -> str:
    calls, breaks = plural(len(audit.requests), "call"), plural(len(audit.breaks), "break")
    paragraphs = [
        table(["Log line", "Input", "Cached", "Extra cost", "First change"], map(_row, audit.requests)),
        f"{calls}, {audit.tokens:,} input tokens, {audit.cached_share:.1%} cacheable, {breaks}.",
        *audit.notes,
        *_causes(audit.breaks),
    ]
    return "\n\n".join(paragraphs)


def _row(request: AuditedRequest) -> list[object]:
    row = [request.log_line, request.tokens, f"{request.cached_share:.0%}"]
    if broke := request.broke:
        return [*row, broke.cost, f"{broke.place} line {broke.line}: {broke.cause}"]
    return [*row, "", ""]


def _causes(breaks: list[CacheBreak]) -> list[str]:
    """A paragraph for each cause, the costliest first."""
    costs: Counter[str] = Counter()
    for each in breaks:
        costs[each.cause] += each.cost
    paragraphs = []
    for cause, cost in costs.most_common():
        first = next(each for each in breaks if each.cause == cause)
        lines = [f"{cause}: cost as much as {cost:,} more input tokens. First at {first.place} line {first.line}:"]
        if first.before or first.after:
            lines += [f"  was {to_json(first.before)}", f"  now {to_json(first.after)}"]
        paragraphs.append("\n".join([*lines, f"  Fix: {first.fix}"]))
    return paragraphs
