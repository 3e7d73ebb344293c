"""One memory, and the rules for its fields."""

import os
import re
import time
from datetime import UTC, datetime, timedelta

from msgspec import Struct, field

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.project import GLOBAL
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import clip

MAX_TEXT = 1_000_000
MAX_NAME = 300
MAX_TAGS = 50
_DATE = re.compile(r"(\d{4})(?:[-/.年](\d\d?)(?:[-/.月](\d\d?)日?)?月?)?年?")


class Entry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Random, so that knowing an id means having been shown it.
    id: str = field(default_factory=lambda: "m" + os.urandom(5).hex())
    scope: str = GLOBAL
    key: str = ""
    text: str
    tags: tuple[str, ...] = ()
    thread: str = ""
    at: str = ""
    written: float = field(default_factory=time.time)
    current: bool = True

    @property
    def time(self) -> float:
        return period(self.at)[0] if self.at else self.written

    @property
    def date(self) -> str:
        return self.at[:10] or datetime.fromtimestamp(self.written, UTC).date().isoformat()

    @property
    def content(self) -> tuple[object, ...]:
        return self.scope, self.key, self.text, self.tags, self.thread, self.at

    def check(self) -> None:
        names = (self.id, self.key, self.thread, *self.tags)
        if not self.text.strip():
            raise LedgerError("text is empty.")
        if len(self.text) > MAX_TEXT:
            raise LedgerError(f"text may be at most {MAX_TEXT:,} characters. Split it into several memories.")
        if len(self.tags) > MAX_TAGS or any(len(name) > MAX_NAME or "\n" in name for name in names):
            raise LedgerError(
                f"A key, thread or tag is one line of at most {MAX_NAME} characters; {MAX_TAGS} tags at most."
            )
        if any(sendable(each) != each for each in (self.text, self.scope, *names)):
            raise LedgerError("The memory holds a lone surrogate, which is not valid Unicode.")
        if not 0 <= self.written < 2**35:
            raise LedgerError("written must be in seconds since 1970.")
        if self.at:
            period(self.at)


def iso(text: str) -> str:
    """A year, month, day or time in ISO 8601."""
    text = text.strip()
    try:
        if date := _DATE.fullmatch(text):
            datetime(*(int(part or 1) for part in date.groups()))  # type: ignore[arg-type]
            return "-".join(part.zfill(2) for part in date.groups() if part)
        return text and datetime.fromisoformat(text.replace("/", "-")).isoformat()
    except ValueError:
        raise LedgerError(
            f"Cannot read the date {clip(text, 40)!r}. Write it as 2025-03-01 or 2025-03-01T09:00."
        ) from None


def period(text: str) -> tuple[float, float]:
    """The first second of what a date names, and the first after it. A time with no offset is UTC."""
    text = iso(text)
    start = datetime.fromisoformat(text + "-01-01"[len(text) - 4 :])
    start = start if start.tzinfo else start.replace(tzinfo=UTC)
    try:
        if len(text) >= 10:
            end = start + (timedelta(days=1) if len(text) == 10 else timedelta(seconds=1))
        else:
            end = (start + timedelta(days=366 if len(text) == 4 else 31)).replace(day=1)
    except OverflowError:
        end = start
    return start.timestamp(), end.timestamp()
