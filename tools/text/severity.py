"""Which lines of a tool's output report a failure."""

import re

# How severe a line is.
HARMLESS = 0
MENTIONED = 1  # it speaks of an error
MARKED = 3  # it is marked as one
FATAL = 4  # or it is the verdict of a run that failed

ANSI = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
ANSI_BYTES = re.compile(ANSI.pattern.encode())
# Every failure line holds one of these once it is in lower case, so a plain search finds the candidates.
WORDS = tuple(
    word.encode()
    for word in (
        "err", "fail", "fatal", "exception", "panic", "crit", "severe", "fault", "killed", "\ne   ", "not ok",
        "\ne0", "\ne1", "\nf0", "\nf1", " e ", " f ", "\ne/", " e/", "\nf/", " f/", 'level":5', 'level":6',
        "错误", "失败", "异常",
    )
)  # fmt: skip
LEVEL_KEY = r"(?i:(?:log[._]?)?level(?:_?name)?|lvl|severity(?:_?text)?|@l)"  # in a JSON log


def _lettered(letter: str) -> str:
    """A line of klog (`E0102 10:00:00`) or of logcat (`10:00:00.123 12 34 E Tag:`, `E/Tag(12):`) with this level."""
    return (
        rf"^{letter}[01]\d{{3}} \d\d:\d\d:|\d\d:\d\d\.\d{{3}} +\d+ +\d+ {letter} \S"
        rf"|(?:^|\d\d:\d\d\.\d{{3}} ){letter}/[\w.-]+ *(?:\( *\d+\))?: "
    )


# The first pattern that matches decides, so a line such as "0 errors" is cleared before it can count as a mention.
_RANKS = (
    (FATAL, rf'{_lettered("F")}|"{LEVEL_KEY}": ?(?:"(?i:fatal|crit|panic)|60\b)'),
    (MARKED, rf'{_lettered("E")}|"{LEVEL_KEY}": ?(?:"(?i:err|severe)|50\b)'),
    (FATAL, r"\b(?:FATAL|CRITICAL|PANIC)\b|\b(?:[Ff]atal(?: error)?|panic):|(?:\[|level=\"?)(?i:fatal|crit|panic)"
        r"|panicked at|Segmentation fault|OOM ?[Kk]illed|^(?:FAILED|--- FAIL)\b|\b[1-9]\d* failed\b|致命错误"),
    (MARKED, r"(?<![\w.])(?:ERROR|ERR|SEVERE|FAILED|FAIL|FAILURE)(?:[\]:!]|\s(?!\s*=)|$)"
        r"|\berror(?:\[\w+\]| [A-Z]+\d+)?: \S"
        r"|(?:\[|level=\"?)(?i:error)\b(?![\])]:?$)|^\s*(?:Caused by: )?[\w.]*(?:Error|Exception): \S"
        r"|^E +(?:assert |[\w.]+: \S)|^not ok\b"
        r"|[\[【]错误[\]】]|^错误[:：]"),
    (HARMLESS, r"\b(?:PASSED|DEBUG|TRACE)\b|\b(?:0|no|without) (?:errors?|fail)"
        r"|(?:errors?|fail\w*)[=:] ?(?:0|null|nil|false)\b"),
    (MENTIONED, r"(?i)(?<![\w/.-])(?:error|failed|failure|exception|killed)(?![\w/-])|错误|失败|异常"),
)  # fmt: skip
_PATTERNS = [(rank, re.compile(pattern)) for rank, pattern in _RANKS]


def severity(line: str) -> int:
    for rank, pattern in _PATTERNS:
        if pattern.search(line):
            return rank
    return HARMLESS


def without_colour(data: bytes) -> bytes:
    """Most text has no escape character, and looking for one is much quicker than the pattern."""
    return ANSI_BYTES.sub(b"", data) if b"\x1b" in data else data
