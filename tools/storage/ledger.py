"""A local account of spills, read-backs and assemblies: sizes and names, never content or arguments."""

import atexit
import queue
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.storage.database import CorruptError, Database
from ctxledger.tools.text.unicode import encode, sendable
from ctxledger.tools.text.wording import clip
from ctxledger.tools.tokens.estimate import estimate_tokens

FILE = "ledger.db"
_CAUTION = 1.2  # how far the estimate typically lies above the real count
_GATHER_SECONDS = 0.02
_MOST_WAITING = 10_000
_MIGRATIONS = [
    [
        """CREATE TABLE totals(day TEXT, kind TEXT, tool TEXT, count INT, whole INT, sent INT, largest INT,
           PRIMARY KEY(day, kind, tool)) WITHOUT ROWID"""
    ]
]
_ADD = """INSERT INTO totals VALUES(?,?,?,1,?,?,?) ON CONFLICT DO UPDATE SET count = count + 1,
          whole = whole + excluded.whole, sent = sent + excluded.sent, largest = max(largest, excluded.largest)"""


class Event(NamedTuple):
    kind: str  # spill, read or assemble
    tool: str
    whole: int  # tokens that the model would have got
    sent: int  # tokens that it did get
    chars: int = 0


_waiting: queue.Queue[tuple[Caller, Callable[[], Event]]] = queue.Queue(_MOST_WAITING)
_starting = threading.Lock()
_warn_once = cache(warn)


def enter(caller: Caller, event: Callable[[], Event]) -> None:
    """The event is worked out and written in the background, off the reply's path."""
    if caller.policy.ledger.enabled and not _waiting.full():
        _waiting.put((caller, event))
        with _starting:
            _writer()


def flush() -> None:
    deadline = time.monotonic() + 1
    while _waiting.unfinished_tasks and time.monotonic() < deadline:
        time.sleep(0.002)


def likely_tokens(sample: str, size: int | None = None) -> int:
    """Of a text, or of `size` bytes like it."""
    return round(estimate_tokens(sample) / _CAUTION * (1 if size is None else size / max(len(encode(sample)), 1)))


@cache
def ledger_at(home: Path) -> Database:
    return Database(home / FILE, _MIGRATIONS, "cache_size=-200")


@cache
def _writer() -> None:
    atexit.register(flush)
    threading.Thread(target=_write_forever, daemon=True).start()


def _write_forever() -> None:
    while True:
        batch = [_waiting.get()]
        time.sleep(_GATHER_SECONDS)
        batch += (_waiting.get() for _ in range(_waiting.qsize()))
        for home in {caller.home for caller, _ in batch}:
            try:
                _write(home, [each for each in batch if each[0].home == home])
            except CorruptError:
                ledger_at(home).set_aside()
            except LedgerError as error:
                _warn_once(f"the report will miss some events: {error}")
        for _ in batch:
            _waiting.task_done()


def _write(home: Path, batch: list[tuple[Caller, Callable[[], Event]]]) -> None:
    events, today = [event() for _, event in batch], time.strftime("%Y-%m-%d")
    oldest = time.strftime("%Y-%m-%d", time.localtime(max(time.time() - batch[-1][0].policy.ledger.keep_for, 86400)))
    with ledger_at(home).transaction() as db:
        db.executemany(_ADD, [(today, each.kind, sendable(clip(each.tool, 200)), *each[2:]) for each in events])
        db.execute("DELETE FROM totals WHERE day < ?", (oldest,))
