"""How a result is replaced in Gemini CLI.

A hook cannot give a new result, but it can name a *tail call*, whose result takes the old one's place. So the new text
goes into the host's temporary folder, which `read_file` reads with no approval.
"""

import json
import os
import re
from pathlib import Path

from ctxledger.policies.paths import private_dir
from ctxledger.server.hooks.folders import delete_older
from ctxledger.tools.text.jsonvalues import Json

# `read_file` cuts what is longer.
_MOST_LINES = 2000
_LONGEST_LINE = 2000  # in UTF-16 units
_FOLD_AT = 1000
_KEPT_SECONDS = 3600  # the tail call reads its file at once, unless it waits behind a question to the user


def giving(text: str, event: Json) -> Json | None:
    """The call whose result is this text; None if `read_file` would cut it."""
    text = "\n".join(map(_folded, text.split("\n")))
    if not _is_read_whole(text):
        return None
    return {"name": "read_file", "args": {"file_path": _write_for_host(text, event)}}


def _folded(line: str) -> str:
    """Repacked JSON is one long line. A line end after a comma between values changes nothing in it."""
    if len(line) <= _FOLD_AT:
        return line
    try:
        json.loads(line)
    except ValueError:
        return line
    breaks = [0]
    for token in re.finditer(r'"(?:[^"\\]|\\.)*+"|,', line):
        if token[0] == "," and token.end() - breaks[-1] > _FOLD_AT:
            breaks.append(token.end())
    return "\n".join(line[start:end] for start, end in zip(breaks, [*breaks[1:], None], strict=True))


def _is_read_whole(text: str) -> bool:
    """`read_file` also takes a file with a NUL for binary."""
    lines = text.split("\n")
    longest = max(len(line.encode("utf-16-le")) // 2 for line in lines)
    return len(lines) <= _MOST_LINES and longest <= _LONGEST_LINE and "\0" not in text


def _write_for_host(text: str, event: Json) -> str:
    """The transcript is at TEMP/chats/..., where TEMP is the host's temporary folder for the project."""
    chats = next(folder for folder in Path(event["transcript_path"]).parents if folder.name == "chats")
    folder = private_dir(chats.parent / "ctxledger")
    delete_older(folder, _KEPT_SECONDS)
    file = folder / f"{os.urandom(8).hex()}.txt"
    file.write_bytes(text.encode())
    return str(file)
