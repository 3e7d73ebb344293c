"""Claude Code's transcripts. Each line names the line that it follows, and holds one block of a message."""

import re
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, convert, field
from msgspec.structs import asdict

from ctxledger.server.hooks.transcripts.lines import read_json_lines
from ctxledger.server.hooks.transcripts.record import Author, ModelCall, TokenCount, Transcript
from ctxledger.tools.assemble.formats.usage import read_usage
from ctxledger.tools.text.jsonvalues import Json, dig

_NO_MODEL = "<synthetic>"  # the model of a reply that the host made up, such as for an API error
_HOOK_OPENINGS = ("<user-prompt-submit-hook>", "<session-start-hook>", "Stop hook feedback:")
_HOST_OPENINGS = (
    "<system-reminder>",
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "<ide_",
    "<task-notification>",
    "<teammate-message",
    "[Request interrupted by user",
)
_COMMAND_TITLE = r"(?:<command-message>[^<]*</command-message>\s*)?"  # before the name or after it
_COMMAND_WITH_ARGUMENTS = re.compile(
    rf"{_COMMAND_TITLE}<command-name>/?(?P<name>[^<]*)</command-name>\s*{_COMMAND_TITLE}"
    r"<command-args>\s*+(?P<arguments>.+)</command-args>",
    re.DOTALL,
)


class _CacheWrites(Struct):
    ephemeral_1h_input_tokens: TokenCount | None = None


class _Tokens(Struct):
    input_tokens: TokenCount | None = None  # without those of the next two fields
    cache_read_input_tokens: TokenCount | None = None
    cache_creation_input_tokens: TokenCount | None = None
    cache_creation: _CacheWrites | None = None


class _Message(Struct):
    content: str | list[Json]
    id: str = ""
    model: str = ""
    usage: _Tokens | None = None


class _Line(Struct, rename="camel"):
    uuid: str
    type: str = ""
    timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None  # a compaction's line has this instead
    cwd: str = ""
    message: Any = None
    attachment: Json = {}
    rendered: list[Json] | None = None  # what the model is shown of an attachment
    request_ref: str | None = None
    origin: Any = None
    is_subagent: bool = field(default=False, name="isSidechain")
    is_meta: bool = False
    is_compact_summary: bool = False


def read_transcript(path: Path) -> Transcript:
    """The messages are in Anthropic's format. Each subagent has a file of its own."""
    reader = _Reader()
    damaged = read_json_lines(path, reader.take)
    transcript = reader.transcript
    transcript.damaged_lines = damaged
    if reader.main_place is not None:
        transcript.last = reader.main_place
    return transcript


class _Reader:
    def __init__(self) -> None:
        self.transcript = Transcript("anthropic")
        self.main_place: int | None = None  # older versions write subagents' lines among the conversation's own
        self._places: dict[str, int | None] = {}  # by a line's uuid: of its message, or else of the one before it
        self._replies: dict[str, int] = {}  # by the API's id
        self._calls: dict[str, ModelCall] = {}  # by the API's id
        self._results: dict[int | None, int] = {}  # by the place of the reply that asked for them
        self._askers: dict[str, int] = {}  # the place of the reply that made each tool call
        self._prompt_hashes: dict[str | None, str] = {}  # by request

    def take(self, fields: Json) -> None:
        if fields.get("type") == "api-request":
            self._prompt_hashes[str(fields.get("id"))] = str(fields.get("shapeHash", ""))
        if "uuid" not in fields:
            return
        line = convert(fields, _Line)
        if line.uuid in self._places:  # written again on resuming
            return
        place = self._parent_of(line)
        if line.type == "assistant":
            place = self._take_reply(line, place)
        elif line.type == "user":
            place = self._take_user_line(line, place)
        elif line.type == "attachment":
            place = self._take_attachment(line, place)
        self._places[line.uuid] = place
        self.transcript.folder = self.transcript.folder or line.cwd
        if not line.is_subagent and line.type in ("assistant", "user", "attachment"):
            self.main_place = self._results.get(place, place)

    def _parent_of(self, line: _Line) -> int | None:
        uuid = line.parent_uuid or line.logical_parent_uuid
        if uuid is None:
            return None
        place = self._places.get(uuid, self.transcript.last)  # a lost line must not cut off all before it
        return self._results.get(place, place)

    def _take_reply(self, line: _Line, parent: int | None) -> int:
        message = convert(line.message, _Message, strict=False)
        blocks = _blocks(message.content)
        id = message.id or line.uuid
        if id not in self._replies:
            author: Author = "host" if message.model == _NO_MODEL else "model"
            self._replies[id] = self.transcript.add({"role": "assistant", "content": []}, author, parent)
        place = self._replies[id]
        self.transcript.messages[place].value["content"] += blocks
        self._askers |= {str(block.get("id")): place for block in blocks if block.get("type") == "tool_use"}
        self._take_usage(line, message, id)
        return place

    def _take_usage(self, line: _Line, message: _Message, id: str) -> None:
        """Every line of a reply repeats its usage. Some gateways fill it in only on the last."""
        counts = message.usage or _Tokens()
        usage = read_usage(asdict(counts))
        if not usage.input or not line.timestamp:
            return
        writes = counts.cache_creation or _CacheWrites()
        for_an_hour = min(writes.ephemeral_1h_input_tokens or 0, usage.written)
        if call := self._calls.get(id):
            call.usage, call.written_for_an_hour = usage, for_an_hour
            return
        self._calls[id] = ModelCall(
            id=id,
            time=line.timestamp,
            model=message.model,
            usage=usage,
            after=self.transcript.messages[self._replies[id]].parent,
            written_for_an_hour=for_an_hour,
            prompt_hash=self._prompt_hashes.get(line.request_ref, ""),
        )
        self.transcript.calls.append(self._calls[id])

    def _take_user_line(self, line: _Line, place: int | None) -> int | None:
        blocks = _blocks(convert(line.message, _Message).content)
        if results := [block for block in blocks if block.get("type") == "tool_result"]:
            place = self._add_results(results, place)
        return self._add_blocks([block for block in blocks if block.get("type") != "tool_result"], line, place)

    def _add_results(self, results: list[Json], parent: int | None) -> int:
        """The results of parallel calls are written as branches, but were sent as one message."""
        asker = self._askers.get(str(results[0].get("tool_use_id")))
        if asker is None:
            return self.transcript.add({"role": "user", "content": results}, "tool", parent)
        if asker not in self._results:
            self._results[asker] = self.transcript.add({"role": "user", "content": []}, "tool", asker)
        self.transcript.messages[self._results[asker]].value["content"] += results
        return self._results[asker]

    def _take_attachment(self, line: _Line, parent: int | None) -> int | None:
        kind = str(line.attachment.get("type"))
        if kind == "queued_command" and line.attachment.get("commandMode", "prompt") == "prompt":
            # The user typed it while the model was at work.
            line.origin, line.is_meta = line.attachment.get("origin"), bool(line.attachment.get("isMeta"))
            return self._add_blocks(_blocks(line.attachment.get("prompt")), line, parent)
        blocks = [block for shown in line.rendered or () for block in _blocks(shown.get("content"))]
        if not blocks:
            return parent
        return self.transcript.add(
            {"role": "user", "content": blocks}, "hook" if kind.startswith("hook_") else "host", parent
        )

    def _add_blocks(self, blocks: list[Json], line: _Line, place: int | None) -> int | None:
        for author, own in groupby(map(_as_typed, blocks), lambda block: _author(block, line)):
            place = self.transcript.add({"role": "user", "content": list(own)}, author, place)
        return place


def _blocks(content: object) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return convert(content, list[Json])


def _as_typed(block: Json) -> Json:
    """The host writes `/fix never touch vendor` in tags. A command with no arguments stays so, and counts as its."""
    if command := _COMMAND_WITH_ARGUMENTS.match(str(block.get("text", "")).lstrip()):
        return block | {"text": f"/{command['name']} {command['arguments']}"}
    return block


def _author(block: Json, line: _Line) -> Author:
    text = str(block.get("text", "")).lstrip()
    if line.is_compact_summary:
        return "summary"
    if text.startswith(_HOOK_OPENINGS):
        return "hook"
    is_from_program = dig(line.origin, "kind") not in (None, "human")
    if line.is_meta or line.is_subagent or is_from_program or text.startswith(_HOST_OPENINGS):
        return "host"
    return "user"
