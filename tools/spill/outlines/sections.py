"""A section, an outline of them, and the one interface behind which each kind of text is outlined."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from ctxledger.tools.spill.formats.tables import Table
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.storage.counting import RunningCount, char_numbers, line_numbers
from ctxledger.tools.text.unicode import decode

HEAD = 16 * 1024  # bytes by which a kind is recognised; enough to get past a licence
MINOR_RANK = 4  # of a landmark such as a form: that of a heading of level 4


@dataclass(frozen=True)
class Region:
    """The bytes that are outlined: all of a text, or one file or code fence in it."""

    text: Text  # without line numbers or colour codes
    stored: Text  # the same lines with them, as a reply shows them
    start: int
    end: int
    file: str = ""  # its name, where the result gives one
    json_path: str = ""  # of the string that `text` is, if it is not the spill itself

    @property
    def size(self) -> int:
        return self.end - self.start

    @cached_property
    def head(self) -> str:
        return self.text.text(self.start, min(self.size, HEAD)).removeprefix("\ufeff")

    def read(self) -> bytes:
        return self.text.read(self.start, self.size)

    @cached_property
    def chars(self) -> RunningCount:
        return char_numbers(self.text)

    @cached_property
    def _lines(self) -> RunningCount:
        return line_numbers(self.text)

    def line_of(self, byte: int) -> int:
        return self._lines.at(byte)


class RegionLines:
    """A region's lines, without their line ends, for parsers that count in lines."""

    def __init__(self, region: Region) -> None:
        data = region.read()
        self.lines = [line.rstrip("\r") for line in decode(data).removeprefix("\ufeff").split("\n")]
        self._starts = list(accumulate((len(line) + 1 for line in data.split(b"\n")), initial=region.start))
        self._end = region.end

    def start_of(self, index: int) -> int:
        """The byte at which a line starts, counting lines from 0. Past the last line, the region's end."""
        return min(self._starts[min(index, len(self.lines))], self._end)


@dataclass(eq=False, kw_only=True, slots=True)
class Section:
    region: Region
    start: int  # bytes of the region's text
    end: int
    noun: str  # such as "function" or "heading"
    name: str
    label: str  # how an outline shows it
    parents: list[str] = field(default_factory=list)  # the names of what it is in, outermost first
    aliases: list[str] = field(default_factory=list)
    rank: int = 0  # such as a heading's level; a short outline takes lower ranks first
    changed_lines: int | None = None  # in a diff, this is what makes a section large
    is_listed: bool = True  # otherwise it can be read by name, but no outline shows it
    table: Table | None = None  # set where its bytes hold more than this table, so only the rows are shown

    @property
    def weight(self) -> int:
        return self.size if self.changed_lines is None else self.changed_lines

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def full_name(self) -> str:
        return " > ".join([*self.parents, self.name])

    @property
    def is_placed_by_chars(self) -> bool:
        return self.region.text.long_lines and self.region.text is self.region.stored

    def place(self, byte: int | None = None) -> int:
        """The line of a byte, by default its first; in a text with long lines, the character."""
        if byte is None:
            byte = self.start
        if self.is_placed_by_chars:
            return self.region.chars.at(byte)
        return self.region.line_of(byte)


@dataclass
class Outline:
    title: str  # such as "Diff, 3 files"
    sections: list[Section]  # in the order of the text
    read_up_to: str = ""  # such as "line 9000", where the text was too long to outline all of it
    is_snapshot: bool = False

    @property
    def listed(self) -> list[Section]:
        return [section for section in self.sections if section.is_listed]


@dataclass(frozen=True)
class OutlineKind:
    """`recognises` must be quick, as it is asked of every text. `outline` may still find that it is not this kind."""

    recognises: Callable[[Region], bool]
    outline: Callable[[Region], Outline | None]
    is_slow: bool = False  # it runs a parser, so it is given less of a large text


def nest_headings(headings: list[Section], end: int) -> None:
    """Give each heading its parents, and end it at the next one of the same or a lower rank."""
    enclosing: list[Section] = []
    for heading in headings:
        while enclosing and enclosing[-1].rank >= heading.rank:
            enclosing.pop().end = heading.start
        heading.parents = [parent.name for parent in enclosing]
        heading.end = end
        enclosing.append(heading)


def path_endings(path: str) -> list[str]:
    """The shorter names of a file: for `src/app/main.py`, `app/main.py` and `main.py`."""
    folders = path.replace("\\", "/").split("/")
    return ["/".join(folders[first:]) for first in range(1, len(folders))]
