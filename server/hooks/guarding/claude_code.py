"""Claude Code's `PostToolUse` event. A new result must have the shape of the tool's own."""

import json
import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ctxledger.server.hooks.guarding.call import HostCall, shell_call, texts_of
from ctxledger.tools.text.jsonvalues import Json, dig

if TYPE_CHECKING:
    from ctxledger.server.hooks.guarding.guard import CallGuard

HOST = "claude-code"
_STREAMS = ("stdout", "stderr")
# Where the host has cut stdout, it adds these fields, about the file in which it saved all of it.
_SAVED_PATH = "persistedOutputPath"
_SAVED_SIZE = "persistedOutputSize"
# What it puts in the place of a large MCP result, before any hook runs.
_SAVED_RESULT = r"Error: result \(.*?\) exceeds maximum allowed tokens\. Output has been saved to (.+)\.\n"
_SAVED_AS_BLOCKS = "\nFormat: JSON array"


def read_call(event: Json) -> HostCall | None:
    name, arguments, output = event["tool_name"], event.get("tool_input", {}), event["tool_response"]
    if name.startswith("mcp__"):
        return _mcp_call(event)
    if name == "WebFetch":
        return HostCall(HOST, name, arguments, [output["result"]])
    if name == "WebSearch":
        return HostCall(HOST, name, arguments, [each for each in output["results"] if isinstance(each, str)])
    if output.get("isImage"):
        return None
    streams = [output.get(stream) or "" for stream in _STREAMS]
    return shell_call(HOST, name, arguments.get("command", ""), streams, output.get(_SAVED_PATH))


def _mcp_call(event: Json) -> HostCall:
    """The result is a list of blocks, or one string: `structuredContent`, or the news that it was saved."""
    _, server, name = event["tool_name"].split("__", 2)
    server = dig(event, "mcp_server", "name") or server  # as the user wrote it
    output = event["tool_response"]
    if isinstance(output, str):
        return HostCall(server, name, event["tool_input"], [output], saved_path=_saved_result(event))
    return HostCall(server, name, event["tool_input"], texts_of(output))


def _saved_result(event: Json) -> str | None:
    """A server could write these words too, so only a file among the host's saved results counts."""
    saved = re.match(_SAVED_RESULT, event["tool_response"])
    if not saved:
        return None
    folder = os.path.join(event["transcript_path"].removesuffix(".jsonl"), "tool-results")
    try:
        return saved[1] if os.path.dirname(os.path.realpath(saved[1])) == os.path.realpath(folder) else None
    except ValueError:  # no path has such a character
        return None


def server_command(event: Json) -> list[str]:
    """From the first config that has the server, in the host's order: local, the project's, the user's."""
    name = dig(event, "mcp_server", "name")
    if not name:
        return []
    from ctxledger.server.hooks.host_folders import claude_code_config  # pathlib is too slow for every call

    project = os.environ.get("CLAUDE_PROJECT_DIR") or event["cwd"]
    user = _read_config(str(claude_code_config()))
    for config in (dig(user, "projects", project), _read_config(os.path.join(project, ".mcp.json")), user):
        if entry := dig(config, "mcpServers", name):
            return [entry.get("command", ""), *entry.get("args", [])]
    return []


def _read_config(path: str) -> Any:
    with suppress(OSError, ValueError), open(path, "rb") as file:
        return json.load(file)


def replace_result(event: Json, guard: "CallGuard") -> Json | None:
    name, output = event["tool_name"], event["tool_response"]
    new: Any
    if name.startswith("mcp__"):
        new = _new_mcp_result(output, guard)
    elif name == "WebFetch":
        text = guard.text(output["result"])
        new = text and output | {"result": text}
    elif name == "WebSearch":
        links = [each for each in output["results"] if not isinstance(each, str)]
        text = guard.text(*guard.call.texts)
        new = text and output | {"results": [*links, text]}
    else:
        new = _new_shell_output(output, guard)
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": new}} if new else None


def _new_mcp_result(output: str | list[Json], guard: "CallGuard") -> str | list[Json] | None:
    if not isinstance(output, str):
        return guard.blocks(output)
    saved_path = guard.call.saved_path
    if not saved_path:
        return guard.text(output)
    if _SAVED_AS_BLOCKS in output:
        with open(saved_path, "rb") as file:
            saved = json.load(file)
        if all(dig(block, "type") == "text" and "text" in block for block in saved):
            return guard.blocks(saved)
    return guard.file(saved_path)


def _new_shell_output(output: Json, guard: "CallGuard") -> Json | None:
    stdout, stderr = guard.call.texts
    saved_path = guard.call.saved_path
    new = {"stdout": guard.file(saved_path) if saved_path else guard.text(stdout), "stderr": guard.text(stderr)}
    changed = {stream: text for stream, text in new.items() if text}
    if not changed:
        return None
    return {key: value for key, value in output.items() if key not in (_SAVED_PATH, _SAVED_SIZE)} | changed
