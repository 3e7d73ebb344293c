"""What a brief is made from: sources, and the pieces of them that match the query."""

from msgspec import Struct

LEAST_RELEVANCE = 0.3  # of the best piece's; what has less is noise, however much room is left


class Piece(Struct, frozen=True, kw_only=True):
    """A memory, a section of a project file, a passage, a row or a table's columns."""

    text: str
    place: str  # its citation under its heading, such as "lines 3-9" or a memory's id and date
    score: float  # comparable only within its ranking
    heading: str = ""  # says how to read more. For a row, it ends with the table's header
    order: int = 0  # among the pieces under that heading
    source: str = ""  # the spill's pointer, or the entry's id
    origin: str = ""  # what the policy's `trust` patterns are matched against
    at: str = ""  # when it was written or fetched, if that is known
    about: str = ""  # what tells it from another piece with the same text: a key, a date or a table's columns
    found_by: str = ""  # other text by which it may have matched: its key, its tags or a value that it overrides
    is_row: bool = False
    row_key: str = ""  # a row's first cell, if no other row of its table has it
    is_turn: bool = False  # of a thread, where it may matter for its neighbours' words
    conflicts: tuple[str, ...] = ()  # what must be said if it is shown

    @property
    def citation(self) -> str:
        """For use away from its heading."""
        return self.source if self.place.startswith(self.source) else f"{self.source} {self.place}"


class Findings(Struct, kw_only=True):
    """What a search of memory or of one spill gave."""

    name: str = ""
    rankings: list[list[Piece]] = []  # a spill's rows, columns and passages are ranked apart
    matches: int = 0  # at least this many, with those that were too weak or too many to be ranked
    more: str = ""  # the call that reaches what is not shown
    notes: list[str] = []  # why the search, or the source itself, may lack something
