"""Whether this replica can use its storage and check people's tokens, for `GET /ready`."""

import asyncio
import math
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Literal

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.loader import LivePolicy
from ctxledger.policies.paths import data_dir, private_dir
from ctxledger.server.wire.threads import in_background

Status = Literal["ready", "storage unavailable", "sign-in unavailable", "stopping"]

_LONGEST_WAIT = 0.8  # seconds; Kubernetes gives a probe one
_FRESH_SECONDS = 1  # anyone may ask, so asking more often must not load the database
_TRUSTED_SECONDS = 15  # for which a success stands while the next check is slow; Kubernetes asks every ten


class Readiness:
    """At most one check of storage runs at a time, in a thread, and all who ask meanwhile share its answer."""

    def __init__(self, policy: LivePolicy, can_check_tokens: Callable[[], bool] = lambda: True) -> None:
        self.is_stopping = False
        self._live = policy
        self._can_check_tokens = can_check_tokens
        self._check: asyncio.Future[None] | None = None
        self._checked_at = -math.inf  # when the last check ended
        self._complaint = ""  # of that check

    async def status(self) -> Status:
        await asyncio.wait([self._current_check()], timeout=_LONGEST_WAIT)
        if self.is_stopping:
            return "stopping"
        if self._complaint or time.monotonic() - self._checked_at > _TRUSTED_SECONDS:
            return "storage unavailable"
        return "ready" if self._can_check_tokens() else "sign-in unavailable"

    def _current_check(self) -> asyncio.Future[None]:
        if self._check is None or (self._check.done() and time.monotonic() - self._checked_at > _FRESH_SECONDS):
            url, ended = self._live.current().storage.url, Future[None]()
            # First, so that a thread which cannot be started leaves no check that never ends.
            in_background(lambda: self._check_storage(url, ended))
            self._check = asyncio.wrap_future(ended)
        return self._check

    def _check_storage(self, url: str, ended: Future[None]) -> None:
        """The cause goes to the log, once, since the reply is public."""
        complaint = ""
        try:
            _check_data_folder()
            if url:
                _check_database(url)
        except Exception as error:  # whatever it is, an answer is owed
            complaint = f"not ready: {error}"
        if complaint != self._complaint:
            warn(complaint or "ready again")
        self._complaint, self._checked_at = complaint, time.monotonic()
        ended.set_result(None)


def _check_data_folder() -> None:
    """With a database too, since it holds the local copies of spills."""
    try:
        with tempfile.TemporaryFile(dir=private_dir(data_dir()), buffering=0) as file:
            file.write(b"ready")
    except OSError as error:  # its own text has the file's random name, so each would be logged as news
        raise LedgerError(f"Cannot write in {data_dir()}: {error.strerror}.") from None


def _check_database(url: str) -> None:
    """Through each store's tables, so that they are migrated, or found too new, before a replica is let in."""
    # These need psycopg, which is an extra.
    from ctxledger.tools.memory.storage.postgres_schema import MEMORY_TABLES
    from ctxledger.tools.storage.postgres import ledger, spill_rows
    from ctxledger.tools.storage.postgres.database import database_at

    database = database_at(url)
    for tables in (spill_rows.TABLES, MEMORY_TABLES, ledger.TABLES):
        with database.connection(tables) as db:
            if db.execute("SHOW transaction_read_only").fetchone() == ("on",):
                raise LedgerError(f"{database.name} is read-only.")
