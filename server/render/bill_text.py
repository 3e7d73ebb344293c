"""A user's bill for a terminal. The page uses the same sentences and tables."""

from typing import NamedTuple

from ctxledger.server.render.figures import short_number
from ctxledger.server.render.terminal import printable, table
from ctxledger.tools.report.bill import Bill
from ctxledger.tools.text.wording import plural

_MOST_TOOLS = 10
_MOST_BREAKS = 5
COST_UNIT = "A cost is in uncached input tokens, so a token read from the cache adds only a fraction to it."


class BillTable(NamedTuple):
    headings: list[str]
    rows: list[list[str | int]]


def bill_text(bill: Bill) -> str:
    total = bill.total
    paragraphs = [
        f"{headline(bill)}\n"
        f"Billed input: {total.input_tokens:,} tokens, of which {total.cached_share:.1%} came from the cache.\n"
        f"Cost: {total.cost:,.0f}. {COST_UNIT}"
    ]
    if bill.tools:
        paragraphs.append(f"Heaviest tools\n{table(*tool_table(bill))}")
    if bill.breaks:
        paragraphs.append(f"Where the cache broke\n{table(*cause_table(bill))}")
        paragraphs.append("\n".join(f"{cause.name.capitalize()}: {cause.fix}" for cause in bill.causes))
        paragraphs.append(f"The costliest breaks\n{table(*break_table(bill))}")
    else:
        paragraphs.append("The cache did not break.")
    paragraphs.append("\n".join(["What ctxledger would have saved (an estimate)", *estimate_sentences(bill)]))
    return "\n\n".join([*paragraphs, *map(printable, bill.notes)])


def headline(bill: Bill) -> str:
    calls, conversations = plural(bill.total.calls, "call"), plural(bill.conversations, "conversation")
    return f"{bill.host} since {bill.since}: {calls} in {conversations}."


def tool_table(bill: Bill) -> BillTable:
    rows: list[list[str | int]] = []
    for tool in bill.tools[:_MOST_TOOLS]:
        reach = "yes" if tool.is_within_reach else "no"
        rows.append([tool.name, tool.results, tool.tokens, round(tool.cost), f"{bill.share(tool.cost):.1%}", reach])
    return BillTable(["Tool", "Results", "Tokens", "Cost", "Of the bill", "ctxledger reaches it"], rows)


def cause_table(bill: Bill) -> BillTable:
    return BillTable(
        ["Likely cause", "Breaks", "Extra cost", "Of the bill"],
        [[cause.name, cause.breaks, round(cause.cost), f"{bill.share(cause.cost):.1%}"] for cause in bill.causes],
    )


def break_table(bill: Bill) -> BillTable:
    breaks = bill.breaks[:_MOST_BREAKS]
    return BillTable(
        ["When", "Likely cause", "Extra cost", "Project"],
        [[f"{each.time:%Y-%m-%d %H:%M}", each.cause, round(each.cost), each.project] for each in breaks],
    )


def estimate_sentences(bill: Bill) -> list[str]:
    estimate = bill.estimate
    sentences = [
        f"It would have shortened {plural(estimate.results_shortened, 'result')}.",
        f"If the model read back all of each that it needed, it {_effect(bill, estimate.saved_if_all_read_back)}.",
        f"If the model read back a quarter, it {_effect(bill, estimate.saved_if_a_quarter_read_back)}.",
    ]
    if estimate.tool_list_cost:
        sentences.append(f"Both figures allow {short_number(estimate.tool_list_cost)} for ctxledger's own tool list.")
    if guarded := estimate.results_already_guarded:
        sentences.append(f"They leave out {plural(guarded, 'result')} that it had already guarded.")
    return [*sentences, "No model ran, so what a model reads without quoting it is not seen."]


def _effect(bill: Bill, saved: float) -> str:
    verb = "saved" if saved >= 0 else "added"
    return f"would have {verb} about {short_number(abs(saved))} ({bill.share(abs(saved)):.1%} of the cost)"
