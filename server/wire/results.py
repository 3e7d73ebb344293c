"""What a tool answers or raises, as the result of a `tools/call`."""

from typing import Any

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.core.upstreams import UpstreamResult
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.text.unicode import sendable

_LONGEST_ERROR = 8000


def as_result(answer: str | Json | UpstreamResult) -> Json:
    if isinstance(answer, str):
        return _text_result(answer)
    if isinstance(answer, UpstreamResult):
        return answer.result
    return _text_result(to_json(answer)) | {"structuredContent": answer}


def failure_result(tool: str, error: Exception, caller: Caller) -> Json:
    """The one place where an exception becomes an `isError` result."""
    if isinstance(error, LedgerError):
        text = str(error)
    else:
        warn(f"{tool} failed: {error!r}")
        text = f"{tool} failed: {error!r}" if caller.local else f"{tool} failed; the server's log has the cause."
    if not caller.local:
        text = text.replace(str(caller.home), "the store")
    return _text_result(caller.reply_limits().clip(sendable(text[:_LONGEST_ERROR])), is_error=True)


def run_tool(tool: Tool, arguments: Any, caller: Caller) -> Json:
    try:
        return as_result(tool(arguments, caller))
    except Exception as error:
        return failure_result(tool.name, error, caller)


def _text_result(text: str, *, is_error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": sendable(text)}], "isError": is_error}
