"""Add up a host's transcripts, one at a time."""

from collections import defaultdict
from datetime import date, datetime, timedelta
from pathlib import Path

from ctxledger.policies.model import Policy, Provider
from ctxledger.server.bill.cache import FIXES, find_miss, input_cost
from ctxledger.server.bill.estimate import add_estimate
from ctxledger.server.bill.hosts import BilledHost
from ctxledger.server.bill.steps import Conversation, Step
from ctxledger.server.bill.trial import is_within_reach
from ctxledger.server.hooks.transcripts.record import ModelCall
from ctxledger.tools.core.ledger import likely_tokens
from ctxledger.tools.report.bill import Bill, BilledBreak, BilledInput, BreakCause, Estimate, ToolWeight
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import plural

_CLOCK_ERROR = timedelta(days=1)  # a transcript may come from a machine whose clock is ahead


class BillTally:
    def __init__(self, host: BilledHost, since: datetime, policy: Policy) -> None:
        self._host = host
        self._since = since
        self._until = datetime.now().astimezone() + _CLOCK_ERROR
        self._policy = policy
        self._prices: Provider = getattr(policy.assemble, host.format)
        self._seen_calls: set[str] = set()  # a fork repeats the calls that came before it
        self._conversations = 0
        self._compacted_sizes: list[int] = []  # of the last request before each compaction
        self._total = BilledInput()
        self._by_day: defaultdict[date, BilledInput] = defaultdict(BilledInput)
        self._tools: dict[str, ToolWeight] = {}
        self._breaks: list[BilledBreak] = []
        self._estimate = Estimate()
        self._damaged_lines: list[str] = []
        self._unread_files: list[str] = []
        self._unread_messages = 0
        self._future_calls = 0

    def add(self, file: Path) -> None:
        try:
            transcript = self._host.read(file)
        except OSError as error:
            self._unread_files.append(f"{file} ({error.strerror})")
            return
        self._damaged_lines += [f"{file}:{line}" for line in transcript.damaged_lines]
        counted = [self._claim(call) for call in transcript.calls]
        if not any(counted):
            return
        conversation = Conversation(transcript)
        self._conversations += 1
        self._unread_messages += conversation.unread_messages
        steps = conversation.steps
        self._add_results(steps, counted)
        for step, is_counted in zip(steps, counted, strict=True):
            if is_counted:
                self._add_call(step)
            if is_counted and step.previous is not None:
                self._add_break(step, steps[step.previous].call, transcript.folder, file)
        add_estimate(self._estimate, conversation, counted, self._host, self._policy)

    def bill(self) -> Bill:
        causes: dict[str, BreakCause] = {}
        for each in self._breaks:
            cause = causes.setdefault(each.cause, BreakCause(each.cause, FIXES[each.cause]))
            cause.breaks += 1
            cause.cost += each.cost
        return Bill(
            host=self._host.name,
            since=self._since.date(),
            conversations=self._conversations,
            total=self._total,
            by_day=dict(sorted(self._by_day.items())),
            tools=sorted(self._tools.values(), key=lambda tool: -tool.cost),
            causes=sorted(causes.values(), key=lambda cause: -cause.cost),
            breaks=sorted(self._breaks, key=lambda each: -each.cost),
            estimate=self._estimate,
            notes=self._notes(),
        )

    def _claim(self, call: ModelCall) -> bool:
        """Whether the call belongs on the bill, which it does only once."""
        if call.time < self._since or call.id in self._seen_calls:
            return False
        self._seen_calls.add(call.id)
        if call.time > self._until:
            self._future_calls += 1
            return False
        return True

    def _add_call(self, step: Step) -> None:
        call = step.call
        for billed in (self._total, self._by_day[call.time.astimezone().date()]):
            billed.calls += 1
            billed.input_tokens += call.usage.input
            billed.cached_tokens += call.usage.cached
            billed.written_tokens += call.usage.written
            billed.cost += input_cost(call, self._prices)

    def _add_results(self, steps: list[Step], counted: list[bool]) -> None:
        sizes = [[round(self._prices.scale * likely_tokens(each.text)) for each in step.results] for step in steps]
        later = _later_calls(steps, counted, _kept_shares(steps, [sum(each) for each in sizes]))
        for step, is_counted, later_calls, step_sizes in zip(steps, counted, later, sizes, strict=True):
            if not is_counted and not later_calls:
                continue
            for result, tokens in zip(step.results, step_sizes, strict=True):
                name = sendable(result.tool)
                tool = self._tools.setdefault(name, ToolWeight(name, is_within_reach(result.tool, self._host)))
                tool.cost += tokens * self._prices.read_price * later_calls
                if is_counted:
                    tool.results += 1
                    tool.tokens += tokens
                    tool.cost += tokens

    def _add_break(self, step: Step, previous: ModelCall, project: str, file: Path) -> None:
        if step.follows_compaction:
            self._compacted_sizes.append(previous.usage.input)
        if miss := find_miss(step, previous, self._prices):
            time = step.call.time.astimezone()
            self._breaks.append(
                BilledBreak(time, sendable(project), sendable(str(file)), miss.cause, miss.tokens, miss.cost)
            )

    def _notes(self) -> list[str]:
        notes = []
        if (sizes := self._compacted_sizes) and not self._host.records_compactions:
            missing = f"about {sum(sizes):,} input tokens of {plural(len(sizes), 'compaction')}"
            notes.append(f"The totals leave out {missing}, for which the host records no call.")
        if lines := self._damaged_lines:
            notes.append(f"Skipped {plural(len(lines), 'damaged line')}, starting with {lines[0]}.")
        if files := self._unread_files:
            notes.append(f"Could not read {plural(len(files), 'file')}, starting with {files[0]}.")
        if self._future_calls:
            notes.append(f"Skipped {plural(self._future_calls, 'call')} dated in the future.")
        if self._unread_messages:
            notes.append(f"The tools' figures leave out {plural(self._unread_messages, 'message')} of an unknown form.")
        return notes


def _kept_shares(steps: list[Step], new_tokens: list[int]) -> list[float]:
    """For each step, the share of the earlier results that its request has room for.

    A host may clear old results without a compaction, and then only the size of the request shows it.
    """
    shares = []
    carried: list[int] = []  # the tokens of all results in each request
    for step, new in zip(steps, new_tokens, strict=True):
        earlier = 0 if step.continues is None else carried[step.continues]
        kept = min(earlier, max(step.call.usage.input - new, 0))
        shares.append(kept / earlier if earlier else 1)
        carried.append(kept + new)
    return shares


def _later_calls(steps: list[Step], counted: list[bool], kept_shares: list[float]) -> list[float]:
    """For each step, how many of the counted calls sent its results again. One that kept a share counts as that."""
    later = [0.0] * len(steps)
    for place in reversed(range(len(steps))):
        if (earlier := steps[place].continues) is not None:
            calls_from_here = later[place] + 1 if counted[place] else later[place]
            later[earlier] += kept_shares[place] * calls_from_here
    return later
