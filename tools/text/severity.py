"""Which lines of a tool's output report a failure."""

import re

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
    (4, rf'{_lettered("F")}|"{LEVEL_KEY}": ?(?:"(?i:fatal|crit|panic)|60\b)'),
    (3, rf'{_lettered("E")}|"{LEVEL_KEY}": ?(?:"(?i:err|severe)|50\b)'),
    (4, r"\b(?:FATAL|CRITICAL|PANIC)\b|\b(?:[Ff]atal(?: error)?|panic):|(?:\[|level=\"?)(?i:fatal|crit|panic)"
        r"|panicked at|Segmentation fault|OOM ?[Kk]illed|^(?:FAILED|--- FAIL)\b|\b[1-9]\d* failed\b|致命错误"),
    (3, r"(?<![\w.])(?:ERROR|ERR|SEVERE|FAILED|FAIL|FAILURE)(?:[\]:!]|\s(?!\s*=)|$)|\berror(?:\[\w+\]| [A-Z]+\d+)?: \S"
        r"|(?:\[|level=\"?)(?i:error)\b(?![\])]:?$)|^\s*(?:Caused by: )?[\w.]*(?:Error|Exception): \S"
        r"|^E +(?:assert |[\w.]+: \S)|^not ok\b"
        r"|[\[【]错误[\]】]|^错误[:：]"),
    (0, r"\b(?:PASSED|DEBUG|TRACE)\b|\b(?:0|no|without) (?:errors?|fail)"
        r"|(?:errors?|fail\w*)[=:] ?(?:0|null|nil|false)\b"),
    (1, r"(?i)(?<![\w/.-])(?:error|failed|failure|exception|killed)(?![\w/-])|错误|失败|异常"),
)  # fmt: skip
_PATTERNS = [(rank, re.compile(pattern)) for rank, pattern in _RANKS]


def severity(line: str) -> int:
    """4 for a fatal line or a verdict, 3 for a marked error, 1 for a mention of one, else 0."""
    for rank, pattern in _PATTERNS:
        if pattern.search(line):
            return rank
    return 0


def without_colour(data: bytes) -> bytes:
    """Most text has no escape character, and looking for one is much quicker than the pattern."""
    return ANSI_BYTES.sub(b"", data) if b"\x1b" in data else data
