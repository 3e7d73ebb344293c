"""Tell a table from prose, code or a log that only happens to have regular lines."""

import re

from ctxledger.tools.spill.formats.header import Header

_LONGEST_NAME = 40
_LINES_JUDGED = 20
_CHARS_JUDGED = 200  # of a line
_CODE = re.compile(r"[{}=;`]|'\S*' |^(?:[-*#/]+ |//|<)|\w\($|\w\([^)]*$|^[^(]*\)$|\]\(")
_MACRO = re.compile(r"# ?define\s")  # of C, whose values are often lined up
_CLOCK = re.compile(r"\d\d:\d\d:\d\d")
_LEVEL = re.compile(r"(?<![\w/-])(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL|CRITICAL|info|debug|warn|error)\b")
_CLOCK_WITH_COMMA = re.compile(r"\d\d:\d\d:\d\d,\d{3}[ \]]")
# Python's logging. Its comma is inside the time, so no line above it is a header.
_PYTHON_LOG_LINE = re.compile(
    r'[^,"]{0,40}\d\d:\d\d:\d\d,\d{3}[ \]:|][^,]{0,80}?\b(?:DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL)\b'
)
_CHINESE_LEVEL = re.compile(r"[|\t] ?(?:调试|信息|警告|错误|严重) *[|\t]")
# GitHub Actions writes the job and the step before the time.
_STAMPED_SENTENCE = re.compile(r"(?:[^\t]*\t[^\t]*\t)?[^,;\t|]*\d\d:\d\d:\d\d[^,;\t| ]* +[^,;\t| ]+ [^,;\t| ]+ ")


def has_names(header: Header, *, strictly: bool = True) -> bool:
    """Whether the header reads as names. Over typed columns it may be longer and odder."""
    cells = [cell for cell in header.rows[-1] if cell] if header.rows else []
    odd = sum(bool(_CODE.search(cell)) or (strictly and len(cell) > _LONGEST_NAME) for cell in cells)
    return bool(cells) and (odd == 0 if strictly else 2 * odd < len(cells))


def is_log_or_macros(header: Header, lines: list[str]) -> bool:
    return _is_log(header, lines) or 2 * sum(bool(_MACRO.match(line)) for line in lines) > len(lines)


def _is_log(header: Header, lines: list[str]) -> bool:
    """Lines with no header that start with a time and have a level or a sentence, whatever separates their fields."""
    if sum(bool(_PYTHON_LOG_LINE.match(line)) for line in lines) > 1:
        return True
    if header.rows and not _CLOCK.search(" ".join(header.rows[-1])):
        return False
    lines = lines[:_LINES_JUDGED]
    return 2 * sum(map(_is_logged, lines)) > len(lines)


def _is_logged(line: str) -> bool:
    start = line[:_CHARS_JUDGED]
    if _CLOCK_WITH_COMMA.search(start) or _STAMPED_SENTENCE.match(start):
        return True
    return bool(_CLOCK.search(start) and (_LEVEL.search(start) or _CHINESE_LEVEL.search(start)))
