"""Pointers as arguments: `{{spill://ID}}` stands for a spill's whole content in a call to an upstream.

A pointer that we issued is expanded or refused wherever it stands, so that no placeholder is written into a file.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

from ctxledger.policies.errors import LedgerError, UnknownSpillError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill.markup import Escape, MarkupPlace, places_of, starts_as_markup
from ctxledger.tools.spill.provenance import sources_of
from ctxledger.tools.spill.quoting import JSON_STRING, is_json, is_json_lines, quoted_parts
from ctxledger.tools.text.jsonspan import serialise
from ctxledger.tools.text.jsonvalues import Json
from ctxledger.tools.text.unicode import decode

if TYPE_CHECKING:
    from ctxledger.tools.storage.blocks import Spill

_WHOLE = re.compile(r"\s*\{\{\s*(spill://[^\s{}]*)\s*\}\}\s*", re.I)
_BARE = re.compile(r"\s*spill://([0-9a-f]{1,32})\s*", re.I)
_WELL_SPELT = re.compile(r"\{\{\s*spill://[0-9a-f]+\s*\}\}", re.I)
# Also with a brace missing, with something after the id, or with its slashes escaped as JSON allows.
_IN_TEXT = re.compile(r"\{\{?\s*spill:\\*/\\*/([0-9a-f]{1,32}+)(?:[^\s{}]*+\s*\}\}?)?", re.I)
_IN_YAML_BLOCK = re.compile(r"[:-] [|>][-+\d]{0,2}[ \t]*\r?\n[ \t]+(?=\{)")
_LONGEST_ESCAPE = len(r"\u0000")
_OPENING_BYTES = 4096  # of a spill, in which to see whether it is markup
_TAKE_BARE_POINTERS = ("spill_read", "spill_query", "assemble_context")  # when the upstream is another ctxledger


class Target(NamedTuple):
    """Where a call goes."""

    tool: str  # server/tool
    upstream: str  # its identity
    approved: Collection[str] = ()  # the ids of spills that the user has let this one call carry
    mere_text: Collection[str] = ()  # the ids of pointers that are sent as they stand


class Transfer(NamedTuple):
    """A spill that would go to another upstream than the one that made it."""

    id: str
    sources: list[str]  # each a server/tool; a spill that a script made may have several
    chars: int

    @property
    def source(self) -> str:
        return ", ".join(self.sources)


class NoRouteError(LedgerError):
    """Nothing is wrong with the call's pointers but that no route allows these."""

    def __init__(self, transfers: list[Transfer], tool: str) -> None:
        self.transfers = transfers
        self.tool = tool
        first = transfers[0]
        super().__init__(
            f"spill://{first.id} came from another server ({first.source}), so it was not sent to {tool}. "
            + route_advice(first.sources, tool)
        )


def route_advice(sources: list[str], tool: str) -> str:
    routes = [{"from": source, "to": tool} for source in sources]
    return f"The user can allow that in the policy: spill.routes: {json.dumps(routes)}"


class _Piece(NamedTuple):
    """A stretch of an expanded string."""

    content: "str | Spill"
    depth: int  # how many JSON strings are around it
    escape: Escape = str  # for the markup around it


def has_pointers(value: Any) -> bool:
    """Whether anything in it looks like a pointer. Only the store knows whether we issued it."""
    if isinstance(value, dict):
        return any(has_pointers(key) or has_pointers(item) for key, item in value.items())
    if isinstance(value, list):
        return any(map(has_pointers, value))
    return isinstance(value, str) and bool(_IN_TEXT.search(value) or _WHOLE.fullmatch(value) or _BARE.fullmatch(value))


def pointed_ids(text: str) -> set[str]:
    """Of all that would be taken for a pointer if this text were an argument."""
    bare = _BARE.fullmatch(text)
    return {id.lower() for id in ([bare[1]] if bare else _IN_TEXT.findall(text))}


def expand_pointers(arguments: Any, caller: Caller, target: Target, open_spills: ExitStack) -> Any:
    """The arguments, with each string that has a pointer as a stream of JSON. Raises before any of it is sent."""
    expansion = _Expansion(caller, target, open_spills)
    expanded = expansion.of(arguments)
    expansion.check_spills()
    return expanded


def loaded_arguments(arguments: Json, caller: Caller, target: Target, most_bytes: int) -> tuple[Json, list[str]]:
    """The arguments as plain values, and the ids of the spills now in them, whose routes are still to be checked."""
    if not has_pointers(arguments):
        return arguments, []
    with ExitStack() as open_spills:
        expansion = _Expansion(caller, target, open_spills)
        data = bytearray()
        for piece in serialise(expansion.of(arguments)):
            data += piece
            if len(data) > most_bytes:
                raise LedgerError(f"Not sent: with its spills it is over {most_bytes:,} bytes. Call the tool directly.")
        return json.loads(data), expansion.ids


def expanded_text(text: str, caller: Caller, most_chars: int) -> str:
    """For a tool of our own that keeps text. It needs no route, since the text stays with the same caller."""
    if not has_pointers(text):
        return text
    with ExitStack() as open_spills:
        expansion = _Expansion(caller, Target("", ""), open_spills)
        expanded = expansion.of(text)
        if isinstance(expanded, str):
            return expanded
        pieces, size = [], 0
        for piece in expanded:
            pieces.append(piece)
            size += len(piece)
            if size > _LONGEST_ESCAPE * most_chars:
                raise LedgerError(f"With the spill's content, the text is over the limit of {most_chars:,} characters.")
        return str(json.loads(b"".join(pieces)))


class _Expansion:
    def __init__(self, caller: Caller, target: Target, open_spills: ExitStack) -> None:
        self._caller = caller
        self._target = target
        self._open_spills = open_spills
        self._spills: dict[str, Spill] = {}
        self._unknown: set[str] = set()

    @property
    def ids(self) -> list[str]:
        return [spill.id for spill in self._spills.values()]

    def of(self, value: Any) -> Any:
        if isinstance(value, dict):
            for key in value:
                self._refuse_in_key(key)
            return {key: self.of(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.of(item) for item in value]
        if not isinstance(value, str):
            return value
        if (whole := _WHOLE.fullmatch(value)) and pointed_ids(value).isdisjoint(self._target.mere_text):
            return _as_json([_Piece(self._open(whole[1]), 1)])
        self._refuse_if_bare(value)
        return _as_json(list(self._pieces(value, 1))) if self._issued_in(value) else value

    def check_spills(self) -> None:
        transfers = []
        for spill in self._spills.values():
            spill.local_file()  # an outage must not cut the message short
            for _ in spill.blocks():  # damage must show now, not halfway through the message
                pass
            if transfer := self._unrouted(spill):
                transfers.append(transfer)
        if transfers:
            raise NoRouteError(transfers, self._target.tool)

    def _unrouted(self, spill: "Spill") -> Transfer | None:
        target, policy = self._target, self._caller.policy.spill
        sources = [] if spill.id in target.approved else sources_of(spill.id, self._caller)
        foreign = [source.name for source in sources if not source.may_go_to(target.tool, target.upstream, policy)]
        return Transfer(spill.id, foreign, spill.chars) if foreign else None

    def _pieces(self, text: str, depth: int) -> Iterator[_Piece]:
        if is_json(text) or is_json_lines(text):
            return self._pieces_of_json(text, depth)
        return self._pieces_of_text(text, depth)

    def _pieces_of_json(self, text: str, depth: int) -> Iterator[_Piece]:
        """In valid JSON a pointer can only be inside a string, so its content is escaped once more."""
        done = 0
        for string in JSON_STRING.finditer(text):
            if not self._issued_in(string["literal"]):
                continue
            inner = json.loads(string["literal"], strict=False)
            if string["colon"]:
                self._refuse_in_key(inner)
            yield _Piece(text[done : string.start() + 1], depth)
            yield from self._pieces(inner, depth + 1)
            done = string.end("literal") - 1
        yield _Piece(text[done:], depth)

    def _pieces_of_text(self, text: str, depth: int) -> Iterator[_Piece]:
        if not starts_as_markup(text):
            self._refuse_in_quotes(text)
        self._refuse_in_yaml_block(text)
        done = 0
        pointers = self._issued_in(text)
        for pointer, place in zip(pointers, places_of(text, [each.start() for each in pointers]), strict=True):
            if not _WELL_SPELT.fullmatch(pointer[0]):
                raise _misspelt(pointer[1])
            yield _Piece(text[done : pointer.start()], depth)
            spill = self._open(pointer[1])
            yield _Piece(spill, depth, _escape_for(spill, place))
            done = pointer.end()
        yield _Piece(text[done:], depth)

    def _refuse_in_key(self, key: str) -> None:
        if pointers := self._issued_in(key):
            raise LedgerError(f"Not sent: spill://{pointers[0][1]} is in a key. A pointer can only be in a value.")

    def _refuse_in_quotes(self, text: str) -> None:
        """In SQL, a command or code, a quote in the content would end the string, and the rest would run."""
        for quoted in quoted_parts(text):
            if pointers := self._issued_in(quoted):
                raise LedgerError(
                    f"Not sent: spill://{pointers[0][1]} is inside quotes, which its content could break. "
                    "Give it as a whole argument or outside all quotes. To only mention it, drop the braces."
                )

    def _refuse_in_yaml_block(self, text: str) -> None:
        """Only the first line of the content would be indented, and the others would become keys."""
        for opening in _IN_YAML_BLOCK.finditer(text):
            if (pointer := _IN_TEXT.match(text, opening.end())) and self._is_issued(pointer[1]):
                raise LedgerError(
                    f"Not sent: spill://{pointer[1]} is in a YAML block, whose lines it would not indent."
                )

    def _refuse_if_bare(self, text: str) -> None:
        bare = _BARE.fullmatch(text)
        if bare and not self._target.tool.endswith(_TAKE_BARE_POINTERS) and self._is_issued(bare[1]):
            raise _misspelt(bare[1])

    def _issued_in(self, text: str) -> list[re.Match[str]]:
        return [pointer for pointer in _IN_TEXT.finditer(text) if self._is_issued(pointer[1])]

    def _is_issued(self, id: str) -> bool:
        """Raises if it was, and has expired."""
        if id in self._unknown or id.lower() in self._target.mere_text:
            return False
        try:
            self._open(id)
        except UnknownSpillError:
            self._unknown.add(id)
            return False
        return True

    def _open(self, pointer: str) -> "Spill":
        id = pointer.lower().removeprefix("spill://")
        if id not in self._spills:
            self._spills[id] = self._open_spills.enter_context(self._caller.open(pointer))
        return self._spills[id]


def _escape_for(spill: "Spill", place: MarkupPlace) -> Escape:
    if place.unsafe:
        raise LedgerError(f"Not sent: spill://{spill.id} is {place.unsafe}. Give it as a whole argument.")
    if place.escape and starts_as_markup(spill.text(0, _OPENING_BYTES)):
        raise LedgerError(
            f"Not sent: spill://{spill.id} is itself markup, so inside HTML or XML it could be meant as tags or as "
            "text. Give it as a whole argument."
        )
    return place.escape or str


def _misspelt(id: str) -> LedgerError:
    return LedgerError("Not sent. To pass the spill's whole content, write exactly {{spill://" + id + "}}")


def _as_json(pieces: list[_Piece]) -> Iterator[bytes]:
    """One JSON string. A spill's content is only copied, so a pointer in it stays text."""
    yield b'"'
    for content, depth, escape in pieces:
        for text in [content] if isinstance(content, str) else map(decode, content.chunks()):
            yield _escaped(escape(text), depth).encode("utf-8", "backslashreplace")
    yield b'"'


def _escaped(text: str, times: int) -> str:
    for _ in range(times):
        text = json.dumps(text, ensure_ascii=False)[1:-1]
    return text
