"""What Codex really ran. Its model calls `exec` with a JavaScript program, whose text does not say which of the
calls in it were made or how they ended. The transcript's events do."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec import Struct, convert
from msgspec.structs import replace

from ctxledger.server.hooks.transcripts.lines import read_json_lines
from ctxledger.server.hooks.transcripts.record import TranscriptMessage
from ctxledger.tools.text.jsonvalues import Json, dig, to_json

_CARRIERS = ("exec", "wait", "write_stdin")  # calls that only start other work, or wait for it


class _Change(Struct):
    type: str
    content: str = ""
    unified_diff: str = ""
    move_path: str | None = None


class _Work(NamedTuple):
    """One command, patch or MCP call, as a call and its result."""

    id: str
    tool: str
    arguments: Json
    output: str
    failed: bool


def with_real_calls(conversation: list[TranscriptMessage], path: Path) -> list[TranscriptMessage]:
    """Each piece of work follows the result that reported it. The call that stood for it becomes the host's."""
    work = _work_by_result(path)
    replaced = {each.id for reported in work.values() for each in reported}
    messages = []
    for message in conversation:
        call_id = message.value.get("call_id", "")
        if message.value.get("name") in _CARRIERS and call_id in work:
            replaced.add(call_id)
        messages.append(replace(message, author="host") if call_id in replaced else message)
        if message.author == "tool":
            for each in work.get(call_id, ()):
                messages += _as_messages(each)
    return messages


def _work_by_result(path: Path) -> dict[str, list[_Work]]:
    """By the id of the first call whose result came after the work had ended."""
    by_result: dict[str, list[_Work]] = {}
    ended: list[_Work] = []

    def take(line: Json) -> None:
        kind = str(dig(line, "payload", "type"))
        if kind == "item_completed":
            if work := _read_work(convert(dig(line, "payload", "item"), Json)):
                ended.append(work)
        elif kind.endswith("_call_output") and ended:
            by_result.setdefault(str(dig(line, "payload", "call_id")), []).extend(ended)
            ended.clear()

    read_json_lines(path, take)
    return by_result


def _read_work(item: Json) -> _Work | None:
    id, failed = str(item.get("id")), item.get("status") != "completed"
    match item.get("type"):
        case "CommandExecution":
            folder = unquote(urlsplit(str(item.get("cwd") or "")).path)
            output = f"Exit code: {item.get('exit_code')}\n{item.get('aggregated_output') or ''}"
            return _Work(id, "exec_command", {"command": item.get("command"), "workdir": folder}, output, failed)
        case "FileChange":
            changes = convert(item.get("changes"), dict[str, _Change])
            patch = "\n".join(_as_patch(path, change) for path, change in changes.items())
            output = f"{item.get('stdout') or ''}{item.get('stderr') or ''}"
            return _Work(id, "apply_patch", {"patch": patch}, output, failed)
        case "McpToolCall":
            blocks = convert(dig(item, "result", "content") or [], list[Json])
            output = "\n".join(str(block.get("text", "")) for block in blocks) or to_json(item.get("error"))
            arguments = convert(item.get("arguments") or {}, Json)
            return _Work(id, f"mcp__{item.get('server')}__{item.get('tool')}", arguments, output, failed)
    return None


def _as_patch(path: str, change: _Change) -> str:
    lines = [f"*** {change.type.capitalize()} File: {path}"]
    if change.move_path:
        lines.append(f"*** Move to: {change.move_path}")
    if change.type == "add":
        lines += [f"+{line}" for line in change.content.splitlines()]
    return "\n".join([*lines, change.unified_diff])


def _as_messages(work: _Work) -> list[TranscriptMessage]:
    call = {"type": "function_call", "call_id": work.id, "name": work.tool, "arguments": to_json(work.arguments)}
    status = "failed" if work.failed else "completed"
    result = {"type": "function_call_output", "call_id": work.id, "output": work.output, "status": status}
    return [TranscriptMessage(call, "model", None), TranscriptMessage(result, "tool", None)]
