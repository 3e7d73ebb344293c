"""The lines of a record, and how they share its room."""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ctxledger.tools.assemble.lines import line_tokens as uncached_line_tokens
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.wording import clip

_ESSENTIAL_SHARE = 0.75  # of the room: the most that the essential lines take before any others have a turn
_LEFT_OUT_TOKENS = 40  # for the counts of what does not fit
_LEFT_OUT_SHARE = 0.06  # of the room, for its names
_WHITESPACE_ALLOWANCE = 8  # text is read to so many times the width, since indentation shrinks
_NAMES_TRIED = (24, 12, 6, 3, 1, 0)  # for each section, in the line that says what is left out
_REMEMBERED_LINES = 20_000  # each note repeats most of the last

line_tokens = lru_cache(_REMEMBERED_LINES)(uncached_line_tokens)


class NoteEntry(NamedTuple):
    place: int  # entries are shown in this order
    brief: str
    full: str = ""  # shown in place of `brief` if there is room
    name: str = ""  # what to call it if it is left out
    essential: bool = False
    terse: str = ""  # for an essential entry, shown until there is room for `brief`


class NoteSection(NamedTuple):
    heading: str
    noun: str  # for the count of what is left out
    weight: float  # its claim on the room, against the other sections'
    entries: list[NoteEntry]  # the most needed first
    in_order: bool = False  # whether even an essential entry needs all those before it
    leads: bool = False  # whether its first essential entry gets room before any other section's


def flat(text: str, width: int) -> str:
    """On one line, so that it cannot pass for a line of the record."""
    reach = width * _WHITESPACE_ALLOWANCE
    line = " ".join(text[:reach].split())
    return clip(f"{line}…" if len(text) > reach else line, width)


def quote(text: str, width: int) -> str:
    return to_json(flat(text, width))


def quote_ends(text: str, width: int) -> str:
    """The start and the end, where a message has its finding and its plan or question."""
    line = " ".join(text.split())
    if len(line) > width:
        line = f"{line[: width // 2]} … {line[-width // 2 :]}"
    return to_json(line)


class _Filling:
    """A section as it is filled. Each move shows an entry, or shows it in full."""

    def __init__(self, section: NoteSection) -> None:
        self.section = section
        self.shown: dict[int, str] = {}
        self.spent = 0
        numbered = list(enumerate(section.entries))
        self.essentials = deque((number, entry.terse or entry.brief) for number, entry in numbered if entry.essential)
        self.moves: deque[tuple[int, str]] = deque()
        for number, entry in numbered:
            self.moves.append((number, entry.brief))
            if entry.full:
                self.moves.append((number, entry.full))

    def cost(self, number: int, line: str) -> int:
        cost = line_tokens(line)
        if number in self.shown:
            cost -= line_tokens(self.shown[number])
        if not self.shown:
            cost += line_tokens(self.section.heading)
        return cost

    def show(self, number: int, line: str, room: int) -> int:
        """Returns the tokens that it took: none if it does not fit."""
        cost = self.cost(number, line)
        if cost > room:
            if number not in self.shown:
                self.moves.clear()  # an older entry must not stand without the later one that may undo it
            return 0
        self.shown[number] = line
        self.spent += cost
        return cost

    def lines(self) -> list[str]:
        order = sorted(self.shown, key=lambda number: self.section.entries[number].place)
        return [self.section.heading, *(self.shown[number] for number in order)] if order else []

    def left_out(self) -> list[NoteEntry]:
        return [entry for number, entry in enumerate(self.section.entries) if number not in self.shown]


def fit_sections(sections: Sequence[NoteSection], room: int) -> list[str]:
    """The lines that fit in `room` tokens. The last says what does not."""
    fillings = [_Filling(section) for section in sections]
    free = room - _LEFT_OUT_TOKENS - int(room * _LEFT_OUT_SHARE)
    kept_back = int(free * (1 - _ESSENTIAL_SHARE))
    while waiting := [each for each in fillings if each.essentials]:
        filling = next((each for each in waiting if each.section.leads and not each.shown), None) or _most_owed(waiting)
        number, line = filling.essentials.popleft()
        if filling.cost(number, line) <= free - kept_back:
            free -= filling.show(number, line, free)
        elif filling.section.in_order:
            filling.essentials.clear()
    while waiting := [each for each in fillings if each.moves]:
        filling = _most_owed(waiting)
        free -= filling.show(*filling.moves.popleft(), free)
    lines = [line for filling in fillings for line in filling.lines()]
    return lines + _left_out(fillings, room - sum(map(line_tokens, lines)))


def _most_owed(fillings: list[_Filling]) -> _Filling:
    return min(fillings, key=lambda each: each.spent / each.section.weight)


def _left_out(fillings: list[_Filling], room: int) -> list[str]:
    missing = [(each.section.noun, entries) for each in fillings if (entries := each.left_out())]
    if not missing:
        return []
    for most_names in _NAMES_TRIED:
        line = "Left out for room: " + "; ".join(_counted(noun, entries, most_names) for noun, entries in missing)
        if line_tokens(line) <= room:
            return [line]
    line = "More is left out."
    return [line] if line_tokens(line) <= room else []


def _counted(noun: str, entries: list[NoteEntry], most_names: int) -> str:
    names = list(dict.fromkeys(entry.name for entry in entries if entry.name))
    if not (names and most_names):
        return f"{len(entries)} {noun}"
    more = ", …" if len(names) > most_names else ""
    return f"{len(entries)} {noun} ({', '.join(names[:most_names])}{more})"
