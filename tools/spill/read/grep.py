"""Search a spill with a linear-time regular expression."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import re2

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.storage.blocks import Spill, count
from ctxledger.tools.text.unicode import decode, encode, sendable
from ctxledger.tools.text.wording import call, clip, plural

MAX_COUNT = 20_000
MAX_PATTERN = 2000
_OVERLAP = 16 * 1024  # inside a line longer than a block, a match may run this far into the next one
_WHOLE_LINE = 500  # bytes; a longer line is shown as a window around each match
_WINDOW = 120
_SYNTAX = re.compile(r"\\Q.*?(?:\\E|$)|\\u[0-9a-fA-F]{4}|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\$|[^\0-\x7f]")


class _Hit(NamedTuple):
    line: int
    start: int
    end: int


def grep(
    spill: Spill, pattern: str, start: int, limit: int, context: int | None, limits: Limits, caller: Caller
) -> str:
    """Matches at or after the byte `start`."""
    hits: list[_Hit] = []
    matches = lines = last_line = 0
    for hit in _matches(spill, _compile(pattern), start, caller):
        matches += 1
        lines += hit.line != last_line
        if len(hits) <= limit and (hit.line != last_line or _line_around(spill, hit) is None):
            hits.append(hit)
        last_line = hit.line
        if matches == MAX_COUNT:
            break
    if not hits:
        return f"[0 matches in {plural(spill.lines, 'line')}. Case matters unless the pattern starts with (?i).]"
    total = f"{plural(matches, 'match', 'es')} in {plural(lines, 'line')}"
    if matches == MAX_COUNT:
        total = f"at least {total} (counting stopped at line {last_line})"
    around = context if context is not None else 2 if lines == 1 else 1 if lines <= 5 else 0
    views = [_view(spill, hit, around) for hit in hits[:limit]]

    def render(shown: int) -> str:
        more = "all shown"
        if shown < len(hits):
            where = _line_around(spill, hits[shown])
            resume = {"offset": hits[shown].line} if where else {"char_offset": spill.position(hits[shown].start)[1]}
            more = f"next: {call('spill_read', id=spill.id, grep=pattern, **resume)}"
        rows: dict[tuple[int, int], str] = {}
        for view in views[:shown]:
            rows = view | rows | dict([next(iter(view.items()))])
        return sendable("\n".join([f"[{total}; {more}]", *(rows[key] for key in sorted(rows))]))

    reply = limits.largest(render, len(views), 1)
    return limits.clip(reply)


def _compile(pattern: str) -> Any:
    if len(pattern) > MAX_PATTERN:
        raise LedgerError(f"grep may be at most {MAX_PATTERN:,} characters.")
    options = re2.Options()
    options.log_errors = False
    options.never_nl = options.never_capture = True
    try:
        return re2.compile(encode("(?m)" + _SYNTAX.sub(_adapt, pattern)), options)
    except re2.error as error:
        problem = decode(error.args[0]).replace("(?m)", "")
        raise LedgerError(
            f"grep is not a valid RE2 pattern: {problem}. Escape literal marks with \\; "
            "look-around and back-references are not supported."
        ) from None


def _adapt(token: re.Match[str]) -> str:
    """Let $ match before CRLF, and accept the \\uXXXX that models write for Chinese ranges."""
    if len(token[0]) == 1 and not token[0].isascii():  # JSON often spells it as an escape
        return f"(?:{token[0]}|(?i:{re.escape(json.dumps(token[0])[1:-1])}))"
    return r"\r?$" if token[0] == "$" else re.sub(r"\\u([0-9a-fA-F]{4})|(\\.)", _escape, token[0])


def _escape(match: re.Match[str]) -> str:
    return match[2] or f"\\x{{{match[1]}}}"


def _matches(spill: Spill, regex: Any, start: int, caller: Caller) -> Iterator[_Hit]:
    for mark, block in spill.blocks(spill.block_at(start)):
        if caller.cancelled.is_set():
            raise LedgerError("Cancelled.")
        # The neighbouring bytes keep ^, $ and \b right where a block starts or ends inside a line.
        lead = min(mark.bytes, 1)
        base, end = mark.bytes - lead, lead + len(block)
        data = spill.read(base, lead) + block
        if open_ended := not block.endswith(b"\n"):
            data += spill.read(base + end, _OVERLAP)
        line, counted, previous = mark.newlines + 1, lead, -1
        for match in regex.finditer(data, max(start - base, lead)):
            first, last = match.span()
            if first >= end + (open_ended and base + end == spill.size):
                break
            if first == last == previous:
                continue
            line, counted, previous = line + count(data, b"\n", counted, first), first, last
            start = base + last
            yield _Hit(line, base + first, start)


def _line_around(spill: Spill, hit: _Hit) -> tuple[int, bytes] | None:
    """The start and bytes of the hit's line, unless it is too long to show."""
    base = max(hit.start - _WHOLE_LINE - 1, 0)
    data = spill.read(base, 2 * _WHOLE_LINE + 3)
    first = data.rfind(b"\n", 0, hit.start - base) + 1
    line = data[first:].split(b"\n", 1)[0]
    return (base + first, line) if len(line) <= _WHOLE_LINE else None


def _view(spill: Spill, hit: _Hit, around: int) -> dict[tuple[int, int], str]:
    """The rows that show one hit, its own first, keyed by their place in the reply."""
    if (whole := _line_around(spill, hit)) is None:
        reach = _WINDOW * max(around, 1)
        before = spill.text(max(hit.start - reach, 0), min(reach, hit.start)).rpartition("\n")[2]
        after = spill.text(hit.start, min(hit.end - hit.start, _WHOLE_LINE) + reach).partition("\n")[0]
        return {(hit.line, hit.start): f"{hit.line} char {spill.position(hit.start)[1]}:…{before}{after}…"}
    rows = {(hit.line, -1): f"{hit.line}:{decode(whole[1]).rstrip(chr(13))}"}
    for line in range(max(hit.line - around, 1), min(hit.line + around, spill.lines) + 1):
        if line != hit.line:
            text = spill.text(spill.line_start(line), 4 * _WINDOW).partition("\n")[0].rstrip("\r")
            rows[line, -1] = f"{line}-{clip(text, 2 * _WINDOW)}"
    return rows
