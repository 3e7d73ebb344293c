"""Codex's transcripts, which it calls rollouts: the items of the Responses API, with events between them."""

import re
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, convert

from ctxledger.server.hooks.transcripts.lines import read_json_lines
from ctxledger.server.hooks.transcripts.record import Author, ModelCall, TokenCount, Transcript
from ctxledger.tools.assemble.formats.usage import Usage
from ctxledger.tools.text.jsonvalues import Json, dig

_FOLDERS = ("sessions", "archived_sessions")  # in CODEX_HOME
_METADATA = "internal_chat_message_metadata_passthrough"
# Older versions do not say where a text came from. Theirs is one element, such as <environment_context>.
_HOST_TEXT = re.compile(r"# AGENTS\.md instructions|<(\w+_\w+|skill)\b.*</\1>\s*\Z", re.DOTALL)


class _Line(Struct):
    timestamp: Annotated[datetime, Meta(tz=True)]
    payload: Json


class _Tokens(Struct, frozen=True):
    input_tokens: TokenCount  # with the cached ones
    cached_input_tokens: TokenCount = 0
    cache_write_input_tokens: TokenCount = 0
    output_tokens: int = 0


class _Base(Struct):
    """A fork's earlier history, which stays in the file that it was forked from."""

    thread_id: Annotated[str, Meta(pattern=r"^[\w-]+$")]
    end_byte_offset: int


def read_transcript(path: Path) -> Transcript:
    """The messages are in the Responses format. Each subagent has a file of its own."""
    reader = _Reader(path)
    reader.transcript.damaged_lines = read_json_lines(path, reader.take)
    return reader.transcript


def transcript_files(home: Path, pattern: str = "*.jsonl") -> list[Path]:
    return [file for folder in _FOLDERS for file in (home / folder).rglob(pattern)]


class _Reader:
    def __init__(self, path: Path) -> None:
        self.transcript = Transcript("responses")
        self._path = path
        self._threads: list[str] = []  # this one, and then those that it was forked from
        self._is_subagent = False
        self._model = ""
        self._reply: int | None = None  # the place of the first item that no call has been counted for
        self._has_usage_records = False
        self._total: _Tokens | None = None

    def take(self, fields: Json) -> None:
        match fields.get("type"), dig(fields, "payload", "type"):
            case "session_meta", _:
                self._take_start(convert(fields, _Line).payload)
            case "turn_context", _:
                self._model = str(dig(fields, "payload", "model") or "")
            case "response_item", _:
                self._take_item(convert(fields, _Line).payload, bool(dig(fields, "metadata", "compaction_output")))
            case "compacted", _:
                summary = {"type": "input_text", "text": str(dig(fields, "payload", "message") or "")}
                self._add({"type": "message", "role": "user", "content": [summary]}, "summary")
            case "token_usage_record", _:
                self._take_usage_record(convert(fields, _Line))
            case "event_msg", "token_count":
                self._take_token_count(convert(fields, _Line))
            case "event_msg", "thread_rolled_back":
                self._roll_back(convert(dig(fields, "payload", "num_turns"), int))

    def _take_start(self, start: Json) -> None:
        if not self._threads:
            self.transcript.folder = str(start.get("cwd", ""))
            self._is_subagent = dig(start, "source", "subagent") is not None
        self._threads.append(str(start.get("id")))
        base = convert(start.get("history_base"), _Base | None)
        home = next((folder.parent for folder in self._path.parents if folder.name in _FOLDERS), None)
        if base and home and base.thread_id not in self._threads:
            for file in transcript_files(home, f"*{base.thread_id}.jsonl")[:1]:
                self._threads.append(base.thread_id)
                read_json_lines(file, self.take, base.end_byte_offset)

    def _take_item(self, item: Json, is_for_compaction: bool) -> None:
        sources = convert(dig(item, _METADATA, "content_item_metadata") or [], list)
        convert(item.get("call_id"), str | None)  # calls and results are looked up by it
        item.pop(_METADATA, None)
        kind = str(item.get("type"))
        if kind == "message" and item.get("role") != "assistant":
            self._take_input(item, sources)
        elif kind.endswith("_output"):
            self._add(item, "tool")
        elif kind in ("message", "reasoning") or kind.endswith("_call"):
            place = self._add(item, "host" if is_for_compaction else "model")
            if self._reply is None:
                self._reply = place

    def _take_input(self, item: Json, sources: list[object]) -> None:
        blocks = convert(item.get("content"), list[Json])
        if len(sources) != len(blocks):
            sources = [None] * len(blocks)
        authors = [self._author(item, block, source) for block, source in zip(blocks, sources, strict=True)]
        for author, own in groupby(zip(authors, blocks, strict=True), lambda pair: pair[0]):
            self._add(item | {"content": [block for _, block in own]}, author)
        self._reply = None

    def _author(self, item: Json, block: Json, source: object) -> Author:
        text = str(block.get("text", "")).lstrip()
        kind = dig(source, "provenance", "type")
        if kind == "hook" or dig(source, "provenance", "hook") or text.startswith("<hook_prompt"):
            return "hook"
        if self._is_subagent or item.get("role") != "user":
            return "host"
        is_users = kind == "user" if kind else not _HOST_TEXT.match(text)
        return "user" if is_users else "host"

    def _add(self, item: Json, author: Author) -> int:
        return self.transcript.add(item, author, self.transcript.last)

    def _take_usage_record(self, line: _Line) -> None:
        self._has_usage_records = True
        # Some providers give every response the same id. A copy of the line keeps all three of these.
        turn, response = line.payload.get("turn_id"), line.payload.get("response_id")
        total = dig(line.payload, "thread_token_usage", "total_tokens")
        self._add_call(f"{turn} {response} {total}", line, _tokens(line.payload, "usage"))

    def _take_token_count(self, line: _Line) -> None:
        """All that older versions record. It is repeated whenever the rate limits change, and has no id."""
        counts = line.payload.get("info")
        if self._has_usage_records or not counts:
            return
        total = _tokens(counts, "total_token_usage")
        if total != self._total:
            self._total = total
            self._add_call(f"{self._threads[-1:]} {total}", line, _tokens(counts, "last_token_usage"))

    def _add_call(self, id: str, line: _Line, tokens: _Tokens) -> None:
        if not tokens.input_tokens:
            return
        transcript = self.transcript
        call = ModelCall(
            id=id,
            time=line.timestamp,
            model=str(line.payload.get("model") or self._model),
            usage=Usage(tokens.input_tokens, tokens.cached_input_tokens, tokens.cache_write_input_tokens),
            after=transcript.last if self._reply is None else transcript.messages[self._reply].parent,
        )
        transcript.calls.append(call)
        self._reply = None

    def _roll_back(self, turns: int) -> None:
        """A turn starts with a message of the user's."""
        transcript = self.transcript
        for place in transcript.back_from(transcript.last):
            if turns > 0 and transcript.messages[place].author == "user":
                transcript.last = transcript.messages[place].parent
                turns -= 1
        self._reply = None


def _tokens(holder: object, key: str) -> _Tokens:
    return convert(dig(holder, key), _Tokens, strict=False)
