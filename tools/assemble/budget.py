"""Share the window out between the accounts, and report what each took.

The window is in the provider's tokens and our counts are in o200k_base. `scale` turns ours into theirs.
"""

from math import ceil
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import AssemblePolicy, Provider
from ctxledger.tools.assemble.result import BudgetReport

_OUTPUT_SHARE = 0.25  # of the window: the most that is reserved unless the caller asks for more
_LEAST_ROOM = 60  # tokens for a request that holds nothing but a pointer to its history
_SMALL_RETRIEVAL = 600  # in a small window, retrieval may take more than its share to reach this,
_SMALL_RETRIEVAL_SHARES = 3  # up to so many times its share
_SLACK = 16  # for rounding each account up, and for the opening turn that a format may add
_RATIO_DIGITS = 4


class AccountSizes(NamedTuple):
    """In our own tokens."""

    system: int  # with the examples
    tools: int
    pinned: int
    retrieval: int = 0
    history: int = 0


class Allocation(NamedTuple):
    """The most that the accounts of changing size may take, in our own tokens."""

    retrieval: int
    history: int


class WindowBudget:
    def __init__(self, window: int, reserved_output: int | None, policy: AssemblePolicy, provider: Provider) -> None:
        if reserved_output is None:
            reserved_output = min(policy.reserved_output, int(window * _OUTPUT_SHARE))
        self._window = window
        self._reserved = int(reserved_output)
        self._margin = int(window * policy.margin)
        self._policy = policy
        self._provider = provider
        self.tokens = window - self._reserved - self._margin

    def allocate(self, fixed: AccountSizes, scale: float) -> Allocation:
        free = int((self.tokens - _SLACK) / scale) - sum(fixed)
        if free < _LEAST_ROOM:
            raise LedgerError(
                f"The fixed parts do not fit: system {ceil(fixed.system * scale):,} + tools "
                f"{ceil(fixed.tools * scale):,} + pins {ceil(fixed.pinned * scale):,} tokens, and "
                f"{ceil(_LEAST_ROOM * scale) + _SLACK} for the shortest history, against a budget of {self.tokens:,} "
                f"(window {self._window:,} - reserved_output {self._reserved:,} - margin {self._margin:,}). "
                "Shorten them or raise the window."
            )
        share = self._policy.retrieval
        in_small_window = min(_SMALL_RETRIEVAL, _SMALL_RETRIEVAL_SHARES * free * share)
        retrieval = min(int(max(free * share, in_small_window)), free - _LEAST_ROOM)
        return Allocation(retrieval, history=free - retrieval)

    def report(self, sent: AccountSizes, uncached: int, scale: float, *, compacted: bool) -> BudgetReport:
        """`uncached` is how many of the tokens sent the next request cannot find in the cache."""
        scaled = AccountSizes(*(ceil(tokens * scale) for tokens in sent))
        total = sum(scaled)
        prefix = max(total - ceil(uncached * scale), 0)
        if prefix < self._provider.min_cacheable:
            prefix = 0
        warm_cost = prefix * self._provider.read_price + total - prefix
        return BudgetReport(
            system=scaled.system,
            tools=scaled.tools,
            pinned=scaled.pinned,
            retrieval=scaled.retrieval,
            history=scaled.history,
            reserved_output=self._reserved,
            margin=self._margin,
            total=total + self._reserved + self._margin,
            input=total,
            budget=self.tokens,
            cacheable_share=round(prefix / max(total, 1), _RATIO_DIGITS),
            cost_ratio=round(warm_cost / total, _RATIO_DIGITS) if total else 1.0,
            scale=scale,
            compacted=compacted,
        )
