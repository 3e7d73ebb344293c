"""Gemini CLI's transcripts. A line is a message, which a later line with its id replaces, or a change to the list."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from ctxledger.server.hooks.transcripts.gemini_wording import AFTER_SUMMARY, HOST_OPENINGS
from ctxledger.server.hooks.transcripts.lines import read_json_lines
from ctxledger.server.hooks.transcripts.record import Author, Transcript
from ctxledger.tools.text.jsonvalues import Json, dig

_HOOK_CONTEXT = re.compile(r"\s*<hook_context>[^<]*</hook_context>\s*")  # the host escapes any < inside


class _Call(Struct):
    id: str
    name: str
    args: Json = {}
    result: Any = None


class _Line(Struct, rename="camel"):
    id: str
    type: str  # "user", "gemini", a kind of remark that only the user sees, or our own "summary" and "copy"
    content: Any = None
    display_content: Any = None  # what the user typed, where the model was sent something else
    tool_calls: list[_Call] = []


def read_transcript(path: Path) -> Transcript:
    """The messages are in Gemini's format. It gives only the branch in use, and no usage."""
    reader = _Reader()
    transcript = Transcript("gemini", damaged_lines=read_json_lines(path, reader.take))
    for line in reader.lines.values():
        for author, parts in _authored_parts(line):
            if parts:
                role = "model" if author == "model" else "user"
                transcript.add({"role": role, "parts": parts}, author, transcript.last)
    return transcript


def last_summary(path: Path) -> str:
    """Empty if the host has not compacted."""
    summaries = [each.value for each in read_transcript(path).messages if each.author == "summary"]
    return str(summaries[-1]["parts"][0].get("text", "")) if summaries else ""


class _Reader:
    def __init__(self) -> None:
        self.lines: dict[str, _Line] = {}
        # A `$set` follows each message that is really new. When the host rewrites its history, it writes what it
        # keeps again under new ids, and a `$patch` follows those.
        self._unsettled: list[_Line] = []

    def take(self, fields: Json) -> None:
        if "$rewindTo" in fields:
            self._rewind(str(fields["$rewindTo"]))
        elif dig(fields, "$patch", "removeIds"):
            self._forget_copies()
        elif "$set" in fields:
            self._unsettled = []
        elif "id" in fields:
            line = convert(fields, _Line)
            line.content = _parts(line.content)
            line.display_content = _parts(line.display_content)
            if line.id not in self.lines:
                self._unsettled.append(line)
            self.lines[line.id] = line

    def _rewind(self, id: str) -> None:
        """Take back a message and all after it. If it is a copy, the originals go too, and the summary stays."""
        target = self.lines.get(id)
        if target is None:
            return
        lines = list(self.lines.values())
        start = lines.index(target)
        self.lines = {line.id: line for line in lines[:start]}
        if target.type != "copy":
            return
        originals = [line for line in lines[:start] if line.type in ("user", "gemini")]
        same = [place for place, line in enumerate(originals) if line.content == target.content]
        for line in originals[same[-1] :] if same else ():
            del self.lines[line.id]

    def _forget_copies(self) -> None:
        """They keep their places, since a rewind may name one."""
        for line, following in zip(self._unsettled, [*self._unsettled[1:], None], strict=False):
            is_summary = following is not None and following.content == [{"text": AFTER_SUMMARY}]
            line.type = "summary" if is_summary else "copy"
        self._unsettled = []


def _authored_parts(line: _Line) -> list[tuple[Author, list[Json]]]:
    if line.type == "summary":
        return [("summary", line.content)]
    if line.type == "gemini":
        calls = [{"functionCall": {"id": call.id, "name": call.name, "args": call.args}} for call in line.tool_calls]
        results = [call.result for call in line.tool_calls if isinstance(call.result, list)]
        return [("model", line.content + calls), ("tool", [part for result in results for part in result])]
    # The results of calls are written twice: with their calls, and as a turn of the user's.
    if line.type != "user" or any("functionResponse" in part for part in line.content):
        return []
    return _users_turn(line)


def _users_turn(line: _Line) -> list[tuple[Author, list[Json]]]:
    """Only the first part was typed. The others are files that it names with @, or come from hooks."""
    text = str(dig((line.display_content or line.content or [{}])[0], "text") or "")
    while hook := _HOOK_CONTEXT.match(text):
        text = text[hook.end() :]
    if not text or text.startswith(HOST_OPENINGS):
        return [("host", line.content)]
    typed = {"text": text}
    return [("user", [typed]), ("host", [part for part in line.content if part != typed])]


def _parts(content: object) -> list[Json]:
    items = content if isinstance(content, list) else [content]
    return convert([{"text": item} if isinstance(item, str) else item for item in items if item], list[Json])
