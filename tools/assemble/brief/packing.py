"""Take pieces, the best first, while there is room and they add something."""

from itertools import count

from msgspec.structs import replace

from ctxledger.tools.assemble.brief.pieces import Piece
from ctxledger.tools.assemble.chunk import ChunkIndex, SnippetChunk
from ctxledger.tools.assemble.lines import line_tokens, list_item
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.search.excerpt import excerpt
from ctxledger.tools.text.unicode import encode

_ENTRY_SHARE = 0.25  # of the room; the rest of a longer text is one call away, and other pieces need room too
_ROW_SHARE = 0.8  # a row is cut only if it could hardly be shown at all
_NEVER_CUT = 400  # bytes


def shortened(piece: Piece, query: str, room: Limits) -> Piece:
    """The piece, or if it is too large its best part, which is marked as cut."""
    limits = room.share(_ROW_SHARE if piece.is_row else _ENTRY_SHARE)
    if len(encode(piece.text)) <= _NEVER_CUT or limits.fit(piece.text):
        return piece
    width = len(limits.clip(piece.text))
    return replace(piece, text=excerpt(piece.text, query, width), place=f"{piece.place}, cut", row_key="")


def item_of(piece: Piece) -> str:
    return list_item(piece.text, piece.place)


class Packer:
    def __init__(self, room: Limits) -> None:
        self.repeats: list[Piece] = []
        self.unplaced: list[Piece] = []  # for lack of room
        self._room = room
        self._places = count()
        self._placed: dict[int, tuple[Piece, SnippetChunk]] = {}
        self._index = ChunkIndex()
        self._said: set[str] = set()  # headings and conflicts, which are paid for once

    @property
    def shown(self) -> list[Piece]:
        return [piece for piece, _ in self._placed.values()]

    def add(self, piece: Piece) -> None:
        chunk = SnippetChunk(piece.text, piece.source)
        related = self._index.related(chunk)
        if any(_repeats((piece, chunk), self._placed[place]) for place in related):
            self.repeats.append(piece)
            return
        absorbed = [place for place in related if _repeats(self._placed[place], (piece, chunk))]
        unsaid = {piece.heading, *piece.conflicts} - self._said
        freed = [item_of(self._placed[place][0]) for place in absorbed]
        room = _after(self._room, spent=[item_of(piece), *unsaid], freed=freed)
        if min(room) < 0:
            self.unplaced.append(piece)
            return
        self._room = room
        self._said |= unsaid
        for place in absorbed:
            self.repeats.append(self._remove(place))
        place = next(self._places)
        self._placed[place] = piece, chunk
        self._index.add(place, chunk)

    def drop_last(self) -> None:
        self.unplaced.append(self._remove(max(self._placed)))

    def _remove(self, place: int) -> Piece:
        piece, chunk = self._placed.pop(place)
        self._index.remove(place, chunk)
        return piece


def _repeats(one: tuple[Piece, SnippetChunk], other: tuple[Piece, SnippetChunk]) -> bool:
    """Whether the one says nothing that the other does not. Two keys, days or rows of a table may have one text."""
    (piece, chunk), (holder, holding) = one, other
    if piece.is_row:
        return (piece.text, piece.about) == (holder.text, holder.about) and piece.source != holder.source
    is_covered = piece.about in ("", holder.about) and set(piece.conflicts) <= set(holder.conflicts)
    return is_covered and holding.holds(chunk)


def _after(room: Limits, spent: list[str], freed: list[str]) -> Limits:
    for sign, lines in ((-1, spent), (1, freed)):
        for line in lines:
            size = Limits(len(line) + 1, line_tokens(line), len(encode(line)) + 1)
            room = Limits(*(left + sign * part for left, part in zip(room, size, strict=True)))
    return room
