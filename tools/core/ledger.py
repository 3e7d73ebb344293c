"""An account of spills, read-backs and assemblies: sizes and names, never content or arguments."""

import atexit
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.units import DAY
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.storage.ledger import Ledger, Total
from ctxledger.tools.storage.ledgers import ledger_at
from ctxledger.tools.text.unicode import encode, sendable
from ctxledger.tools.text.wording import clip
from ctxledger.tools.tokens.estimate import estimate_tokens

_CAUTION = 1.2  # how far the estimate typically lies above the real count
_GATHER_SECONDS = 0.02  # events this close together share a transaction
_MOST_WAITING = 10_000  # further events are dropped, so that a stuck disk or database costs no memory
_FLUSH_SECONDS = 1  # the longest that the ledger may delay an exit
_FLUSH_POLL_SECONDS = 0.002
_LONGEST_TOOL_NAME = 200


class Event(NamedTuple):
    kind: str  # spill, mid (a mid-sized result), script, read, fail (a read that failed) or assemble
    tool: str
    whole: int  # tokens that the model would have got
    sent: int  # tokens that it did get
    chars: int = 0


class _Pending(NamedTuple):
    ledger: Ledger
    keep_for: float
    make_event: Callable[[], Event]


observers: list[Callable[[Event], None]] = []  # each is shown every event, in the background
_waiting: queue.Queue[_Pending] = queue.Queue(_MOST_WAITING)
_failing = threading.Event()  # set from a write that fails until one succeeds
_starting = threading.Lock()
_warn_once = cache(warn)


def enter(caller: Caller, event: Callable[[], Event]) -> None:
    """The event is worked out and written in the background, off the reply's path."""
    if not caller.policy.ledger.enabled or _waiting.full():
        return
    url = caller.policy.storage.url
    try:
        ledger = ledger_at(url, caller.home, caller.tenant)
    except LedgerError as error:
        _warn_of_loss(error)
        return
    _waiting.put(_Pending(ledger, caller.policy.ledger.keep_for, event))
    with _starting:
        _start_writer_once()
        _flush_before_closing(url)


def flush() -> None:
    """Wait a moment for the waiting events to be written, unless the ledger is known to be out of reach."""
    deadline = time.monotonic() + _FLUSH_SECONDS
    while _waiting.unfinished_tasks and not _failing.is_set() and time.monotonic() < deadline:
        time.sleep(_FLUSH_POLL_SECONDS)


def likely_tokens(sample: str, size: int | None = None) -> int:
    """Of a text, or of `size` bytes like it."""
    tokens = estimate_tokens(sample) / _CAUTION
    if size is not None:
        tokens *= size / max(len(encode(sample)), 1)
    return round(tokens)


def day_of(moment: float) -> str:
    # Windows cannot give the local time of a moment before 1970.
    return time.strftime("%Y-%m-%d", time.localtime(max(moment, DAY)))


@cache
def _start_writer_once() -> None:
    threading.Thread(target=_write_forever, daemon=True).start()


@cache
def _flush_before_closing(url: str) -> None:
    """Once for each database: exit handlers run in reverse, so this runs before the one that closes it."""
    atexit.register(flush)


def _write_forever() -> None:
    while True:
        batch = [_waiting.get()]
        time.sleep(_GATHER_SECONDS)
        batch += (_waiting.get() for _ in range(_waiting.qsize()))
        by_ledger = defaultdict(list)
        for pending in batch:
            by_ledger[pending.ledger].append(pending)
        for ledger, events in by_ledger.items():
            _write(ledger, events)
        for _ in batch:
            _waiting.task_done()


def _write(ledger: Ledger, batch: list[_Pending]) -> None:
    today = day_of(time.time())
    totals = []
    for pending in batch:
        event = pending.make_event()
        for observe in observers:
            observe(event)
        tool = sendable(clip(event.tool, _LONGEST_TOOL_NAME))
        totals.append(Total(today, event.kind, tool, 1, event.whole, event.sent, event.chars))
    try:
        ledger.add(totals, max(pending.keep_for for pending in batch))
        _failing.clear()
    except LedgerError as error:
        _warn_of_loss(error)
        _failing.set()


def _warn_of_loss(error: LedgerError) -> None:
    _warn_once(f"the report will miss some events: {error}")
