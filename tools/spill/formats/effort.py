"""Which lines of prose the readers are tried on. Trying every line of a long text would take seconds.

Effort is counted and not timed, so that a notice and a query find the same tables.
"""

import re

from ctxledger.tools.spill.formats.extent import occurrences
from ctxledger.tools.storage.blocks import Text

# In units of the effort of passing one plain line.
LINE, FAILED_READER, FAILED_SAMPLE = 1, 4, 150
_FIRST_ALLOWANCE = 15_000
_ALLOWANCE_AFTER_DATA = 300
_ALLOWANCE_FOR_SIGNS = 8000
_LINES_ABOVE_SIGN = 4  # for a header and its title
_BYTES_ABOVE_SIGN = 4096
_CLOCK_WITHIN = 64  # bytes
_LOG_LINES_TRIED = 20  # in a row; if none of them starts data, neither do the short ones that follow

_CLOCK = rb"[^\n:]{0,40}+:\d\d:\d\d"
_LOG_LINE = re.compile(_CLOCK)
# A long line may hold a payload, and the last of a run may start one or be a table's title.
_LOG_LINE_TO_TRY = re.compile(rb"\n(?![^\n]{0,500}+\n%b)" % _CLOCK)
_SIGN_OF_DATA = re.compile(
    rb"""\n(?:
        [ |+]*+:?-{2,}+[ :]*+[|+] | [ ]*+\xe2[\x94\x95]                # a table's rule
      | (?:[^\n\[{]{0,80}+)(?:\[\s*+[{\[(]|\{\s*+["'])                  # JSON or a repr
      | [ ]*+<(?:table|\?xml) | ```(?:csv|tsv|ya?ml|xml|toon)
      | (?:[^\n,;\t ]*+(?:[ ][^\n,;\t :]++){0,3}+[,;\t][^\s][^\n]{0,2000}+\n){3}   # cells with no space between
      | [A-Z][A-Z ]{0,40}[ ]{2}[A-Z]{2}                               # an aligned header
      | [ ]*+-[ ]\w++:[ ][^\n]{0,200}+\n[ ]++\w++:[ ] | \w*+\[\d++\][{:]    # YAML, TOON
      | \n(?:\w[\w ]{0,30}+:[ ][^\n]{0,500}+\n){3} | \*{3,}+[ ]1\. | -\[[ ]RECORD
    )""",
    re.VERBOSE,
)


class Effort:
    """Every line is tried until an allowance is spent, and from then on only those at a plain sign of data."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._allowance = _FIRST_ALLOWANCE
        self._sign = -1  # where the last one's line starts
        self._log_lines = 0  # in a row, with no data

    def spend(self, effort: int) -> None:
        self._allowance -= effort

    def renew(self) -> None:
        """More data is likely after a part, and at the start of a file."""
        self._allowance = max(self._allowance, _ALLOWANCE_AFTER_DATA)
        self._log_lines = 0

    def past_log(self, line: bytes, position: int, limit: int) -> int:
        """Where to go on after `line`, which started no data: at `position`, or at the end of a run of log lines."""
        self._log_lines = self._log_lines + 1 if _LOG_LINE.match(line) else 0
        if self._log_lines < _LOG_LINES_TRIED or not _LOG_LINE.match(self._text.line_at(position, _CLOCK_WITHIN)):
            return position
        found = next(occurrences(self._text, _LOG_LINE_TO_TRY, position - 1, limit), None)
        return found.end if found else position

    def next_line(self, position: int, limit: int) -> int:
        """The next line to try, from `position` on; `limit` if there is none."""
        if self._allowance > 0 or position <= self._sign:
            return position
        if self._allowance < -_ALLOWANCE_FOR_SIGNS:
            return limit
        sign = next(occurrences(self._text, _SIGN_OF_DATA, position - 1, limit), None)
        if not sign:
            return limit
        self._sign = sign.start + 2  # past a blank line too
        start = max(position, sign.start - _BYTES_ABOVE_SIGN)
        passed, *lines = self._text.read(start, sign.start + 1 - start).rsplit(b"\n", _LINES_ABOVE_SIGN + 1)
        return start + len(passed) + 1 if len(lines) > _LINES_ABOVE_SIGN or start > position else position
