"""One memory, and the rules for its fields."""

import os
import re
import time
from datetime import UTC, datetime

from msgspec import Struct, field

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.project import GLOBAL
from ctxledger.tools.memory.dates import period
from ctxledger.tools.text.unicode import sendable

FILE_SCOPE = "file:"  # starts the scope of a section of a project file; the rest is the folder that was searched
TEAM = "team"  # the scope of the entries that a team shares
MAX_TEXT = 1_000_000
MAX_KEY = 300  # also of a thread's name and of a tag
MAX_TAGS = 50
ID_BYTES = 5  # an id is "m" and these in hexadecimal
_ID = re.compile("m" + "[0-9a-f]{2}" * ID_BYTES)
_LATEST_WRITTEN = 2**35  # about the year 3000: a larger number is probably in milliseconds


class UnknownMemoryError(LedgerError):
    """A store has no entry with that id or key."""


def new_entry_id() -> str:
    """Random, so that knowing an id means having been shown it."""
    return "m" + os.urandom(ID_BYTES).hex()


def is_entry_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def is_chinese(text: str) -> bool:
    """Japanese has Chinese characters too, but among kana."""
    return bool(re.search("[\u4e00-\u9fff]", text)) and not re.search("[\u3040-\u30ff]", text)


class Entry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A memory, or a section of a project file."""

    id: str = field(default_factory=new_entry_id)
    scope: str = GLOBAL  # or the project's path, or TEAM
    key: str = ""  # path:line for a section of a file
    text: str
    tags: tuple[str, ...] = ()  # the headings above a section of a file
    thread: str = ""
    at: str = ""  # when it happened, in ISO 8601
    written: float = field(default_factory=time.time)
    current: bool = True  # false once its key has been written again, or another entry replaces it
    always: bool = False  # a standing rule, which comes with every search
    replaced_by: str = ""  # the id of the entry that named this one in `replaces`
    author: str = ""  # who wrote it, where several people share a scope

    @property
    def from_file(self) -> bool:
        return self.scope.startswith(FILE_SCOPE)

    @property
    def is_shared(self) -> bool:
        return self.scope == TEAM

    @property
    def time(self) -> float:
        """When it happened, else when it was written, in seconds since 1970."""
        return period(self.at).start if self.at else self.written

    @property
    def date(self) -> str:
        """The day of `time`, or the month or year if `at` gives no more."""
        if self.at:
            return self.at.partition("T")[0]
        return datetime.fromtimestamp(self.written, UTC).date().isoformat()

    @property
    def content(self) -> tuple[object, ...]:
        """Equal for two entries if the one only repeats the other."""
        return self.scope, self.key, self.text, self.tags, self.thread, self.at

    def check(self) -> None:
        """Raise if it cannot be stored."""
        names = (self.id, self.replaced_by, self.key, self.thread, self.author, *self.tags)
        if not self.text.strip():
            raise LedgerError("text is empty.")
        if len(self.text) > MAX_TEXT:
            raise LedgerError(f"text may be at most {MAX_TEXT:,} characters. Split it into several memories.")
        if len(self.tags) > MAX_TAGS or any(len(name) > MAX_KEY or "\n" in name for name in names):
            raise LedgerError(
                f"A key, thread or tag is one line of at most {MAX_KEY} characters; {MAX_TAGS} tags at most."
            )
        if any(sendable(each) != each for each in (self.text, self.scope, *names)):
            raise LedgerError("The memory holds a lone surrogate, which is not valid Unicode.")
        if not 0 <= self.written < _LATEST_WRITTEN:
            raise LedgerError("written must be in seconds since 1970.")
        if self.replaced_by and self.current:
            raise LedgerError("An entry with replaced_by cannot be current.")
        if self.at:
            period(self.at)  # raises if it is no date
