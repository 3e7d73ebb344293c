"""A local account of spills, read-backs and assemblies: sizes and names, never content or arguments."""

import atexit
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.storage.clock import CLOCK_TABLE, tick
from ctxledger.tools.storage.database import CorruptError, Database
from ctxledger.tools.storage.retention import UNKNOWN_TERMS
from ctxledger.tools.text.unicode import encode, sendable
from ctxledger.tools.text.wording import clip
from ctxledger.tools.tokens.estimate import estimate_tokens

FILE = "ledger.db"
_CAUTION = 1.2  # how far the estimate typically lies above the real count
_GATHER_SECONDS = 0.02  # events this close together share a transaction
_MOST_WAITING = 10_000  # further events are dropped, so that a stuck disk costs no memory
_FLUSH_SECONDS = 1  # the longest that the ledger may delay an exit
_FLUSH_POLL_SECONDS = 0.002
_LONGEST_TOOL_NAME = 200
_DAY = 86400
_MIGRATIONS = [
    [
        """CREATE TABLE totals(day TEXT, kind TEXT, tool TEXT, count INT, whole INT, sent INT, largest INT,
           PRIMARY KEY(day, kind, tool)) WITHOUT ROWID"""
    ],
    # A day's name comes from the system's clock, which may be wrong, so the ledger's own clock says when it goes.
    [CLOCK_TABLE, "CREATE TABLE days(day TEXT PRIMARY KEY, expires REAL) WITHOUT ROWID"],
]
_ADD = """INSERT INTO totals VALUES(?,?,?,1,?,?,?) ON CONFLICT DO UPDATE SET count = count + 1,
          whole = whole + excluded.whole, sent = sent + excluded.sent, largest = max(largest, excluded.largest)"""


class Event(NamedTuple):
    kind: str  # spill, mid (a mid-sized result), script, read, fail (a read that failed) or assemble
    tool: str
    whole: int  # tokens that the model would have got
    sent: int  # tokens that it did get
    chars: int = 0


class _Pending(NamedTuple):
    caller: Caller
    make_event: Callable[[], Event]


_waiting: queue.Queue[_Pending] = queue.Queue(_MOST_WAITING)
_starting = threading.Lock()
_warn_once = cache(warn)


def enter(caller: Caller, event: Callable[[], Event]) -> None:
    """The event is worked out and written in the background, off the reply's path."""
    if caller.policy.ledger.enabled and not _waiting.full():
        _waiting.put(_Pending(caller, event))
        with _starting:
            _start_writer_once()


def flush() -> None:
    """Wait a moment for the waiting events to be written."""
    deadline = time.monotonic() + _FLUSH_SECONDS
    while _waiting.unfinished_tasks and time.monotonic() < deadline:
        time.sleep(_FLUSH_POLL_SECONDS)


def likely_tokens(sample: str, size: int | None = None) -> int:
    """Of a text, or of `size` bytes like it."""
    tokens = estimate_tokens(sample) / _CAUTION
    if size is not None:
        tokens *= size / max(len(encode(sample)), 1)
    return round(tokens)


@cache
def ledger_at(home: Path) -> Database:
    return Database(home / FILE, _MIGRATIONS, "cache_size=-200")


@cache
def _start_writer_once() -> None:
    atexit.register(flush)
    threading.Thread(target=_write_forever, daemon=True).start()


def _write_forever() -> None:
    while True:
        batch = [_waiting.get()]
        time.sleep(_GATHER_SECONDS)
        batch += (_waiting.get() for _ in range(_waiting.qsize()))
        for home in {pending.caller.home for pending in batch}:
            try:
                _write(home, [pending for pending in batch if pending.caller.home == home])
            except CorruptError:
                ledger_at(home).set_aside()
            except LedgerError as error:
                _warn_once(f"the report will miss some events: {error}")
        for _ in batch:
            _waiting.task_done()


def _write(home: Path, batch: list[_Pending]) -> None:
    today = _day_of(time.time())
    rows = []
    for pending in batch:
        event = pending.make_event()
        tool = sendable(clip(event.tool, _LONGEST_TOOL_NAME))
        rows.append((today, event.kind, tool, event.whole, event.sent, event.chars))
    keep_for = max(pending.caller.policy.ledger.keep_for for pending in batch)
    with ledger_at(home).transaction() as db:
        db.executemany(_ADD, rows)
        _prune(db, today, keep_for)


def _prune(db: sqlite3.Connection, today: str, keep_for: float) -> None:
    """A day is kept for the longest time that any of its writers asked. One from format 1 starts its time here."""
    now = tick(db)
    extend = "INSERT INTO days VALUES(?,?) ON CONFLICT DO UPDATE SET expires = max(expires, excluded.expires)"
    db.execute(extend, (today, now + keep_for))
    unknown_expires = now + max(keep_for, UNKNOWN_TERMS.keep_for)
    db.execute("INSERT OR IGNORE INTO days SELECT DISTINCT day, ? FROM totals", (unknown_expires,))
    db.execute("DELETE FROM totals WHERE day IN (SELECT day FROM days WHERE expires < ?)", (now,))
    db.execute("DELETE FROM days WHERE expires < ?", (now,))


def _day_of(moment: float) -> str:
    # Windows cannot give the local time of a moment before 1970.
    return time.strftime("%Y-%m-%d", time.localtime(max(moment, _DAY)))
