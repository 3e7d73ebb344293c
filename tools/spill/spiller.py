"""Turn content into a notice, or into a marked head and tail when the store cannot take it."""

from collections.abc import Callable, Iterable, Iterator

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.accounting import enter_spill
from ctxledger.tools.spill.notice.compose import MAX_CHARS, notice
from ctxledger.tools.storage.blocks import BLOCK, Spill, count_chars
from ctxledger.tools.storage.records import Origin
from ctxledger.tools.storage.retention import StoreFullError
from ctxledger.tools.text.unicode import decode, encode, sendable

DERIVED = "/spill_query"  # a query's own large result saves nothing; it counts as a read-back
_HEAD_TENTHS = 6  # of a text that had to be cut; the rest is its tail
_MOST_CHARS_IN_A_TOKEN = 8  # in practice
_MOST_KEPT_CHARS = 1_000_000  # of a text that had to be cut, where the policy sets no limit
Chunks = Callable[[], Iterable[bytes]]  # a function, so that content can be read again after a failed write
OnStored = Callable[[Spill], None]  # given the open spill, unless the content could not be stored


def chunks_of(text: str) -> Chunks:
    return lambda: (encode(text[start : start + BLOCK]) for start in range(0, len(text), BLOCK))


class Spiller:
    """Spills the parts of one result of `server/tool`. None of them is pruned to make room for another."""

    def __init__(
        self, caller: Caller, tool: str, upstream: str = "", limits: Limits | None = None, *, may_cut: bool = True
    ) -> None:
        """Without `may_cut`, content that cannot be stored raises, for a caller that can then leave it as it was."""
        self._may_cut = may_cut
        self.caller = caller
        self.limits = limits or caller.limits(tool)
        self.origin = Origin(caller.host, caller.project.name, upstream, tool)
        self._made: list[str] = []

    def guard(self, text: str) -> str:
        """The text if it fits, else its notice."""
        return text if self.limits.fit(text) else self.spill(chunks_of(text))

    def put(self, chunks: Iterable[bytes]) -> Spill:
        """Store content, and give it open."""
        spill = self.caller.store.put(chunks, self.origin, self.caller.policy.spill, self._made)
        self._made.append(spill.id)
        return spill

    def describe(self, spill: Spill, limits: Limits, *, show_path: bool = True) -> str:
        """The notice of a spill that is already stored."""
        policy = self.caller.policy.spill
        sample = policy.rule_for(self.origin.tool).sample_chars or policy.sample_chars
        return notice(spill, limits, sample, show_path=show_path and self.caller.has_shell)

    def notice(self, chunks: Iterable[bytes], limits: Limits, on_stored: OnStored | None = None) -> str:
        """Store content and give its notice. Raises if it cannot be stored."""
        with self.put(chunks) as spill:
            if on_stored:
                on_stored(spill)
            text = self.describe(spill, limits)
            if not self.origin.tool.endswith(DERIVED):
                enter_spill(self.caller, self.origin.tool, spill, text)
        return text

    def spill(
        self, chunks: Chunks, limits: Limits | None = None, notice_share: float = 1, on_stored: OnStored | None = None
    ) -> str:
        """As `notice`, but content that cannot be stored is cut. `notice_share` is of a notice's usual length."""
        limits = limits or self.limits
        notice_limits = limits.lower(int(MAX_CHARS * notice_share))
        try:
            try:
                return self.notice(chunks(), notice_limits, on_stored)
            except (OSError, LedgerError) as error:
                if not isinstance(error.__cause__ or error, OSError | StoreFullError):
                    raise  # such as a locked index, for which a second wait would be as long
            # The disk, or a tenant's room, may be full of spills that are due. Or a purge may have taken the draft.
            self.caller.store.prune(self.caller.policy.spill, self._made)
            return self.notice(chunks(), notice_limits, on_stored)
        except (OSError, LedgerError) as error:
            if not self._may_cut:
                raise
            warn(f"could not store a result of {self.origin.tool}, so it was cut: {error}")
            return _head_and_tail(iter(chunks()), limits)


def _head_and_tail(chunks: Iterator[bytes], limits: Limits) -> str:
    keep = min(limits.chars, limits.bytes, _MOST_CHARS_IN_A_TOKEN * limits.tokens, _MOST_KEPT_CHARS)
    head, tail, total = "", "", 0
    for chunk in chunks:
        total += count_chars(chunk)
        if len(head) < keep:
            head += decode(chunk)
        tail = (tail + decode(chunk))[-keep:]

    def render(size: int) -> str:
        head_size = size * _HEAD_TENTHS // 10
        tail_size = size * (10 - _HEAD_TENTHS) // 10
        first, last = head[:head_size], tail[len(tail) - tail_size :]
        cut = total - len(first) - len(last)
        return sendable(f"{first}\n[{cut:,} of {total:,} chars cut here: the spill store cannot be written]\n{last}")

    return limits.largest(render, min(keep, total))
