"""What ctxledger would have saved in one conversation."""

from functools import cache

from ctxledger.policies.model import Policy
from ctxledger.server.bill.hosts import BilledHost
from ctxledger.server.bill.steps import Conversation
from ctxledger.server.bill.trial import is_own_tool, scratch_caller, was_spilled, would_show
from ctxledger.server.serve.toolset import INSTRUCTIONS, own_tools
from ctxledger.tools.core.tool import input_schema
from ctxledger.tools.report import replay
from ctxledger.tools.report.bill import Estimate
from ctxledger.tools.report.replay import ChangedResult, ReplayedCall
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.tokens import count_tokens


def add_estimate(
    estimate: Estimate, conversation: Conversation, counted: list[bool], host: BilledHost, policy: Policy
) -> None:
    """`counted` says of each step whether it belongs on the bill."""
    prices = getattr(policy.assemble, host.format)
    scale, read_price = prices.scale, prices.read_price
    changed = _changed_results(conversation, host, policy, scale)
    is_installed = any(is_own_tool(result.tool) or was_spilled(result, host) for result in conversation.results)
    calls = []
    tool_list_cost = 0.0
    for step, is_counted in zip(conversation.steps, counted, strict=True):
        results = [changed[result.place] for result in step.results if result.place in changed]
        calls.append(ReplayedCall(step.call.usage.input, step.continues, results, is_counted))
        if not is_counted:
            continue
        estimate.results_shortened += sum(result.shown < result.whole for result in results)
        estimate.results_already_guarded += sum(was_spilled(result, host) for result in step.results)
        if not is_installed:
            tool_list_cost += scale * _tool_list_tokens() * (1 if step.previous is None else read_price)
    estimate.tool_list_cost += tool_list_cost
    estimate.saved_if_all_read_back += replay.saved(calls, replay.ALL_READ_BACK, read_price) - tool_list_cost
    estimate.saved_if_a_quarter_read_back += replay.saved(calls, replay.QUARTER_READ_BACK, read_price) - tool_list_cost


def _changed_results(
    conversation: Conversation, host: BilledHost, policy: Policy, scale: float
) -> dict[int, ChangedResult]:
    """By the result's place."""
    results = {result.place: result for result in conversation.results}
    with scratch_caller(policy, host) as caller:
        shown = {place: would_show(result, host, caller) for place, result in results.items()}
    changed, rewritten = {}, {}
    for place, text in shown.items():
        if not text.startswith(results[place].text):
            rewritten[place] = text
        elif pointer := text.removeprefix(results[place].text):  # nothing is lost, so only this needs counting
            changed[place] = ChangedResult.of("", pointer, (), scale)
    if rewritten:
        last = max(rewritten)  # after it, only the model's words matter, and searching the rest is slow
        needed = replay.needed_values(
            (role, text if place <= last or role == "assistant" else "")
            for place, (role, text) in enumerate(conversation.texts)
        )
        for place, text in rewritten.items():
            changed[place] = ChangedResult.of(results[place].text, text, needed[place], scale)
    return changed


@cache
def _tool_list_tokens() -> int:
    """What ctxledger itself adds to every request."""
    tools = own_tools(has_upstreams=False, hides_tools=False, has_skills=False)
    listed = [[tool.name, tool.description, input_schema(tool.arguments)] for tool in tools]
    return count_tokens(INSTRUCTIONS + to_json(listed))
