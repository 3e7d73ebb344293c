"""Keep the user's own words through a compaction, the likeliest rules first."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxledger.tools.assemble.compaction.rules import Statement, read_statement, rule_bundles
from ctxledger.tools.assemble.compaction.statements import REVISION, is_filler
from ctxledger.tools.assemble.message import Message
from ctxledger.tools.tokens import count_tokens

PINS_OVERHEAD = 50  # tokens for the message, its header and the overflow line
_HEADER = "What I said earlier, in order; a later rule overrides an earlier one:"
_PER_PIN = 7  # tokens for a pin's index and line break
_WHOLE = -1  # the position of a piece that is all of its message

_PASTE_TOKENS = 150  # a longer message is taken to hold a paste
_LONGEST_WHOLE = 1500  # tokens; a longer message is never pinned whole for room alone
_URGENT_SHARE = 0.6  # of the cap; an urgent message is pinned whole if it takes less
_EDGE_CHARS = 400  # how far into a paste the user's own words are taken to reach
_LEAST_TAIL_CHARS = 20  # a stop nearer the end than this is the end of the last sentence, not its start
_MOST_INNER = 40  # sentences from inside one paste

_OWN_WORDS_SCORE = 2  # for a short message or the edge of a long one, before any sign is counted
_RULE_SCORE = 3  # what a sentence inside a paste needs
_URGENT_SCORE = 20  # more than all the signs together

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.M)
_STOP = re.compile(r"[.!?](?=\s)|[。！？]")
_SIGNS = [
    (weight, re.compile(pattern, re.I))
    for weight, pattern in (
        (3, r"\b(?:never|always|must|only|don'?t|do not|cannot|can'?t|won'?t|avoid|without|from now on"
            r"|at (?:most|least)|no (?:more|later|less)|make sure|remember|require[sd]?|forbid\w*)\b"
            r"|不要|不能|不得|不许|禁止|必须|务必|一定|只[能要用]|别|记住|至少|最多|要求"),
        (3, r"\b(?:prefer\w*|like|dislike|hate)\b|喜欢|讨厌|希望|最好"),
        (4, REVISION.pattern),
        (2, r"(?-i:\bI\b)|\bmy\b|我"),
        (1, r"\b(?:should|need|want|use|keep|no|not|rather)\b|[用是要]|\d"),
        (-1, r"[?？]\s*$"),
        (-2, r"^\s*(?:[$>#/{}<]|at |def |import )|[;{}]\s*$|\d\d:\d\d:\d\d"),
    )
]  # fmt: skip
_COMMAND = _SIGNS[0][1]  # never, always, must and the like


class _Piece(NamedTuple):
    """A message, or a part of one, that could be pinned."""

    score: float
    position: int  # where it starts in the message's text, or _WHOLE
    text: str
    tokens: int


class _Pin(NamedTuple):
    score: float
    place: int  # its message's index in the history
    position: int
    text: str
    tokens: int  # with _PER_PIN

    @property
    def is_urgent(self) -> bool:
        return self.score >= _URGENT_SCORE


class Pinned(NamedTuple):
    text: str
    whole: set[int]  # the messages that are here in full
    repeats: set[int]  # the messages whose words come again later
    overflow: int


def speaks(message: Message) -> bool:
    """Whether it holds words of the user or the operator. A tool's result never counts."""
    return message.role != "assistant" and bool(message.text) and not is_filler(message.text)


def room_for(message: Message) -> int:
    """Enough to pin it. The parts of a long message each have an index, so they may take more than the whole."""
    if not speaks(message):
        return 0
    if message.text_tokens > _PASTE_TOKENS:
        return 2 * message.text_tokens + _PER_PIN
    return message.text_tokens + _PER_PIN


def requests_out_of_view(
    task: Sequence[Message], gone: Sequence[Message], recent: Sequence[Message], first: int
) -> set[int]:
    """The indexes of the user's first and latest requests, where they are among the compacted messages."""
    spoken = [index for index, message in enumerate(gone, first) if message.role == "user" and speaks(message)]
    requests: set[int] = set()
    if spoken and not any(map(speaks, task)):
        requests.add(spoken[0])
    if spoken and not any(map(speaks, recent)):
        requests.add(spoken[-1])
    return requests


def pin(
    messages: Sequence[Message],
    first: int,
    requests: set[int],
    cap: int,
    pointer: str | None,
    *,
    header: str = _HEADER,
) -> Pinned:
    """`requests` are the indexes of the task and of the request being worked on."""
    by_place = dict(enumerate(messages, first))
    candidates, repeats = _candidates(by_place, requests, cap)
    room = cap - PINS_OVERHEAD
    chosen = _best_that_fit(candidates, room)
    overflow = len(candidates) - len(chosen)
    caution = ", and may change these" if overflow else ""
    last_dropped = max((each.place for each in set(candidates).difference(chosen)), default=-1)

    # With room to spare, a longer message is kept whole: it may be a list of rules and no paste.
    parted = {each.place for each in candidates if each.position != _WHOLE}
    for place in sorted(parted, key=lambda place: by_place[place].text_tokens):
        message = by_place[place]
        with_whole = [each for each in chosen if each.place != place]
        with_whole.append(_Pin(0, place, _WHOLE, message.text, message.text_tokens + _PER_PIN))
        fits = message.text_tokens <= _LONGEST_WHOLE and sum(each.tokens for each in with_whole) <= room
        if fits and place >= last_dropped:
            chosen = with_whole
        else:
            overflow += 1

    whole = {each.place for each in chosen if each.position == _WHOLE}
    text = _write(header, chosen)
    if text and overflow and pointer:
        text += f"\n({overflow} more did not fit{caution}: {pointer})"
    return Pinned(text, whole, repeats, overflow)


def _candidates(by_place: dict[int, Message], requests: set[int], cap: int) -> tuple[list[_Pin], set[int]]:
    """All that could be pinned, each text once; and the places of the messages that a later one repeats."""
    by_text: dict[str, _Pin] = {}
    repeats: set[int] = set()
    for place, message in by_place.items():
        if not speaks(message):
            continue
        is_urgent = place in requests or message.role != "user"
        pieces = _urgent_pieces(message, cap) if is_urgent else _pieces(message)
        for piece in pieces:
            # A repeat keeps its later place, since it may undo a rule in between.
            earlier = by_text.get(piece.text)
            if earlier and earlier.position == _WHOLE:
                repeats.add(earlier.place)
            by_text[piece.text] = _Pin(piece.score, place, piece.position, piece.text, piece.tokens + _PER_PIN)
    return list(by_text.values()), repeats


def _best_that_fit(candidates: list[_Pin], room: int) -> list[_Pin]:
    """The urgent pins, then the plain rules, then the rest. Each comes with what may revise it, or not at all."""
    in_order = sorted(candidates, key=lambda each: (each.place, each.position))
    if sum(each.tokens for each in in_order) <= room:
        return in_order
    said = [read_statement(each.text) for each in in_order]
    by_number = _bundles(in_order, said)
    ranking = sorted(range(len(in_order)), key=lambda number: (-in_order[number].score, -number))
    urgent = [by_number[number] for number in ranking if in_order[number].is_urgent]
    others = [by_number[number] for number in ranking if not in_order[number].is_urgent]
    chosen = 0
    for bundle in (*urgent, *rule_bundles(said), *others):
        cost = 0
        for member in _members(bundle & ~chosen):
            cost += in_order[member].tokens
            if cost > room:
                break
        else:
            chosen |= bundle
            room -= cost
    return [in_order[number] for number in _members(chosen)]


def _bundles(in_order: list[_Pin], said: list[Statement]) -> list[int]:
    """For each pin, a set of bits: itself, each later one on its subject or that changes some rule, and theirs."""
    by_subject: dict[str, int] = {}
    revisions = 0
    bundles = []
    for number in reversed(range(len(in_order))):
        words = said[number].subjects
        bundle = 1 << number
        if not in_order[number].is_urgent:  # the request in hand stays in any case, as the task does
            bundle |= revisions
            for word in words:
                bundle |= by_subject.get(word, 0)
        for word in words:
            by_subject[word] = by_subject.get(word, 0) | bundle
        if said[number].revises:
            revisions |= bundle
        bundles.append(bundle)
    return bundles[::-1]


def _members(bits: int) -> Iterator[int]:
    while bits:
        number = bits.bit_length() - 1
        yield number
        bits ^= 1 << number


def _write(header: str, chosen: list[_Pin]) -> str:
    if not chosen:
        return ""
    lines = [header]
    for each in sorted(chosen, key=lambda each: (each.place, each.position)):
        label = each.place if each.position == _WHOLE else f"{each.place}, part"
        lines.append(f"[{label}] {each.text}")
    return "\n".join(lines)


def _urgent_pieces(message: Message, cap: int) -> list[_Piece]:
    """A request that is being worked on, or an operator's message, goes before all else."""
    if message.text_tokens < cap * _URGENT_SHARE:
        return [_Piece(_URGENT_SCORE, _WHOLE, message.text, message.text_tokens)]
    pieces = []
    for piece in _pieces(message):
        if piece.position == _WHOLE or piece.score > _OWN_WORDS_SCORE:
            piece = piece._replace(score=piece.score + _URGENT_SCORE)
        pieces.append(piece)
    return pieces


def _pieces(message: Message) -> list[_Piece]:
    def split() -> list[_Piece]:
        if message.text_tokens <= _PASTE_TOKENS:
            return [_Piece(_OWN_WORDS_SCORE + _score(message.text), _WHOLE, message.text, message.text_tokens)]
        return list(_paste_pieces(message.text.strip()))

    return message.memo("pins", split)


def _paste_pieces(text: str) -> Iterator[_Piece]:
    """People write before and after a paste. Inside it, only what reads like a rule is kept."""
    start = len(_opening(text))
    end = max(len(text) - len(_closing(text)), start)
    for position, edge in ((0, text[:start]), (end, text[end:])):
        if words := edge.strip():
            yield _Piece(_OWN_WORDS_SCORE + _score(edge), position, words, count_tokens(words))
    for score, position, sentence in sorted(_inner_rules(text, start, end), reverse=True)[:_MOST_INNER]:
        yield _Piece(score, position, sentence, count_tokens(sentence))


def _opening(text: str) -> str:
    """The first line; where the paste shares it, the whole sentences at its start."""
    line = text[:_EDGE_CHARS].partition("\n")[0]
    stops = [stop.end() for stop in _STOP.finditer(line)]
    if len(line) == _EDGE_CHARS and stops:
        return line[: stops[-1]]
    return line


def _closing(text: str) -> str:
    """The last line; where the paste shares it, the whole sentences at its end."""
    line = text[-_EDGE_CHARS:].rpartition("\n")[2]
    stop = _STOP.search(line[:-_LEAST_TAIL_CHARS])
    if len(line) == _EDGE_CHARS and stop:
        return line[stop.end() :]
    return line


def _inner_rules(text: str, start: int, end: int) -> Iterator[tuple[float, int, str]]:
    """Score, position and text. Past the first and last paragraphs, a sentence must command, and counts half."""
    first_paragraph = text[start : start + _EDGE_CHARS].partition("\n\n")[0]
    last_paragraph = text[:end][-_EDGE_CHARS:].rpartition("\n\n")[2]
    middle = range(start + len(first_paragraph), end - len(last_paragraph))
    for match in _SENTENCE.finditer(text, start, end):
        sentence = match[0].strip()
        in_middle = match.start() in middle
        if len(sentence) > _EDGE_CHARS or (in_middle and not (_COMMAND.search(sentence) or REVISION.search(sentence))):
            continue
        score = _score(sentence)
        if score >= _RULE_SCORE:
            yield score / 2 if in_middle else score, match.start(), sentence


def _score(text: str) -> float:
    return sum(weight for weight, pattern in _SIGNS if pattern.search(text))
