"""JSON-RPC messages as plain dicts, for the code that runs without the SDK."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.server.wire.lines import Line
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.text.jsonspan import Span, nests_deeper, serialise
from ctxledger.tools.text.jsonvalues import Json, dig, to_json
from ctxledger.tools.text.unicode import sendable

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
MAX_NESTING = 150
INTERNAL_ERROR = -32603

_ID = rb'"id"\s*:\s*(-?\d+|"(?:[^"\\]|\\.)*")'
_VERSION = rb'"jsonrpc"\s*:\s*"2.0"'
_ID_FIRST = re.compile(rb'\{\s*(?:%b\s*,\s*)?(?:"method"\s*:\s*"[^"]*"\s*,\s*)?%b' % (_VERSION, _ID))
_ID_LAST = re.compile(rb"%b\s*(?:,\s*%b\s*)?\}\s*$" % (_ID, _VERSION))
_FIRST_KEY = re.compile(rb'"(result|error|method|params)"\s*:')
_OPENING = re.compile(rb'\{\s*"(?:jsonrpc|id|result|error|method)"')


def id_of(message: Any) -> str | float | None:
    id = dig(message, "id")
    return id if isinstance(id, str | int | float) else None


def as_line(message: Any) -> Iterator[bytes]:
    yield from serialise(message)
    yield b"\n"


def error_reply(id: Any, text: str, code: int = INTERNAL_ERROR) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}


def text_result(text: str, *, error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": sendable(text)}], "isError": error}


def failure_result(name: str, error: Exception, caller: Caller) -> Json:
    """The one place where an exception becomes an `isError` result."""
    text = str(error)
    if not isinstance(error, LedgerError):
        warn(f"{name} failed: {error!r}")
        text = f"{name} failed: {error!r}" if caller.local else f"{name} failed; the server's log has the cause."
    text = sendable((text if caller.local else text.replace(str(caller.home), "the store"))[:8000])
    return text_result(caller.reply_limits().clip(text), error=True)


def run_tool(tool: Tool, arguments: Any, caller: Caller) -> Json:
    try:
        answer = tool(arguments, caller)
        return (
            text_result(answer)
            if isinstance(answer, str)
            else text_result(to_json(answer)) | {"structuredContent": answer}
        )
    except Exception as error:
        return failure_result(tool.name, error, caller)


def looks_like_reply(line: Line) -> bool:
    key = _FIRST_KEY.search(line.head)
    return not key or key[1] in (b"result", b"error")


def envelopes(line: Line) -> list[Json]:
    """Each message in a line, with `id` loaded and the rest as spans. Raises ValueError if it is malformed."""
    if line.refused:
        raise ValueError(f"it {line.refused}")
    source = line.source()
    top = source.value()
    if top.kind != b"[" or not line.head[top.start + 1 :].lstrip().startswith(b"{"):
        # A stray print with no newline ends up in front of the next message.
        opening = None if top.kind == b"{" else _OPENING.search(source.slice(0, 1 << 16))
        top = Span(source, opening.start()) if opening else top
    spans = list(top.items()) if top.kind == b"[" else [top]
    while top.kind == b"{" and (following := source.value(spans[-1].end)).kind == b"{":
        spans.append(following)
    messages: list[Json] = [each.fields() for each in spans]
    return [each | {"id": each["id"].load()} if "id" in each else each for each in messages]


def salvage(line: Line) -> Line | None:
    """A whole message at the end of a broken line, left by an upstream that stopped halfway through the one before."""
    for opening in islice(_OPENING.finditer(line.tail, int(line.size == len(line.tail))), 20):
        with suppress(ValueError, RecursionError):
            if "jsonrpc" in json.loads(rest := line.tail[opening.start() :]):
                return Line(rest)
    return None


def check_nesting(message: Any) -> None:
    """Hosts' parsers give up on deep JSON, and the call would then never be answered."""
    if nests_deeper(serialise(message), MAX_NESTING):
        raise ValueError(f"it is nested too deeply (over {MAX_NESTING} levels)")


def guess_id(line: Line) -> Any:
    """The id of a message that cannot be parsed. SDKs write it first or last."""
    match = _ID_FIRST.match(line.head) or _ID_LAST.search(line.tail[-512:])
    try:
        return json.loads(match[1]) if match else None
    except ValueError:
        return None


def reply_id(line: Line) -> Any:
    is_rpc = _FIRST_KEY.search(line.head) or b'"jsonrpc"' in line.head + line.tail[-512:]  # not a debug print
    return guess_id(line) if is_rpc and looks_like_reply(line) else None
