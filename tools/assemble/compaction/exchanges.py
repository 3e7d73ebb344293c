"""Each call with its result, read once for all the kinds of record."""

import json
import shlex
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from ctxledger.tools.assemble.compaction.effects import Effect, ReadOnlyHints, effect_of
from ctxledger.tools.assemble.compaction.outcome import Outcome, read_outcome
from ctxledger.tools.assemble.compaction.programs import effect_of_line
from ctxledger.tools.assemble.compaction.rejection import rejected_line
from ctxledger.tools.assemble.compaction.shell import Command, split_commands
from ctxledger.tools.assemble.message import Message, ToolCall, ToolResult
from ctxledger.tools.assemble.values import without_surrogates
from ctxledger.tools.text.jsonvalues import to_json

_EDITOR_COMMANDS = ("view", "create", "str_replace", "insert", "undo_edit")  # of Anthropic's text editor tool
_FOLDER_FIELDS = ("workdir", "dir_path")  # in which Codex and Gemini CLI run a command
_SHELL_FLAGS = ("-c", "-lc", "-Command")


class Exchange(NamedTuple):
    place: int  # of the message that made the call
    said: str  # the agent's words in that message
    name: str
    fields: dict[str, str]  # the arguments; any that is not text is JSON
    commands: list[Command]  # empty unless it ran a shell
    code: str  # the program that it ran, if it was given one
    effect: Effect
    result: str
    outcome: Outcome

    def field(self, *names: str) -> str:
        return next((self.fields[name] for name in names if name in self.fields), "")


class _Made(NamedTuple):
    """A call that has no final result yet."""

    place: int
    said: str
    call: ToolCall


def read_exchanges(messages: Sequence[Message], first: int, hints: ReadOnlyHints) -> list[Exchange]:
    """In the order of their results. A call with no result is not known to have happened, and is left out."""
    read_only = dict(hints)
    waiting: dict[str, list[_Made]] = {}  # without ids of their own, calls may share one
    running: dict[str, _Made] = {}
    exchanges: dict[tuple[int, int], Exchange] = {}
    for place, message in enumerate(messages, first):
        for call in message.calls:
            waiting.setdefault(call.id, []).append(_Made(place, message.text, call))
        for number, result in enumerate(message.results):
            same_id = waiting.get(result.id)
            found = same_id.pop(0) if same_id else running.pop(result.id, None)
            if found:
                called_at, said, call = found
                if result.running:
                    running[result.id] = found
                hint = read_only.get(call.name)
                exchange = message.memo(("exchange", number, call, hint), partial(_read, call, result, hint))
                exchanges.pop((called_at, id(call)), None)  # a final result replaces a running one
                exchanges[called_at, id(call)] = exchange._replace(place=called_at, said=said)
    return list(exchanges.values())


def _read(call: ToolCall, result: ToolResult, hint: bool | None) -> Exchange:
    arguments = _arguments(call)
    fields = {
        without_surrogates(key): without_surrogates(value if isinstance(value, str) else to_json(value))
        for key, value in arguments.items()
        if value is not None or key not in _FOLDER_FIELDS
    }
    line = without_surrogates(_command_line(arguments))
    rejected = rejected_line(line, result.text) if line else 0
    folder = next((fields[name] for name in _FOLDER_FIELDS if name in fields), "")
    commands = split_commands(line, rejected, folder)
    effect = effect_of(call.name, fields.get("query") or fields.get("sql", ""), hint)
    code = ""
    if rejected and not commands:
        effect = "runs"  # with no command, it has a place in no record
    elif commands and not hint:
        effect = effect_of_line(commands)
    elif fields.get("command") == "view":
        effect = "reads"
    elif effect == "unknown" and "\n" in (program := fields.get("code") or fields.get("script", "")):
        code, effect = program, "runs"
    outcome = read_outcome(result, ran_code=bool(commands or code))
    return Exchange(0, "", call.name, fields, commands, code, effect, result.text, outcome)


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"input": call.arguments}


def _command_line(arguments: dict[str, Any]) -> str:
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list):
        words = list(map(str, command))
        if len(words) > 2 and words[-2] in _SHELL_FLAGS:
            return words[-1]
        return shlex.join(words)
    if isinstance(command, str) and command not in _EDITOR_COMMANDS:
        return command
    return ""
