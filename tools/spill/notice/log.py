"""What a notice says of a log, or of the output of tests and builds."""

import re
from collections import Counter
from collections.abc import Callable

from ctxledger.tools.spill.notice.log_errors import (
    MOST_DISTINCT_ERRORS,
    DistinctError,
    ErrorCollector,
    with_varied_causes,
)
from ctxledger.tools.spill.notice.log_levels import LOG_LEVELS, TEST_OUTCOMES, count_levels, find_levels, level_needles
from ctxledger.tools.spill.notice.shape import DETAIL, Shape
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.severity import ANSI, MARKED, MENTIONED, without_colour
from ctxledger.tools.text.unicode import encode
from ctxledger.tools.text.wording import call, one_line

_EXACT_UP_TO = 512 * 1024  # bytes; the levels of a larger log are counted by plain search
_SAMPLE = 32 * 1024  # bytes of such a log that show how it writes them
_VERDICT_WITHIN = 500  # characters of the end
_LEAST_SIGNS = 2
# Shares of a text's lines.
_LEAST_LEVELLED = 0.1
_LEAST_CODE = 0.1
_LEAST_BLANK = 0.05  # a document has paragraphs, and a log of whole sentences has none
_LEAST_PROSE = 0.4  # of a manual's characters; the rest may be examples
_LEAST_ENTRIES = 0.5  # in a text that can only be a log
_LINES_BEFORE_ERROR = 5

_SIGN_OF_LOG = re.compile(
    r"\d\d:\d\d:\d\d|^(?:=+ |ok |Compiling|Building|npm |make|\[ *\d+[%/])|\b\d+ (?:passed|tests)\b"
    r"|:\d+: (?:error|warning)",
    re.M,
)
_TIMED = re.compile(r"(?=[\w\[]).{0,40}?\d\d:\d\d:\d\d")  # not a line of a diff, a list or a quotation
_VERDICT = re.compile(r"\b\d+ (?:passed|failed)\b")
_CODE = re.compile(rb"^[ \t]*(?:def|class|import|from|return|if|for|func|function|const|let|#include) |[;{}]\r?$", re.M)
_RUN_OF_WORDS = re.compile(r"(?: [a-z]+,?){4}|[\u4e00-\u9fff]{6}")
_STARTS_AS_MESSAGE = re.compile(r"\[|.{0,40}?(?:: \S|\d\d:\d\d:\d\d)|.{0,8}：.")


def opens_as_log(head: str) -> bool:
    """Whether the first line and most others have a time and a level, so that a page or diff among them is quoted."""
    if not _TIMED.match(head):
        return False
    lines = head.splitlines()
    entries = find_levels(without_colour(encode("\n".join(filter(_TIMED.match, lines)))))
    return len(entries) > _LEAST_ENTRIES * len(lines)


def log_shape(spill: Spill, head: str, tail: str, width: int) -> Shape | None:
    """None if the text is not a log. `width` is the most that is shown of one line."""
    is_exact = spill.size <= _EXACT_UP_TO
    sample = _sample(spill, is_exact=is_exact)
    levels = find_levels(sample)
    has_levels = len(levels) > _LEAST_LEVELLED * sample.count(b"\n")
    has_verdict = bool(_VERDICT.search(tail[-_VERDICT_WITHIN:]))
    if not has_verdict and _only_quotes_errors(head, sample, has_levels=has_levels):
        return None

    is_surely_log = has_levels or len(_SIGN_OF_LOG.findall(head + tail)) >= _LEAST_SIGNS
    if not has_levels:
        levels = []
    needles = level_needles(levels) if levels and not is_exact else {}
    # A mere mention of an error is worth showing only in what is surely a log.
    errors, counts = _scan(spill, needles, MENTIONED if is_surely_log else MARKED)
    if not errors and not levels:
        return None
    if is_exact:
        counts = Counter(level.name for level in levels)
    level_lines = _level_lines(counts, is_exact=is_exact, has_verdict=has_verdict)
    kind = "Log" if is_surely_log else "Text with errors"
    return Shape(kind, _body(level_lines, errors, head, tail, width), [_first_call(spill, errors)])


def errors_in_records(spill: Spill, width: int) -> Callable[[int], list[str]] | None:
    """For a log that is also a table: its error lines at each level of detail, if it has any."""
    errors, _ = _scan(spill, {}, MARKED)
    if not errors:
        return None
    return lambda detail: _error_lines(errors[: (detail + 3) // 4], len(errors), min(width, 120 + 3 * detail))


def _sample(spill: Spill, *, is_exact: bool) -> bytes:
    return without_colour(spill.read(0, spill.size)) if is_exact else spill.read(0, _SAMPLE)


def _body(
    level_lines: list[str], errors: list[DistinctError], head: str, tail: str, width: int
) -> Callable[[int], list[str]]:
    worth_showing = with_varied_causes(errors) if len(errors) > DETAIL // 2 else errors
    first_line = ANSI.sub("", head.strip().partition("\n")[0])
    last_line = ANSI.sub("", tail.strip().rpartition("\n")[2])

    def body(detail: int) -> list[str]:
        chars = min(width, 100 + 2 * detail)
        return [
            *level_lines,
            *_error_lines(worth_showing[: (detail + 1) // 2], len(errors), chars),
            f"First: {one_line(first_line, chars)}",
            f"Last: {one_line(last_line, chars)}",
        ]

    return body


def _only_quotes_errors(head: str, sample: bytes, *, has_levels: bool) -> bool:
    """A log's lines may end in braces as code does, so its levels decide."""
    return _is_manual(head) or (not has_levels and _is_code(sample))


def _is_code(sample: bytes) -> bool:
    return len(_CODE.findall(sample)) > _LEAST_CODE * sample.count(b"\n")


def _is_manual(head: str) -> bool:
    """Paragraphs of prose. The error messages among them are only quoted."""
    lines = [line.strip() for line in head.splitlines()]
    if lines.count("") < _LEAST_BLANK * len(lines):
        return False
    prose_chars = sum(len(line) for line in lines if _is_prose(line))
    return prose_chars > _LEAST_PROSE * sum(map(len, lines))


def _is_prose(line: str) -> bool:
    """Not "warning: this is a sentence too", nor one behind a time or a level."""
    return bool(_RUN_OF_WORDS.search(line)) and not _STARTS_AS_MESSAGE.match(line) and not find_levels(encode(line))


def _scan(spill: Spill, needles: dict[str, bytes], least_severity: int) -> tuple[list[DistinctError], Counter[str]]:
    """The errors, and the count of each level that has a needle, in one pass."""
    collector = ErrorCollector(least_severity)
    counts: Counter[str] = Counter()
    for mark, block in spill.blocks():
        counts.update(count_levels(block, needles))
        collector.add_block(block, first_line=mark.newlines + 1)
    return collector.ranked(), counts


def _level_lines(counts: Counter[str], *, is_exact: bool, has_verdict: bool) -> list[str]:
    # A test runner's summary repeats its failures, and its own verdict has the right counts.
    names = LOG_LEVELS if has_verdict else LOG_LEVELS + TEST_OUTCOMES
    listed = ", ".join(f"{name} {counts[name]:,}" for name in names if counts[name])
    if not listed:
        return []
    label = "Lines by level" if is_exact else "Lines by level (approximate)"
    return [f"{label}: {listed}"]


def _error_lines(shown: list[DistinctError], total: int, chars: int) -> list[str]:
    if not total:
        return ["No error lines found."]
    or_more = "+" if total >= MOST_DISTINCT_ERRORS else ""
    lines = [f"Distinct error lines ({len(shown)} of {total:,}{or_more}):"]
    for error in sorted(shown, key=lambda error: error.line):
        repeats = f" (x{error.count:,})" if error.count > 1 else ""
        lines.append(f"{error.line}{repeats}: {one_line(error.text, chars)}")
    return lines


def _first_call(spill: Spill, errors: list[DistinctError]) -> str:
    if not errors:
        return call("spill_read", id=spill.id, offset=1, limit=50)
    return call("spill_read", id=spill.id, offset=max(errors[0].line - _LINES_BEFORE_ERROR, 1), limit=20)
