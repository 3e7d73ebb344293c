"""What a tool's result says of how the call went."""

import re
from typing import NamedTuple

from ctxledger.tools.assemble.message import ToolResult
from ctxledger.tools.text.severity import ANSI, MARKED, severity

_EDGE_CHARS = 200  # an exit code stands at the start or the end
_READ_CHARS = 3000  # from each end
_LINE_CHARS = 300
_SHORT_CHARS = 200  # a result that is quoted whole
_EXIT = re.compile(r"""(?:return[ _]?code|exit(?:ed with)?[ _](?:code|status)|退出码)[">:：= ]{1,4}(-?\d+)""", re.I)
_WRAPPING = re.compile(
    r"</?[a-z_]+>|^=+ [A-Z ]+ =+$"
    # What Codex and Gemini CLI write around a command's output.
    r"|^(?:Chunk ID|Wall time|Original token count|Process Group PGID): .*|^Output:(?: \(empty\)$)?",
    re.M,
)
_REFUSAL = re.compile(
    r"\W*(?:\w*error\b(?!s|\W{1,4}(?:null|none|false|0\b|\"))|\w*exception\b|failed\b(?!\W{1,4}(?:0\b|false))|failure"
    r"|fatal|traceback|cannot|can't|could not|couldn't|unable to|invalid|no such|not found|(?:permission|access) denied"
    r"|denied|rejected|refused|declined|forbidden|unauthori[sz]ed|timed out|mcp error|tool_use_error|an error"
    r"|the user (?:doesn't|did not|denied|rejected|declined)|(?:\w+ ){1,3}(?:failed|aborted|timed out|not found)\b"
    r"|错误|无法|未能|拒绝|[\u4e00-\u9fff]{0,8}(?:失败|不存在|超时))",
    re.I,
)
_REFUSING_FIELD = re.compile(
    r'"(?:ok|success)": ?false|"is_?error": ?true|"errors?": ?(?:"[^"]|\{\s*"|\[\s*[{"])'
    r'|"(?:status|object)": ?(?:"(?:error|failed|failure|denied|rejected|declined)"|[45]\d\d\b)',
    re.I,
)
_TALLY = re.compile(
    r"\b\d+ (?:tests? )?(?:passed|failed|passing|failing|errors?)\b|^(?:OK|FAILED|PASS|FAIL)(?: \(.*)?$|^Ran \d+ test"
    r"|\d+ ?个?(?:通过|失败)"
)
_BAD_TALLY = re.compile(r"\b[1-9]\d* (?:tests? )?(?:failed|failing|errors?)\b|^FAIL|[1-9]\d* ?个?失败")


class Outcome(NamedTuple):
    failed: bool
    exit_code: int | None
    gist: str  # the lines that say most about it
    complains: bool  # whether the output reports an error, whatever the exit code


def read_outcome(result: ToolResult, *, ran_code: bool) -> Outcome:
    text = result.text
    if not ran_code:
        opening = text[:_LINE_CHARS]
        failed = result.failed or bool(_REFUSAL.match(opening) or _REFUSING_FIELD.search(_outer_fields(text)))
        return Outcome(failed, None, text[:_READ_CHARS], failed)

    status = _EXIT.search(text[:_EDGE_CHARS]) or _EXIT.search(text[-_EDGE_CHARS:])
    exit_code = int(status[1]) if status else None
    lines = _lines(text)
    tallies = [line for line in lines if _TALLY.search(line)][-2:]
    errors = [line for line in lines if severity(line) >= MARKED and line not in tallies]
    failed = result.failed or bool(exit_code)
    if exit_code is None and lines and _REFUSAL.match(lines[0]):
        failed = True
    telling = lines
    if sum(map(len, lines)) > _SHORT_CHARS:
        telling = [*tallies, *reversed(errors[-2:])] or lines[-3:]
    complains = bool(errors) or any(map(_BAD_TALLY.search, tallies))
    return Outcome(failed, exit_code, " | ".join(telling), complains)


def _outer_fields(text: str) -> str:
    """A JSON object up to its first inner one: an error in a record that it holds is not the call's."""
    text = text[:_READ_CHARS].lstrip()
    if not text.startswith("{"):
        return ""
    inner = text.find("{", 1)
    return text if inner < 0 else text[: text.find('"', inner) + 1]


def _lines(text: str) -> list[str]:
    if len(text) > 2 * _READ_CHARS:
        text = f"{text[:_READ_CHARS]}\n{text[-_READ_CHARS:]}"
    lines = (line for line in ANSI.sub("", text).splitlines() if not _EXIT.search(line[:_EDGE_CHARS]))
    stripped = (_WRAPPING.sub("", line[:_LINE_CHARS]).strip(" \t=-") for line in lines)
    return [line for line in stripped if line]
