"""Whether the shell refused to parse a command line, and so did not run it."""

import re

_READ_CHARS = 20_000  # from the end of the output
_COMPLAINT = re.compile(
    r"^(?:\S*sh|\(eval\)):(?: -c:| eval:)? ?(?:line )?(?P<line>\d{1,6})?:? "
    r"(?:[Ss]yntax error(?: near|:)|unexpected EOF while looking|parse error|unmatched).*"
    r"(?:\n.*?: `(?P<echo>.*)'$)?",
    re.M,
)
_WRAPPING = re.compile(r"<returncode>\d+|</?[a-z_]+>|exit code:? \d+|error:|\s", re.I)
_INNER_SHELL = re.compile(r"(?:^|[;&|])[ \t]*+(?:eval|\S*sh -l?c) ", re.M)


def rejected_line(command_line: str, output: str) -> int:
    """The number of the line that was refused, or 0. A shell that the command itself started does not count."""
    output = output[-_READ_CHARS:]
    complaint = _COMPLAINT.search(output)
    if not complaint:
        return 0
    if complaint["echo"]:
        is_ours = complaint["echo"].strip() in map(str.strip, command_line.split("\n"))
    else:
        comes_first = not _WRAPPING.sub("", output[: complaint.start()])
        is_ours = comes_first and not _INNER_SHELL.search(command_line)
    return max(int(complaint["line"] or 1), 1) if is_ours else 0
