"""Logs, and the output of tests and builds."""

import re
from collections import Counter
from collections.abc import Iterator

import stringzilla

from ctxledger.tools.spill.notice.shape import DETAIL, Shape, one_line
from ctxledger.tools.storage.blocks import Spill, count
from ctxledger.tools.text.severity import ANSI, WORDS, severity
from ctxledger.tools.text.unicode import decode
from ctxledger.tools.text.wording import call

_LEVELS = "FATAL CRITICAL SEVERE ERROR WARNING WARN NOTICE INFO DEBUG TRACE FAILED PASSED SKIPPED".split()  # noqa: SIM905
_WORD = "|".join(_LEVELS).encode()
_LEVEL = re.compile(
    rb"^[^\n]{0,200}?(?:(?<![A-Za-z_])(%b)(?!\w)|(?:\[|level=\"?)(%b|%b)\b)" % (_WORD, _WORD.lower(), _WORD.title()),
    re.M,
)
_LOGGED = re.compile(
    r"\d\d:\d\d:\d\d|^(?:=+ |ok |Compiling|Building|npm |make|\[ *\d+[%/])|\b\d+ (?:passed|tests)\b", re.M
)
_VARIABLE = re.compile(r"(?<![A-Za-z_])[0-9a-fA-F-]*\d[\w.:-]*|\d+")
_TEST_FAILURE = re.compile(r"^(?:FAILED .*? - |E   +)(\w+)| FAILED +\[")
_VERDICT = re.compile(r"\b\d+ (?:passed|failed)\b")
_CODE = re.compile(rb"^[ \t]*(?:def|class|import|from|return|if|for|func|function|const|let|#include) |[;{}]\r?$", re.M)
_EXACT_UP_TO = 512 * 1024
_CAREFUL_HITS = 200
_MOST_KINDS = 5000
_LINE = 600


class _Failure:
    def __init__(self, rank: int, line: int, text: str) -> None:
        self.rank, self.line, self.text, self.count = rank, line, text, 0


def log_shape(spill: Spill, head: str, tail: str, width: int) -> Shape | None:
    sample = spill.read(0, _EXACT_UP_TO if spill.size <= _EXACT_UP_TO else 32 * 1024)
    matches = list(_LEVEL.finditer(sample))
    levelled = 10 * len(matches) > sample.count(b"\n")
    logged = levelled or len(_LOGGED.findall(head + tail)) >= 2
    if not levelled and 10 * len(_CODE.findall(sample)) > sample.count(b"\n") and not _VERDICT.search(tail[-500:]):
        return None
    frames = _frames(matches) if levelled and len(sample) < spill.size else {}
    failures, framed = _scan(spill, frames, least=1 if logged else 3)
    if not failures and not levelled:
        return None
    counts = framed if frames else Counter((match[1] or match[2]).decode().upper() for match in matches)
    # A test runner's summary repeats its failures, and its own verdict has the right counts.
    named = _LEVELS[:-3] if _VERDICT.search(tail[-500:]) else _LEVELS
    levels = ", ".join(f"{level} {counts[level]:,}" for level in named if counts[level])
    # A rare line says more than one that repeats.
    ranked = sorted(failures, key=lambda each: (-each.rank, each.count.bit_length(), each.line))
    varied = _varied(ranked) if len(ranked) > DETAIL // 2 else ranked
    edges = head.strip().partition("\n")[0], tail.strip().rpartition("\n")[2]

    def body(detail: int) -> list[str]:
        shown = sorted(varied[: (detail + 1) // 2], key=lambda each: each.line)
        size = min(width, 100 + 2 * detail)
        distinct = f"{len(ranked):,}{'+' * (len(ranked) >= _MOST_KINDS)}"
        return [
            *([f"Lines by level{' (approximate)' * bool(frames)}: {levels}"] if levelled and levels else []),
            f"Distinct error lines ({len(shown)} of {distinct}):" if ranked else "No error lines found.",
            *(f"{each.line}{f' (x{each.count:,})' * (each.count > 1)}: {one_line(each.text, size)}" for each in shown),
            *(
                f"{name}: {one_line(ANSI.sub('', text), size)}"
                for name, text in zip(("First", "Last"), edges, strict=True)
            ),
        ]

    around = {"offset": max(ranked[0].line - 5, 1), "limit": 20} if ranked else {"offset": 1, "limit": 50}
    return Shape("Log", body, [call("spill_read", id=spill.id, **around)])


def _varied(ranked: list[_Failure]) -> list[_Failure]:
    """Many tests can fail for one cause; two lines of each leave room for the other causes."""
    seen: Counter[tuple[bool, str]] = Counter()
    kept = []
    for failure in ranked:
        test = _TEST_FAILURE.search(failure.text)
        cause = (test is not None and test[0][0] == "E", test[1] or "" if test else failure.text)
        seen[cause] += 1
        if seen[cause] <= (2 if cause[1] else 0):
            kept.append(failure)
    return kept or ranked


def _frames(matches: list[re.Match[bytes]]) -> dict[bytes, str]:
    """Each level as this log writes it, so that a large log is counted by plain search."""
    befores = Counter(match[0][: -len(match[1] or match[2])][-1:] for match in matches)
    before = befores.most_common(1)[0][0] or b"\n"
    word = matches[0][1] or matches[0][2]
    case = bytes.upper if word.isupper() else bytes.lower if word.islower() else bytes.title
    warning = any((match[1] or match[2]).upper() == b"WARNING" for match in matches)
    seen = {(match[1] or match[2]).decode().upper() for match in matches} | {"FATAL", "ERROR", "WARN"}
    levels = [level for level in _LEVELS if level in seen and level != "WARNING"]
    return {before + case(level.encode()): "WARNING" if level == "WARN" and warning else level for level in levels}


def _scan(spill: Spill, frames: dict[bytes, str], least: int) -> tuple[list[_Failure], Counter[str]]:
    kinds: dict[str, _Failure] = {}
    known: dict[bytes, _Failure | None] = {}
    levels: Counter[str] = Counter()
    hits = 0
    for mark, block in spill.blocks():
        for frame, level in frames.items():
            levels[level] += count(block, frame) + (frame[:1] == b"\n" and block.startswith(frame[1:]))
        number, counted = mark.newlines + 1, 0
        for start, line in _candidates(block):
            # Past the first hits, a coarse key spares most lines the regular expressions.
            key = line.translate(None, b"0123456789abcdef" if (hits := hits + 1) > _CAREFUL_HITS else b"")
            if key not in known:
                if len(known) > 4 * _MOST_KINDS:
                    known.clear()
                number, counted = number + count(block, b"\n", counted, start), start
                known[key] = _file(kinds, ANSI.sub("", decode(line)), number, least)
            if failure := known[key]:
                failure.count += 1
    return list(kinds.values()), levels


def _file(kinds: dict[str, _Failure], text: str, line: int, least: int) -> _Failure | None:
    if (rank := severity(text)) < least:
        return None
    kind = _VARIABLE.sub("", text)[:200]
    if kind not in kinds and len(kinds) < _MOST_KINDS * (1 + (rank > 3)):
        kinds[kind] = _Failure(rank, line, text)
    return kinds.get(kind)


def _candidates(block: bytes) -> Iterator[tuple[int, bytes]]:
    lowered, starts = block.lower(), set()
    for word in WORDS:
        at = 0
        while (at := stringzilla.find(lowered, word, at)) >= 0:
            floor = max(at - _LINE // 2, 0)
            starts.add(block.rfind(b"\n", floor, at + 1) + 1 or floor)
            at = block.find(b"\n", at + 1)
            if at < 0:
                break
    return ((start, block[start : start + _LINE].partition(b"\n")[0]) for start in sorted(starts))
