"""JSON-RPC messages as plain dicts."""

from collections.abc import Iterator
from typing import Any

from ctxledger.tools.text.jsonspan import serialise
from ctxledger.tools.text.jsonvalues import Json, dig

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

CANCELLED = "notifications/cancelled"
PROGRESS = "notifications/progress"
LOG_MESSAGE = "notifications/message"
RESOURCE_UPDATED = "notifications/resources/updated"

RequestId = str | float | None


class RpcError(Exception):
    """The error in a reply: one that a peer sent, or one to send."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data


def id_of(holder: Any, key: str = "id") -> RequestId:
    """The id under a key, or None where a peer sent something that cannot be one."""
    id = dig(holder, key)
    return id if isinstance(id, str | int | float) else None


def as_line(message: Any) -> Iterator[bytes]:
    yield from serialise(message)
    yield b"\n"


def result_reply(id: RequestId, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": id, "result": result}


def error_reply(id: RequestId, text: str, code: int = INTERNAL_ERROR) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}
