"""The parts of a spill, and the one interface behind which each kind of content is read."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ctxledger.tools.spill.formats.tables import Table
from ctxledger.tools.storage.blocks import Text

if TYPE_CHECKING:
    from ctxledger.tools.spill.formats.document import Document
    from ctxledger.tools.spill.formats.json_value import JsonValue

_NEAR_START = 2048  # bytes
_CLOSING_WITHIN = 64
_CLOSING = re.compile(rb"\s*(?:\Z|```|~~~|</)")


class Part(NamedTuple):
    """Bytes of a text that hold one thing. With no tables, value or file, they are prose."""

    start: int
    end: int
    tables: Sequence[Table] = ()
    value: "JsonValue | None" = None  # JSON, or what reads as JSON: a Python repr, YAML, XML
    file: str = ""  # these bytes are the heading of a file with this name
    problem: str = ""  # why what looks like data was not read, or not as it stands

    @property
    def is_prose(self) -> bool:
        return not (self.tables or self.value or self.file)


class Place(NamedTuple):
    """Where a reader is asked whether its kind of content starts."""

    text: Text
    start: int
    end: int  # no part goes past this: the end of the text, or of one file in it
    line: bytes  # from `start` to the line's end, cut if it is very long
    line_before: bytes
    section_start: int  # of the text, or of the file in it
    last_table: Table | None
    # A query reads everything. A notice must be quick and small in memory, and may estimate from the start.
    is_thorough: bool
    read_nested: Callable[[Text], "Document"]

    @property
    def is_near_start(self) -> bool:
        return self.start - self.section_start < _NEAR_START

    @property
    def is_fenced(self) -> bool:
        """Whether a code fence or a tag opens just before it."""
        before = self.line_before.strip()
        return before.startswith((b"```", b"~~~")) or bool(re.fullmatch(rb"<[\w:-]+[^<>]*>", before))

    def is_alone(self, end: int) -> bool:
        """Whether the bytes up to `end` are all of their text, file or fence. Little evidence will then do."""
        is_first = (
            self.is_near_start and not self.text.read(self.section_start, self.start - self.section_start).strip()
        )
        if not is_first and not self.is_fenced:
            return False
        return bool(_CLOSING.match(self.text.read(end, min(_CLOSING_WITHIN, self.end - end))))

    def unparsed(self, form: str, start: int, end: int) -> Part:
        """Prose, with a note that it looks like this form."""
        line = self.text.position(start).line
        problem = f"What starts at line {line:,} looks like {form} but cannot be parsed; use spill_read or `lines`"
        return Part(start, end, problem=problem)


class ContentReader(NamedTuple):
    """One kind of content. `read` is called where `opening` matches a line, and gives None if it is not there.

    Its part may start later than the place; what lies between is prose. A part of prose says that those bytes need not
    be tried again.
    """

    opening: re.Pattern[bytes]
    read: Callable[[Place], Part | None]
